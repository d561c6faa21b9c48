/* The bundle, laid out in another folder as it is for packing, against the stand-in driver. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/bundle/tensor.h"
#include "tests/support/expect.h"
#include "tests/support/folder.h"
#include "tests/support/process.h"

static const char *under(Folder *folder, const char *variable, const char *path) {
    const char *root = getenv(variable);
    cr_assert_not_null(root, "%s is not set: run this through Meson", variable);
    return arena_format(&folder->arena, "%s/%s", root, path);
}

/* The self-check then has one emulated GPU, and finds no program on its PATH. */
static Folder stage(void) {
    Folder folder = folder_make();
    CLEANUP(outcome_done)
    Outcome staged = process_run(
        STRINGS(under(&folder, "TUNERD_TEST_SOURCE", "deploy/bundle/stage"),
                under(&folder, "TUNERD_TEST_BUILD", ""), folder_path(&folder, "bundle")),
        NULL);
    cr_assert_eq(staged.status, 0, "%s", staged.err.data);
    setenv("LD_LIBRARY_PATH", under(&folder, "TUNERD_TEST_BUILD", "emulator"), true);
    setenv("EMULATED_GPUS", "sm_90", true);
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("CRITERION_TEST_PATTERN", "control/trip_counts", true);
    setenv("TMPDIR", folder.path, true);
    setenv("PATH", folder.path, true);
    return folder;
}

#define SELF_CHECK(folder, ...) \
    STRINGS(folder_path(folder, "bundle/self-check"), "--out", (folder)->path, __VA_ARGS__)

/* Gives the report. */
static const char *run(Folder *folder, int status, const char *const *argv,
                       const char *const *env) {
    CLEANUP(outcome_done) Outcome outcome = process_run(argv, env);
    cr_assert_eq(outcome.status, status, "%s%s", outcome.err.data,
                 folder_read(folder, "log.txt", NULL));
    const char *report = folder_read(folder, "report.txt", NULL);
    cr_expect_str_eq(report, outcome.out.data);
    return report;
}

static const char *stand_in_blas(Folder *folder) {
    return under(folder, "TUNERD_TEST_BUILD", "tests/bundle/libstand-in-blas.so");
}

static void expect_only_glibc_from_outside(Folder *folder, const char *program) {
    const char *path = arena_format(&folder->arena, "%s/bundle/bin/%s", folder->path, program);
    CLEANUP(outcome_done)
    Outcome listed = process_run(STRINGS(path), STRINGS("LD_TRACE_LOADED_OBJECTS=1"));
    EXPECT_CONTAINS(listed.out.data, "libjansson");
    for (char *rest = listed.out.data, *line; (line = strsep(&rest, "\n"));)
        cr_expect(!strstr(line, "=>") || strstr(line, folder->path) || strstr(line, "\tlibc.") ||
                      strstr(line, "\tlibm.") || strstr(line, "\tlibresolv."),
                  "%s needs %s", program, line);
}

Test(bundle, passes_with_only_glibc_and_the_driver) {
    CLEANUP(folder_done) Folder folder = stage();
    for (const char *const *program =
             STRINGS("tunerd", "tunectl", "tunerd-worker", "self-check", "test-conformance");
         *program; program++)
        expect_only_glibc_from_outside(&folder, *program);

    const char *report =
        run(&folder, 0,
            SELF_CHECK(&folder, "--cublas", stand_in_blas(&folder), "--seconds", "1000"), NULL);
    EXPECT_CONTAINS(report, "code for sm_90");
    EXPECT_CONTAINS(report, "agrees with cuBLAS 12.4.5");
    EXPECT_CONTAINS(report,
                    "  conformance  passed\n  gemm-f32     passed\n  gemm-f16     passed\n"
                    "  attention    passed\n  softmax      passed\n  copy         passed\n");
    cr_expect(!strstr(report, " ms") && !strstr(report, "no cuBLAS"), "%s", report);
    EXPECT_CONTAINS(folder_read(&folder, "jobs.jsonl", NULL), "\"trials\":[{");
}

Test(bundle, passes_on_an_amd_node) {
    CLEANUP(folder_done) Folder folder = stage();
    const char *report = run(&folder, 0,
                             SELF_CHECK(&folder, "--rocblas", stand_in_blas(&folder), "--seconds",
                                        "1000", "conformance", "gemm-f16", "softmax"),
                             STRINGS("EMULATED_GPUS=gfx942"));
    EXPECT_CONTAINS(report, "code for gfx942:sramecc+:xnack-");
    EXPECT_CONTAINS(report, "agrees with rocBLAS 4.3.0\n");
    EXPECT_CONTAINS(report,
                    "  conformance  passed\n  gemm-f16     passed\n  softmax      passed\n");

    report = run(&folder, 0, SELF_CHECK(&folder, "--backend", "hip", "copy"),
                 STRINGS("EMULATED_GPUS=sm_90,gfx1100"));
    EXPECT_CONTAINS(report, "code for gfx1100");
}

/* It answers as peers.py does, with its first input for an output. */
static const char IDLE_PYTHON[] = "#!/bin/sh\n"
                                  "/bin/cp \"${3%/*}/input-0\" \"${3%/*}/output\"\n"
                                  "echo '{\"name\": \"Idler\", \"time_ms\": 1}' >\"$3\"\n";

Test(bundle, parts_fail_alone_and_say_why) {
    CLEANUP(folder_done) Folder folder = stage();
    const char *python = folder_write(&folder, "idler", IDLE_PYTHON);
    cr_assert_eq(chmod(python, 0700), 0);
    const char *report = run(&folder, 1,
                             SELF_CHECK(&folder, "--cublas", stand_in_blas(&folder), "--python",
                                        python, "gemm-f32", "softmax", "copy", "conformance"),
                             STRINGS("STAND_IN_BLAS_ERROR=3e-4", "CRITERION_TEST_PATTERN=none"));
    EXPECT_CONTAINS(report, "FAILED: no test ran");
    EXPECT_CONTAINS(report, "FAILED: cuBLAS 12.4.5 disagrees: its element");
    EXPECT_CONTAINS(report, "FAILED: Idler disagrees: its element 0 is");
    EXPECT_CONTAINS(report,
                    "  gemm-f32     FAILED\n  softmax      FAILED\n  copy         passed\n");

    report = run(&folder, 0, SELF_CHECK(&folder, "copy"), STRINGS("EMULATED_BUSY=/"));
    EXPECT_CONTAINS(report, "warning: another process is on cuda:0");

    report = run(&folder, 1, SELF_CHECK(&folder, "copy"), STRINGS("EMULATED_INIT_ERROR=100"));
    EXPECT_CONTAINS(report, "FAILED: the NVIDIA driver finds no GPU");
    EXPECT_CONTAINS(report, "copy         not run");

    CLEANUP(outcome_done) Outcome misused = process_run(SELF_CHECK(&folder, "gem"), NULL);
    cr_expect_eq(misused.status, 2);
    EXPECT_CONTAINS(misused.err.data, "unknown part gem");
}

Test(bundle, keeps_what_it_has_when_stopped) {
    CLEANUP(folder_done) Folder folder = stage();
    CLEANUP(closep) int out = open(folder_write(&folder, "out", ""), O_WRONLY | O_CLOEXEC);
    pid_t pid = process_start(SELF_CHECK(&folder, "softmax", "copy"),
                              STRINGS("EMULATED_FAULT=hang:1:softmax"), out, out);
    WAIT_UNTIL(strstr(folder_read(&folder, "out", NULL), "softmax.tile") || process_has_ended(pid));
    kill(pid, SIGTERM);
    cr_expect_eq(process_wait(pid), 1);
    const char *report = folder_read(&folder, "report.txt", NULL);
    EXPECT_CONTAINS(report, "FAILED: the part was stopped");
    EXPECT_CONTAINS(report,
                    "  device       passed\n  softmax      FAILED\n  copy         not run\n");

    report = run(&folder, 1, SELF_CHECK(&folder, "--seconds", "2", "softmax"),
                 STRINGS("EMULATED_FAULT=hang:1:softmax"));
    EXPECT_CONTAINS(report, "ran out of time");
}

Test(bundle, checks_catch_an_unwritten_or_wrong_element) {
    float wanted[] = {1, -2, 3, 4}, found[] = {1, -2, 3, 4};
    Tensor input = {ELEM_F32, .count = 4, .data = wanted}, output = input;
    output.data = found;
    CLEANUP(diag_done) Diag diag = {0};
    cr_expect_eq(tensor_check(&output, tensor_at, &input, 0, &diag), 0);
    found[2] = 3.01f;
    cr_expect_eq(tensor_check(&output, tensor_at, &input, 1e-2, &diag), 0);
    cr_expect_lt(tensor_check(&output, tensor_at, &input, 1e-3, &diag), 0);
    cr_expect_str_eq(diag_message(&diag), "element 2 is 3.01, not 3");
    found[1] = NAN;
    cr_expect_lt(tensor_compare(&output, &input, 1, &diag), 0);
    cr_expect_lt(tensor_check(&output, tensor_at, &input, 1, &diag), 0);
    cr_expect_str_eq(diag_message(&diag), "element 1 is unwritten or not finite");
}
