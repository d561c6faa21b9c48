/* Starting, listening and stopping. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/service/fixture.h"

TestSuite(life, .init = prepare, .fini = tear_down);

static void expect_no_start(const char *listen, const char *const *env, int status,
                            const char *reason) {
    const char *store = folder_path(&tunerd.folder, "unused.db");
    CLEANUP(outcome_done)
    Outcome outcome = process_run(STRINGS("tunerd", "--listen", listen, "--store", store), env);
    cr_expect_eq(outcome.status, status, "%s", outcome.err.data);
    EXPECT_CONTAINS(outcome.err.data, reason);
    cr_expect_neq(access(store, F_OK), 0);
}

Test(life, help_and_version) {
    CLEANUP(outcome_done) Outcome help = process_run(STRINGS("tunerd", "--help"), NULL);
    CLEANUP(outcome_done) Outcome version = process_run(STRINGS("tunerd", "--version"), NULL);
    cr_expect(help.status == 0 && version.status == 0);
    EXPECT_CONTAINS(help.out.data, "--exit-when-idle SECONDS");
    cr_expect_str_eq(version.out.data, "tunerd " TUNERD_VERSION "\n");
}

Test(life, it_does_not_start_where_it_would_be_unguarded_or_cannot_work) {
    expect_no_start("0.0.0.0:0", NULL, 2, "only on loopback");
    expect_no_start("[::]:0", NULL, 2, "only on loopback");
    expect_no_start("localhost", NULL, 2, "HOST:PORT");
    expect_no_start(format("unix:%s/%0200d", tunerd.folder.path, 0), NULL, 2, "107 bytes");
    expect_no_start("localhost:0", STRINGS("TUNERD_ADMIN_TOKEN=two words"), 2,
                    "TUNERD_ADMIN_TOKEN");
    expect_no_start("localhost:0", STRINGS("TUNERD_DEVICES=cuda:7"), 2, "cuda:7");
    expect_no_start(format("unix:%s", folder_write(&tunerd.folder, "notes", "mine")), NULL, 1,
                    "not a socket");
    cr_expect_str_eq(folder_read(&tunerd.folder, "notes", NULL), "mine");
    daemon_start(&tunerd, NULL, NULL);
    expect_no_start(format("127.0.0.1:%d", tunerd.port), NULL, 1, "in use");
}

Test(life, variables_of_others_pass_and_a_mistyped_one_is_named) {
    daemon_start(&tunerd, NULL, STRINGS("TUNERD_URL=x", "TUNERD_TOKEN=x", "TUNERD_DEVICE=none"));
    const char *log = daemon_log(&tunerd);
    EXPECT_CONTAINS(log, "TUNERD_DEVICE: no such setting; did you mean devices?");
    cr_expect(!strstr(log, "TUNERD_URL") && !strstr(log, "TUNERD_TOKEN") &&
              !strstr(log, "TUNERD_TEST"));
}

Test(life, with_no_devices_it_still_serves_results) {
    daemon_start(&tunerd, NULL, NULL);
    const char *class = string_at(tune(scale_request(1, "")), "device");
    daemon_stop(&tunerd, SIGTERM);
    daemon_start(&tunerd,
                 STRINGS("--config", folder_write(&tunerd.folder, "conf", "devices = none\r\n")),
                 NULL);
    EXPECT_JSON(get("/v1/devices"), "items", "[]");
    EXPECT_JSON(get("/v1/best?kernel=scale&shape=M=1,N=64&device=%s", class), "revision", "1");
    /* A fleet remembers the class, and queues the job for a node to come. */
    json_t *request = scale_request(2, "'device': 'cpu'");
    if (testing_on_postgres())
        cr_expect(*string_at(post(202, "/v1/jobs", request), "reason"));
    else
        expect_problem("POST", "/v1/jobs", request, 422, "invalid_request", "cpu");
}

Test(life, a_unix_socket_is_private_replaced_if_stale_and_removed) {
    const char *path = folder_path(&tunerd.folder, "socket"), *address = format("unix:%s", path);
    daemon_start(&tunerd, STRINGS("--listen", address), NULL);
    daemon_stop(&tunerd, SIGKILL);
    struct stat status;
    cr_assert_eq(stat(path, &status), 0);
    cr_expect_eq(status.st_mode & 0777, 0600);

    daemon_start(&tunerd, STRINGS("--listen", address), NULL);
    expect_no_start(address, NULL, 1, "another daemon");
    post(202, "/v1/shutdown", NULL);
    cr_expect_eq(daemon_stop(&tunerd, 0), 0);
    cr_expect_neq(access(path, F_OK), 0);
}

Test(life, the_default_store_is_made_under_the_state_folder) {
    CLEANUP(outcome_done)
    Outcome outcome =
        process_run(STRINGS("tunerd", "--listen", "localhost:0", "--exit-when-idle", "0.01"),
                    STRINGS(format("XDG_STATE_HOME=%s/state", tunerd.folder.path)));
    cr_expect_eq(outcome.status, 0, "%s", outcome.err.data);
    cr_expect_eq(access(folder_path(&tunerd.folder, "state/tunerd/store.db"), F_OK), 0);
}

Test(life, sigterm_queues_the_job_again_and_answers_everyone) {
    daemon_start(&tunerd, NULL, NULL);
    const char *job = occupy_device();
    int poller = begin_get(format("/v1/jobs/%s?wait=900", job));
    CLEANUP(closep) int silent = connect_and_send("GET /");
    CLEANUP(closep) int follower = begin_get(format("/v1/jobs/%s/events", job));
    receive_until(follower, "}\n\n");
    get("/v1/jobs/%s?wait=0.3", job);

    cr_expect_eq(daemon_stop(&tunerd, SIGTERM), 0);
    EXPECT_JSON(end_get(poller), "state", "'queued'");
    EXPECT_CONTAINS(receive_until(follower, NULL), "\"state\":\"queued\"");
    cr_expect_str_eq(database_ask(&tunerd.folder.arena, store_file(),
                                  "SELECT state FROM jobs; SELECT count(*) FROM trials"),
                     "queued\n0\n");
}

static void expect_alive_after_a_pause(void) {
    usleep(600000);
    cr_assert(!process_has_ended(tunerd.pid));
}

Test(life, idleness_is_no_client_and_no_job) {
    daemon_start(&tunerd, NULL, NULL);
    const char *job = occupy_device();
    daemon_stop(&tunerd, SIGTERM);

    daemon_start(&tunerd, STRINGS("--exit-when-idle", "0.1"), NULL);
    expect_alive_after_a_pause();
    int slow = connect_and_send("GET /v1/jobs HTTP/1.0\r\n");
    cancel(job);
    expect_alive_after_a_pause();
    cr_assert_eq(write(slow, "\r\n", 2), 2);
    EXPECT_JSON(end_get(slow), "items.0.state", "'cancelled'");
    cr_expect_eq(daemon_stop(&tunerd, 0), 0);
}
