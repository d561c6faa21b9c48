/* kept.c: what one job's work saves the next. */
#include <string.h>

#include "tests/support/folder.h"
#include "tests/unit/tuner/rig.h"

TestSuite(kept, .timeout = 600);

static const json_t *ask(Rig *rig, int n, const char *more) {
    return rig_json(rig, "{'shape': {'N': %d}, 'strategy': 'random' %s}", n, more);
}

static int count_reused(const Rig *rig) {
    return (int)json_integer_value(json_at(rig->result, "search.reused_trials"));
}

static size_t count_compilations(Folder *folder) {
    return strlen(folder_read(folder, "compilations", NULL));
}

static Rig make_rig(Folder *folder, const char *source, const char *roles) {
    CLEANUP(freep)
    char *script =
        xformat("{'compilations': '%s' %s}", folder_write(folder, "compilations", ""), roles);
    Rig rig = rig_make_mock(source, script);
    rig.kept = rig_json(&rig, "{}");
    return rig;
}

Test(kept, a_new_value_costs_only_its_variant_and_a_removed_winner_is_gone) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(rig_done)
    Rig rig = make_rig(&folder, DOUBLING("2, 256"), ", '512': {'ms': 0.5}, '64': {'ms': 0.8}");
    rig_tune_cleanly(&rig, ask(&rig, 1000, ""));
    cr_assert_eq(count_compilations(&folder), 8);

    rig_use(&rig, DOUBLING("2, 512"));
    rig_tune_cleanly(&rig, ask(&rig, 1000, ""));
    cr_assert_eq(count_compilations(&folder), 9);
    cr_assert_eq(count_reused(&rig), 8);
    cr_assert_eq(rig_winner(&rig), 512);

    rig.incumbent = rig.result;
    rig_use(&rig, DOUBLING("2, 128"));
    rig_tune_cleanly(&rig, ask(&rig, 1000, ""));
    cr_assert_eq(count_compilations(&folder), 9);
    cr_assert_eq(rig_winner(&rig), 64);
}

Test(kept, a_time_serves_only_the_same_question_and_code_serves_all) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(rig_done) Rig rig = make_rig(&folder, DOUBLING("8, 16"), "");
    rig_tune_cleanly(&rig, ask(&rig, 1000, ""));
    static const char *const changes[] = {", 'force': true", ", 'cache': 'cold'", ", 'seed': 1",
                                          ", 'inputs': {'x': {'fill': 3}}"};
    for (size_t i = 0; i <= COUNT_OF(changes); i++) {
        rig_tune_cleanly(&rig, i == 0 ? ask(&rig, 1001, "") : ask(&rig, 1000, changes[i - 1]));
        cr_assert_eq(count_reused(&rig), 0, "change %zu", i);
    }
    rig_tune_cleanly(&rig, ask(&rig, 1000, ", 'pin': {'T': 16}"));
    cr_assert_eq(count_reused(&rig), 1);
    cr_assert_eq(count_compilations(&folder), 2);
}

Test(kept, nothing_outlives_a_change_of_driver_or_of_source) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(rig_done) Rig old = make_rig(&folder, DOUBLING("8"), ", 'driver': 'old'");
    rig_tune_cleanly(&old, ask(&old, 1000, ""));
    CLEANUP(rig_done) Rig rig = make_rig(&folder, DOUBLING("8"), ", 'driver': 'new'");
    rig.kept = old.kept;
    rig_tune_cleanly(&rig, ask(&rig, 1000, ""));
    cr_assert_eq(count_reused(&rig), 0);
    rig_use(&rig, "@autotune(T in [8]) kernel k(x: tensor<f32>[N], y: tensor<f32>[N]) {"
                  "  y[ctx.block.x * T :+ T] = 3.0 * x[ctx.block.x * T :+ T] }");
    rig_tune_cleanly(&rig, ask(&rig, 1000, ""));
    cr_assert_eq(count_reused(&rig), 0);
    cr_assert_eq(count_compilations(&folder), 2);
}

Test(kept, code_that_is_specialised_serves_only_its_shape) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(rig_done)
    Rig rig = make_rig(&folder,
                       "kernel k(x: tensor<f32>[N], y: tensor<f32>[N]) {"
                       "  var t: tile<f32>[N] = 1.0\n y[:] = t + x[:] }",
                       "");
    rig_tune_cleanly(&rig, ask(&rig, 32, ""));
    rig_tune_cleanly(&rig, ask(&rig, 48, ""));
    cr_assert_eq(count_compilations(&folder), 2);
}

Test(kept, a_crash_is_paid_for_once_unless_forced) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(rig_done)
    Rig rig = make_rig(&folder, DOUBLING("8, 32"),
                       ", '16': {'fault_at': 1}, '32': {'compiler': 'aborts'}");
    rig_tune(&rig, ask(&rig, 1000, ""));
    rig_tune(&rig, ask(&rig, 1000, ""));
    assert_trial(&rig, 16, "crashed", "illegal address when it was last tried");
    assert_trial(&rig, 32, "compile_error", "when it was last tried");
    cr_assert_eq(count_compilations(&folder), 3);
    rig_tune(&rig, ask(&rig, 1000, ", 'force': true"));
    cr_assert_not(json_mentions(rig.trials, "last tried"));
    cr_assert_eq(count_compilations(&folder), 4);
}

static void let_failures_lapse(Rig *rig) {
    const char *key;
    json_t *work;
    json_object_foreach (rig->kept, key, work) {
        json_t *expiry = json_object_get(json_array_get(work, 0), "expires_at");
        if (expiry)
            json_integer_set(expiry, json_integer_value(expiry) - 3600);
    }
}

Test(kept, a_failure_lapses_and_is_kept_for_good_only_if_it_comes_again) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(rig_done)
    Rig troubled = make_rig(&folder, DOUBLING("8, 128"),
                            ", '16': {'fault_at': 1}, '32': {'compiler': 'aborts'},"
                            "  '64': {'fault_at': 1}, '128': {'compiler': 'aborts'}");
    rig_tune(&troubled, ask(&troubled, 1000, ""));
    CLEANUP(rig_done)
    Rig rig = make_rig(&folder, DOUBLING("8, 128"),
                       ", '64': {'fault_at': 1}, '128': {'compiler': 'aborts'}");
    rig.kept = troubled.kept;
    let_failures_lapse(&rig);
    rig_tune(&rig, ask(&rig, 1000, ""));
    cr_assert_eq(rig_count(&rig, "ok"), 3, "%s", rig_story(&rig));
    cr_assert_not(json_mentions(rig.trials, "last tried"));

    let_failures_lapse(&rig);
    rig_tune(&rig, ask(&rig, 1000, ""));
    assert_trial(&rig, 64, "crashed", "when it was last tried");
    assert_trial(&rig, 128, "compile_error", "when it was last tried");
}

Test(kept, a_success_erases_a_failure_though_its_time_is_disturbed) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(rig_done) Rig troubled = make_rig(&folder, DOUBLING("8"), ", '8': {'fault_at': 1}");
    rig_tune(&troubled, ask(&troubled, 1000, ""));
    CLEANUP(rig_done) Rig rig = make_rig(&folder, DOUBLING("8"), ", 'busy_until': 100000000");
    rig.kept = troubled.kept;
    rig_tune_cleanly(&rig, ask(&rig, 1000, ", 'force': true"));
    rig_tune_cleanly(&rig, ask(&rig, 1000, ""));
    cr_assert_eq(count_reused(&rig), 0);
}

Test(kept, a_variant_that_once_stood_alone_is_still_outvoted) {
    static const char source[] = "@autotune(T in [8, 64]) kernel k(y: tensor<i32>[N]) {\n"
                                 "  var t: tile<i32>[T] = 1\n  if T == 8 { t += 1 }\n"
                                 "  y[ctx.block.x * T :+ T] = t }";
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(rig_done) Rig rig = make_rig(&folder, source, ", '8': {'ms': 0.5}");
    rig_tune_cleanly(&rig, ask(&rig, 1000, ", 'pin': {'T': 8}"));
    rig_tune(&rig, ask(&rig, 1000, ""));
    assert_trial(&rig, 8, "wrong", "the reference");
    cr_assert_gt(rig_winner(&rig), 8);
}

Test(kept, a_disturbed_time_is_not_kept) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(rig_done) Rig rig = make_rig(&folder, DOUBLING("8"), ", 'busy_until': 100000000");
    rig_tune_cleanly(&rig, ask(&rig, 1000, ""));
    cr_assert(json_is_integer(json_at(rig.result, "measurement.expires_at")));
    cr_assert_eq(json_object_size(rig.kept), 1, "only the code");
}

Test(kept, a_time_in_the_scale_of_a_disturbed_one_is_not_kept) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(rig_done) Rig rig = make_rig(&folder, DOUBLING("8, 32"), ", 'busy_loads': 1");
    rig_tune_cleanly(&rig, ask(&rig, 1000, ", 'verify': {'across_variants': false}"));
    cr_assert_eq(json_object_size(rig.kept), 3, "only the code");
}
