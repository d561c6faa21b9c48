#include "compiler/gpu/banks.h"

#include <sys/param.h>

Placement banks_plain(int bits) {
    Placement placement = {.elements = INT64_C(1) << bits};
    for (int bit = 0; bit < bits; bit++)
        placement.offsets.images[bit] = 1u << bit;
    return placement;
}

static Phase phase_of(const Banks *banks, const Placement *plain, const Layout *layout,
                      int access_bytes, bool reads) {
    BitMap lanes = layout_thread_map(layout, &plain->offsets);
    Phase phase = {0};
    int count = MIN(bits_for(banks->line_bytes / access_bytes), layout->n_bits[LEVEL_LANE]);
    bool is_wide_read = reads && access_bytes == WIDEST_ACCESS_BYTES;
    for (int i = 0; i < count; i++)
        phase.offsets[i] = bitmap_apply(&lanes, is_wide_read ? banks->wide_read_lanes[i] : 1u << i);
    return phase;
}

Phase banks_phase(const Banks *banks, const Placement *plain, const Layout *layout, int elem_bytes,
                  bool reads) {
    uint32_t own = bitmap_apply(&plain->offsets, layout_bits(layout, LEVEL_REGISTER));
    int access_bytes = MIN(elem_bytes << __builtin_ctz(~own), WIDEST_ACCESS_BYTES);
    return phase_of(banks, plain, layout, access_bytes, reads);
}

/* The search for a swizzle, as a map from plain offsets to the final ones. */
typedef struct Swizzle {
    BitMap map;
    uint32_t bank_bits;
    Phase reader, writer;
} Swizzle;

/* log2 of the number of banks that a phase reaches: the rank of its vectors over GF(2). */
static int reach(const Swizzle *s, const Phase *phase) {
    uint32_t basis[COUNT_OF(phase->offsets)];
    int rank = 0;
    for (size_t i = 0; i < COUNT_OF(phase->offsets); i++) {
        uint32_t bank = bitmap_apply(&s->map, phase->offsets[i]) & s->bank_bits;
        for (int j = 0; j < rank; j++)
            bank = MIN(bank, bank ^ basis[j]);
        if (bank)
            basis[rank++] = bank;
    }
    return rank;
}

static int merit(const Swizzle *s) {
    return 2 * reach(s, &s->reader) + reach(s, &s->writer);
}

/* Gives one row bit the XOR that helps most, if any helps. Among equals it takes the fewest bits,
 * and then the highest: the lowest are often a register's, whose address would then need
 * arithmetic. */
static bool improve(Swizzle *s, int bit, uint32_t step, uint32_t line) {
    uint32_t *image = &s->map.images[bit], before = *image, best = before;
    int most = merit(s);
    for (int weight = 1; step << (weight - 1) < line; weight++) {
        for (uint32_t mask = line - step; mask > 0; mask -= step) {
            *image = 1u << bit | mask;
            if (__builtin_popcount(mask) == weight && merit(s) > most) {
                most = merit(s);
                best = *image;
            }
        }
    }
    *image = best;
    return best != before;
}

/* Vectors of `kept` elements stay whole. */
static void swizzle(const Banks *banks, Placement *plain, int elem_bytes, int kept, Phase reader,
                    Phase writer) {
    uint32_t line = banks->line_bytes / elem_bytes;
    int bits = bits_for(plain->elements);
    Swizzle s = {banks_plain(bits).offsets, line - howmany(4, elem_bytes), reader, writer};
    for (bool improved = true; improved;) {
        improved = false;
        for (int bit = bits_for(line); bit < bits; bit++)
            improved |= improve(&s, bit, MAX(kept, 4 / elem_bytes), line);
    }
    for (int bit = 0; bit < TILE_MAX_BITS; bit++)
        plain->offsets.images[bit] = bitmap_apply(&s.map, plain->offsets.images[bit]);
}

void banks_swizzle(const Banks *banks, Placement *plain, int elem_bytes, Phase reader,
                   Phase writer) {
    swizzle(banks, plain, elem_bytes, WIDEST_ACCESS_BYTES / elem_bytes, reader, writer);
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

Placement banks_for_exchange(const Banks *banks, const Layout *writer, const Layout *reader,
                             int elem_bytes) {
    uint32_t all = 0;
    for (Level level = 0; level < LEVEL_COUNT; level++)
        all |= layout_bits(writer, level);
    Placement placement = {0};
    int next = 0, end = bits_for(banks->line_bytes / elem_bytes);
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
    swizzle(banks, &placement, elem_bytes, 1 << vector_bits,
            phase_of(banks, &placement, reader, elem_bytes << vector_bits, true),
            phase_of(banks, &placement, writer, elem_bytes << vector_bits, false));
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
