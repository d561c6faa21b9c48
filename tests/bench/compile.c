/* The time from a GEMM's source to its cubin, beside Triton's. See docs/benchmarks.md. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "tests/bench/report.h"
#include "tests/support/daemon.h"

enum { ROUNDS = 3 };
static const double least_ratio = 3;

typedef struct Contest {
    const char *target, *assembled_for, *config, *triton_kernel;
} Contest;

static void expect_success(Outcome outcome) {
    cr_assert_eq(outcome.status, 0, "%s", outcome.err.data);
    outcome_done(&outcome);
}

static double our_ms(TestDaemon *daemon, const Contest *contest) {
    Folder *folder = &daemon->folder;
    const char *ptx = folder_path(folder, "code.ptx");
    double least = INFINITY;
    for (int round = 0; round <= ROUNDS; round++) {
        int64_t began_ns = clock_now_ns();
        expect_success(daemon_tunectl(
            daemon, STRINGS("compile", in_checkout(folder, "examples/gemm_tensorcore.tile"),
                            "--target", contest->target, "--config", contest->config, "-o", ptx)));
        expect_success(process_run(STRINGS("ptxas", "--gpu-name", contest->assembled_for,
                                           "--output-file", folder_path(folder, "code.cubin"), ptx),
                                   NULL));
        if (round > 0)
            least = fmin(least, (double)(clock_now_ns() - began_ns) * 1e-6);
    }
    return least;
}

static double triton_ms(Folder *folder, const Contest *contest) {
    CLEANUP(outcome_done)
    Outcome outcome = process_run(
        STRINGS(in_checkout(folder, ".tools/python/bin/python"), "-B",
                in_checkout(folder, "tests/emulator/peers/triton_compile.py"),
                arena_format(&folder->arena, "%d", ROUNDS), contest->triton_kernel),
        STRINGS(arena_format(&folder->arena, "TRITON_CACHE_DIR=%s/triton", folder->path)));
    cr_assert_eq(outcome.status, 0, "Triton did not run: %s", outcome.err.data);
    return strtod(outcome.out.data, NULL);
}

Test(bench, compile) {
    static const Contest contests[] = {
        {"sm_80", "sm_80", "TILE_M=128,TILE_N=128,TILE_K=32", "gemm-f16-128x128x32-sm_80"},
        {"sm_90", "sm_90a", "TILE_M=128,TILE_N=128,TILE_K=64", "tma-f16-128x128x64-sm_90"},
        {"sm_90", "sm_90a", "TILE_M=128,TILE_N=256,TILE_K=64", "tma-f16-128x256x64-sm_90"},
    };
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    for (const Contest *contest = contests; contest < contests + COUNT_OF(contests); contest++) {
        double ours = our_ms(&daemon, contest), theirs = triton_ms(&daemon.folder, contest);
        report_target(theirs >= least_ratio * ours,
                      "%s, %s: tunerd %.0f ms, Triton %.0f ms, ratio %.1f (at least %g)",
                      contest->target, contest->config, ours, theirs, theirs / ours, least_ratio);
    }
}
