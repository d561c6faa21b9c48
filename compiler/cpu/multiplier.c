#include "compiler/cpu/multiplier.h"

#include <stdio.h>

#include "compiler/llvm/elementwise.h"

static bool is_byte(ElemType elem) {
    return elem == ELEM_I8 || elem == ELEM_U8;
}

static Multiplier grouped(Multiplier m, Instruction instruction, ElemType a, ElemType b) {
    m.instruction = instruction;
    m.word = ELEM_I32;
    m.packed[0] = a;
    m.packed[1] = b;
    m.group = elem_bytes(m.word) / elem_bytes(a);
    return m;
}

Multiplier multiplier_choose(const Gen *g, const IrOp *dot, bool may_offset) {
    ElemType a = ir_operand(dot, 0)->type.elem, b = ir_operand(dot, 1)->type.elem;
    ElemType sums = ir_result(dot)->type.elem;
    unsigned features = g->e->target->features;
    Multiplier m = {MULTIPLY_PLAIN, sums, sums, {sums, sums}, 1, gen_register_lanes(g, sums)};
    if (g->schedule.pair_bf16 && schedule_may_pair_bf16(g->kernel, dot, g->e->target))
        return grouped(m, MULTIPLY_ADD_BFLOATS, a, b);
    if (sums != ELEM_I32 || !(is_byte(a) || a == ELEM_I16) || !(is_byte(b) || b == ELEM_I16))
        return m;
    if (!(features & FEATURE_VNNI))
        return grouped(m, MULTIPLY_SHORTS, ELEM_I16, ELEM_I16);
    if (is_byte(a) && is_byte(b) && a != b)
        return grouped(m, MULTIPLY_ADD_BYTES, a, b);
    m.offsets_b = may_offset && a == ELEM_I8 && b == ELEM_I8;
    return m.offsets_b ? grouped(m, MULTIPLY_ADD_BYTES, ELEM_I8, ELEM_U8)
                       : grouped(m, MULTIPLY_ADD_SHORTS, ELEM_I16, ELEM_I16);
}

int multiplier_temporaries(const Gen *g, const Multiplier *m) {
    if (m->instruction != MULTIPLY_PLAIN)
        return m->instruction == MULTIPLY_SHORTS ? 1 + (g->e->target->vector_bits == 128) : 0;
    return elem_is_float(m->sums) && g->e->target->features & FEATURE_FMA ? 0 : 2;
}

static LLVMValueRef offset_bytes(Gen *g, int lanes) {
    return emit_const(g->e, ELEM_U8, lanes, (Scalar){.i = 128});
}

LLVMValueRef multiplier_pack(Gen *g, const Multiplier *m, int side, LLVMValueRef elements,
                             ElemType from) {
    if (side == 1 && m->offsets_b)
        return LLVMBuildXor(g->e->builder, elements, offset_bytes(g, emit_lanes(elements)), "");
    return emit_convert(g->e, elements, from, m->packed[side]);
}

/* A register of words, as the elements in them. */
static LLVMValueRef as_elements(Gen *g, const Multiplier *m, LLVMValueRef words) {
    LLVMTypeRef element = m->instruction == MULTIPLY_ADD_BFLOATS
                              ? LLVMBFloatTypeInContext(g->e->context)
                              : emit_type(g->e, m->packed[0], 1);
    return LLVMBuildBitCast(g->e->builder, words, LLVMVectorType(element, m->lanes * m->group), "");
}

LLVMValueRef multiplier_add(Gen *g, const Multiplier *m, LLVMValueRef a, LLVMValueRef b,
                            LLVMValueRef sums) {
    static const char *const fused[] = {[MULTIPLY_ADD_SHORTS] = "avx512.vpdpwssd",
                                        [MULTIPLY_ADD_BYTES] = "avx512.vpdpbusd",
                                        [MULTIPLY_ADD_BFLOATS] = "avx512bf16.dpbf16ps"};
    static const char *const pmaddwd[] = {"llvm.x86.sse2.pmadd.wd", "llvm.x86.avx2.pmadd.wd",
                                          "llvm.x86.avx512.pmaddw.d.512"};
    Emitter *e = g->e;
    if (m->instruction == MULTIPLY_PLAIN)
        return emit_multiply_add(e, m->sums, a, b, sums);
    bool swaps = m->packed[1] == ELEM_U8;
    LLVMValueRef args[] = {sums, as_elements(g, m, swaps ? b : a),
                           as_elements(g, m, swaps ? a : b)};
    int bits = e->target->vector_bits;
    if (m->instruction == MULTIPLY_SHORTS)
        return emit_add(e, sums, emit_intrinsic(e, pmaddwd[bits / 256], NULL, 0, args + 1, 2));
    char name[64];
    snprintf(name, sizeof name, "llvm.x86.%s.%d", fused[m->instruction], bits);
    return emit_intrinsic(e, name, NULL, 0, args, 3);
}

LLVMValueRef multiplier_total(Gen *g, const Multiplier *m, LLVMValueRef sums) {
    for (int half = m->lanes / 2; half >= 1; half /= 2) {
        LLVMValueRef terms[] = {emit_slice(g->e, sums, 0, half, NULL),
                                emit_slice(g->e, sums, half, half, NULL)};
        sums = emit_elementwise(g->e, OP_ADD, m->sums, m->sums, terms);
    }
    return sums;
}
