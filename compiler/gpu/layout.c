#include "compiler/gpu/layout.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "compiler/ir/axes.h"

int bits_for(int64_t count) {
    return count <= 1 ? 0 : 64 - __builtin_clzll(count - 1);
}

int axis_shift(const IrType *type, int axis) {
    int shift = 0;
    for (int inner = axis + 1; inner < type->rank; inner++)
        shift += bits_for(type->extents[inner]);
    return shift;
}

uint32_t axis_mask(const IrType *type, int axis) {
    return ((1u << bits_for(type->extents[axis])) - 1) << axis_shift(type, axis);
}

int tile_bits(const IrType *type) {
    return axis_shift(type, -1);
}

void layout_add(Layout *layout, Level level, uint32_t column) {
    assert(layout->n_bits[level] < TILE_MAX_BITS);
    if (column || level != LEVEL_REGISTER)
        layout->columns[level][layout->n_bits[level]++] = column;
}

/* Removes the lowest of `wanted` from `free`, and gives it; 0 if there is none. */
static uint32_t take_lowest(uint32_t *free, uint32_t wanted) {
    uint32_t candidates = *free & wanted, bit = candidates & -candidates;
    *free &= ~bit;
    return bit;
}

Layout layout_blocked(const IrType *type, int vector_bits, Crew crew) {
    int total = tile_bits(type);
    uint32_t free = (1u << total) - 1;
    uint32_t row = type->rank > 0 ? axis_mask(type, axes_innermost(type)) : 0;
    Layout layout = {0};
    for (int i = 0; i < MIN(vector_bits, total - crew.lane_bits); i++)
        layout_add(&layout, LEVEL_REGISTER, take_lowest(&free, row));
    for (int i = 0; i < crew.lane_bits; i++)
        layout_add(&layout, LEVEL_LANE, take_lowest(&free, ~0u));
    for (int i = 0; i < crew.warp_bits; i++)
        layout_add(&layout, LEVEL_WARP, take_lowest(&free, free & ~row ? ~row : row));
    while (free)
        layout_add(&layout, LEVEL_REGISTER, take_lowest(&free, ~0u));
    return layout;
}

Layout layout_for_turning(const IrType *type, int loaded_bytes, int stored_bytes, Crew crew) {
    enum { LANE_BITS_ALONG_ROW = 3 }; /* with the widest loads, one line of a cache */
    uint32_t free = (1u << tile_bits(type)) - 1, row = axis_mask(type, axes_innermost(type));
    int register_bits = tile_bits(type) - crew.lane_bits - crew.warp_bits;
    int word_bits = bits_for(howmany(4, stored_bytes));
    int along = MIN(bits_for(WIDEST_ACCESS_BYTES / loaded_bytes),
                    MAX(register_bits - word_bits, (register_bits + 1) / 2));
    /* The rows that make up one stored vector. */
    uint32_t piece = (row + 1) * (WIDEST_ACCESS_BYTES / stored_bytes - 1);
    Layout layout = {0};
    for (int i = 0; i < along; i++)
        layout_add(&layout, LEVEL_REGISTER, take_lowest(&free, row));
    for (int i = layout.n_bits[LEVEL_REGISTER]; i < register_bits; i++)
        layout_add(&layout, LEVEL_REGISTER, take_lowest(&free, piece));
    for (int i = 0; i < crew.lane_bits; i++)
        layout_add(&layout, LEVEL_LANE,
                   take_lowest(&free, i >= LANE_BITS_ALONG_ROW && free & piece ? piece : ~0u));
    for (int i = 0; i < crew.warp_bits; i++)
        layout_add(&layout, LEVEL_WARP, take_lowest(&free, ~0u));
    while (free)
        layout_add(&layout, LEVEL_REGISTER, take_lowest(&free, ~0u));
    return layout;
}

uint32_t bitmap_apply(const BitMap *map, uint32_t input) {
    uint32_t output = 0;
    for (; input; input &= input - 1) {
        uint32_t image = map->images[__builtin_ctz(input)];
        output = map->adds ? output + image : output ^ image;
    }
    return output;
}

static Layout mapped(const Layout *layout, const BitMap *map) {
    Layout result = {0};
    for (Level level = 0; level < LEVEL_COUNT; level++)
        for (int i = 0; i < layout->n_bits[level]; i++)
            layout_add(&result, level, bitmap_apply(map, layout->columns[level][i]));
    return result;
}

Layout layout_move_axes(const Layout *layout, const IrType *from, const IrType *to,
                        const int *axes) {
    BitMap map = {0};
    for (int axis = 0; axis < from->rank; axis++)
        for (int bit = 0; axes[axis] >= 0 && bit < bits_for(from->extents[axis]); bit++)
            map.images[axis_shift(from, axis) + bit] = 1u << (axis_shift(to, axes[axis]) + bit);
    return mapped(layout, &map);
}

Layout layout_through_view(const Layout *layout, const IrOp *view) {
    const IrType *type = &ir_result(view)->type;
    int axes[MAX_RANK] = {0};
    for (int axis = 0; axis < type->rank; axis++)
        axes[axis] = axes_source(view, axis);
    return layout_move_axes(layout, type, &ir_operand(view, 0)->type, axes);
}

Layout layout_without(const Layout *layout, uint32_t bits) {
    BitMap map = {0};
    for (int bit = 0; bit < TILE_MAX_BITS; bit++)
        map.images[bit] = 1u << bit & ~bits;
    return mapped(layout, &map);
}

uint32_t layout_bits(const Layout *layout, Level level) {
    uint32_t bits = 0;
    for (int i = 0; i < layout->n_bits[level]; i++)
        bits |= layout->columns[level][i];
    return bits;
}

uint32_t layout_flat(const Layout *layout, int reg) {
    uint32_t flat = 0;
    for (int i = 0; reg >> i; i++)
        flat |= reg >> i & 1 ? layout->columns[LEVEL_REGISTER][i] : 0;
    return flat;
}

int layout_register(const Layout *layout, uint32_t flat) {
    int reg = 0;
    for (int i = 0; i < layout->n_bits[LEVEL_REGISTER]; i++)
        reg |= flat & layout->columns[LEVEL_REGISTER][i] ? 1 << i : 0;
    return reg;
}

bool layout_same_threads(const Layout *a, const Layout *b) {
    return memcmp(a->columns[LEVEL_LANE], b->columns[LEVEL_LANE], sizeof a->columns[0]) == 0 &&
           memcmp(a->columns[LEVEL_WARP], b->columns[LEVEL_WARP], sizeof a->columns[0]) == 0;
}

BitMap layout_thread_map(const Layout *layout, const BitMap *after) {
    BitMap map = {.adds = after && after->adds};
    int bit = 0;
    for (Level level = LEVEL_LANE; level < LEVEL_COUNT; level++) {
        for (int i = 0; i < layout->n_bits[level]; i++) {
            uint32_t column = layout->columns[level][i];
            map.images[bit++] = after ? bitmap_apply(after, column) : column;
        }
    }
    return map;
}

uint32_t layout_copy_bits(const Layout *layout) {
    BitMap map = layout_thread_map(layout, NULL);
    uint32_t bits = 0;
    for (int bit = 0; bit < layout->n_bits[LEVEL_LANE] + layout->n_bits[LEVEL_WARP]; bit++)
        bits |= map.images[bit] ? 0 : 1u << bit;
    return bits;
}
