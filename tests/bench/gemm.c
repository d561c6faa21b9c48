/* The example GEMM, tuned and exported as a user would, beside OpenBLAS. See docs/benchmarks.md. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/bench/exported.h"
#include "tests/bench/openblas.h"
#include "tests/bench/report.h"
#include "tests/support/daemon.h"

#define LEAST_RATIO 0.75
#define ROUND_SECONDS 0.25

/* The pause lets the other side's threads stop spinning. */
enum { ROUNDS = 8, LEAST_CALLS = 2, PAUSE_US = 300000 };

typedef struct Race {
    int n;
    float *a, *b, *ours, *theirs;
    Gemm *gemm;
    const OpenBlas *blas;
} Race;

static void report_job(const json_t *job) {
    const json_t *result = json_object_get(job, "result");
    CLEANUP(freep) char *config = json_canonical(json_object_get(result, "config"));
    CLEANUP(freep) char *schedule = json_canonical(json_object_get(result, "schedule"));
    CLEANUP(freep) char *counts = json_canonical(json_object_get(job, "counts"));
    report("  winner %s, schedule %s\n  trials %s", config, schedule, counts);

    const json_t *seconds = json_object_get(job, "seconds");
    double compiling = json_get_number(seconds, "compiling", NAN);
    double verifying = json_get_number(seconds, "verifying", NAN);
    double timing = json_get_number(seconds, "timing", NAN);
    double other = json_get_number(seconds, "other", NAN);
    report("  the job took %.1f s: compiling %.1f, verifying %.1f, timing %.1f, the rest %.1f",
           compiling + verifying + timing + other, compiling, verifying, timing, other);
    report_target(verifying < timing, "verifying costs less than timing");
}

static void tune(TestDaemon *daemon, const char *file, int n) {
    const char *shape = arena_format(&daemon->folder.arena, "M=%d,N=%d,K=%d", n, n, n);
    CLEANUP(outcome_done)
    Outcome tuned = daemon_tunectl(
        daemon, STRINGS("tune", file, "--device", "cpu", "--shape", shape, "--json"));
    require_success(&tuned);
    json_auto_t *job = json_loads(tuned.out.data, 0, NULL);
    cr_assert_not_null(job, "%s", tuned.out.data);
    report_job(job);
}

static Gemm *tuned_gemm(int n) {
    const char *source = getenv("TUNERD_TEST_SOURCE");
    CLEANUP(freep) char *file = xformat("%s/examples/gemm.tile", source ? source : ".");
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    tune(&daemon, file, n);
    return export_and_load(&daemon, file);
}

static void race_done(Race *race) {
    free(race->a);
    free(race->b);
    free(race->ours);
    free(race->theirs);
}

static void call_ours(const Race *race) {
    if (race->gemm(race->a, race->b, race->ours, 1, 0, race->n, race->n, race->n) != 0)
        cr_assert_fail("the exported library has no variant for this shape");
}

static void call_theirs(const Race *race) {
    openblas_multiply(race->blas, race->n, race->a, race->b, race->theirs);
}

/* The shortest call of one round. */
static double round_seconds(const Race *race, void (*call)(const Race *)) {
    usleep(PAUSE_US);
    double best = INFINITY;
    int64_t end = clock_deadline_ns(ROUND_SECONDS);
    for (int calls = 0; calls < LEAST_CALLS || clock_now_ns() < end; calls++) {
        int64_t began = clock_now_ns();
        call(race);
        best = fmin(best, 1e-9 * (double)(clock_now_ns() - began));
    }
    return best;
}

static void check_output(const Race *race) {
    double tolerance = 2e-5 * sqrt(race->n);
    for (int i = 0; i < race->n * race->n; i++)
        if (!(fabsf(race->ours[i] - race->theirs[i]) <= tolerance))
            cr_assert_fail("element %d is %g, but OpenBLAS has %g", i, race->ours[i],
                           race->theirs[i]);
}

static void race_at(const OpenBlas *blas, int n) {
    report("\nM = N = K = %d", n);
    CLEANUP(race_done) Race race = {.n = n, .gemm = tuned_gemm(n), .blas = blas};
    Rng rng = {n};
    race.a = random_matrix(&rng, n);
    race.b = random_matrix(&rng, n);
    race.ours = random_matrix(&rng, n);
    race.theirs = random_matrix(&rng, n);

    double ours = INFINITY, theirs = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        ours = fmin(ours, round_seconds(&race, call_ours));
        theirs = fmin(theirs, round_seconds(&race, call_theirs));
    }
    check_output(&race);
    double gflop = 2e-9 * n * n * n;
    report("  tunerd %.2f ms (%.0f GFLOP/s), OpenBLAS %.2f ms (%.0f GFLOP/s); the outputs agree",
           1e3 * ours, gflop / ours, 1e3 * theirs, gflop / theirs);
    report_target(theirs / ours >= LEAST_RATIO, "%.2f of OpenBLAS, for a target of %.2f",
                  theirs / ours, LEAST_RATIO);
}

Test(bench, gemm) {
    /* Both sides follow OMP_NUM_THREADS, but only OpenBLAS follows these. */
    unsetenv("OPENBLAS_NUM_THREADS");
    unsetenv("GOTO_NUM_THREADS");
    OpenBlas blas = openblas_load();
    report("%s\nIt runs its %s kernels on %d threads", blas.config, blas.core, blas.threads);
    race_at(&blas, 1024);
    race_at(&blas, 2048);
}
