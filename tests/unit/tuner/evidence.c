/* evidence.c: what may be forgiven, who has a vote, and what a result may claim. */
#include "tests/unit/tuner/rig.h"

TestSuite(evidence, .timeout = 600);

static const json_t *tune(Rig *rig, const char *members) {
    return rig_tune(rig, rig_json(rig, "{'strategy': 'random', %s}", members));
}

static bool says(const Rig *rig, const char *path, const char *text) {
    return json_mentions(json_at(json_at(rig->result, "verification"), path), text);
}

static bool is_verified(const Rig *rig) {
    return json_get_bool(rig->result, "verified", false);
}

/* Sums the first `length` of each row in steps of T, in the narrow type itself. */
#define RUNNING_SUM(tiles, type, length)                                                       \
    "@autotune(T in [" tiles "]) @grid(M) kernel k(X: tensor<" type ">[M, N], y: tensor<" type \
    ">[M, 1]) {\n  var s: tile<" type ">[1, 1] = 0.0\n"                                        \
    "  for j in range(0, " length ", T) { s += rowsum(X[ctx.block.x :+ 1, j :+ T]) }\n"        \
    "  y[ctx.block.x :+ 1, :] = s }"

/* 0.7 is less than half a unit in the last place of 2048. */
Test(evidence, a_sum_that_stalls_is_wrong) {
    CLEANUP(rig_done) Rig rig = rig_make(RUNNING_SUM("1, 256, 512", "f16", "N"));
    tune(&rig, "'shape': {'M': 4, 'N': 8192}, 'inputs': {'X': {'fill': 0.7}},"
               "'expect': {'y': {'fill': 5736}}");
    assert_trial(&rig, 1, "wrong", "is 2048 where expect has 5736");
    cr_assert_eq(rig_count(&rig, "ok"), 2, "%s", rig_story(&rig));
    cr_assert_null(tune(&rig, "'shape': {'M': 4, 'N': 8192}, 'inputs': {'X': {'uniform': [0, 1]}},"
                              "'expect': {'y': {'fill': 0}}"));
    tune(&rig, "'shape': {'M': 4, 'N': 8192}, 'inputs': {'X': {'uniform': [0, 1]}}");
    assert_trial(&rig, 1, "wrong", "is 2048 where the reference has");
}

Test(evidence, dropped_terms_do_not_pass_for_narrow_rounding) {
    static const char *const sources[] = {
        RUNNING_SUM("8, 20, 40, 100, 256", "f16", "N / T * T"),
        RUNNING_SUM("8, 20, 40, 100, 256", "bf16", "N / T * T"),
        RUNNING_SUM("256, 20, 40, 100, 8", "bf16", "N / T * T"),
    };
    CLEANUP(rig_done) Rig rig = rig_make(sources[0]);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        rig_use(&rig, sources[i]);
        tune(&rig, "'shape': {'M': 1, 'N': 3000}, 'inputs': {'X': {'uniform': [0, 1]}}");
        assert_trial(&rig, 256, "wrong", "where the reference has");
        cr_assert_eq(rig_count(&rig, "ok"), 4, "%s", rig_story(&rig));
    }
    rig_use(&rig, RUNNING_SUM("500, 256", "bf16", "N / T * T"));
    tune(&rig, "'shape': {'M': 1, 'N': 3000}, 'inputs': {'X': {'fill': 0.3}},"
               "'expect': {'y': {'fill': 902}}");
    assert_trial(&rig, 256, "wrong", "where expect has");
    cr_assert_eq(rig_winner(&rig), 500);
}

#define ENDING_A_SUM(ending)                                                                     \
    "@autotune(T in [8, 64]) kernel k(X: tensor<f32>[M, N], y: tensor<f32>[M, 1]) {\n"           \
    "  let row = ctx.block.x * 4\n  var s: tile<f32>[4, 1] = 0.0\n  var t = s\n"                 \
    "  for j in range(0, N, T) { s += rowsum(X[row :+ 4, j :+ T]) }\n"                           \
    "  for j in range(0, N, 5) { t += rowsum(X[row :+ 4, j :+ 5]) }\n  y[row :+ 4, :] = " ending \
    "}"

Test(evidence, what_is_forgiven_is_told) {
    CLEANUP(rig_done) Rig rig = rig_make(ENDING_A_SUM("1.0 / s"));
    tune(&rig, "'shape': {'M': 2000, 'N': 500}");
    cr_assert(is_verified(&rig), "%s", rig_story(&rig));
    cr_assert(says(&rig, "warnings", "y differs from the reference by up to"), "%s",
              rig_story(&rig));

    rig_use(&rig, ENDING_A_SUM("s - t"));
    tune(&rig, "'shape': {'M': 200, 'N': 500}");
    cr_assert_eq(rig_count(&rig, "ok"), 4, "%s", rig_story(&rig));
    cr_assert_not(is_verified(&rig));
    cr_assert(says(&rig, "warnings", "so much noise verifies nothing"));
}

Test(evidence, outputs_without_an_expect_are_still_compared) {
    CLEANUP(rig_done)
    Rig rig = rig_make("@autotune(T in [8, 64]) kernel k(y: tensor<f32>[N], z: tensor<f32>[N]) {\n"
                       "  y[ctx.block.x * T :+ T] = 1.0; z[ctx.block.x * T :+ T] = f32(T / 64) }");
    tune(&rig, "'shape': {'N': 500}, 'expect': {'y': {'fill': 1}}");
    assert_trial(&rig, 64, "wrong", "z[0] is 1 where the reference has 0");
    cr_assert(json_equal(json_at(rig.result, "verification.evidence"),
                         rig_json(&rig, "{'y': 'expect', 'z': 'agreement'}")));
}

Test(evidence, equal_code_has_one_vote) {
    CLEANUP(rig_done)
    Rig rig = rig_make("@autotune(T in [8, 50, 40], COPY in [1, 2, 3, 4, 5, 6]) @require(T == 8 || "
                       "COPY == 1) kernel k(y: tensor<f32>[N]) {\n"
                       "  y[ctx.block.x * T :+ T] = f32(8 / T) }");
    tune(&rig, "'shape': {'N': 500}");
    cr_assert_eq(rig_count(&rig, "wrong"), 6, "%s", rig_story(&rig));
    cr_assert_neq(rig_winner(&rig), 8);
}

/* The grid leaves out a ragged last tile. */
#define WHOLE_TILES(tiles)                                                                      \
    "@autotune(T in [" tiles "]) @grid(N / T) kernel k(x: tensor<f32>[N], y: tensor<f32>[N]) {" \
    "  y[ctx.block.x * T :+ T] = x[ctx.block.x * T :+ T] }"

Test(evidence, a_complete_output_beats_a_majority_whenever_it_comes) {
    CLEANUP(rig_done) Rig rig = rig_make(WHOLE_TILES("10, 64, 128, 256"));
    tune(&rig, "'shape': {'N': 1030}");
    assert_trial(&rig, 64, "wrong", "y[1024] is unwritten");
    cr_assert_eq(rig_winner(&rig), 10);
    cr_assert_not(says(&rig, "checks", "agreement"), "nothing agreed with it");

    rig_use(&rig, WHOLE_TILES("8, 16, 32, 64, 128, 256, 512, 10"));
    bool came_late = false;
    for (int seed = 0; seed < 10 && !came_late; seed++) {
        tune(&rig, arena_format(&rig.arena, "'shape': {'N': 1030}, 'seed': %d", seed));
        cr_assert_eq(rig_winner(&rig), 10);
        cr_assert_eq(rig_count(&rig, "wrong"), 7);
        came_late = json_mentions(rig_trial(&rig, 8), "unwritten that T=10 writes");
    }
    cr_assert(came_late);

    rig.incumbent = rig_json(&rig, "{'config': {'T': 10}, 'schedule': {}}");
    tune(&rig, "'shape': {'N': 1030}, 'budget': {'trials': 1}");
    cr_assert_eq(rig_winner(&rig), 10, "%s", rig_story(&rig));
}

Test(evidence, output_that_no_variant_writes_is_told) {
    CLEANUP(rig_done) Rig rig = rig_make(WHOLE_TILES("64, 128"));
    tune(&rig, "'shape': {'N': 1030}");
    cr_assert(says(&rig, "warnings", "6 of the 1030 elements of y are never written"));
    cr_assert(says(&rig, "warnings", "y[1024]"));
    tune(&rig, "'shape': {'N': 1030}, 'inputs': {'y': {'fill': 0}}");
    cr_assert(says(&rig, "warnings", "[]"));

    /* Some of these bytes equal the poison. */
    rig_use(&rig, "@autotune(T in [8, 16]) kernel k(x: tensor<u8>[N], y: tensor<u8>[N]) {"
                  "  y[ctx.block.x * T :+ T] = x[ctx.block.x * T :+ T] }");
    tune(&rig, "'shape': {'N': 50000}, 'inputs': {'x': {'uniform': [0, 256]}}");
    cr_assert(says(&rig, "warnings", "[]"));
}

Test(evidence, an_expect_holds_whatever_the_order_of_blocks) {
    CLEANUP(rig_done)
    Rig rig = rig_make("@autotune(T in [4, 8]) kernel k(at: tensor<i32>[N], y: tensor<f32>[8], "
                       "w: tensor<f32>[N]) {\n  let first = ctx.block.x * T\n"
                       "  for j in range(first, min(first + T, N)) { y[at[j]] = f32(j) }\n"
                       "  w[first :+ T] = 1.0 }");
    cr_assert_null(tune(&rig, "'shape': {'N': 256}, 'expect': {'y': {'fill': -5}}"));
    assert_trial(&rig, 4, "wrong", "where expect has -5");
    assert_trial(&rig, 8, "wrong", "depends on the order");
}

Test(evidence, a_variant_does_not_agree_with_itself) {
    CLEANUP(rig_done) Rig rig = rig_make("@autotune(COPY in [1, 2]) " DOUBLING("8"));
    tune(&rig, "'shape': {'N': 100}");
    cr_assert(is_verified(&rig));
    cr_assert_not(says(&rig, "checks", "agreement"));
    cr_assert(says(&rig, "evidence.y", "interpreter"));

    rig_use(&rig, DOUBLING("8, 16"));
    tune(&rig, "'shape': {'N': 100}");
    cr_assert(says(&rig, "checks", "agreement"));
    cr_assert_gt(json_number_value(json_at(rig.result, "verification.atol")), 0);
}

Test(evidence, a_counter_that_deals_out_work_may_differ) {
    static const char *const sources[] = {
        "@autotune(T in [16, 32, 100]) @persistent kernel k(next: tensor<i32>[1], y: "
        "tensor<f32>[N]) {\n  while true { let at = i64(atomic_add(next, 0, 1)) * T\n"
        "    if at >= N { break }\n    y[at :+ T] = f32(T / 100) } }",
        "@autotune(T in [16, 32, 100]) @grid(ceil_div(N, T)) kernel k(next: tensor<i32>[1], y: "
        "tensor<f32>[N]) {\n  y[i64(atomic_add(next, 0, 1)) * T :+ T] = f32(T / 100) }",
    };
    CLEANUP(rig_done) Rig rig = rig_make(sources[0]);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        rig_use(&rig, sources[i]);
        tune(&rig, "'shape': {'N': 5001}");
        cr_assert(is_verified(&rig), "%s", rig_story(&rig));
        cr_assert(says(&rig, "warnings", "next deals out the work"));
        assert_trial(&rig, 100, "wrong", "y[0] is 1");
        cr_assert_eq(rig_count(&rig, "ok"), 2);
    }
}

/* With tiles of 32 it skips the last element of each. */
#define COUNTING(statement)                                                                  \
    "@autotune(T in [8, 32]) @grid(N / T) kernel k(key: tensor<i32>[N], n: tensor<i32>[8], " \
    "y: tensor<f32>[N]) {\n"                                                                 \
    "  for i in range(ctx.block.x * T, ctx.block.x * T + T - T / 32) { " statement " } }"

Test(evidence, counts_of_the_data_are_compared) {
    static const char *const sources[] = {
        COUNTING("atomic_add(n, key[i], 1)"),
        COUNTING("atomic_add(n, 0, 1)"),
        COUNTING("y[atomic_add(n, key[i], 1)] = 1.0"),
        COUNTING("if key[i] > 3 { y[atomic_add(n, 0, 1)] = 1.0 }"),
    };
    CLEANUP(rig_done) Rig rig = rig_make(sources[0]);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        rig_use(&rig, sources[i]);
        tune(&rig, "'shape': {'N': 1024}, 'inputs': {'y': {'fill': 1}}");
        assert_trial(&rig, 32, "wrong", "n[");
        cr_assert_eq(rig_count(&rig, "ok"), 2);
    }
}

Test(evidence, a_hang_gets_only_what_is_left_of_the_budget) {
    CLEANUP(rig_done)
    Rig rig = rig_make("@autotune(T in [16, 32]) kernel k(y: tensor<i32>[N]) {\n"
                       "  while T == 32 { y[0] += 1 }\n  y[ctx.block.x * T :+ T] = 1 }");
    /* A busy machine may spend a short budget before it comes to the hang. */
    for (int seconds = 1; !rig_trial(&rig, 32); seconds *= 2)
        tune(&rig,
             arena_format(&rig.arena,
                          "'shape': {'N': 99}, 'budget': {'seconds': %d, 'trial_seconds': 9999}",
                          seconds));
    assert_trial(&rig, 32, "timeout", "left of budget.seconds");
    cr_assert_eq(rig_winner(&rig), 16);
    cr_assert(json_is_false(json_at(rig.result, "search.exhausted")));
    cr_assert_eq(json_integer_value(json_at(rig.result, "search.timeouts")), 1);
}
