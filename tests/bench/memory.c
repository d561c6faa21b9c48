/* The resident size of a daemon, idle and over many distinct jobs. See docs/benchmarks.md. */
#include <criterion/criterion.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/bench/report.h"
#include "tests/support/daemon.h"

#define MOST_IDLE_MB 30.0
#define MOST_GROWTH_PERCENT 10.0

enum { WARM_JOBS = 100, ALL_JOBS = 1000 };

typedef struct Resident {
    double daemon_mb, workers_mb;
    int n_workers;
} Resident;

/* The number after a label such as "\nVmRSS:", or 0. */
static long status_field(const Text *status, const char *label) {
    const char *at = strstr(text_string(status), label);
    return at ? strtol(at + strlen(label), NULL, 10) : 0;
}

static Resident measure(const TestDaemon *daemon) {
    Resident resident = {0};
    CLEANUP(globfree) glob_t paths = {0};
    cr_assert_eq(glob("/proc/[0-9]*/status", GLOB_NOSORT, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        CLEANUP(diag_done) Diag diag = {0};
        CLEANUP(text_done) Text status = {0};
        if (file_read(paths.gl_pathv[i], 1 << 20, &diag, &status) < 0)
            continue; /* it has just ended */
        double mb = (double)status_field(&status, "\nVmRSS:") * 1024 / 1e6;
        if (status_field(&status, "\nPid:") == daemon->pid) {
            resident.daemon_mb = mb;
        } else if (status_field(&status, "\nPPid:") == daemon->pid) {
            resident.workers_mb += mb;
            resident.n_workers++;
        }
    }
    cr_assert_gt(resident.daemon_mb, 0);
    return resident;
}

/* The job's number is a constant of the code, so that no two jobs can share a compilation. */
static char *kernel_for(int number) {
    static const char *const results[] = {
        "tanh(x) + x",
        "exp(x - rowmax(x)) / rowsum(x * x + 1.0)",
        "dot(x, X[0 :+ 32, 0 :+ 32])",
    };
    return xformat("@autotune(ROWS in [4, 8])\n"
                   "kernel job%d(X: tensor<f32>[M, 32], Y: tensor<f32>[M, 32]) {\n"
                   "  let top = ctx.block.x * ROWS\n"
                   "  let x = X[top :+ ROWS, :]\n"
                   "  Y[top :+ ROWS, :] = (%s) * %d.5\n"
                   "}\n",
                   number, results[number % COUNT_OF(results)], number);
}

static Resident run_jobs(const TestDaemon *daemon, int first, int last) {
    int64_t began = clock_now_ns();
    for (int number = first; number <= last; number++) {
        CLEANUP(freep) char *source = kernel_for(number);
        json_auto_t *request = json_pack("{ss, ss, s{si}, s{si}}", "source", source, "device",
                                         "cpu", "shape", "M", 64 + number, "budget", "trials", 2);
        json_auto_t *job = daemon_tune(daemon, request);
        CLEANUP(freep) char *text = json_canonical(job);
        cr_assert(streq(json_get_string(job, "state", ""), "done"), "%s", text);
        cr_assert(!json_get_bool(job, "cached", true), "%s", text);
    }
    Resident resident = measure(daemon);
    report("After job %d: the daemon %.1f MB, its %d workers %.1f MB (%.0f ms a job)", last,
           resident.daemon_mb, resident.n_workers, resident.workers_mb,
           1e-6 * (double)(clock_now_ns() - began) / (last - first + 1));
    cr_assert_gt(resident.n_workers, 0);
    return resident;
}

static void report_growth(const char *who, double before_mb, double after_mb) {
    double percent = 100 * (after_mb / before_mb - 1);
    report_target(percent < MOST_GROWTH_PERCENT, "%s grew by %.1f%%, for a target of under %.0f%%",
                  who, percent, MOST_GROWTH_PERCENT);
}

Test(bench, memory) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    json_decref(daemon_json(&daemon, 200, "GET", "/v1/devices", NULL));
    sleep(1);
    Resident idle = measure(&daemon);
    report("Idle: the daemon %.1f MB, its %d workers %.1f MB", idle.daemon_mb, idle.n_workers,
           idle.workers_mb);
    report_target(idle.daemon_mb < MOST_IDLE_MB, "the idle daemon stays under %.0f MB",
                  MOST_IDLE_MB);

    Resident warm = run_jobs(&daemon, 1, WARM_JOBS);
    Resident last = run_jobs(&daemon, WARM_JOBS + 1, ALL_JOBS);
    report_growth("the daemon", warm.daemon_mb, last.daemon_mb);
    report_growth("the workers", warm.workers_mb, last.workers_mb);
}
