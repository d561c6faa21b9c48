#include "compiler/gpu/banks.h"

#include <sys/param.h>

Placement banks_plain(int bits) {
    Placement placement = {.elements = INT64_C(1) << bits};
    for (int bit = 0; bit < bits; bit++)
        placement.offsets.images[bit] = 1u << bit;
    return placement;
}

/* XORs each bit of `reader` that lies past the bank bits into a bank bit that no other of its bits
 * has, from the highest down: the lowest ones may only pick a byte within a bank. */
static void spread(Placement *placement, uint32_t reader, int first_bank_bit, int end_bank_bit) {
    uint32_t *images = placement->offsets.images;
    uint32_t free = ((1u << end_bank_bit) - (1u << first_bank_bit)) &
                    ~bitmap_apply(&placement->offsets, reader);
    for (int bit = 0; bit < TILE_MAX_BITS && free; bit++) {
        if (reader >> bit & 1 && images[bit] >> end_bank_bit) {
            uint32_t bank = 1u << (31 - __builtin_clz(free));
            images[bit] |= bank;
            free &= ~bank;
        }
    }
}

/* The bits of the flat index that the first lanes differ in. */
static uint32_t first_lanes(const Layout *layout, int lane_bits) {
    uint32_t bits = 0;
    for (int i = 0; i < MIN(lane_bits, layout->n_bits[LEVEL_LANE]); i++)
        bits |= layout->columns[LEVEL_LANE][i];
    return bits;
}

/* Gives the lowest offset bits that are left to those of `bits` that have none, up to `end`. */
static void place(Placement *placement, uint32_t bits, int *next, int end) {
    for (int bit = 0; bit < TILE_MAX_BITS && *next < end; bit++)
        if (bits >> bit & 1 && !placement->offsets.images[bit])
            placement->offsets.images[bit] = 1u << (*next)++;
}

Placement banks_for_exchange(const Layout *writer, const Layout *reader, int elem_bytes) {
    uint32_t all = 0;
    for (Level level = 0; level < LEVEL_COUNT; level++)
        all |= layout_bits(writer, level);
    Placement placement = {0};
    int next = 0, end = bits_for(BANK_LINE_BYTES / elem_bytes);
    place(&placement, layout_bits(writer, LEVEL_REGISTER) & layout_bits(reader, LEVEL_REGISTER),
          &next, bits_for(WIDEST_ACCESS_BYTES / elem_bytes));

    /* The writer's lanes fill the top of a line, and the reader's whatever is left below. */
    int vector_bits = next;
    uint32_t writing = first_lanes(writer, end - vector_bits);
    uint32_t reading = first_lanes(reader, end - vector_bits);
    int below = end - __builtin_popcount(writing);
    place(&placement, reading & ~writing, &next, below);
    place(&placement, all & ~writing, &next, below);
    place(&placement, writing, &next, end);
    place(&placement, all, &next, TILE_MAX_BITS);
    placement.elements = INT64_C(1) << next;
    spread(&placement, reading, vector_bits, end);
    return placement;
}

Placement banks_swizzled(int row_bits, int column_bits, int elem_bytes, uint32_t reader) {
    Placement placement = banks_plain(row_bits + column_bits);
    spread(&placement, reader, bits_for(WIDEST_ACCESS_BYTES / elem_bytes),
           bits_for(BANK_LINE_BYTES / elem_bytes));
    return placement;
}

Placement banks_padded(int row_bits, int column_bits, int elem_bytes) {
    uint32_t stride = 1u << column_bits;
    if (stride * elem_bytes > WIDEST_ACCESS_BYTES)
        stride += WIDEST_ACCESS_BYTES / elem_bytes;
    Placement placement = banks_plain(column_bits);
    placement.offsets.adds = true;
    placement.row_stride = stride;
    placement.elements = (int64_t)stride << row_bits;
    for (int bit = 0; bit < row_bits; bit++)
        placement.offsets.images[column_bits + bit] = stride << bit;
    return placement;
}

Placement banks_transposed(const Placement *placement, int row_bits, int column_bits) {
    Placement transposed = *placement;
    int total = row_bits + column_bits;
    for (int bit = 0; bit < total; bit++)
        transposed.offsets.images[bit] = placement->offsets.images[(bit + column_bits) % total];
    return transposed;
}
