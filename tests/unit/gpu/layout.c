#include <criterion/criterion.h>
#include <string.h>
#include <sys/param.h>

#include "base/rng.h"
#include "compiler/gpu/banks.h"

static const Banks banks_32 = {128, {1, 2, 4}};
static const Crew eight_warps = {5, 3};

static uint32_t element_of(const Layout *layout, int thread, int reg) {
    BitMap map = layout_thread_map(layout, NULL);
    return bitmap_apply(&map, thread) ^ layout_flat(layout, reg);
}

Test(layout, the_owners_of_a_blocked_layout_hold_each_element_once) {
    Rng rng = {1};
    for (int round = 0; round < 200; round++) {
        IrType type = {ELEM_F32, 1 + (int)rng_below(&rng, 3)};
        for (int axis = 0; axis < type.rank; axis++)
            type.extents[axis] = 1 + (int64_t)rng_below(&rng, 20);
        Layout layout = layout_blocked(&type, (int)rng_below(&rng, 4), eight_warps);
        static uint8_t held[1 << 15];
        memset(held, 0, sizeof held);
        for (int thread = 0; thread < 256; thread++)
            for (int reg = 0;
                 !(thread & layout_copy_bits(&layout)) && reg < layout_registers(&layout); reg++)
                held[element_of(&layout, thread, reg)]++;
        cr_assert(held[0] == 1 && memcmp(held, held + 1, (1 << tile_bits(&type)) - 1) == 0,
                  "round %d", round);
    }
}

Test(layout, a_warp_of_a_blocked_layout_covers_consecutive_elements) {
    Layout layout = layout_blocked(&(IrType){ELEM_F32, 2, {64, 256}}, 2, eight_warps);
    for (int slot = 0; slot < 128; slot++)
        cr_assert_eq(element_of(&layout, slot / 4, slot % 4), (uint32_t)slot);
}

/* The most different words that one bank serves when the first lanes each access `bytes`. */
static int worst_bank(const Placement *placement, const Layout *layout, int elem_bytes, int bytes) {
    int lanes = MIN(32, BANK_LINE_BYTES / bytes), worst = 0;
    uint32_t words[32];
    for (int lane = 0; lane < lanes; lane++) {
        words[lane] =
            bitmap_apply(&placement->offsets, element_of(layout, lane, 0)) * elem_bytes / 4;
        int sharing = 1;
        for (int other = 0; other < lane; other++)
            sharing += words[other] != words[lane] && words[other] % 32 == words[lane] % 32;
        worst = MAX(worst, sharing);
    }
    return worst;
}

static bool is_one_to_one(const Placement *placement, int bits) {
    static uint8_t used[1 << 16];
    memset(used, 0, sizeof used);
    for (uint32_t flat = 0; flat < 1u << bits; flat++) {
        uint32_t offset = bitmap_apply(&placement->offsets, flat);
        if (offset >= placement->elements || used[offset]++)
            return false;
    }
    return true;
}

Test(layout, a_transposition_passes_through_shared_memory_without_conflicts) {
    for (int bytes = 4; bytes <= 8; bytes *= 2) {
        IrType type = {ELEM_F32, 2, {32, 32}};
        Layout writer = layout_blocked(&type, 0, (Crew){5, 5});
        Layout reader = layout_move_axes(&writer, &type, &type, (int[]){1, 0});
        Placement plain = banks_plain(10),
                  placement = banks_for_exchange(&banks_32, &writer, &reader, bytes);
        cr_assert_gt(worst_bank(&plain, &reader, bytes, bytes), 8);
        cr_assert(is_one_to_one(&placement, 10));
        cr_assert_eq(worst_bank(&placement, &writer, bytes, bytes), 1);
        cr_assert_eq(worst_bank(&placement, &reader, bytes, bytes), 1);
    }
}

Test(layout, eight_rows_of_a_stage_never_collide) {
    for (int column_bits = 3; column_bits <= 8; column_bits++) {
        Layout rows = {.n_bits = {0, 3}};
        for (int bit = 0; bit < 3; bit++)
            rows.columns[LEVEL_LANE][bit] = 1u << (column_bits + bit);
        Placement both[] = {banks_plain(5 + column_bits), banks_padded(5, column_bits, 2)};
        uint32_t row = 1u << column_bits;
        banks_swizzle(&banks_32, &both[0], 2, (Phase){{row, 2 * row, 4 * row}}, (Phase){0});
        for (size_t i = 0; i < COUNT_OF(both); i++) {
            cr_assert(is_one_to_one(&both[i], 5 + column_bits));
            cr_assert_eq(worst_bank(&both[i], &rows, 2, WIDEST_ACCESS_BYTES), 1);
        }
    }
}
