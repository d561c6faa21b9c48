/* timing.c: who wins, on a device whose times are scripted. */
#include <math.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "tests/unit/tuner/rig.h"

TestSuite(timing, .timeout = 600);

static const json_t *plain_request(Rig *rig) {
    return rig_json(rig, "{'shape': {'N': 1000}, 'strategy': 'random'}");
}

Test(timing, each_cache_mode_has_its_own_winner) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(
        DOUBLING("8, 32"),
        "{'8': {'ms': 9}, '16': {'ms': 1, 'cold_ms': 8}, '32': {'ms': 2, 'cold_ms': 4}}");
    rig_tune_cleanly(&rig, plain_request(&rig));
    cr_assert_eq(rig_winner(&rig), 16);
    rig_tune_cleanly(&rig, rig_json(&rig, "{'shape': {'N': 1000}, 'cache': 'cold'}"));
    cr_assert_eq(rig_winner(&rig), 32);
    cr_assert_float_eq(json_get_number(rig.result, "time_ms", 0), 4, 1e-6);
    cr_assert_float_eq(json_get_number(rig.result, "default_time_ms", 0), 9, 1e-6);
}

Test(timing, noise_does_not_pick_among_equals) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("8, 32"),
                            "{'8': {'ms': 0.6, 'jitter': 0.02}, '*': {'ms': 0.5, 'jitter': 0.02}}");
    for (int seed = 0; seed < 20; seed++) {
        rig_tune(&rig,
                 rig_json(&rig, "{'shape': {'N': 1000}, 'strategy': 'random', 'seed': %d}", seed));
        cr_assert_eq(rig_winner(&rig), 16);
        cr_assert(json_get_bool(rig.result, "tie", false));
    }
}

Test(timing, a_tenth_faster_always_wins) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("8, 32"),
                            "{'32': {'ms': 0.9, 'jitter': 0.02}, '*': {'jitter': 0.02}}");
    for (int i = 0; i < 5; i++) {
        rig_tune(&rig, plain_request(&rig));
        cr_assert_eq(rig_winner(&rig), 32);
        cr_assert_not(json_get_bool(rig.result, "tie", true));
    }
}

static double trial_ms(const Rig *rig, int tile) {
    return json_get_number(rig_trial(rig, tile), "time_ms", NAN);
}

Test(timing, the_playoff_sees_through_luck) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("8, 16"), "{'16': {'ms': 2, 'lucky_launches': 14}}");
    rig_tune_cleanly(&rig, plain_request(&rig));
    cr_assert_lt(trial_ms(&rig, 16), trial_ms(&rig, 8));
    cr_assert_eq(rig_winner(&rig), 8);
    cr_assert_float_eq(json_get_number(rig.result, "time_ms", 0), 1, 1e-6);
}

Test(timing, a_slow_start_leaves_no_mark_on_the_times) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("8, 32"),
                            "{'slow_launches': 20, '16': {'ms': 2}, '32': {'ms': 1.5}}");
    rig_tune_cleanly(&rig, plain_request(&rig));
    cr_assert_eq(rig_winner(&rig), 8);
    cr_assert_float_eq(trial_ms(&rig, 8), 1, 1e-6);
    cr_assert_float_eq(trial_ms(&rig, 16), 2, 1e-6);
    cr_assert_float_eq(trial_ms(&rig, 32), 1.5, 1e-6);
}

Test(timing, trials_compare_although_the_device_drifts) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("4, 512"), "{'drift': 0.02, '256': {'ms': 0.9}}");
    rig_tune_cleanly(&rig, plain_request(&rig));
    cr_assert_eq(rig_winner(&rig), 256);
    for (int tile = 8; tile <= 128; tile *= 2)
        cr_assert_float_eq(trial_ms(&rig, 256) / trial_ms(&rig, tile), 0.9, 0.03);
    cr_assert_float_eq(trial_ms(&rig, 256) / json_get_number(rig.result, "time_ms", 0), 1, 0.05);
    cr_assert_gt(json_number_value(json_at(rig.result, "measurement.drift")), 0.3);
}

Test(timing, a_slowdown_that_nothing_reports_is_measured_around) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("4, 64"), "{'slow_from': 6, 'slow_until': 15}");
    rig_tune_cleanly(&rig, plain_request(&rig));
    for (int tile = 4; tile <= 64; tile *= 2)
        cr_assert_float_eq(trial_ms(&rig, tile), 1, 1e-6, "%s", rig_story(&rig));
    cr_assert_gt(json_integer_value(json_at(rig.result, "measurement.discarded_samples")), 0);
    cr_assert(json_is_null(json_at(rig.result, "measurement.warning")));
}

/* The best comes second, and those after it are not slowed while the yardstick is. */
Test(timing, variants_that_a_slowdown_spares_do_not_crowd_out_the_best) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("8, 128"), "{}");
    rig_tune_cleanly(&rig, plain_request(&rig));
    int best = (int)json_integer_value(json_at(json_array_get(rig.trials, 1), "config.T"));
    CLEANUP(freep)
    char *script = xformat("{'slow_from': 8, 'slow_until': 22, '8': {'ms': 1.2}, '%d': {'ms': 1},"
                           " '*': {'ms': 1.5, 'spared': true}}",
                           best);
    CLEANUP(rig_done) Rig slowed = rig_make_mock(DOUBLING("8, 128"), script);
    rig_tune_cleanly(&slowed, plain_request(&slowed));
    cr_assert_eq(rig_winner(&slowed), best, "%s", rig_story(&slowed));
}

Test(timing, a_slowdown_that_lasts_gives_a_result_that_expires) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("4, 16"), "{'slow_from': 6, 'slow_until': 1000000}");
    rig_tune_cleanly(&rig, plain_request(&rig));
    cr_assert(json_mentions(json_at(rig.result, "measurement.warning"), "3.0 times as long"));

    CLEANUP(request_freep) TuneRequest *request = NULL;
    cr_assert_eq(request_parse(plain_request(&rig), rig.source.kernel,
                               tuner_device_at(rig.tuner, 0), &rig.diag, &request),
                 0);
    cr_assert(request_answered_by(request, rig.result));
    json_integer_set(json_object_get(json_object_get(rig.result, "measurement"), "expires_at"),
                     time(NULL) - 1);
    cr_assert_not(request_answered_by(request, rig.result));
}

Test(timing, noise_does_not_let_a_slower_default_win) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("8, 16"),
                            "{'8': {'ms': 1.05, 'jitter': 0.06}, '16': {'jitter': 0.06}}");
    int n_lost = 0;
    for (int i = 0; i < 6; i++) {
        rig_tune(&rig, plain_request(&rig));
        n_lost += rig_winner(&rig) == 8;
    }
    cr_assert_leq(n_lost, 2);
}

Test(timing, one_lucky_sample_does_not_keep_the_best_out_of_the_playoff) {
    CLEANUP(rig_done)
    Rig rig =
        rig_make_mock(DOUBLING("8, 32"),
                      "{'8': {'ms': 3}, '16': {'ms': 2, 'lucky_launches': 14}, '32': {'ms': 1}}");
    rig_tune_cleanly(&rig, plain_request(&rig));
    cr_assert_eq(rig_winner(&rig), 32);
}

Test(timing, an_incumbent_yields_only_to_a_faster_variant) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("8, 64"), "{'16': {'ms': 1.04}, '32': {'ms': 1.1}}");
    const json_t *only_the_default =
        rig_json(&rig, "{'shape': {'N': 1000}, 'budget': {'trials': 1}}");
    rig.incumbent = rig_json(&rig, "{'config': {'T': 16}, 'schedule': {}}");
    rig_tune(&rig, only_the_default);
    cr_assert_eq(rig_winner(&rig), 16);
    cr_assert_eq(json_array_size(rig.trials), 1);
    rig.incumbent = rig_json(&rig, "{'config': {'T': 32}, 'schedule': {}}");
    rig_tune(&rig, plain_request(&rig));
    cr_assert_eq(rig_winner(&rig), 8);
}

Test(timing, losers_stop_early_and_equal_code_is_timed_once) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock("@autotune(UNUSED in [1, 2]) " DOUBLING("8, 16"), "{'16': {'ms': 3}}");
    rig_tune_cleanly(&rig, plain_request(&rig));
    int n_twins = 0;
    for (size_t i = 0; i < json_array_size(rig.trials); i++)
        n_twins += json_at(json_array_get(rig.trials, i), "same_as") != NULL;
    cr_assert_eq(n_twins, 2);
    cr_assert(json_get_bool(rig_trial(&rig, 16), "stopped_early", false));
    cr_assert_lt(json_get_int(rig_trial(&rig, 16), "samples", 99),
                 json_get_int(rig_trial(&rig, 8), "samples", 0));
    cr_assert_eq(json_integer_value(json_at(rig.result, "config.UNUSED")), 1);
}

Test(timing, rates_come_from_the_work_that_the_kernel_does) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(
        "@autotune(T in [32]) kernel k(A: tensor<f32>[M, K], B: tensor<f32>[K, N], C: "
        "tensor<f32>[M, N]) {\n"
        "  let i = ctx.block.x * T; let j = ctx.block.y * T\n  var c: tile<f32>[T, T] = 0.0\n"
        "  for p in range(0, K, 16) { c += dot(A[i :+ T, p :+ 16], B[p :+ 16, j :+ T]) }\n"
        "  C[i :+ T, j :+ T] = c }",
        "{}");
    rig_tune_cleanly(&rig, rig_json(&rig, "{'shape': {'M': 200, 'N': 200, 'K': 200}}"));
    cr_assert_float_eq(json_get_number(rig.result, "gflops", 0), 2 * pow(200, 3) / 1e6, 1e-3);
    cr_assert_float_eq(json_get_number(rig.result, "gbps", 0), 3 * 4 * 200 * 200 / 1e6, 1e-6);
    cr_assert_gt(json_array_size(rig.trials), 3, "schedules are tried too");
    cr_assert_str_eq(json_get_string(rig.result, "artifact", ""),
                     hash_bytes(rig.outcome.artifact.data, rig.outcome.artifact.length).hex);
}

Test(timing, rates_allow_for_blocks_of_uneven_work) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(
        "kernel k(y: tensor<f32>[N]) { let b = ctx.block.x; var t = y[b * 4096 :+ 4096]\n"
        "  for i in range(0, 1000 * b * b) { t += 1.0 }\n"
        "  y[b * 4096 :+ 4096] = t }",
        "{}");
    rig_tune_cleanly(&rig, rig_json(&rig, "{'shape': {'N': 16384}, 'budget': {'trials': 1}}"));
    cr_assert_float_eq(json_get_number(rig.result, "gflops", 0), (1 + 4 + 9) * 1000 * 4096 / 1e6,
                       1e-3);
}

Test(timing, a_result_has_its_share_of_the_measured_peak) {
    CLEANUP(rig_done) Rig rig = rig_make(DOUBLING("1024"));
    rig_tune_cleanly(&rig, rig_json(&rig, "{'shape': {'N': 100000}, 'strategy': 'random'}"));
    const json_t *peak = json_at(rig.result, "peak");
    cr_assert_str_eq(json_get_string(peak, "source", ""), "measured");
    cr_assert_str_eq(json_get_string(peak, "arithmetic", ""), "f32");
    cr_assert_float_eq(json_get_number(peak, "bandwidth_share", 0) *
                           json_get_number(peak, "gbps", 0),
                       json_get_number(rig.result, "gbps", -1), 1e-6);
    cr_assert_float_eq(json_get_number(peak, "compute_share", 0) *
                           json_get_number(peak, "gflops", 0),
                       json_get_number(rig.result, "gflops", -1), 1e-6);
}

Test(timing, a_budget_of_seconds_still_gives_a_result) {
    CLEANUP(rig_done) Rig rig = rig_make(DOUBLING("1, 4096"));
    rig_tune_cleanly(&rig, rig_json(&rig, "{'shape': {'N': 1000}, 'budget': {'seconds': 1e-6}}"));
    cr_assert_eq(json_array_size(rig.trials), 1);
    cr_assert(json_is_false(json_at(rig.result, "search.exhausted")));
}

static int64_t count_samples(const Rig *rig, const char *kind) {
    return json_get_int(json_object_get(rig->result, "measurement"), kind, -1);
}

Test(timing, disturbed_samples_are_taken_again) {
    CLEANUP(rig_done)
    Rig rig =
        rig_make_mock(DOUBLING("8, 16"), "{'busy_from': 2, 'busy_until': 4, '16': {'ms': 2}}");
    rig_tune_cleanly(&rig, plain_request(&rig));
    cr_assert_float_eq(json_get_number(rig_trial(&rig, 8), "time_ms", 0), 1, 1e-6);
    cr_assert_gt(count_samples(&rig, "discarded_samples"), 0);
    cr_assert_eq(count_samples(&rig, "disturbed_samples"), 0);
    cr_assert(json_is_null(json_at(rig.result, "measurement.warning")));
}

Test(timing, a_machine_that_stays_busy_gives_a_marked_result) {
    if (access("/proc/self/schedstat", R_OK) < 0)
        cr_skip_test("this kernel does not count waits");
    /* The worker's two threads get one processor. */
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    CLEANUP(rig_done) Rig rig = rig_make(DOUBLING("1024"));
    rig_tune_cleanly(&rig, rig_json(&rig, "{'shape': {'N': 1000000}, 'strategy': 'random'}"));
    cr_assert_gt(count_samples(&rig, "discarded_samples"), 0);
    cr_assert_gt(count_samples(&rig, "disturbed_samples"), 0);
    cr_assert(json_mentions(json_at(rig.result, "measurement.warning"), "wait for a processor"));
}
