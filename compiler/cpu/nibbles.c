#include "compiler/cpu/nibbles.h"

#include <limits.h>

#include "compiler/llvm/elementwise.h"

enum { ENTRIES = 16, UNKNOWN = INT32_MAX, MOST_OFFSET = 1 << 16 };

/* Whether the op's second operand is one small constant throughout. */
static bool has_constant(const IrOp *op, int64_t *ret_constant) {
    const IrValue *scalar = ir_splat_source(ir_operand(op, 1));
    return scalar && ir_constant_int(scalar, ret_constant) && *ret_constant > -MOST_OFFSET &&
           *ret_constant < MOST_OFFSET;
}

/* The greatest element that a value can have; UNKNOWN if any may be negative. */
static int64_t greatest(const IrValue *value) {
    int64_t constant, most = value->type.elem == ELEM_U8 ? UINT8_MAX : UNKNOWN;
    if (ir_is(value, OP_AND) && has_constant(value->op, &constant) && constant >= 0)
        return constant;
    if (ir_is(value, OP_CONVERT) && value->type.elem == ELEM_I32 &&
        elem_is_integer(ir_operand(value->op, 0)->type.elem))
        return greatest(ir_operand(value->op, 0));
    if (!ir_is(value, OP_SHR) || !has_constant(value->op, &constant) || constant < 0 ||
        constant >= CHAR_BIT)
        return most;
    int64_t before = greatest(ir_operand(value->op, 0));
    return before == UNKNOWN ? most : before >> constant;
}

/* What a stored tile was made from may be gone by now. */
static bool is_fused_step(const Gen *g, const IrValue *value, Opcode code, int64_t *ret_constant) {
    return ir_is(value, code) && value->type.elem == ELEM_I32 && !g->held[value->id].memory.base &&
           has_constant(value->op, ret_constant);
}

Nibbles nibbles_match(const Gen *g, const IrOp *op, int lanes) {
    if (op->code != OP_CONVERT || ir_result(op)->type.elem != ELEM_F32 ||
        !(g->e->target->features & FEATURE_SCALE) || gen_register_lanes(g, ELEM_F32) != ENTRIES ||
        lanes < ENTRIES || (lanes & (lanes - 1)))
        return (Nibbles){0};
    Nibbles nibbles = {ir_operand(op, 0)};
    int64_t constant;
    if (is_fused_step(g, nibbles.index, OP_ADD, &constant))
        nibbles = (Nibbles){ir_operand(nibbles.index->op, 0), constant};
    else if (is_fused_step(g, nibbles.index, OP_SUB, &constant))
        nibbles = (Nibbles){ir_operand(nibbles.index->op, 0), -constant};
    if (greatest(nibbles.index) >= ENTRIES)
        return (Nibbles){0};
    if (is_fused_step(g, nibbles.index, OP_AND, &constant) && constant == ENTRIES - 1)
        nibbles.index = ir_operand(nibbles.index->op, 0);
    return nibbles;
}

static LLVMValueRef permute(Emitter *e, LLVMValueRef table, LLVMValueRef indices) {
    int lanes = emit_lanes(indices);
    if (lanes == ENTRIES)
        return emit_intrinsic(e, "llvm.x86.avx512.permvar.sf.512", NULL, 0,
                              (LLVMValueRef[]){table, indices}, 2);
    LLVMValueRef lower = permute(e, table, emit_slice(e, indices, 0, lanes / 2, NULL));
    LLVMValueRef upper = permute(e, table, emit_slice(e, indices, lanes / 2, lanes / 2, NULL));
    return emit_join(e, lower, upper);
}

LLVMValueRef nibbles_look_up(Gen *g, const Nibbles *nibbles, LLVMValueRef indices) {
    LLVMValueRef entries[ENTRIES];
    for (int i = 0; i < ENTRIES; i++)
        entries[i] = emit_const(g->e, ELEM_F32, 1, (Scalar){.f = (double)(i + nibbles->offset)});
    return permute(g->e, LLVMConstVector(entries, ENTRIES),
                   emit_convert(g->e, indices, nibbles->index->type.elem, ELEM_I32));
}
