#include "compiler/gpu/amd/matrix.h"

#include <sys/param.h>

#include "compiler/gpu/gen.h"

enum { SIDE_BITS = 4, MOST_OPERANDS = 8 };

enum {
    CDNA2 = 1 << AMD_CDNA2,
    CDNA3 = 1 << AMD_CDNA3,
    CDNA4 = 1 << AMD_CDNA4,
    CDNA = CDNA2 | CDNA3 | CDNA4,
    RDNA3 = 1 << AMD_RDNA3,
    RDNA4 = 1 << AMD_RDNA4,
    GFX125 = 1 << AMD_GFX125,
};

/* What LLVM wants a factor to be a vector of. */
typedef enum Packing { AS_HALF, AS_BFLOAT, AS_FLOAT, AS_DOUBLE, AS_I16, AS_I32, AS_I64 } Packing;

typedef struct Instruction {
    unsigned generations;
    ElemType elem;
    int depth;
    const char *name;
    Packing packing;
    /* A, B and C; a and b say whether A and B are signed; 0, 1 and 2 are a zero i1, i16 and i32. */
    const char *operands;
} Instruction;

#define MFMA(generations, elem, depth, name, packing) \
    {generations, elem, depth, "mfma." name, packing, "ABC222"}

/* Of those for one type, the deepest comes first. One for f8e4m3 takes f8e5m2 too, and its name
 * goes on with the two types. Those of CDNA 3 are not here: its 8-bit floats have another bias and
 * no -0. */
static const Instruction instructions[] = {
    MFMA(CDNA4, ELEM_F16, 32, "f32.16x16x32.f16", AS_HALF),
    MFMA(CDNA, ELEM_F16, 16, "f32.16x16x16f16", AS_HALF),
    MFMA(CDNA4, ELEM_BF16, 32, "f32.16x16x32.bf16", AS_BFLOAT),
    MFMA(CDNA, ELEM_BF16, 16, "f32.16x16x16bf16.1k", AS_I16),
    MFMA(CDNA4, ELEM_I8, 64, "i32.16x16x64.i8", AS_I32),
    MFMA(CDNA3 | CDNA4, ELEM_I8, 32, "i32.16x16x32.i8", AS_I64),
    MFMA(CDNA2, ELEM_I8, 16, "i32.16x16x16i8", AS_I32),
    MFMA(CDNA4, ELEM_F8E4M3, 32, "f32.16x16x32", AS_I64),
    MFMA(CDNA3, ELEM_TF32, 8, "f32.16x16x8.xf32", AS_FLOAT),
    MFMA(CDNA, ELEM_F32, 4, "f32.16x16x4f32", AS_FLOAT),
    MFMA(CDNA, ELEM_F64, 4, "f64.16x16x4f64", AS_DOUBLE),
    {RDNA3 | RDNA4, ELEM_F16, 16, "wmma.f32.16x16x16.f16", AS_HALF, "ABC"},
    {RDNA3 | RDNA4, ELEM_BF16, 16, "wmma.f32.16x16x16.bf16", AS_I16, "ABC"},
    {RDNA3 | RDNA4, ELEM_I8, 16, "wmma.i32.16x16x16.iu8", AS_I32, "aAbBC0"},
    {RDNA4, ELEM_F8E4M3, 16, "wmma.f32.16x16x16", AS_I32, "ABC"},
    {GFX125, ELEM_F16, 32, "wmma.f32.16x16x32.f16", AS_HALF, "0A0B1C00"},
    {GFX125, ELEM_BF16, 32, "wmma.f32.16x16x32.bf16", AS_BFLOAT, "0A0B1C00"},
    {GFX125, ELEM_I8, 64, "wmma.i32.16x16x64.iu8", AS_I32, "aAbBC000"},
    {GFX125, ELEM_F8E4M3, 64, "wmma.f32.16x16x64", AS_I32, "AB1C00"},
    {GFX125, ELEM_F32, 4, "wmma.f32.16x16x4.f32", AS_FLOAT, "0A0B1C00"},
};

/* One step of a dot: `columns` instructions side by side along N, and `layers` of those along K. */
typedef struct Unit {
    MatrixUnit common;
    const Instruction *instruction;
    int columns, layers;
    int words, sums; /* that a lane has for one instruction */
} Unit;

static bool is_mfma(const Instruction *instruction) {
    return instruction->generations & CDNA;
}

static LLVMValueRef pack_factor(Gpu *g, const Unit *unit, const LLVMValueRef *words) {
    static LLVMTypeRef (*const types[])(LLVMContextRef) = {
        [AS_HALF] = LLVMHalfTypeInContext,   [AS_BFLOAT] = LLVMBFloatTypeInContext,
        [AS_FLOAT] = LLVMFloatTypeInContext, [AS_DOUBLE] = LLVMDoubleTypeInContext,
        [AS_I16] = LLVMInt16TypeInContext,   [AS_I32] = LLVMInt32TypeInContext,
        [AS_I64] = LLVMInt64TypeInContext};
    LLVMTypeRef type = types[unit->instruction->packing](g->e->context);
    unsigned count =
        4 * unit->words / LLVMStoreSizeOfType(LLVMGetModuleDataLayout(g->e->module), type);
    return LLVMBuildBitCast(g->e->builder, gpu_pack(g, words, unit->words, ELEM_I32),
                            count > 1 ? LLVMVectorType(type, count) : type, "");
}

static const char *intrinsic_name(Gpu *g, const Instruction *instruction, ElemType a, ElemType b) {
    static const char *const suffixes[ELEM_COUNT] = {[ELEM_F8E4M3] = ".fp8",
                                                     [ELEM_F8E5M2] = ".bf8"};
    return arena_format(g->arena, "llvm.amdgcn.%s%s%s", instruction->name, suffixes[a] ?: "",
                        suffixes[b] ?: "");
}

static LLVMValueRef issue(Gpu *g, const Unit *unit, Words a, Words b, LLVMValueRef c) {
    Emitter *e = g->e;
    const Instruction *instruction = unit->instruction;
    LLVMValueRef matrices[] = {pack_factor(g, unit, a.items), pack_factor(g, unit, b.items), c};
    LLVMTypeRef zeros[] = {e->i1, emit_type(e, ELEM_I16, 1), e->i32};
    LLVMValueRef args[MOST_OPERANDS];
    int count = 0;
    for (const char *code = instruction->operands; *code; code++)
        args[count++] =
            *code >= 'a'
                ? LLVMConstInt(e->i1, elem_is_signed(*code == 'a' ? a.elem : b.elem), false)
            : *code >= 'A' ? matrices[*code - 'A']
                           : LLVMConstNull(zeros[*code - '0']);
    LLVMTypeRef overloads[] = {LLVMTypeOf(c), LLVMTypeOf(matrices[0])};
    return emit_intrinsic(e, intrinsic_name(g, instruction, a.elem, b.elem), overloads,
                          is_mfma(instruction) ? 0 : 2, args, count);
}

static void multiply(Gpu *g, Words left, Words right, LLVMValueRef *sums) {
    const Unit *unit = (const Unit *)g->assignment.tilings[g->op->id]->unit;
    ElemType elem = ir_result(g->op)->type.elem;
    for (int column = 0; column < unit->columns; column++, sums += unit->sums) {
        LLVMValueRef vector = gpu_pack(g, sums, unit->sums, elem);
        Words layer = left;
        for (int i = 0; i < unit->layers;
             i++, layer.items += unit->words, right.items += unit->words)
            vector = issue(g, unit, right, layer, vector);
        gpu_unpack(g, vector, unit->sums, elem, sums);
    }
}

/* The bit of D's row that lane bit 4 + i gives. Its other bits are the register's, in order. From
 * the tables of matrix layouts in each generation's ISA guide. */
static int row_bit_of_lane(const Target *target, const Instruction *instruction, int i) {
    if (target->amd.generation == AMD_RDNA3 || instruction->elem == ELEM_F64)
        return i;
    return is_mfma(instruction) ? 2 + i : 3 - i;
}

/* The lane bits past the first four either share K or hold copies. */
static void lay_out_depth(Unit *unit, const UnitRequest *request, int group_bits) {
    const Instruction *instruction = unit->instruction;
    int bytes = elem_bytes(instruction->elem), vector_bits = bits_for(WIDEST_ACCESS_BYTES / bytes);
    if (request->target->amd.generation == AMD_RDNA3)
        group_bits = 0;
    int least_bits = bits_for(instruction->depth) - group_bits;
    int own_bits = MAX(least_bits, MIN(vector_bits, request->k_bits - group_bits));
    unit->common.k_bits = own_bits + group_bits;
    unit->layers = 1 << (own_bits - least_bits);
    unit->words = (bytes << least_bits) / 4;
    for (Side side = 0; side < 2; side++) {
        Fragment *fragment = &unit->common.fragments[side];
        for (int i = 0; i < own_bits; i++)
            fragment->registers[i] = DOT_K | (i < vector_bits ? i : i + group_bits);
        for (int i = 0; i < group_bits; i++)
            fragment->lanes[SIDE_BITS + i] = DOT_K | (MIN(own_bits, vector_bits) + i);
    }
}

/* A lane's sums lie in runs that fill one store, or that match the 8 it has of a 16-bit left
 * factor. A second column makes up such a run, unless that would leave waves idle. */
static void lay_out_sums(Unit *unit, const UnitRequest *request, int group_bits) {
    Fragment *right = &unit->common.fragments[SIDE_RIGHT],
             *sums = &unit->common.fragments[SIDE_SUMS];
    int own_bits = SIDE_BITS - group_bits;
    int wanted_bits = bits_for(WIDEST_ACCESS_BYTES / MAX(request->stored_bytes, 2));
    bool doubles = own_bits < wanted_bits && elem_bytes(unit->instruction->elem) == 2 &&
                   request->n_bits > SIDE_BITS &&
                   request->m_bits + request->n_bits - request->warp_bits > 2 * SIDE_BITS;
    int run_bits = MIN(own_bits + doubles, wanted_bits);
    unit->common.n_bits = SIDE_BITS + doubles;
    unit->columns = 1 << doubles;
    unit->sums = 1 << own_bits;
    for (int i = 0; i < own_bits + doubles; i++)
        sums->registers[i] = DOT_N | (i < run_bits ? i : i + group_bits);
    for (int i = 0; i < group_bits; i++) {
        sums->lanes[SIDE_BITS + i] = DOT_N | (run_bits + i);
        right->lanes[row_bit_of_lane(request->target, unit->instruction, i)] =
            sums->lanes[SIDE_BITS + i];
    }
    for (int i = 0, reg = 0; i < SIDE_BITS; i++) {
        sums->lanes[i] = unit->common.fragments[SIDE_LEFT].lanes[i] = DOT_M | i;
        if (!right->lanes[i])
            right->lanes[i] = sums->registers[reg++];
    }
    DotBit *end = right->registers;
    while (*end)
        end++;
    *end = sums->registers[own_bits];
}

/* WMMA takes bytes of either sign; MFMA takes only signed ones. */
static bool takes(const Target *target, const Instruction *instruction, ElemType elem) {
    if (instruction->elem == ELEM_F8E4M3)
        return target->features & FEATURE_F8_MMA && (elem == ELEM_F8E4M3 || elem == ELEM_F8E5M2);
    if (instruction->elem == ELEM_TF32 && !(target->features & FEATURE_TF32_MMA))
        return false;
    return elem == instruction->elem || (elem == ELEM_U8 && instruction->operands[0] == 'a');
}

/* The deepest that fits, or else the shallowest. */
static const Instruction *find_instruction(const UnitRequest *request) {
    const Instruction *found = NULL;
    for (size_t i = 0; i < COUNT_OF(instructions); i++) {
        const Instruction *next = &instructions[i];
        if (next->generations >> request->target->amd.generation & 1 &&
            takes(request->target, next, request->elems[0]) &&
            takes(request->target, next, request->elems[1]) &&
            (!found || bits_for(found->depth) > request->k_bits))
            found = next;
    }
    return found;
}

const MatrixUnit *amd_matrix_unit(const UnitRequest *request) {
    const Instruction *instruction = find_instruction(request);
    if (!instruction)
        return NULL;
    Unit *unit = arena_new(request->arena, Unit);
    *unit = (Unit){{.name = is_mfma(instruction) ? "MFMA" : "WMMA",
                    .m_bits = SIDE_BITS,
                    .wants_k_contiguous = true,
                    .multiply = multiply},
                   instruction};
    int group_bits = bits_for(request->target->warp_lanes) - SIDE_BITS;
    lay_out_depth(unit, request, group_bits);
    lay_out_sums(unit, request, group_bits);
    return &unit->common;
}
