/* A fleet. The fixture's daemon is a front node. It runs under tests/support/with-postgres. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/service/external_fixture.h"
#include "tests/service/gpu_fixture.h"

enum { A, B, NODE_COUNT };

static TestDaemon nodes[NODE_COUNT];

/* No heartbeat comes within a test, so what works here works by announcements. */
static const char *lease = "3600";

static void start_front(void) {
    daemon_start(&tunerd, STRINGS("--devices", "none", "--node-name", "front", "--lease", lease),
                 NULL);
}

static void begin(void) {
    prepare();
    start_front();
}

static void end(void) {
    for (int i = 0; i < NODE_COUNT; i++)
        daemon_done(&nodes[i]);
    tear_down();
}

TestSuite(cluster, .init = begin, .fini = end);

/* Its name is "a" or "b". It has that GPU, or with NULL the CPU; `variable` may be NULL. */
static void start_node(int index, const char *gpu, const char *variable) {
    daemon_start(&nodes[index],
                 STRINGS("--store", store_file(), "--node-name", format("%c", 'a' + index),
                         "--lease", lease, "--devices", gpu ? "gpu" : "cpu"),
                 STRINGS(format("LD_LIBRARY_PATH=%s/tests/emulator", getenv("TUNERD_TEST_BUILD")),
                         format("EMULATED_GPUS=%s", gpu ? gpu : ""), variable));
}

static json_t *call(int index, int status, const char *method, const char *path,
                    const json_t *request) {
    return kept(daemon_json(&nodes[index], status, method, path, request));
}

static const char *class_of(int index) {
    return string_at(call(index, 200, "GET", "/v1/devices", NULL), "items.0.class");
}

static json_t *request_for(int n, const char *device) {
    return doubling_request(
        n, format("'device': '%s', 'pin': {'T': 32}, 'budget': {'trials': 1}", device));
}

static json_t *best(int n, const char *device) {
    return get("/v1/best?kernel=doubling&pin=T=32&shape=N=%d&device=%s", n, device);
}

static const char *reason_of(const char *job) {
    return string_at(get("/v1/jobs/%s", job), "reason");
}

Test(cluster, a_front_node_takes_requests_for_any_class_or_for_all) {
    expect_problem("POST", "/v1/jobs", request_for(64, "all"), 422, "invalid_request",
                   "no live node");
    start_node(A, "sm_80", NULL);
    start_node(B, "sm_86", NULL);
    const char *first = class_of(A), *second = class_of(B);
    expect_problem("POST", "/v1/jobs", doubling_request(64, ""), 422, "invalid_request", second);
    expect_problem("POST", "/v1/jobs", request_for(64, "h100"), 422, "invalid_request",
                   "no live node has such a class");

    json_t *all = post(200, "/v1/jobs?wait=170", request_for(64, "all"));
    cr_assert_eq(json_array_size(json_at(all, "items")), 2);
    for (int i = A; i <= B; i++) {
        json_t *job = json_at(all, format("items.%d", i));
        int node = streq(string_at(job, "device"), first) ? A : B;
        EXPECT_JSON(job, "holder", format("'cuda:0@%c'", 'a' + node));
        EXPECT_JSON(job, "result.cache", "'cold'");
        cr_expect_str_eq(string_at(best(64, class_of(node)), "job"), string_at(job, "id"));
    }
    EXPECT_JSON(call(A, 200, "POST", "/v1/jobs", request_for(64, "cuda:0@b")), "cached", "true");

    json_t *compiled = post(200, "/v1/compile", body(doubling_source, "'target': '%s'", second));
    EXPECT_JSON(compiled, "target", "'sm_86'");
    json_t *run = doubling_request(64, format("'device': '%s'", second));
    expect_problem("POST", "/v1/runs", run, 422, "invalid_request", "ask b");
    call(B, 200, "POST", "/v1/runs", doubling_request(64, "'device': 'cuda:0@b'"));
}

Test(cluster, every_node_lists_all_devices_with_its_own_first) {
    start_node(A, "sm_80,sm_80", NULL);
    start_node(B, NULL, NULL);
    for (int limit = 1; limit <= 3; limit++) {
        CLEANUP(text_done) Text ids = {0};
        const char *after = "";
        do {
            json_t *page =
                call(B, 200, "GET", format("/v1/devices?limit=%d&after=%s", limit, after), NULL);
            for (size_t i = 0; i < json_array_size(json_at(page, "items")); i++)
                text_printf(&ids, "%s ", string_at(page, format("items.%zu.id", i)));
            after = string_at(page, "next");
        } while (*after);
        cr_expect_str_eq(text_string(&ids), "cpu cuda:0@a cuda:1@a ");
    }
    json_t *devices = get("/v1/devices");
    EXPECT_JSON(devices, "items.0.default", "true");
    EXPECT_JSON(devices, "items.2.default", "false");
    cr_expect_eq(json_array_size(json_at(devices, "classes")), 2);
    EXPECT_JSON(call(A, 200, "GET", "/v1/nodes", NULL), "items.1.local", "true");
    cr_expect_str_eq(string_at(get("/v1/nodes"), "items.1.address"), nodes[A].url);

    CLEANUP(outcome_done) Outcome shown = daemon_tunectl(&tunerd, STRINGS("devices"));
    EXPECT_CONTAINS(shown.out.data, "cpu@b");
    EXPECT_CONTAINS(shown.out.data, "front");
    daemon_stop(&nodes[A], SIGTERM);
    cr_expect_eq(json_array_size(json_at(get("/v1/nodes"), "items")), 2);
}

/* Twice, since the second lookup takes the shortcut that the first has left. */
static bool is_stale(const char *class) {
    bool first = json_is_true(json_at(best(64, class), "stale"));
    return json_is_true(json_at(best(64, class), "stale")) && first;
}

Test(cluster, a_result_is_fresh_while_some_node_would_measure_alike) {
    start_node(A, "sm_80", NULL);
    const char *class = class_of(A);
    tune(request_for(64, class));
    start_node(B, "sm_80", "EMULATED_DRIVER=12040");
    cr_expect_eq(json_array_size(json_at(get("/v1/devices"), "classes.0.environments")), 2);
    cr_expect(!is_stale(class));
    EXPECT_JSON(call(B, 200, "POST", "/v1/jobs", request_for(64, class)), "cached", "true");

    daemon_stop(&nodes[A], SIGTERM);
    WAIT_UNTIL(is_stale(class));
    EXPECT_JSON(tune(request_for(64, class)), "cached", "false");

    /* The class outlasts its last node. */
    daemon_stop(&nodes[B], SIGTERM);
    EXPECT_JSON(get("/v1/devices"), "classes.0.state", "'absent'");
    EXPECT_JSON(get("/v1/devices"), "classes.0.default", "true");
    cr_expect(!is_stale(class));
    const char *job = submit(request_for(96, class));
    EXPECT_CONTAINS(reason_of(job), "no live node has a device of class");
    start_node(B, "sm_80", NULL);
    EXPECT_JSON(await(job), "reason", "null");
}

Test(cluster, drains_waits_events_and_cancels_work_from_any_node) {
    start_node(A, NULL, NULL);
    EXPECT_JSON(post(200, "/v1/devices/cpu@a/drain", NULL), "state", "'drained'");
    expect_problem("POST", "/v1/devices/cpu@z/drain", NULL, 404, "not_found", "cpu@z");
    WAIT_UNTIL(strstr(daemon_log(&nodes[A]), "is drained"));
    json_t *request = scale_request(1, "'budget': {'trials': 1}");
    const char *job = submit(request);
    EXPECT_JSON(call(A, 202, "POST", "/v1/jobs", request), "id", format("'%s'", job));
    WAIT_UNTIL(strstr(reason_of(job), "is drained"));

    int events = begin_get(format("/v1/jobs/%s/events", job));
    receive_until(events, "is drained");
    post(200, "/v1/devices/cpu@a/resume", NULL);
    EXPECT_CONTAINS(receive_until(events, NULL), "event: trial");
    close(events);

    const char *endless = occupy_device();
    EXPECT_JSON(get("/v1/devices"), "items.0.job", format("'%s'", endless));
    int waiter = begin_get(format("/v1/jobs/%s?wait=170", endless));
    cancel(endless);
    EXPECT_JSON(end_get(waiter), "state", "'cancelled'");
    tune(scale_request(2, "'budget': {'trials': 1}"));
}

Test(cluster, a_client_asks_one_node_and_tells_another) {
    start_node(A, NULL, NULL);
    const char *job = submit(external_request("'space': {'T': [3, 1, 2]}, 'shape': {'N': 1}"));
    for (int i = 0; i < 3; i++) {
        const TestDaemon *asked = i % 2 ? &tunerd : &nodes[A], *told = i % 2 ? &nodes[A] : &tunerd;
        json_t *trial =
            json_at(kept(daemon_json(asked, 200, "POST", format("/v1/jobs/%s/ask", job), NULL)),
                    "trials.0");
        json_t *answer = kept(json_pack("{s:[{s:O, s:O}]}", "results", "id", json_at(trial, "id"),
                                        "time_ms", json_at(trial, "config.T")));
        kept(daemon_json(told, 200, "POST", format("/v1/jobs/%s/tell", job), answer));
    }
    EXPECT_JSON(await(job), "result.config", "{'T': 1}");
}

static const char *ask(const char *script) {
    return database_ask(&tunerd.folder.arena, store_file(), script);
}

static double queries_of(int index) {
    const char *front = tunerd.url;
    tunerd.url = nodes[index].url;
    double count = metric("tunerd_store_queries_total");
    tunerd.url = front;
    return count;
}

Test(cluster, a_job_wakes_only_the_device_that_has_been_idle_least) {
    for (int i = A; i <= B; i++) {
        start_node(i, NULL, NULL);
        WAIT_UNTIL(streq(ask("SELECT count(*) FROM idlers"), format("%d\n", i + 1)));
    }
    double first = queries_of(A), before = queries_of(A);
    for (int m = 1; m <= 2; m++) {
        EXPECT_JSON(tune(scale_request(m, "'budget': {'trials': 1}")), "holder", "'cpu@b'");
        WAIT_UNTIL(streq(ask("SELECT count(*) FROM idlers"), "2\n"));
    }
    cr_expect_eq(queries_of(A) - before, before - first, "it asked more than /metrics does");
}

Test(cluster, a_node_without_a_compiler_leaves_c_to_one_that_has_it) {
    start_node(A, NULL, NULL);
    WAIT_UNTIL(streq(ask("SELECT count(*) FROM idlers"), "1\n"));
    start_node(B, NULL, "CC=/no/compiler");
    WAIT_UNTIL(streq(ask("SELECT count(*) FROM idlers"), "2\n"));
    json_t *request = body("//@kernel k(y: tensor<i32>[N])\nvoid k(int *y) { *y = 1; }",
                           "'language': 'c', 'shape': {'N': 8}");
    EXPECT_JSON(call(B, 200, "POST", "/v1/jobs?wait=170", request), "holder", "'cpu@a'");

    post(200, "/v1/devices/cpu@a/drain", NULL);
    WAIT_UNTIL(strstr(daemon_log(&nodes[A]), "is drained"));
    json_object_set_new(request, "force", json_true());
    const char *job = submit(request);
    EXPECT_JSON(tune(scale_request(1, "'budget': {'trials': 1}")), "holder", "'cpu@b'");
    cr_expect(job_is(job, "queued"));
    post(200, "/v1/devices/cpu@a/resume", NULL);
    EXPECT_JSON(await(job), "state", "'done'");
}

Test(cluster, a_silent_node_is_lost_until_it_joins_again) {
    daemon_stop(&tunerd, SIGTERM);
    lease = "1";
    start_front();
    start_node(A, NULL, NULL);
    const char *job = occupy_device();
    kill(nodes[A].pid, SIGSTOP);
    WAIT_UNTIL(strstr(reason_of(job), "no live node"));
    EXPECT_JSON(get("/v1/devices"), "items.0.state", "'lost'");
    kill(nodes[A].pid, SIGCONT);
    WAIT_UNTIL(job_is(job, "running") && device_is(0, "busy"));
    EXPECT_CONTAINS(daemon_log(&nodes[A]), "joining again");

    daemon_stop(&nodes[A], SIGKILL);
    WAIT_UNTIL(device_is(0, "lost"));
    ask("UPDATE nodes SET expires_ms = 1 WHERE lost = 1");
    WAIT_UNTIL(!device_at(0));
}

Test(cluster, a_miss_at_one_node_is_tuned_at_another) {
    lease = "1";
    start_node(A, NULL, "TUNERD_TUNE_MISSES=yes");
    post(200, "/v1/kernels", body(spin_source, "'name': 'spin'"));
    EXPECT_JSON(get("/v1/devices"), "classes.0.state", "'available'");
    expect_problem("GET", "/v1/best?kernel=spin", NULL, 404, "cache_miss", class_of(A));
    WAIT_UNTIL(*string_at(get("/v1/misses"), "items.0.job"));
}

Test(cluster, a_restarted_node_has_its_name_and_frees_its_job_at_once) {
    const char *const *flags = STRINGS("--store", store_file(), "--lease", lease);
    daemon_start(&nodes[A], flags, NULL);
    const char *job = occupy_device(), *name = string_at(device_at(0), "node");
    daemon_start(&nodes[B], flags, NULL);
    EXPECT_JSON(device_at(1), "node", format("'%s-2'", name));

    daemon_stop(&nodes[A], SIGKILL);
    daemon_start(&nodes[A], flags, NULL);
    WAIT_UNTIL(streq(ask(format("SELECT last_token FROM jobs WHERE id = '%s'", job)), "2\n"));
    cr_expect_eq(json_array_size(json_at(get("/v1/nodes"), "items")), 3);
    EXPECT_JSON(device_at(1), "node", format("'%s'", name));
}

Test(cluster, a_broken_gpu_passes_its_job_to_another_node_and_takes_no_more) {
    start_node(A, "sm_80", NULL);
    start_node(B, "sm_80", "EMULATED_FAULT=719:1:");
    WAIT_UNTIL(streq(ask("SELECT count(*) FROM idlers"), "2\n"));
    ask("UPDATE idlers SET since_ms = 0 WHERE holder = 'cuda:0@a'");
    for (int n = 64; n <= 128; n += 64)
        EXPECT_JSON(tune(request_for(n, class_of(A))), "holder", "'cuda:0@a'");
    EXPECT_JSON(call(B, 200, "GET", "/v1/devices", NULL), "items.0.state", "'out_of_service'");
}
