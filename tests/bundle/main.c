/* self-check: the bundle's one command. See docs/bundle.md. */
#include <errno.h>
#include <ftw.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/file.h"
#include "tests/bundle/child.h"
#include "tests/bundle/gpu.h"
#include "tests/bundle/race.h"
#include "tests/bundle/report.h"

typedef enum Status { PASSED, FAILED, MISUSED, MISSED } Status;

/* Each conformance test holds a context, so their number is bounded by the GPU's memory. */
enum { DEFAULT_SECONDS = 460, MOST_SECONDS = 86400, MOST_TEST_JOBS = 16, MAX_STEPS = 16 };

static const char usage[] =
    "usage: self-check [OPTION...] [PART...]\n\n"
    "Checks and times tunerd on the first GPU that CUDA_VISIBLE_DEVICES or\n"
    "HIP_VISIBLE_DEVICES leaves.\n"
    "The parts are conformance, gemm-f32, gemm-f16, attention, softmax and copy.\n\n"
    "  --out FOLDER      for report.txt, log.txt and jobs.jsonl (default: tunerd-report)\n"
    "  --seconds N       the time that the parts share (default: 460)\n"
    "  --backend NAME    cuda or hip (default: the first that has a GPU)\n"
    "  --cublas LIBRARY  the cuBLAS to compare with (default: the node's)\n"
    "  --rocblas LIBRARY the rocBLAS to compare with (default: the node's)\n"
    "  --python PROGRAM  a Python with PyTorch and Triton (default: python3)\n\n"
    "Exit status: 0 passed, 1 failed or stopped, 2 wrong usage, 3 right but below a target.\n";

typedef struct Step {
    const char *name;
    int (*run)(const Part *part, const Problem *problem, Diag *diag);
    const Problem *problem;
    int weight; /* its claim on the time that is left; 0 leaves it out */
} Step;

typedef struct Check {
    Step steps[MAX_STEPS];
    int step_count;
    const char *out;
    int64_t seconds;
    Part part; /* what all parts have in common */
} Check;

static int run_device(const Part *part, const Problem *problem, Diag *diag) {
    (void)problem;
    CLEANUP(gpu_done) Gpu gpu = {0};
    int r = gpu_find(&gpu, part->backend, diag);
    if (r == 0)
        gpu_describe(&gpu);
    return r;
}

static int run_conformance(const Part *part, const Problem *problem, Diag *diag) {
    (void)problem;
    CLEANUP(gpu_done) Gpu gpu = {0};
    int r = gpu_find(&gpu, part->backend, diag);
    if (r < 0)
        return r;
    CLEANUP(arena_done) Arena arena = {0};
    const char *tally = arena_format(&arena, "%s/tally.json", part->scratch);
    const char *argv[] = {
        arena_format(&arena, "%s/bin/test-conformance", part->bundle),
        arena_format(&arena, "--jobs=%d", MIN(cores_allowed(), MOST_TEST_JOBS)),
        arena_format(&arena, "--json=%s", tally),
        "--verbose",
        NULL,
    };
    setenv("TUNERD_EXECUTORS", gpu_is_amd(&gpu) ? "amd-gpu" : "gpu", true);
    /* The tests that are left out use no GPU. The user's own pattern comes first. */
    setenv("CRITERION_TEST_PATTERN", "!(planted*|suite*|gpu_waste*)", false);
    /* Thousands of kernels that run once would push the user's own out of the driver's cache. */
    setenv("CUDA_CACHE_DISABLE", "1", true);
    r = child_run(argv, INT64_MAX, diag);
    if (r < 0)
        return r;
    json_auto_t *totals = json_load_file(tally, 0, NULL);
    int passed = (int)json_get_int(totals, "passed", 0);
    if (totals)
        report("  %d tests passed, %d failed", passed, (int)json_get_int(totals, "failed", 0));
    if (r > 0)
        return diag_fail(diag, -EINVAL, "log.txt has the faults");
    return passed ? 0 : diag_fail(diag, -EINVAL, "no test ran");
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static Status run_here(const Step *step, const Part *part) {
    CLEANUP(diag_done) Diag diag = {0};
    setpgid(0, 0);
    int r = step->run(part, step->problem, &diag);
    if (r < 0)
        report("  FAILED: %s", diag_message(&diag));
    return r < 0 ? FAILED : r == PART_MISSED_TARGET ? MISSED : PASSED;
}

/* This process never opens the driver, so a part that ruins its context or hangs fails alone. */
static int run_apart(const Step *step, Part part, Diag *diag) {
    const char *temporary = getenv("TMPDIR");
    temporary = temporary && *temporary ? temporary : "/tmp";
    CLEANUP(freep) char *scratch = xformat("%s/tunerd-check.XXXXXX", temporary);
    if (!(part.scratch = mkdtemp(scratch)))
        return diag_fail(diag, -EIO, "cannot have a folder in %s: %s", temporary, strerror(errno));
    part.deadline_ns = clock_deadline_ns(part.seconds);
    pid_t pid;
    int r = child_fork(diag, &pid);
    if (r == 0 && pid == 0)
        _exit(run_here(step, &part));
    if (r == 0)
        r = child_wait(pid, part.deadline_ns, diag);
    nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return r;
}

static Status run_step(const Step *step, Part part) {
    CLEANUP(diag_done) Diag diag = {0};
    int64_t began_ns = clock_now_ns();
    report("\n%s", step->name);
    int r = run_apart(step, part, &diag);
    if (r < 0)
        report("  FAILED: the part %s", diag_message(&diag));
    report("  took %.0f s of the %.0f that it had", 1e-9 * (double)(clock_now_ns() - began_ns),
           part.seconds);
    return r == PASSED || r == MISSED ? (Status)r : FAILED;
}

static double share_of_time(const Check *check, int index, int64_t deadline_ns) {
    int weights = 0;
    for (int i = index; i < check->step_count; i++)
        weights += check->steps[i].weight;
    return 1e-9 * (double)(deadline_ns - clock_now_ns()) * check->steps[index].weight / weights;
}

static Status run_steps(Check *check) {
    static const char *const words[] = {
        [PASSED] = "passed", [FAILED] = "FAILED", [MISSED] = "right, but below its target"};
    CLEANUP(text_done) Text summary = {0};
    int64_t deadline_ns = clock_deadline_ns((double)check->seconds);
    Status worst = PASSED;
    bool has_gpu = true;
    for (int i = 0; i < check->step_count; i++) {
        const Step *step = &check->steps[i];
        if (!step->weight)
            continue;
        bool runs = has_gpu && !child_stop_was_asked();
        check->part.seconds = share_of_time(check, i, deadline_ns);
        Status status = runs ? run_step(step, check->part) : FAILED;
        has_gpu &= step->run != run_device || status == PASSED;
        worst = worst == FAILED || status == PASSED ? worst : status;
        text_printf(&summary, "\n  %-12s %s", step->name, runs ? words[status] : "not run");
    }
    report("\nsummary%s", text_string(&summary));
    return worst;
}

static void list_steps(Check *check) {
    check->steps[check->step_count++] = (Step){"device", run_device, NULL, 1};
    check->steps[check->step_count++] = (Step){"conformance", run_conformance, NULL, 3};
    for (int i = 0; problem_at(i); i++)
        check->steps[check->step_count++] = (Step){problem_at(i)->name, race_run, problem_at(i), 1};
}

static int choose_steps(Check *check, char **names, int count, Diag *diag) {
    bool named[MAX_STEPS] = {true};
    for (int n = 0; n < count; n++) {
        int i = 0;
        while (i < check->step_count && !streq(check->steps[i].name, names[n]))
            i++;
        if (i == check->step_count)
            return diag_fail(diag, -EINVAL, "unknown part %s", names[n]);
        named[i] = true;
    }
    for (int i = 0; count && i < check->step_count; i++)
        check->steps[i].weight *= named[i];
    return 0;
}

/* Gives 1 for --help. */
static int read_arguments(Check *check, int argc, char **argv, Diag *diag) {
    static const struct option options[] = {
        {"out", required_argument, NULL, 'o'},     {"seconds", required_argument, NULL, 's'},
        {"cublas", required_argument, NULL, 'c'},  {"python", required_argument, NULL, 'p'},
        {"rocblas", required_argument, NULL, 'r'}, {"backend", required_argument, NULL, 'b'},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) >= 0;) {
        if (option == 'h')
            return 1;
        if (option == 'o')
            check->out = optarg;
        else if (option == 'c')
            check->part.cublas = optarg;
        else if (option == 'r')
            check->part.rocblas = optarg;
        else if (option == 'b')
            check->part.backend = optarg;
        else if (option == 'p')
            check->part.python = optarg;
        else if (option != 's')
            return diag_fail(diag, -EINVAL, "%s %s", argv[optind - 1],
                             option == ':' ? "needs a value" : "is not an option");
        else if (!parse_int64(optarg, &check->seconds) || check->seconds < 1 ||
                 check->seconds > MOST_SECONDS)
            return diag_fail(diag, -EINVAL, "--seconds takes a whole number from 1 to %d",
                             MOST_SECONDS);
    }
    const char *backend = check->part.backend;
    if (backend && !streq(backend, cuda_driver.name) && !streq(backend, hip_driver.name))
        return diag_fail(diag, -EINVAL, "--backend takes cuda or hip");
    return choose_steps(check, argv + optind, argc - optind, diag);
}

int main(int argc, char **argv) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(freep) char *bundle = file_beside_program("..");
    Check check = {.out = "tunerd-report", .seconds = DEFAULT_SECONDS, .part.bundle = bundle};
    list_steps(&check);
    int r = read_arguments(&check, argc, argv, &diag);
    if (r > 0)
        return fputs(usage, stdout) < 0 ? FAILED : PASSED;
    if (r < 0 || report_open(check.out, &diag) < 0) {
        fprintf(stderr, "self-check: %s; see --help\n", diag_message(&diag));
        return MISUSED;
    }
    child_catch_stops();
    signal(SIGPIPE, SIG_IGN);
    report("The self-check of tunerd " TUNERD_VERSION);
    return run_steps(&check);
}
