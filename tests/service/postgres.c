/* Nodes that share a PostgreSQL store, and its troubles. It runs under tests/support/with-postgres.
 */
#include <fcntl.h>
#include <unistd.h>

#include "tests/service/external_fixture.h"

static TestDaemon second;

static void tear_all_down(void) {
    daemon_done(&second);
    tear_down();
}

TestSuite(postgres, .init = prepare, .fini = tear_all_down);

static const char *const no_devices[] = {"--devices", "none", NULL};

static const char *ask(const char *script) {
    return database_ask(&tunerd.folder.arena, store_file(), script);
}

/* The fixture's calls then go to the other node. */
static void swap_nodes(void) {
    TestDaemon first = tunerd;
    tunerd = second;
    second = first;
    Folder folder = tunerd.folder;
    tunerd.folder = second.folder;
    second.folder = folder;
}

static json_t *request_for(int n) {
    return external_request(
        format("'device': 'lab', 'space': {'T': [2, 1]}, 'shape': {'N': %d}", n));
}

static int status_of(const TestDaemon *node, const char *path) {
    CLEANUP(http_reply_done) HttpReply reply = daemon_http(node, (HttpCall){"GET", path});
    return reply.status;
}

/* The other tests' databases are on the same server, so only this one goes away. */
static void set_reachable(bool is_reachable) {
    const char *name = strrchr(store_file(), '/') + 1;
    const char *server = format("%spostgres", getenv("TUNERD_TEST_POSTGRES"));
    database_ask(&tunerd.folder.arena, server,
                 format("ALTER DATABASE \"%s\" ALLOW_CONNECTIONS %d", name, is_reachable));
    if (!is_reachable)
        database_ask(&tunerd.folder.arena, server,
                     format("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE "
                            "datname = '%s'",
                            name));
}

Test(postgres, a_frozen_nodes_job_is_taken_over_and_it_writes_nothing_when_it_thaws) {
    daemon_start(&tunerd, STRINGS("--lease", "1"), NULL);
    /* It can record its first trial and no other, so it has more to write when it thaws. */
    database_break(&tunerd.folder, "INSERT ON trials FOR EACH ROW WHEN (NEW.number > 0)");
    const char *job = submit(scale_request(1, "'budget': {'trials': 3}"));
    WAIT_UNTIL(strstr(daemon_log(&tunerd), "the job waits"));
    daemon_start(&second, STRINGS("--store", store_file()), NULL);
    kill(tunerd.pid, SIGSTOP);
    database_break(&tunerd.folder, NULL);

    EXPECT_JSON(kept(daemon_await(&second, job)), "state", "'done'");
    EXPECT_CONTAINS(daemon_log(&second), "from trial 1");
    const char *written = "SELECT max(sequence) FROM trials; SELECT count(*) FROM results; SELECT "
                          "state, progress FROM jobs";
    const char *before = ask(written);
    kill(tunerd.pid, SIGCONT);
    WAIT_UNTIL(strstr(daemon_log(&tunerd), "cancelled or taken over"));
    cr_expect_str_eq(ask(written), before);
}

Test(postgres, while_it_is_away_lookups_go_on_writes_are_refused_and_jobs_wait) {
    static const char lookup[] = "/v1/best?kernel=k&device=lab&shape=N=1";
    daemon_start(&tunerd, NULL, NULL);
    measure(request_for(1), by_t);
    json_t *known = get(lookup);
    const char *job = submit(scale_request(1, "'budget': {'trials': 3}"));

    set_reachable(false);
    expect_problem("POST", "/v1/jobs", request_for(2), 503, "store_busy", "try again");
    expect_problem("GET", "/v1/jobs", NULL, 503, "store_busy", "try again");
    cr_expect_eq(status_of(&tunerd, "/readyz"), 503);
    cr_expect(json_equal(get(lookup), known));
    EXPECT_JSON(get("/v1/best?kernel=k&device=lab&shape=N=5&match=nearest"), "config.T", "1");
    cr_expect_eq(metric("tunerd_store_up"), 0);

    set_reachable(true);
    WAIT_UNTIL(status_of(&tunerd, "/readyz") == 200);
    EXPECT_JSON(await(job), "state", "'done'");
    EXPECT_JSON(measure(request_for(2), by_t), "state", "'done'");
    EXPECT_CONTAINS(daemon_log(&tunerd), "is back");
}

Test(postgres, a_node_that_is_cut_off_trusts_stored_tokens_only_for_a_while) {
    static const char lookup[] = "/v1/best?kernel=k&device=lab&shape=N=1";
    static const char admin[] = "0123456789abcdef0123456789abcdef";
    daemon_start(&tunerd,
                 STRINGS("--devices", "none", "--admin-token", admin, "--trust-tokens", "1"), NULL);
    tunerd.token = admin;
    measure(request_for(1), by_t);
    json_t *made = post(201, "/v1/tokens", kept(json_of("{'name': 'rank', 'role': 'read'}")));
    daemon_start(&second, STRINGS("--devices", "none", "--store", store_file()), NULL);
    tunerd.token = second.token = string_at(made, "token");
    cr_assert_eq(status_of(&second, lookup), 200);
    /* In touch, it renews its trust with no change to prompt it. */
    usleep(1100000);
    WAIT_UNTIL(status_of(&tunerd, lookup) == 200);

    set_reachable(false);
    WAIT_UNTIL(status_of(&tunerd, lookup) == 503);
    expect_problem("GET", lookup, NULL, 503, "store_busy", "whether the token has been revoked");
    cr_expect_eq(status_of(&second, lookup), 200);
    tunerd.token = admin;
    cr_expect_eq(status_of(&tunerd, lookup), 200);

    tunerd.token = second.token;
    set_reachable(true);
    WAIT_UNTIL(status_of(&tunerd, lookup) == 200);
}

Test(postgres, reads_that_hang_hold_up_no_lookup) {
    daemon_start(&tunerd, no_devices, NULL);
    const char *job = string_at(measure(request_for(1), by_t), "id"), *blob = upload("[1]", 3);
    json_t *known = get("/v1/best?kernel=k&device=lab&shape=N=1");
    CLEANUP(closep) int quiet = open("/dev/null", O_WRONLY | O_CLOEXEC);
    pid_t locker = process_start(
        STRINGS("psql", "-X", "-d", store_file(), "-c",
                "BEGIN; LOCK tunerd.trials, tunerd.blob_pieces; SELECT pg_sleep(600)"),
        NULL, quiet, quiet);
    const char *sleeper =
        "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    WAIT_UNTIL(*ask(format("SELECT pid %s", sleeper)));

    const char *const paths[] = {"/v1/jobs", format("/v1/jobs/%s", job),
                                 format("/v1/jobs/%s/trials", job), format("/v1/blobs/%s", blob)};
    int readers[2 * COUNT_OF(paths)];
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        readers[i] = begin_get(paths[i % COUNT_OF(paths)]);
    WAIT_UNTIL(streq(ask("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
                         "AND wait_event_type = 'Lock'"),
                     "4\n"));
    cr_expect(json_equal(get("/v1/best?kernel=k&device=lab&shape=N=1"), known));

    /* Had the lookup waited for them, they would have given up by now. */
    ask(format("SELECT pg_cancel_backend(pid) %s", sleeper));
    process_wait(locker);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        cr_expect_null(json_at(end_get(readers[i]), "code"));
}

/* The program needs its worker beside it. */
static const char *install_next_release(void) {
    const char *build = getenv("TUNERD_TEST_BUILD"),
               *program = folder_path(&tunerd.folder, "tunerd");
    CLEANUP(outcome_done)
    Outcome copied =
        process_run(STRINGS("cp", format("%s/tests/service/tunerd-next", build), program), NULL);
    cr_assert_eq(copied.status, 0, "%s", copied.err.data);
    cr_assert_eq(
        symlink(format("%s/tunerd-worker", build), folder_path(&tunerd.folder, "tunerd-worker")),
        0);
    return program;
}

Test(postgres, nodes_of_two_releases_that_start_at_once_migrate_it_once) {
    const char *next = install_next_release();
    pid_t nodes[6];
    CLEANUP(closep)
    int log =
        open(folder_path(&tunerd.folder, "logs"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    const char *store = store_file();
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        nodes[i] =
            process_start(STRINGS(i % 2 ? next : "tunerd", "--listen", "127.0.0.1:0", "--store",
                                  store, "--devices", "none", "--exit-when-idle", "0.01"),
                          NULL, log, log);
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        cr_expect_eq(process_wait(nodes[i]), 0, "%s", folder_read(&tunerd.folder, "logs", NULL));
    cr_expect_str_eq(
        ask("SELECT count(*) - max(version) FROM migrations; SELECT count(*) FROM notes"),
        "0\n0\n");
}

Test(postgres, two_builds_one_migration_apart_work_together) {
    daemon_start(&tunerd, no_devices, NULL);
    measure(request_for(1), by_t);
    get("/v1/best?kernel=k&device=lab&shape=N=1");
    const char *begun_by_old = submit(request_for(2));
    second.program = install_next_release();
    daemon_start(&second, STRINGS("--devices", "none", "--store", store_file()), NULL);
    cr_expect_str_eq(ask("SELECT count(*) FROM notes"), "0\n");

    EXPECT_JSON(measure(request_for(3), by_t), "result.revision", "2");
    swap_nodes();
    cr_expect_str_eq(string_at(measure(request_for(2), by_t), "id"), begun_by_old);
    json_t *results = get("/v1/results");
    swap_nodes();
    WAIT_UNTIL(status_of(&tunerd, "/v1/best?kernel=k&device=lab&shape=N=2") == 200);
    daemon_stop(&tunerd, SIGTERM);
    daemon_start(&tunerd, no_devices, NULL);
    cr_expect(json_equal(get("/v1/results"), results));
    cr_expect_eq(json_array_size(json_at(results, "items")), 3);
}

Test(postgres, a_migration_that_shuts_a_release_out_stops_its_running_nodes_too) {
    daemon_start(&tunerd, no_devices, NULL);
    second.program = install_next_release();
    daemon_start(&second, STRINGS("--devices", "none", "--store", store_file()),
                 STRINGS("TUNERD_TEST_BREAKING=1"));
    WAIT_UNTIL(strstr(daemon_log(&tunerd), "too new"));
    expect_problem("POST", "/v1/jobs", request_for(1), 503, "store_busy", "too new");
    CLEANUP(outcome_done)
    Outcome late =
        process_run(STRINGS("tunerd", "--listen", "127.0.0.1:0", "--store", store_file()), NULL);
    cr_expect_eq(late.status, 1);
    EXPECT_CONTAINS(late.err.data, "too new");
}

static void expect_failure_without_password(const char *const *argv) {
    CLEANUP(outcome_done) Outcome outcome = process_run(argv, NULL);
    cr_expect(outcome.status == 1 || outcome.status == 2, "%s", outcome.err.data);
    cr_expect(!strstr(outcome.err.data, "hunter") && !strstr(outcome.out.data, "hunter"), "%s",
              outcome.err.data);
}

Test(postgres, no_password_is_shown) {
    const char *host = strchr(store_file(), '@') + 1,
               *file = folder_write(&tunerd.folder, "empty.db", "");
    const char *const wrong[] = {
        format("postgresql://postgres:hunter@%s-absent", host),
        format("postgresql://nobody@%s?password=hunter", host),
        format("postgresql://postgres:a@hunter@%s", host),
        format("postgresql://postgres:hunter/hunter@%s", host),
        format("postgresql://postgres:%%zzhunter@%s", host),
        format("postgresql://postgres@%s?pasword=hunter", host),
        format("postgresql:/postgres:hunter@%s", host),
        format("mysql://postgres:hunter@%s", host),
        "dbname=absent password=hunter",
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        expect_failure_without_password(
            STRINGS("tunerd", "--listen", "127.0.0.1:0", "--devices", "none", "--store", wrong[i]));
        expect_failure_without_password(
            STRINGS("tunerd", "migrate", "--from", wrong[i], "--to", file));
    }
    expect_failure_without_password(STRINGS("tunerd", wrong[0]));
    expect_failure_without_password(STRINGS("tunerd", "migrate", wrong[0], wrong[1]));
    expect_failure_without_password(STRINGS("tunerd", "migrate", format("--form=%s", wrong[0])));

    daemon_start(&tunerd,
                 STRINGS("--devices", "none", "--log-level", "debug", "--store",
                         format("postgresql://postgres:hunter@%s", host)),
                 NULL);
    set_reachable(false);
    json_t *problem = expect_problem("GET", "/readyz", NULL, 503, "store_busy", "try again");
    WAIT_UNTIL(strstr(daemon_log(&tunerd), "is away"));
    cr_expect(!strstr(daemon_log(&tunerd), "hunter") &&
              !strstr(string_at(problem, "detail"), "hunter"));

    /* Without a token, nobody learns where the store is either. */
    set_reachable(true);
    daemon_stop(&tunerd, SIGTERM);
    daemon_start(&tunerd,
                 STRINGS("--devices", "none", "--admin-token", "0123456789abcdef0123456789abcdef"),
                 NULL);
    set_reachable(false);
    problem = expect_problem("GET", "/readyz", NULL, 503, "store_busy", "try again");
    cr_expect_str_eq(string_at(problem, "detail"), "the store does not answer; try again");
}
