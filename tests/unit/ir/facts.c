#include "compiler/ir/facts.h"

#include <criterion/criterion.h>

#include "base/rng.h"
#include "compiler/ir/affine.h"
#include "tests/unit/ir/sample.h"

TestSuite(facts, .init = sample_start, .fini = sample_end);

static const Formula *with_n(FormulaKind kind, int64_t value) {
    return formula_apply(&arena, kind, formula_name(&arena, "N"), formula_int(&arena, value));
}

static void assume_aligned(int64_t multiple) {
    const Formula *holds =
        formula_apply(&arena, FORMULA_EQ, with_n(FORMULA_REM, multiple), formula_int(&arena, 0));
    kernel->plan.assumptions.count = 0;
    vec_push(&arena, &kernel->plan.assumptions, {holds, ""});
}

static IrValue *scaled(IrValue *value, int64_t factor, int64_t offset) {
    return ir_binary(b, OP_ADD, ir_binary(b, OP_MUL, value, ir_index(b, factor)),
                     ir_index(b, offset));
}

static bool proved(IrValue *origin, int64_t extent) {
    return facts_axis_inside(kernel, sample_load(origin, extent)->op, 0);
}

Test(facts, differences_are_seen_through_arithmetic) {
    IrValue *id = ir_block_id(b, 0);
    int64_t difference;
    cr_assert(affine_difference(scaled(scaled(id, 1, 1), 8, 0), scaled(id, 8, 3), &difference));
    cr_assert_eq(difference, 5);
    cr_assert_not(affine_difference(scaled(id, 4, 0), scaled(id, 8, 0), &difference));
}

Test(facts, aligned_proves_a_block_s_tile_and_nothing_wider) {
    IrValue *id = ir_block_id(b, 0);
    kernel->plan.grid[0] = with_n(FORMULA_CEIL_DIV, 64);
    cr_assert_not(proved(scaled(id, 64, 0), 64));
    assume_aligned(16);
    cr_assert_not(proved(scaled(id, 64, 0), 64));
    assume_aligned(64);
    cr_assert(proved(scaled(id, 64, 0), 64));
    cr_assert(proved(scaled(id, 64, 32), 32));
    cr_assert_not(proved(scaled(id, 64, 1), 64));
    cr_assert_not(proved(scaled(id, 64, -1), 64));
}

/* Whatever is proved must hold for every N, block and trip. */
Test(facts, no_proof_is_wrong) {
    Rng rng = {1};
    int proofs = 0;
    for (int round = 0; round < 20000; round++) {
        int64_t stride = 1 + rng_below(&rng, 12), multiple = 1 + rng_below(&rng, 12);
        int64_t low = rng_below(&rng, 3), high = rng_below(&rng, 5), step = 1 + rng_below(&rng, 3);
        int64_t offset = (int64_t)rng_below(&rng, 4) - 1, extent = 1 + rng_below(&rng, 4);
        bool to_n = rng_below(&rng, 2);
        int64_t factor = to_n ? 0 : stride;
        kernel->plan.grid[0] = with_n(FORMULA_CEIL_DIV, stride);
        assume_aligned(multiple);

        IrBlock *body = ir_block_new(b), *outer = ir_enter(b, body);
        IrValue *i = ir_block_arg(b, body, ir_scalar_type(ELEM_I64));
        IrValue *origin = ir_binary(b, OP_ADD, scaled(ir_block_id(b, 0), factor, offset), i);
        const IrOp *load = sample_load(origin, extent)->op;
        ir_enter(b, outer);
        ir_for(b, ir_index(b, low), to_n ? ir_param(b, N) : ir_index(b, high), ir_index(b, step),
               NULL, 0, body);
        if (!facts_axis_inside(kernel, load, 0))
            continue;
        proofs++;
        bool holds = true;
        for (int64_t n = multiple; n <= 12 * multiple; n += multiple)
            for (int64_t block = 0; block * stride < n; block++)
                for (int64_t at = low; at < (to_n ? n : high); at += step)
                    holds &= block * factor + offset + at >= 0 &&
                             block * factor + offset + at + extent <= n;
        cr_assert(holds, "round %d", round);
    }
    cr_assert_gt(proofs, 200);
}
