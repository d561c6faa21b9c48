/* Locks: made under one daemon, then built with none, or carried to another. */
#include <stdlib.h>

#include "tests/service/fixture.h"
#include "tests/service/tunectl_support.h"

static const char *here(const char *name) {
    return folder_path(&tunerd.folder, name);
}

/* Runs a script in the test's folder with no daemon to find, and with no network wherever the
 * system lets a user have a namespace. Requires that status, and gives all that it printed. */
static const char *offline(int status, const char *script) {
    CLEANUP(outcome_done) Outcome probe = process_run(STRINGS("unshare", "-rn", "true"), NULL);
    if (probe.status != 0)
        cr_log_warn("no network namespace: %s", probe.err.data);
    const char *const *command =
        STRINGS("unshare", "-rn", "sh", "-ec", format("exec 2>&1; cd \"$HOME\"; %s", script));
    CLEANUP(outcome_done)
    Outcome outcome =
        process_run(command + (probe.status == 0 ? 0 : 2),
                    STRINGS(format("HOME=%s", tunerd.folder.path),
                            format("EXAMPLES=%s", in_checkout(&tunerd.folder, "examples")),
                            format("PATH=%s:%s", getenv("TUNERD_TEST_BUILD"), getenv("PATH")),
                            "TUNERD_URL=unix:absent", "CC=cc", "CFLAGS", "LDFLAGS"));
    cr_assert_eq(outcome.status, status, "%s\n%s", script, outcome.out.data);
    return format("%s", outcome.out.data);
}

static void export_lock(const char *name) {
    tunectl(&tunerd, 0, "export", "--format", "lock", "-o", here(name));
}

Test(locks, build_the_examples_with_no_daemon, .init = start, .fini = tear_down) {
    tunectl(&tunerd, 0, "tune", in_checkout(&tunerd.folder, "examples/gemm.tile"), "--shape",
            "M=32,N=32,K=32", "--trials", "1");
    tunectl(&tunerd, 0, "tune", in_checkout(&tunerd.folder, "examples/rms_norm.tile"), "--type",
            "E=f32", "--shape", "M=4,N=256", "--trials", "1");
    export_lock("tuning.lock");
    tunectl(&tunerd, 0, "export", "--format", "artifacts", "-o", here("artifacts"));
    tunectl(&tunerd, 0, "export", "gemm", "--format", "c", "-o", here("online"));
    tunectl(&tunerd, 0, "export", "rms_norm", "--format", "c", "-o", here("online"));
    cr_assert_eq(daemon_stop(&tunerd, SIGTERM), 0);

    offline(0, "tunectl export --lock tuning.lock --artifacts artifacts --format c -o lib; diff -r "
               "lib online");
    require_text(
        offline(0, "cmake -S \"$EXAMPLES/cmake\" -B c -G Ninja -DTUNERD_LOCK=$PWD/tuning.lock "
                   "-DTUNERD_ARTIFACTS=$PWD/artifacts; cmake --build c; c/multiply"),
        "13000 of 13000 elements are right");
    require_text(offline(0, "meson setup m \"$EXAMPLES/meson\" -Dlock=$PWD/tuning.lock "
                            "-Dartifacts=$PWD/artifacts; ninja -C m; m/normalise"),
                 "9472 of 9472 elements are right");
    /* Both notice a change to the lock. */
    require_text(offline(1, "echo torn >>tuning.lock; ninja -C c"), "the end of the lock");
    require_text(offline(1, "ninja -C m"), "the end of the lock");
}

Test(locks, serve_every_class_and_are_not_trusted_elsewhere, .init = prepare, .fini = tear_down) {
    daemon_start_with_gpus(&tunerd, "sm_80", NULL);
    json_t *result =
        json_at(tune(scale_request(8, "'device': 'cpu', 'budget': {'trials': 1}")), "result");
    json_t *on_gpu =
        json_at(tune(scale_request(8, "'device': 'cuda:0', 'budget': {'trials': 1}")), "result");
    tunectl(&tunerd, 0, "export", "--format", "lock", "-o", here("l"), "--artifacts", here("a"));
    restart(SIGTERM);
    export_lock("again");

    const char *export = "tunectl export --lock l --artifacts a --format c -o";
    offline(0, format("cmp l again; %s one; %s two; diff -r one two", export, export));
    offline(0, format("cc -c 'one/%s/scale.c'", string_at(on_gpu, "device")));
    offline(0, format("%s flat --device cpu; diff -r flat 'one/%s'", export,
                      string_at(result, "device")));
    const char *artifact = string_at(on_gpu, "artifact");
    require_text(offline(1, format("echo >>a/%s; %s none", artifact, export)), "is damaged");
    require_text(offline(1, format("rm a/%s; %s none", artifact, export)), "is missing");
    offline(0, "test ! -e none");

    CLEANUP(daemon_done) TestDaemon other = daemon_make();
    tunectl(&other, 0, "import", here("l"));
    json_t *best = kept(daemon_json(&other, 200, "GET",
                                    "/v1/best?kernel=scale&shape=M=24,N=64&match=nearest", NULL));
    cr_expect(json_equal(json_at(best, "config"), json_at(result, "config")));
    EXPECT_JSON(best, "verified", "false");
    EXPECT_JSON(best, "artifact", "null");
    require_text(tunectl(&other, 3, "export", "scale", "--format", "c", "-o", here("none")).err,
                 "has no code");
    json_t *job = kept(daemon_tune(&other, scale_request(8, "'budget': {'trials': 1}")));
    EXPECT_JSON(job, "cached", "false");
    EXPECT_JSON(job, "result.verified", "true");
    EXPECT_JSON(job, "result.current", "true");
    require_text(tunectl(&other, 0, "import", here("l")).out,
                 "0 added as unverified, 1 unchanged, 1 skipped");
}

Test(locks, carry_a_c_kernel_with_its_headers, .init = start, .fini = tear_down) {
    tune(
        body("#include \"by.h\"\n"
             "//@autotune(STEP in [1, 2])\n"
             "//@kernel raise_all(x: tensor<f32>[N], N: i32)\n"
             "void raise_all(float *x, int N) { for (int i = 0; i < N; i++) x[i] += BY * SIGN; }\n",
             "'language': 'c', 'shape': {'N': 64}, 'files': {'by.h': '#define BY 3'}, "
             "'options': ['-DSIGN=-1'], 'budget': {'trials': 1}"));
    tunectl(&tunerd, 0, "export", "--format", "lock", "-o", here("l"), "--artifacts", here("a"));
    folder_write(
        &tunerd.folder, "main.c",
        "#include \"lib/raise_all.h\"\n"
        "int main(void) { float x[5] = {[4] = 10}; return raise_all(x, 5) || x[4] != 7; }\n");
    offline(0, "tunectl export --lock l --artifacts a --format c -o lib; cc -fopenmp main.c "
               "lib/*.[co] -lm; ./a.out");

    CLEANUP(daemon_done) TestDaemon other = daemon_make();
    tunectl(&other, 0, "import", here("l"));
    require_text(tunectl(&other, 0, "best", "raise_all", "--shape", "N=64").out, "imported");
}
