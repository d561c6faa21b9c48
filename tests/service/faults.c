/* Killed daemons, and stores that are locked, shared, old or not ours. */
#include <unistd.h>

#include "base/hash.h"
#include "tests/service/fixture.h"

TestSuite(faults, .init = start, .fini = tear_down);
TestSuite(faults_of_files, .init = start, .fini = tear_down);

static const char *ask(const char *script) {
    return database_ask(&tunerd.folder.arena, store_file(), script);
}

/* Counts the different values that a job's good trials have for these members. */
static size_t count_distinct(const json_t *trials, const char *first, const char *second) {
    json_t *seen = kept(json_object());
    for (size_t i = 0; i < json_array_size(trials); i++) {
        const json_t *trial = json_array_get(trials, i);
        CLEANUP(freep)
        char *key = json_canonical(
            kept(json_pack("[O, O]", json_at(trial, first), json_at(trial, second))));
        if (streq(string_at(trial, "status"), "ok"))
            json_object_set_new(seen, key, json_true());
    }
    return json_object_size(seen);
}

Test(faults, a_killed_daemons_job_goes_on_where_it_was) {
    const char *source = "@autotune(T in [8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19])\n"
                         "kernel add(x: tensor<f32>[N], y: tensor<f32>[N]) {\n"
                         "  y[ctx.block.x * T :+ T] = x[ctx.block.x * T :+ T] + 1.0\n"
                         "}\n";
    /* From its sixth trial on the job can record nothing, so it is there when it is killed. */
    database_break(&tunerd.folder, "INSERT ON trials FOR EACH ROW WHEN (NEW.number >= 5)");
    const char *job = submit(body(source, "'shape': {'N': 999}, 'strategy': 'exhaustive'"));
    WAIT_UNTIL(strstr(daemon_log(&tunerd), "the job waits"));
    json_t *early = json_at(get("/v1/jobs/%s/trials", job), "items");
    cr_expect_eq(json_array_size(early), 5);
    daemon_stop(&tunerd, SIGKILL);
    cr_expect_str_eq(ask("SELECT state FROM jobs"), "running\n");
    database_break(&tunerd.folder, NULL);

    daemon_start(&tunerd, NULL, NULL);
    EXPECT_JSON(await(job), "state", "'done'");
    json_t *trials = json_at(get("/v1/jobs/%s/trials?limit=1000", job), "items");
    for (size_t i = 0; i < json_array_size(early); i++)
        cr_expect(json_equal(json_at(json_array_get(trials, i), "config"),
                             json_at(json_array_get(early, i), "config")));
    cr_expect_eq(count_distinct(trials, "config", "config"), 12);
    cr_expect_eq(count_distinct(trials, "config", "schedule"),
                 count_distinct(trials, "number", "number"));
}

Test(faults, no_number_of_deaths_counts_against_a_job) {
    const char *job = occupy_device();
    for (int i = 0; i < 6; i++) {
        restart(SIGKILL);
        WAIT_UNTIL(job_is(job, "running"));
    }
    EXPECT_JSON(get("/v1/jobs/%s", job), "counts", "{}");
}

static void expect_store_refused(const char *path, const char *reason) {
    CLEANUP(outcome_done)
    Outcome outcome =
        process_run(STRINGS("tunerd", "--listen", "localhost:0", "--store", path), NULL);
    cr_expect_eq(outcome.status, 1);
    EXPECT_CONTAINS(outcome.err.data, path);
    EXPECT_CONTAINS(outcome.err.data, reason);
}

Test(faults_of_files, a_second_daemon_is_refused_by_any_name_and_disturbs_nothing) {
    const char *job = occupy_device(), *link = folder_path(&tunerd.folder, "link.db");
    cr_assert_eq(symlink(store_file(), link), 0);
    expect_store_refused(link, "in use by another tunerd");
    cr_expect_str_eq(ask("SELECT last_token FROM jobs WHERE state = 'running'"), "1\n");
    EXPECT_JSON(cancel(job), "state", "'cancelled'");
}

Test(faults_of_files, a_file_that_is_not_ours_or_too_new_stops_the_start) {
    expect_store_refused(folder_write(&tunerd.folder, "notes", "mine"), "not a tunerd store");
    daemon_stop(&tunerd, SIGTERM);
    ask("PRAGMA user_version = 9000");
    expect_store_refused(store_file(), "too new");
}

Test(faults_of_files, a_locked_store_serves_reads_and_delays_jobs) {
    tune(scale_request(1, ""));
    const char *job = submit(scale_request(2, ""));
    CLEANUP(sqlite3_closep) sqlite3 *other = database_open(store_file());
    database_run(other, "BEGIN IMMEDIATE");

    CLEANUP(http_reply_done)
    HttpReply refused = daemon_http(&tunerd, (HttpCall){"POST", "/v1/blobs", "x", 1});
    cr_expect_eq(refused.status, 503);
    EXPECT_CONTAINS(refused.headers.data, "Retry-After: ");
    expect_problem("POST", "/v1/jobs", scale_request(3, ""), 503, "store_busy", "locked");
    get("/readyz");
    get("/v1/best?kernel=scale&shape=M=1,N=64");
    EXPECT_JSON(tune(scale_request(1, "")), "cached", "true");

    database_run(other, "ROLLBACK");
    EXPECT_JSON(await(job), "state", "'done'");
    tune(scale_request(3, ""));
}

static const char *first_stores_token(int number) {
    return format("tunerd_%016d_%064d", number, 0);
}

static void expect_first_stores_second_project(void) {
    tunerd.token = first_stores_token(3);
    json_decref(daemon_json(&tunerd, 401, "GET", "/v1/jobs", NULL));
    tunerd.token = first_stores_token(1);
    const char *best = "/v1/best?kernel=matmul&device=H100&shape=dtype=f16,M=";
    EXPECT_JSON(get("%s1024", best), "config.B", "64");
    EXPECT_JSON(get("%s1024&as_of=2", best), "config.B", "32");
    EXPECT_JSON(get("/v1/misses"), "items.0.shape.M", "7");
    EXPECT_JSON(get("%s900&match=nearest", best), "config.B", "64");
    EXPECT_JSON(get("/v1/best?kernel=add&device=A100&shape=N=1000"), "imported.format", "'t4'");

    const char *job = string_at(get("/v1/jobs?state=running"), "items.0.id");
    const json_t *request =
        kept(json_of("{'language': 'external', 'name': 'matmul', 'version': '1', 'device': 'H100', "
                     "'environment': 'driver 2', 'shape': {'M': 2048, 'dtype': 'f16'}, "
                     "'configs': [{'B': 32}, {'B': 64}]}"));
    cr_expect_str_eq(submit(request), job);
    post(200, format("/v1/jobs/%s/tell", job),
         kept(json_of("{'results': [{'id': 1, 'time_ms': 8}]}")));
    EXPECT_JSON(get("%s2048", best), "config.B", "32");
}

Test(faults_of_files, the_first_releases_store_is_served_and_its_queue_taken_up) {
    const char *class = string_at(get("/v1/devices"), "items.0.class");
    const char *old = folder_path(&tunerd.folder, "old.db");
    daemon_stop(&tunerd, SIGTERM);
    database_restore_first_store(old);
    database_ask(&tunerd.folder.arena, old,
                 format("UPDATE jobs SET device = '%s' WHERE state = 'queued'", class));
    tunerd.token = first_stores_token(2);
    daemon_start(&tunerd, STRINGS("--store", old), NULL);

    json_t *result = get("/v1/best?kernel=scale&device=lab&shape=M=4,N=64");
    json_t *kernel = post(200, "/v1/kernels", body(scale_source, " "));
    cr_expect_str_eq(string_at(result, "kernel"), string_at(kernel, "id"));
    EXPECT_JSON(get("/v1/jobs/%s/trials", string_at(result, "job")), "items.0.status", "'ok'");
    CLEANUP(http_reply_done)
    HttpReply code = daemon_http(
        &tunerd, (HttpCall){"GET", format("/v1/blobs/%s", string_at(result, "artifact"))});
    Digest digest = hash_bytes(code.body.data, code.body.length);
    cr_expect_str_eq(digest.hex, string_at(result, "artifact"));
    EXPECT_JSON(await(string_at(get("/v1/jobs"), "items.0.id")), "result.revision", "5");
    expect_first_stores_second_project();
}

Test(faults, a_queued_job_that_can_no_longer_run_fails_and_holds_up_no_other) {
    const char *blocker = occupy_device(), *job = submit(scale_request(1, ""));
    ask("UPDATE jobs SET request = '{\"later\":1,' || substr(request, 2) WHERE state = 'queued'");
    cancel(blocker);
    json_t *failed = await(job);
    EXPECT_JSON(failed, "error.code", "'cannot_run'");
    EXPECT_CONTAINS(string_at(failed, "error.detail"), "later");
    tune(scale_request(2, ""));
}
