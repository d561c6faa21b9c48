/* tunectl on a build farm: sweeps, the gate against a lock, plans, and several daemons. */
#include <signal.h>

#include "tests/service/tunectl_support.h"
#include "tests/support/expect.h"

#define SCALE(attributes, value)                             \
    "@autotune(W in [64]) " attributes "\n"                  \
    "kernel scale(x: tensor<f32>[N], y: tensor<f32>[N]) {\n" \
    "  var v = x[ctx.block.x * W :+ W]\n"                    \
    "  " value "\n"                                          \
    "  y[ctx.block.x * W :+ W] = v\n}\n"

static int count_lines(const char *text) {
    int count = 0;
    for (; (text = strchr(text, '\n')); text++)
        count++;
    return count;
}

Test(tunectl_farm, sweeps_shapes_and_devices_past_one_that_fails) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_with_gpus("sm_80");
    const char *file =
        folder_write(&daemon.folder, "k.tile", SCALE("@require(N != 13)", "v *= 2.0"));
    const char *shapes =
        folder_write(&daemon.folder, "shapes.csv", "Sizes\nlayer;n\na;64\nb;13\nc;64,0\n");
    Printed swept = tunectl(&daemon, 1, "tune", file, "--shapes", shapes, "--shape=N=100",
                            "--device=all", "--trials=1");
    require_text(swept.err, "2 of 6 could not be tuned\nN=13 on ");
    cr_expect_eq(count_lines(swept.out), 3 + 6, "%s", swept.out);
    require_text(swept.out, "tuned, emulated");

    const char *jobs = tunectl(&daemon, 0, "tune", file, "--shape=N=64", "--shape=N=100",
                               "--device=cpu", "--device=cuda:0", "--trials=1", "--json")
                           .out;
    cr_expect_eq(count_lines(jobs), 4);
    cr_expect_null(strstr(jobs, "\"cached\":false"));

    shapes = folder_write(&daemon.folder, "shapes.csv", "N\n64\n1.024\n");
    require_text(tunectl(&daemon, 2, "tune", file, "--shapes", shapes).err, "shapes.csv: row 3: ");

    tunectl(&daemon, 0, "drain", "cpu");
    file = in_checkout(&daemon.folder, "examples/gemm.tile");
    const char *queued = tunectl(&daemon, 0, "tune", file, "--device=cpu", "--nearest",
                                 "--shape=M=1,N=2", "--shape=K=5", "--shape=M=3,N=4")
                             .out;
    require_text(queued, "M=1,N=2,K=5");
    require_text(queued, "M=3,N=4,K=5");
    require_text(tunectl(&daemon, 2, "tune", file, "--shape=M=1,N=2,K=3", "--shape=M=3").err,
                 "the shape M=3 lacks N");
}

static Printed compare(TestDaemon *daemon, int status, const char *source, const char *option) {
    Folder *folder = &daemon->folder;
    return tunectl(daemon, status, "compare", folder_write(folder, "k.tile", source), "--lock",
                   folder_path(folder, "k.lock"), "--max-slowdown=3%", "--seconds=5", option);
}

Test(tunectl_farm, compare_passes_the_same_kernel_and_fails_a_slower_or_a_wrong_one) {
    static const char original[] = SCALE("", "v = 2.0 * v");
    static const char slower[] =
        SCALE("", "for i in range(0, N / 128) { v = min(v, v * v + 1.0) }; v = 2.0 * v");
    CLEANUP(daemon_done) TestDaemon daemon = {0};
    daemon_start(&daemon, NULL, STRINGS("OMP_NUM_THREADS=1"));
    Folder *folder = &daemon.folder;
    const char *artifacts =
        arena_format(&folder->arena, "--artifacts=%s", folder_path(folder, "code"));
    tunectl(&daemon, 0, "tune", folder_write(folder, "k.tile", original), "--shape=N=8192",
            "--trials=1");
    tunectl(&daemon, 0, "export", "--format=lock", "-o", folder_path(folder, "k.lock"));
    tunectl(&daemon, 0, "export", "--format=artifacts", "-o", folder_path(folder, "code"));
    daemon_stop(&daemon, SIGTERM);
    daemon_start(&daemon, STRINGS("--store", folder_path(folder, "another.db")),
                 STRINGS("OMP_NUM_THREADS=1"));

    require_text(compare(&daemon, 0, original, NULL).out, "same code");
    require_text(compare(&daemon, 1, slower, NULL).err, "give --artifacts DIR");
    require_text(compare(&daemon, 5, slower, artifacts).out, "slower");
    json_auto_t *reply = only_document(compare(&daemon, 5, slower, "--json").out);
    cr_expect_gt(json_number_value(json_at(reply, "ratio_ci95.0")), 1);
    EXPECT_JSON(reply, "identical", "false");
    require_text(compare(&daemon, 1, SCALE("", "v = 3.0 * v"), NULL).err,
                 "where the reference has");
    require_text(compare(&daemon, 1, "kernel scale(y: tensor<f32>[N]) { y[ctx.block.x] = 1.0 }",
                         "--trials=1")
                     .err,
                 "it has 3 parameters and dimensions, and the kernel 2");
    require_text(compare(&daemon, 3, original, "--shape=N=8").err, "nothing was compared");
}

static json_t *post_comparison(TestDaemon *daemon, int status, const char *members) {
    json_auto_t *request = json_of("{'shape': {'N': 64}, %s}", members);
    json_object_set_new(request, "source", json_string(BLEND_KERNEL));
    return daemon_json(daemon, status, "POST", "/v1/comparisons", request);
}

Test(comparisons, time_two_variants_on_a_gpu_and_refuse_what_makes_no_sense) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_with_gpus("sm_80");
    json_auto_t *reply = post_comparison(
        &daemon, 200,
        "'baseline': {}, 'candidate': {'config': {'W': 32}}, 'budget': {'seconds': 0.01}");
    EXPECT_JSON(reply, "baseline.config", "{'W': 16}");
    EXPECT_JSON(reply, "emulated", "true");
    cr_expect_str_neq(string_at(reply, "baseline.artifact"),
                      string_at(reply, "candidate.artifact"));
    static const char *const refused[][2] = {
        {"'baseline': {}", "needs \"candidate\""},
        {"'baseline': {}, 'candidate': {'config': {'X': 1}}", "the candidate: "},
        {"'baseline': {'artifact': '../x', 'plan': {}}, 'candidate': {}", "SHA-256"},
        {"'baseline': {}, 'candidate': {}, 'max_slowdown': '3%'", "max_slowdown"},
        {"'baseline': {}, 'candidate': {}, 'force': true", "force"},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        json_auto_t *problem = post_comparison(&daemon, 422, refused[i][0]);
        EXPECT_CONTAINS(string_at(problem, "detail"), refused[i][1]);
    }
}

Test(comparisons, run_an_artifact_only_for_the_native_role) {
    CLEANUP(daemon_done) TestDaemon daemon = {0};
    daemon_start(&daemon, NULL, STRINGS("TUNERD_ADMIN_TOKEN=an-admin-token-for-this-test"));
    static const char wish[] = "{\"name\": \"ci\", \"role\": \"tune\"}";
    CLEANUP(http_reply_done)
    HttpReply token = daemon_http(
        &daemon, (HttpCall){"POST", "/v1/tokens", wish, strlen(wish),
                            STRINGS("Authorization: Bearer an-admin-token-for-this-test")});
    json_auto_t *request = json_of(
        "{'shape': {'N': 64}, 'baseline': {}, 'candidate': {'artifact': '%064d', 'plan': {}}}", 0);
    json_object_set_new(request, "source", json_string(BLEND_KERNEL));
    CLEANUP(freep) char *body = json_canonical(request);
    CLEANUP(freep)
    char *header = xformat("Authorization: Bearer %s", string_at(token.json, "token"));
    CLEANUP(http_reply_done)
    HttpReply refusal = daemon_http(
        &daemon, (HttpCall){"POST", "/v1/comparisons", body, strlen(body), STRINGS(header)});
    cr_expect_eq(refusal.status, 403);
    EXPECT_CONTAINS(string_at(refusal.json, "detail"), "native");
}

/* Of N = 4096 in f32, W = 1024 holds 8 KiB and W = 4096 holds 32. With the first, each of two
 * devices moves 16 KiB, which takes 2 s. */
Test(tunectl_farm, plans_from_a_tuned_piece) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    const char *file =
        folder_write(&daemon.folder, "k.tile", SCALE("@cluster(W in [4096, 1024])", "v *= 2.0"));
#define PLAN "plan", file, "--shape=N=4096", "--devices=2", "--link=8KiB/s", "--trials=1"
    const char *report = tunectl(&daemon, 0, PLAN, "--memory=16K").out;
    for (const char *const *part = STRINGS("2.00 s  chosen", "lost: it needs 2x the memory",
                                           "The super-tile is W=1024", "modelled, not measured");
         *part; part++)
        require_text(report, *part);
    json_auto_t *plan = only_document(tunectl(&daemon, 0, PLAN, "--memory=16K", "--json").out);
    json_auto_t *piece =
        only_document(tunectl(&daemon, 0, "best", file, "--shape=N=1024", "--json").out);
    cr_expect_float_eq(json_number_value(json_at(plan, "candidates.1.time_ms")),
                       2000 + 2 * json_get_number(piece, "time_ms", 0), 1e-9);
    require_text(tunectl(&daemon, 1, PLAN, "--memory=4K").err, "no super-tile");
    tunectl(&daemon, 2, PLAN);
}

/* The second node starts on the first one's store once that is dead, as SQLite serves one at a
 * time. */
Test(tunectl_farm, follows_a_job_from_a_killed_daemon_to_another) {
    CLEANUP(daemon_done) TestDaemon daemon = {.folder = folder_make()};
    Folder *folder = &daemon.folder;
    const char *first = arena_format(&folder->arena, "unix:%s/a", folder->path);
    const char *second = arena_format(&folder->arena, "unix:%s/b", folder->path);
    const char *const *env =
        STRINGS(arena_format(&folder->arena, "TUNERD_URL=%s,%s", first, second));
    daemon_start(&daemon, STRINGS("--listen", first), NULL);
    json_auto_t *request = json_of("{'language': 'external', 'name': 'op', 'device': 'lab', "
                                   "'shape': {}, 'space': {'T': [1]}}");
    json_auto_t *job = daemon_json(&daemon, 202, "POST", "/v1/jobs", request);
    const char *id = string_at(job, "id");
    pid_t follower = tunectl_start(folder, env, -1, STRINGS("job", "--follow", id, "--json"));
    WAIT_UNTIL(*folder_read(folder, "err", NULL));

    daemon_stop(&daemon, SIGKILL);
    require_text(tunectl_with(folder, env, 4, STRINGS("jobs")).err, "none of the 2 daemons");
    daemon_start(&daemon, STRINGS("--listen", second), NULL);
    require_text(tunectl_with(folder, env, 0, STRINGS("ask", id)).out, "0 T=1");
    tunectl_with(folder, env, 0, STRINGS("tell", id, "--trial=0", "--time-ms=2"));
    cr_assert_eq(process_wait(follower), 0, "%s", folder_read(folder, "err", NULL));
    json_auto_t *ended = only_document(folder_read(folder, "out", NULL));
    EXPECT_JSON(ended, "result.config", "{'T': 1}");
}
