/* checks.c: wrong variants never win, and right ones are never called wrong. */
#include <math.h>

#include "tests/unit/tuner/rig.h"

TestSuite(checks, .timeout = 600);

/* A copy from x to y in which `fault` comes first. */
#define COPY_WITH(tiles, fault)                                                      \
    "@autotune(T in [" tiles "]) kernel k(x: tensor<f32>[N], y: tensor<f32>[N]) {\n" \
    "  let at = ctx.block.x * T\n  var v = x[at :+ T]\n  " fault "\n  y[at :+ T] = v }"

static const json_t *each_tile(Rig *rig, int n_tiles, const char *members) {
    return rig_json(rig, "{'strategy': 'random', 'budget': {'trials': %d}, %s}", n_tiles, members);
}

Test(checks, an_in_place_kernel_is_applied_once_to_fresh_inputs) {
    CLEANUP(rig_done)
    Rig rig =
        rig_make("@autotune(T in [8, 64]) kernel k(x: tensor<f32>[N], total: tensor<i32>[1]) {"
                 "  x[ctx.block.x * T :+ T] += 1.0; atomic_add(total, 0, i32(T)) }");
    rig_tune_cleanly(&rig, each_tile(&rig, 4,
                                     "'shape': {'N': 4096}, 'inputs': {'x': {'fill': 2}},"
                                     "'expect': {'x': {'fill': 3}, 'total': {'fill': 4096}}"));
    cr_assert(json_mentions(json_at(rig.result, "verification.checks"), "expect"));
}

Test(checks, a_variant_cannot_inherit_the_answer_of_another) {
    CLEANUP(rig_done)
    Rig rig = rig_make(COPY_WITH("64, 32", "if T == 32 && at >= 2048 { return }"));
    for (int order = 0; order < 2; order++) {
        rig_tune(&rig, each_tile(&rig, 2, "'shape': {'N': 4096}"));
        assert_trial(&rig, 32, "wrong", "y[2048] is unwritten");
        cr_assert_eq(rig_winner(&rig), 64);
        rig_use(&rig, COPY_WITH("32, 64", "if T == 32 && at >= 2048 { return }"));
    }
}

Test(checks, a_wrong_first_variant_is_outvoted) {
    CLEANUP(rig_done)
    Rig rig = rig_make(COPY_WITH("8, 128", "if T == 8 && at == 800 { v *= 1.001 }"));
    rig_tune(&rig, each_tile(&rig, 5, "'shape': {'N': 4096}"));
    assert_trial(&rig, 8, "wrong", "y[80");
    cr_assert_eq(rig_count(&rig, "ok"), 4);
    cr_assert_neq(json_integer_value(json_at(rig.result, "default_config.T")), 8);
    cr_assert(json_mentions(json_at(rig.result, "verification.checks"), "agreement"));
}

Test(checks, one_against_one_is_undecided_unless_the_request_decides) {
    CLEANUP(rig_done) Rig rig = rig_make(COPY_WITH("8, 16", "if T == 8 { v += 1.0 }"));
    cr_assert_null(rig_tune(&rig, each_tile(&rig, 2, "'shape': {'N': 100}")));
    cr_assert(json_mentions(json_at(rig.outcome.error, "code"), "variants_disagree"));
    cr_assert(json_mentions(json_at(rig.outcome.error, "detail"), "100 of 100 elements"));

    rig_tune(
        &rig,
        each_tile(
            &rig, 2,
            "'shape': {'N': 100}, 'inputs': {'x': {'fill': 5}}, 'expect': {'y': {'fill': 6}}"));
    assert_trial(&rig, 16, "wrong", "is 5 where expect has 6");
    cr_assert_eq(rig_winner(&rig), 8);

    rig_tune_cleanly(
        &rig, each_tile(&rig, 2, "'shape': {'N': 100}, 'verify': {'across_variants': false}"));
    rig_tune_cleanly(&rig, each_tile(&rig, 2, "'shape': {'N': 100}, 'verify': {'atol': 1.5}"));
}

Test(checks, a_variant_cannot_excuse_its_own_lost_precision) {
    CLEANUP(rig_done)
    Rig rig = rig_make(COPY_WITH("8, 32", "v = v * 3.0; if T == 8 { v = f32(bf16(v)) }"));
    rig_tune(&rig, each_tile(&rig, 3, "'shape': {'N': 4096}"));
    assert_trial(&rig, 8, "wrong", "where the reference has");
}

Test(checks, a_fault_is_found_among_differences_that_rounding_explains) {
    CLEANUP(rig_done)
    Rig rig = rig_make(
        "@autotune(T in [16, 128]) kernel k(X: tensor<f32>[M, N], q: tensor<i32>[M, 1]) {\n"
        "  let row = ctx.block.x * 8\n  var sum: tile<f32>[8, 1] = 0.0\n"
        "  for j in range(0, N, T) { sum += rowsum(X[row :+ 8, j :+ T]) }\n"
        "  if T == 32 && row == 4000 { sum += 0.01 }\n"
        "  q[row :+ 8, :] = i32(floor(sum * 4096.0)) }");
    rig_tune(&rig, each_tile(&rig, 4, "'shape': {'M': 8192, 'N': 256}"));
    assert_trial(&rig, 32, "wrong", "q[400");
    cr_assert_eq(rig_count(&rig, "ok"), 3, "%s", rig_story(&rig));
}

Test(checks, the_interpreter_catches_what_all_binaries_agree_on) {
    CLEANUP(rig_done) Rig rig = rig_make_mock(DOUBLING("8, 32"), "{'*': {'spoil': 'all'}}");
    cr_assert_null(rig_tune(&rig, each_tile(&rig, 3, "'shape': {'N': 4096}")));
    cr_assert_eq(rig_count(&rig, "wrong"), 3);
    assert_trial(&rig, 8, "wrong", "where the interpreter has");
}

Test(checks, each_binary_meets_a_small_shape_and_the_winner_the_full_one) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(
        DOUBLING("8, 64"),
        "{'8': {'spoil': 'small'}, '16': {'spoil': 'large', 'ms': 0.5}, '32': {'overrun': true}}");
    rig_tune(&rig, each_tile(&rig, 4, "'shape': {'N': 512}, 'verify': {'across_variants': false}"));
    assert_trial(&rig, 8, "wrong", "on the shape N=21");
    assert_trial(&rig, 16, "wrong", "y[0]");
    assert_trial(&rig, 32, "wrong", "past the bounds of y");
    cr_assert_eq(rig_winner(&rig), 64);
}

Test(checks, uploaded_data_is_used_as_it_is_and_ranges_are_kept) {
    CLEANUP(rig_done)
    Rig rig = rig_make("@autotune(T in [8, 16]) kernel k(table: tensor<f32>[64], at: "
                       "tensor<i32>[N], y: tensor<f32>[N]) {"
                       "  y[ctx.block.x * T :+ T] = gather(table, at[ctx.block.x * T :+ T]) }");
    /* An index outside the table would give 0. */
    rig_tune_cleanly(&rig,
                     each_tile(&rig, 2,
                               "'shape': {'N': 5000}, 'expect': {'y': {'fill': 7}},"
                               "'inputs': {'table': {'fill': 7}, 'at': {'uniform': [0, 64]}}"));
    float table[64], wanted[50];
    for (int i = 0; i < 64; i++)
        table[i] = sinf((float)i);
    for (int i = 0; i < 50; i++)
        wanted[i] = table[9];
    const char *members =
        arena_format(&rig.arena,
                     "'shape': {'N': 50}, 'inputs': {'table': {'blob': '%s'}, 'at': {'fill': 9}}, "
                     "'expect': {'y': {'blob': '%s'}}, 'verify': {'rtol': 0}",
                     rig_array(&rig, ELEM_F32, 1, (int64_t[]){64}, table),
                     rig_array(&rig, ELEM_F32, 1, (int64_t[]){50}, wanted));
    rig_tune_cleanly(&rig, each_tile(&rig, 2, members));
}

Test(checks, outputs_that_say_nothing_are_reported) {
    static const char *const cases[][2] = {
        {COPY_WITH("8, 16", "v = sqrt(v - 2.0)"), "y is mostly NaN"},
        {COPY_WITH("8, 16", "if N > 0 { return }"), "y is left as it was"},
    };
    CLEANUP(rig_done) Rig rig = rig_make(cases[0][0]);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig_use(&rig, cases[i][0]);
        cr_assert(rig_tune(&rig, each_tile(&rig, 2, "'shape': {'N': 1000}")));
        cr_assert_not(json_get_bool(rig.result, "verified", true));
        cr_assert(json_mentions(json_at(rig.result, "verification.warnings"), cases[i][1]));
    }
}

Test(checks, an_output_that_follows_the_order_of_blocks_is_reported_and_not_wrong) {
    CLEANUP(rig_done)
    Rig rig = rig_make("@autotune(T in [1, 8]) @grid(ceil_div(N, T)) kernel k(x: tensor<f32>[N], "
                       "count: tensor<i32>[1], y: tensor<f32>[N]) {\n"
                       "  for i in range(ctx.block.x * T, min(ctx.block.x * T + T, N)) {\n"
                       "    if x[i] > 0.0 { y[atomic_add(count, 0, 1)] = x[i] } } }");
    rig_tune_cleanly(&rig, each_tile(&rig, 4, "'shape': {'N': 200000}"));
}

/* Each of these sums rows in steps of T, so that variants round differently, and then ends badly.
 */
#define ROW_SUMS(in, sum, out, ending)                                                           \
    "@autotune(T in [8, 64]) kernel k(X: tensor<" in ">[M, N], y: tensor<" out ">[M, 1]) {\n"    \
    "  let row = ctx.block.x * 4\n  var s: tile<" sum ">[4, 1] = 0.0\n"                          \
    "  for j in range(0, N, T) { s += rowsum(X[row :+ 4, j :+ T]) }\n  y[row :+ 4, :] = " ending \
    "}"

Test(checks, rounding_raises_no_alarm) {
    static const char *const sources[] = {
        ROW_SUMS("f32", "f32", "f32", "1.0 / s"),
        ROW_SUMS("f32", "f32", "f32", "log(s)"),
        ROW_SUMS("f32", "f32", "f32", "sin(s * 1000.0)"),
        ROW_SUMS("f32", "f32", "u8", "u8(i32(s * 5000.0))"),
        ROW_SUMS("f32", "f32", "bool", "s * 3000.0 - floor(s * 3000.0) < 0.5"),
        ROW_SUMS("f64", "f64", "f64", "(s + 1e9) - 1e9"),
        ROW_SUMS("f16", "f16", "f16", "s"),
        ROW_SUMS("bf16", "bf16", "f32", "s"),
    };
    CLEANUP(rig_done) Rig rig = rig_make(sources[0]);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        rig_use(&rig, sources[i]);
        rig_tune_cleanly(&rig, each_tile(&rig, 3, "'shape': {'M': 2000, 'N': 500}"));
    }
}

Test(checks, unusual_kernels_raise_no_alarm) {
    static const char *const cases[][2] = {
        /* Half of the output is never written. */
        {"@autotune(T in [8, 16]) @grid(ceil_div(N, T)) kernel k(x: tensor<i16>[N], y: "
         "tensor<i16>[2, N]) {"
         "  y[1, ctx.block.x * T :+ T] = 5 - x[ctx.block.x * T :+ T] }",
         "'shape': {'N': 1000}"},
        /* A barrier, which needs zeros. */
        {"@autotune(T in [8, 16]) @persistent kernel k(a: tensor<f32>[N], b: tensor<f32>[N], sync: "
         "tensor<i32>[2]) {\n"
         "  for i in range(ctx.block.x * T, N, ctx.blocks.x * T) { a[i :+ T] *= 3.0 }\n  "
         "grid_barrier(sync)\n"
         "  for i in range(ctx.block.x * T, N, ctx.blocks.x * T) { b[i :+ T] = a[i + 99 :+ T] } }",
         "'shape': {'N': 1000}"},
        /* A float sum by atomics, in any order. */
        {"@autotune(T in [8, 16]) kernel k(X: tensor<f32>[1, N], total: tensor<f32>[1]) {"
         "  let part = rowsum(X[:, ctx.block.x * T :+ T]); atomic_add(total, 0, part[0, 0]) }",
         "'shape': {'N': 100000}"},
        /* A loop that ends only on the inputs given. */
        {"@autotune(T in [8, 16]) kernel k(step: tensor<f32>[N], y: tensor<f32>[N]) {\n"
         "  var t = 0.0\n  while t < 3.0 { t += step[0] }\n  y[ctx.block.x * T :+ T] = t }",
         "'shape': {'N': 1000}, 'inputs': {'step': {'uniform': [0.5, 1]}}"},
        /* An integer parameter that stands for a dimension, and conditions that tie two together.
         */
        {"@autotune(T in [8, 16]) @require(M == N, M % 12 == 0) @grid(ceil_div(n, T))"
         "kernel k(x: tensor<f32>[M], y: tensor<f32>[N], n: i32) {"
         "  y[ctx.block.x * T :+ T] = x[n - 1] + x[ctx.block.x * T :+ T] }",
         "'shape': {'M': 1200, 'N': 1200}, 'args': {'n': 1200}"},
    };
    CLEANUP(rig_done) Rig rig = rig_make(DOUBLING("8"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig_use(&rig, cases[i][0]);
        rig_tune_cleanly(&rig, each_tile(&rig, 2, cases[i][1]));
        cr_assert(
            json_mentions(json_at(rig.result, "verification.checks"), "interpreter_small_shape"));
    }
}
