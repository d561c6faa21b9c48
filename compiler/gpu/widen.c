#include "compiler/gpu/widen.h"

enum { SECTOR_BYTES = 32, WORD_BYTES = 4 };

/* The level must have it. */
static int find_column(const Layout *layout, Level level, uint32_t column) {
    int i = 0;
    while (i < layout->n_bits[level] - 1 && layout->columns[level][i] != column)
        i++;
    return i;
}

static LLVMValueRef word_at(Gpu *g, const Tile *tile, uint32_t flat) {
    LLVMValueRef elements[WORD_BYTES];
    int count = WORD_BYTES / elem_bytes(tile->elem);
    for (int i = 0; i < count; i++)
        elements[i] = tile->regs[layout_register(&tile->layout, flat | i)];
    return LLVMBuildBitCast(g->e->builder, gpu_pack(g, elements, count, tile->elem), g->e->i32, "");
}

static void put_word(Gpu *g, Tile *tile, uint32_t flat, LLVMValueRef word) {
    LLVMValueRef elements[WORD_BYTES];
    int count = WORD_BYTES / elem_bytes(tile->elem);
    gpu_unpack(g, word, count, tile->elem, elements);
    for (int i = 0; i < count; i++)
        tile->regs[layout_register(&tile->layout, flat | i)] = elements[i];
}

/* A bit of the flat index moves from the lanes to the registers, and another the other way. */
static Tile trade(Gpu *g, const Tile *tile, uint32_t of_lanes, uint32_t of_registers) {
    Emitter *e = g->e;
    Layout layout = tile->layout;
    int lane_bit = find_column(&layout, LEVEL_LANE, of_lanes);
    layout.columns[LEVEL_REGISTER][find_column(&layout, LEVEL_REGISTER, of_registers)] = of_lanes;
    layout.columns[LEVEL_LANE][lane_bit] = of_registers;
    Tile traded = tile_new(g, &layout, tile->elem);
    LLVMValueRef is_upper =
        LLVMBuildIsNotNull(e->builder, gpu_coordinate(g, &tile->layout, 0, of_lanes), "");
    for (int reg = 0; reg < layout_registers(&layout); reg++) {
        uint32_t flat = layout_flat(&tile->layout, reg);
        if (flat & (of_registers | (WORD_BYTES / elem_bytes(tile->elem) - 1)))
            continue;
        LLVMValueRef lower = word_at(g, tile, flat), upper = word_at(g, tile, flat | of_registers);
        LLVMValueRef got =
            g->vendor->shuffle_xor(e, emit_choose(e, is_upper, lower, upper), 1 << lane_bit);
        put_word(g, &traded, flat, emit_choose(e, is_upper, got, lower));
        put_word(g, &traded, flat | of_lanes, emit_choose(e, is_upper, upper, got));
    }
    return traded;
}

Tile widen_for_store(Gpu *g, const Tile *tile, const IrType *type) {
    int size = elem_bytes(tile->elem);
    uint32_t row = type->rank > 0 ? axis_mask(type, type->rank - 1) : 0;
    uint32_t lanes = layout_bits(&tile->layout, LEVEL_LANE) & row;
    uint32_t own = layout_bits(&tile->layout, LEVEL_REGISTER) & row;
    uint32_t vector = 1u << __builtin_ctz(~own), run = 1u << __builtin_ctz(~(lanes | (vector - 1)));
    uint32_t spare = own & -vector;
    Tile wide = *tile;
    if (run * size >= SECTOR_BYTES || vector * size < WORD_BYTES)
        return wide;
    for (; spare && vector & lanes && vector * size < WIDEST_ACCESS_BYTES; vector *= 2) {
        wide = trade(g, &wide, vector, spare & -spare);
        spare &= spare - 1;
    }
    return wide;
}
