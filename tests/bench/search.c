/* What the search costs, and how near it comes to the best. See docs/benchmarks.md. */
#include <criterion/criterion.h>
#include <math.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "tests/bench/report.h"
#include "tests/support/daemon.h"
#include "tests/unit/tuner/landscape.h"
#include "tuner/search/statistics.h"

enum { TRIALS = 1000, WINDOW = 50, COMPILATIONS = 5, MOST_MEGABYTES = 200 };

static double ms_since(int64_t began_ns) {
    return (double)(clock_now_ns() - began_ns) * 1e-6;
}

/* The first also starts a worker, which the median leaves out. */
static double time_compiling(void) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    CLEANUP(text_done) Text text = {0};
    CLEANUP(diag_done) Diag diag = {0};
    cr_assert_eq(
        file_read(in_checkout(&daemon.folder, "examples/gemm.tile"), SIZE_MAX, &diag, &text), 0);
    json_auto_t *source = json_text(text_string(&text));
    Samples samples = {0};
    for (int i = 0; i < COMPILATIONS; i++) {
        json_auto_t *request =
            json_pack("{s:O, s:s, s:s, s:{s:i, s:i}}", "source", source, "target", "host", "emit",
                      "bin", "config", "TILE_M", 32 << i % 4, "TILE_N", 32 << i / 4);
        int64_t began_ns = clock_now_ns();
        json_decref(daemon_json(&daemon, 200, "POST", "/v1/compile", request));
        samples_add(&samples, ms_since(began_ns));
    }
    return samples_estimate(&samples).median;
}

Test(bench, search) {
    CLEANUP(arena_done) Arena arena = {0};
    double compile_ms = time_compiling(), best_ms = INFINITY;
    Landscape landscape = {12, 10, .noise = 0.02, .has_cliffs = true};
    landscape_init(&landscape, &arena);
    report("%.0e configurations; one variant of the example GEMM compiles in %.1f ms",
           space_size(&landscape.space), compile_ms);

    Search *search = search_new(&landscape.space, &(SearchOptions){.trials = TRIALS + WINDOW});
    Samples costs = {0};
    for (int trial = 1; trial <= TRIALS + WINDOW; trial++) {
        const Candidate *candidate;
        int64_t began_ns = clock_now_ns();
        cr_assert_eq(search_ask(search, 1, &candidate), 1);
        samples_add(&costs, ms_since(began_ns));
        search_tell(search, candidate, landscape_measure(&landscape, candidate, trial), false);
        best_ms = fmin(best_ms, landscape_time(&landscape, candidate));
        if (trial == 2 * WINDOW || trial == TRIALS + WINDOW) {
            double cost_ms = samples_estimate(&costs).median;
            report_target(cost_ms < compile_ms,
                          "after %d trials a proposal takes %.1f ms, %.2f of a compilation (best "
                          "found: %.3f of the optimum's time)",
                          trial - WINDOW, cost_ms, cost_ms / compile_ms, best_ms);
        }
        if (trial % WINDOW == 0)
            costs.count = 0;
    }
    search_free(search);

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    double megabytes = (double)usage.ru_maxrss * 1024e-6;
    report_target(megabytes < MOST_MEGABYTES, "the process peaked at %.0f MB", megabytes);
}
