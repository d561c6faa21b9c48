/* Whether tuning on the CPU finds what an exhaustive run does. See docs/benchmarks.md. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "tests/bench/exported.h"
#include "tests/bench/report.h"
#include "tuner/search/statistics.h"

enum { TUNINGS = 10, TRIALS = 40, SIZE = 256, NEIGHBOUR_SIZE = 320, CALLS_IN_A_ROW = 8 };

static const char source[] =
    "@autotune(TM in [8, 128], TN in [8, 256], TK in [64, 16])\n"
    "kernel gemm(A: tensor<f32>[M, K], B: tensor<f32>[K, N], C: tensor<f32>[M, N],\n"
    "            alpha: f32, beta: f32) {\n"
    "  let i = ctx.block.x * TM; let j = ctx.block.y * TN\n"
    "  var c: tile<f32>[TM, TN] = 0.0\n"
    "  for p in range(0, K, TK) { c += dot(A[i :+ TM, p :+ TK], B[p :+ TK, j :+ TN]) }\n"
    "  C[i :+ TM, j :+ TN] = alpha * c + beta * C[i :+ TM, j :+ TN]\n"
    "}";

/* The neighbouring shape has more rows. */
static json_t *tune(TestDaemon *daemon, int rows, const char *strategy, int seed, int trials) {
    json_auto_t *request = json_pack(
        "{s:s, s:s, s:{s:i, s:i, s:i}, s:{s:i}, s:s, s:i, s:{s:o?}}", "source", source, "device",
        "cpu", "shape", "M", rows, "N", SIZE, "K", SIZE, "args", "beta", 0, "strategy", strategy,
        "seed", seed, "budget", "trials", trials ? json_integer(trials) : NULL);
    json_auto_t *job = daemon_tune(daemon, request);
    json_t *result = json_object_get(job, "result");
    cr_assert(json_is_object(result), "%s", daemon_log(daemon));
    return json_incref(result);
}

static int trials_of(const json_t *result) {
    return (int)json_get_int(json_object_get(result, "search"), "trials", 0);
}

static Gemm *load(TestDaemon *daemon) {
    return (Gemm *)export_and_load(daemon, folder_write(&daemon->folder, "gemm.tile", source),
                                   "gemm");
}

static Gemm *tune_exhaustively(void) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    json_auto_t *result = tune(&daemon, SIZE, "exhaustive", 0, 0);
    json_decref(tune(&daemon, NEIGHBOUR_SIZE, "exhaustive", 0, 0));
    double gain =
        json_get_number(result, "default_time_ms", 0) / json_get_number(result, "time_ms", 1);
    report_target(gain >= 1.5, "after %d exhaustive trials, the default is %.1f times slower",
                  trials_of(result), gain);
    return load(&daemon);
}

static Gemm *tune_afresh(int seed) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    json_auto_t *cold = tune(&daemon, SIZE, "auto", seed, TRIALS);
    json_auto_t *warm = tune(&daemon, NEIGHBOUR_SIZE, "auto", seed, TRIALS / 4);
    const json_t *results[] = {cold, warm};
    for (int i = 0; i < 2; i++) {
        CLEANUP(freep) char *config = json_canonical(json_object_get(results[i], "config"));
        CLEANUP(freep) char *schedule = json_canonical(json_object_get(results[i], "schedule"));
        report("  seed %d, %s: %3d trials, %s %s", seed, i ? "warm" : "cold", trials_of(results[i]),
               config, schedule);
    }
    return load(&daemon);
}

/* Each library's time over the first one's, round by round. */
static Samples race(Gemm *const *gemms, int rows) {
    Rng rng = {rows};
    CLEANUP(freep) float *a = random_matrix(&rng, rows), *b = random_matrix(&rng, rows);
    CLEANUP(freep) float *c = random_matrix(&rng, rows);
    Samples times[TUNINGS + 1] = {0}, ratios = {0};
    for (int turn = 0; turn < MOST_SAMPLES * (TUNINGS + 1); turn++) {
        int which = (turn + turn / (TUNINGS + 1)) % (TUNINGS + 1);
        Samples calls = {0};
        for (int i = 0; i < CALLS_IN_A_ROW; i++) {
            int64_t began_ns = clock_now_ns();
            cr_assert_eq(gemms[which](a, b, c, 1, 0, rows, SIZE, SIZE), 0);
            samples_add(&calls, (double)(clock_now_ns() - began_ns));
        }
        samples_add(&times[which], samples_estimate(&calls).median);
    }
    for (int i = 1; i <= TUNINGS; i++)
        samples_add(&ratios, samples_ratio(&times[i], &times[0]).median);
    return ratios;
}

/* Gives the largest. */
static double report_ratios(const char *what, const Samples *ratios) {
    CLEANUP(text_done) Text line = {0};
    double most = 0;
    for (int i = 0; i < ratios->count; i++) {
        text_printf(&line, " %.3f", ratios->values[i]);
        most = fmax(most, ratios->values[i]);
    }
    report("%s, over the exhaustive winner's time:%s", what, text_string(&line));
    return most;
}

Test(bench, tuning) {
    Gemm *gemms[TUNINGS + 1] = {tune_exhaustively()};
    for (int seed = 1; seed <= TUNINGS; seed++)
        gemms[seed] = tune_afresh(seed);
    Samples cold = race(gemms, SIZE), warm = race(gemms, NEIGHBOUR_SIZE);
    report_target(report_ratios("Fresh tunings", &cold) <= 1.05, "each is within 5%%");
    report_ratios("The neighbouring shape", &warm);
    report_target(samples_estimate(&warm).median <= 1.03, "the median is within 3%%");
}
