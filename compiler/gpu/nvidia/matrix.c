#include "compiler/gpu/nvidia/matrix.h"

#include <sys/param.h>

#include "compiler/gpu/shared.h"

#define M(bit) (DOT_M | (bit))
#define N(bit) (DOT_N | (bit))
#define K(bit) (DOT_K | (bit))

enum { WMMA_SIDE = 16, WMMA_SUMS = 8, MOST_OPERANDS = 24 };

static LLVMValueRef nvvm(Gpu *g, const char *name, LLVMValueRef overload, LLVMValueRef *args,
                         int count) {
    LLVMTypeRef type = overload ? LLVMTypeOf(overload) : NULL;
    return emit_intrinsic(g->e, arena_format(g->arena, "llvm.nvvm.%s", name), &type,
                          overload != NULL, args, count);
}

static void unbundle(Gpu *g, LLVMValueRef bundle, int count, LLVMValueRef *ret_values) {
    for (int i = 0; i < count; i++)
        ret_values[i] = count == 1 ? bundle : LLVMBuildExtractValue(g->e->builder, bundle, i, "");
}

/* `ldmatrix` reads up to four matrices of 8 rows of 16 bytes, one into each word. Lane 8j + r gives
 * the address of row r of matrix j. Lane 4r + c gets word c of row r, or when transposing, element
 * r of rows 2c and 2c + 1. */
static int read_with_ldmatrix(Gpu *g, Side side, const SharedTile *tile, const Layout *layout,
                              uint32_t first, LLVMValueRef *ret_words) {
    const uint32_t *registers = layout->columns[LEVEL_REGISTER],
                   *lanes = layout->columns[LEVEL_LANE];
    bool transposes = shared_is_row_major(tile) == (side == SIDE_RIGHT);
    int word_bits = bits_for(4 / elem_bytes(tile->elem));
    int count = layout_registers(layout) >> word_bits, matrices = MIN(count, 4);

    Layout rows = *layout;
    uint32_t *row_lanes = rows.columns[LEVEL_LANE];
    for (int i = 0; i < 3; i++)
        row_lanes[i] = !transposes ? lanes[2 + i] : i == 0 ? registers[0] : lanes[i - 1];
    for (int i = 0; i < 2; i++)
        row_lanes[3 + i] = matrices > 1 << i ? registers[word_bits + i] : 0;
    Cursor cursor = shared_cursor(g, tile, &rows);

    const char *name = arena_format(g->arena, "ldmatrix.sync.aligned.m8n8.x%d%s.b16", matrices,
                                    transposes ? ".trans" : "");
    for (int word = 0; word < count; word += matrices) {
        LLVMValueRef address =
            shared_address(g, tile, cursor, first | layout_flat(layout, word << word_bits));
        unbundle(g, nvvm(g, name, address, &address, 1), matrices, ret_words + word);
    }
    return count;
}

/* Lists of an instruction's operands. LLVM wants f16 words as pairs of halves. */
typedef struct Operands {
    LLVMValueRef items[MOST_OPERANDS];
    int count;
} Operands;

static void add_words(Gpu *g, Operands *operands, const LLVMValueRef *words, int count,
                      ElemType elem) {
    LLVMTypeRef halves = LLVMVectorType(LLVMHalfTypeInContext(g->e->context), 2);
    for (int i = 0; i < count; i++)
        operands->items[operands->count++] =
            elem == ELEM_F16 ? LLVMBuildBitCast(g->e->builder, words[i], halves, "") : words[i];
}

/* The instruction's shape is given by how many words and sums it takes. */
static void issue(Gpu *g, const char *name, ElemType elem, const LLVMValueRef *left, int n_left,
                  const LLVMValueRef *right, int n_right, LLVMValueRef *sums, int n_sums) {
    Operands operands = {0};
    add_words(g, &operands, left, n_left, elem);
    add_words(g, &operands, right, n_right, elem);
    add_words(g, &operands, sums, n_sums, ELEM_F32);
    unbundle(g, nvvm(g, name, NULL, operands.items, operands.count), n_sums, sums);
}

/* Turing has only smaller instructions, whose fragments are parts of the large one's. */
static void multiply_floats(Gpu *g, Words left, Words right, LLVMValueRef *sums) {
    if (g->e->target->features & FEATURE_WIDE_MMA) {
        issue(g,
              left.elem == ELEM_F16 ? "mma.m16n8k16.row.col.f32.f32" : "mma.m16n8k16.row.col.bf16",
              left.elem, left.items, 4, right.items, 2, sums, 4);
        return;
    }
    for (int k = 0; k < 2; k++)
        issue(g, "mma.m16n8k8.row.col.f32.f32", ELEM_F16, left.items + 2 * k, 2, right.items + k, 1,
              sums, 4);
}

static void multiply_bytes(Gpu *g, Words left, Words right, LLVMValueRef *sums) {
    static const char *const types[2][2] = {{"u8", "u8.s8"}, {"s8.u8", "s8"}};
    bool wide = g->e->target->features & FEATURE_WIDE_MMA;
    const char *name = arena_format(g->arena, "mma.%s.row.col.%s", wide ? "m16n8k32" : "m8n8k16",
                                    types[elem_is_signed(left.elem)][elem_is_signed(right.elem)]);
    if (wide)
        issue(g, name, ELEM_I8, left.items, 4, right.items, 2, sums, 4);
    for (int i = 0; !wide && i < 4; i++)
        issue(g, name, ELEM_I8, left.items + i, 1, right.items + i / 2, 1, sums + i % 2 * 2, 2);
}

/* Ada adds these with about 14 bits of precision, which a long sum cannot afford. So there each
 * instruction starts from zero, and plain additions take it from there. */
static void multiply_f8(Gpu *g, Words left, Words right, LLVMValueRef *sums) {
    const char *name = arena_format(g->arena, "mma.m16n8k32.row.col.f32.%s.%s.f32",
                                    left.elem == ELEM_F8E4M3 ? "e4m3" : "e5m2",
                                    right.elem == ELEM_F8E4M3 ? "e4m3" : "e5m2");
    bool is_rough = g->e->target->capability == 89;
    LLVMValueRef zero = LLVMConstNull(LLVMTypeOf(sums[0])), parts[] = {zero, zero, zero, zero};
    issue(g, name, left.elem, left.items, 4, right.items, 2, is_rough ? parts : sums, 4);
    for (int i = 0; is_rough && i < 4; i++)
        sums[i] = LLVMBuildFAdd(g->e->builder, sums[i], parts[i], "");
}

static void multiply_tf32(Gpu *g, Words left, Words right, LLVMValueRef *sums) {
    issue(g, "mma.m16n8k8.row.col.tf32", ELEM_TF32, left.items, 4, right.items, 2, sums, 4);
}

/* PTX ISA, "Matrix Fragments for mma.m16n8k16 with floating point type" and "for mma.m16n8k32". */
#define SUM_LANES {N(1), N(2), M(0), M(1), M(2)}

static const MatrixUnit mma_floats = {
    .name = "mma.sync",
    .m_bits = 4,
    .n_bits = 3,
    .k_bits = 4,
    .fragments = {{{K(0), M(3), K(3)}, {K(1), K(2), M(0), M(1), M(2)}},
                  {{K(0), K(3)}, {K(1), K(2), N(0), N(1), N(2)}},
                  {{N(0), M(3)}, SUM_LANES}},
    .read = read_with_ldmatrix,
    .multiply = multiply_floats,
};

#define MMA_OF_BYTES(multiplier)                                               \
    {.name = "mma.sync",                                                       \
     .m_bits = 4,                                                              \
     .n_bits = 3,                                                              \
     .k_bits = 5,                                                              \
     .fragments = {{{K(0), K(1), M(3), K(4)}, {K(2), K(3), M(0), M(1), M(2)}}, \
                   {{K(0), K(1), K(4)}, {K(2), K(3), N(0), N(1), N(2)}},       \
                   {{N(0), M(3)}, SUM_LANES}},                                 \
     .wants_k_contiguous = true,                                               \
     .read = read_with_ldmatrix,                                               \
     .multiply = (multiplier)}

static const MatrixUnit mma_bytes = MMA_OF_BYTES(multiply_bytes);
static const MatrixUnit mma_f8 = MMA_OF_BYTES(multiply_f8);

/* `ldmatrix` cannot transpose words, so lanes load their own. K may be in any order that both
 * factors share. In this one a lane has two neighbours, and the sums have the layout of a left
 * factor. */
static const MatrixUnit mma_tf32 = {
    .name = "mma.sync",
    .m_bits = 4,
    .n_bits = 3,
    .k_bits = 3,
    .fragments = {{{M(3), K(0)}, {K(1), K(2), M(0), M(1), M(2)}},
                  {{K(0)}, {K(1), K(2), N(0), N(1), N(2)}},
                  {{N(0), M(3)}, SUM_LANES}},
    .multiply = multiply_tf32,
};

static int wmma_words(ElemType elem) {
    return elem == ELEM_F16 ? 8 : 4;
}

static const char *wmma_order(bool is_row_major) {
    return is_row_major ? "row" : "col";
}

static int read_with_wmma(Gpu *g, Side side, const SharedTile *tile, const Layout *layout,
                          uint32_t first, LLVMValueRef *ret_words) {
    Emitter *e = g->e;
    bool is_row_major = shared_is_row_major(tile);
    uint32_t stride = tile->placement.row_stride;
    const char *name =
        arena_format(g->arena, "wmma.m16n16k16.load.%c.%s.stride.%s", side == SIDE_LEFT ? 'a' : 'b',
                     wmma_order(is_row_major), elem_name(tile->elem));
    Layout warps = layout_without(layout, layout_bits(layout, LEVEL_LANE));
    Cursor cursor = shared_cursor(g, tile, &warps);
    int count = 0, words = wmma_words(tile->elem);
    for (int reg = 0; reg < layout_registers(layout); reg += WMMA_SUMS, count += words) {
        LLVMValueRef args[] = {shared_address(g, tile, cursor, first | layout_flat(layout, reg)),
                               emit_i32(e, (int32_t)stride)};
        unbundle(g, nvvm(g, name, args[0], args, 2), words, ret_words + count);
    }
    return count;
}

static void multiply_with_wmma(Gpu *g, Words left, Words right, LLVMValueRef *sums) {
    const char *name =
        arena_format(g->arena, "wmma.m16n16k16.mma.%s.%s.%s", wmma_order(left.was_row_major),
                     wmma_order(right.was_row_major), left.elem == ELEM_F16 ? "f32.f32" : "bf16");
    issue(g, name, left.elem, left.items, wmma_words(left.elem), right.items, wmma_words(left.elem),
          sums, WMMA_SUMS);
}

static void store_wmma_sums(Gpu *g, LLVMValueRef address, const LLVMValueRef *sums) {
    Operands operands = {{address}, 1};
    add_words(g, &operands, sums, WMMA_SUMS, ELEM_F32);
    operands.items[operands.count++] = emit_i32(g->e, WMMA_SIDE);
    nvvm(g, "wmma.m16n16k16.store.d.row.stride.f32", address, operands.items, operands.count);
}

static void load_wmma_sums(Gpu *g, LLVMValueRef address, LLVMValueRef *ret_sums) {
    LLVMValueRef args[] = {address, emit_i32(g->e, WMMA_SIDE)};
    unbundle(g, nvvm(g, "wmma.m16n16k16.load.c.row.stride.f32", address, args, 2), WMMA_SUMS,
             ret_sums);
}

/* These fragments only cover the right elements; which lane has which is the hardware's secret. */
static const MatrixUnit wmma = {
    .name = "WMMA",
    .m_bits = 4,
    .n_bits = 4,
    .k_bits = 4,
    .fragments = {{{K(0), M(3), K(3)}, {K(1), K(2), M(0), M(1), M(2)}},
                  {{K(0), K(3), N(3)}, {K(1), K(2), N(0), N(1), N(2)}},
                  {{N(0), M(3), N(3)}, SUM_LANES}},
    .opaque = true,
    .read = read_with_wmma,
    .multiply = multiply_with_wmma,
    .store_sums = store_wmma_sums,
    .load_sums = load_wmma_sums,
};

const MatrixUnit *nvidia_matrix_unit(const UnitRequest *request) {
    const ElemType *elems = request->elems;
    if (elem_is_integer(elems[0]) && elem_is_integer(elems[1]))
        return elem_bytes(elems[0]) == 1 && elem_bytes(elems[1]) == 1 ? &mma_bytes : NULL;
    if (elem_bytes(elems[0]) == 1)
        return request->target->features & FEATURE_F8_MMA ? &mma_f8 : NULL;
    if (elems[0] == ELEM_TF32)
        return request->target->features & FEATURE_TF32_MMA ? &mma_tf32 : NULL;
    bool has_type = elems[0] == ELEM_F16 ||
                    (elems[0] == ELEM_BF16 && request->target->features & FEATURE_WIDE_MMA);
    if (!has_type)
        return NULL;
    return request->wanted == MATRIX_WMMA ? &wmma : &mma_floats;
}
