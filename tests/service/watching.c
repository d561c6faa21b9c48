/* What an operator sees, and that lookups come from memory. */
#include <sys/resource.h>
#include <unistd.h>

#include "tests/service/external_fixture.h"

TestSuite(watching, .init = start_without_devices, .fini = tear_down);

static HttpReply fetch(const char *path, const char *header) {
    return daemon_http(&tunerd, (HttpCall){"GET", path, .headers = STRINGS(header)});
}

static void keep_result(int n, int t, const char *more) {
    measure(external_request(format(
                "'shape': {'N': %d, 'M': 3, 'kind': 'a'}, 'space': {'T': [%d]}%s", n, t, more)),
            by_t);
}

static const char *tag_of(const HttpReply *reply) {
    const char *tag = strstr(text_string(&reply->headers), "ETag: ");
    cr_assert(tag, "%s", text_string(&reply->body));
    return format("%.*s", (int)strcspn(tag, "\r"), tag);
}

Test(watching, a_hot_lookup_costs_no_query_and_gives_the_same_bytes) {
    const char *path = "/v1/best?kernel=k&shape=N=64,kind=a,M=3";
    keep_result(64, 1, "");
    keep_result(128, 2, "");
    CLEANUP(http_reply_done) HttpReply first = fetch(path, NULL);

    const char *queries = "tunerd_store_queries_total";
    double start = metric(queries), per_scrape = metric(queries) - start;
    CLEANUP(http_reply_done) HttpReply again = fetch(path, NULL);
    EXPECT_JSON(get("/v1/best?kernel=k&shape=N=128,kind=a,M=3"), "config.T", "2");
    EXPECT_JSON(get("/v1/best?kernel=k&shape=N=100,kind=a,M=3&match=nearest"), "config.T", "2");
    cr_expect_eq(metric(queries), start + 2 * per_scrape);
    cr_expect_str_eq(again.body.data, first.body.data);
    cr_expect_str_eq(tag_of(&again), tag_of(&first));
    cr_expect_eq(metric("tunerd_lookups_total{outcome=\"exact\"}"), 3);
    cr_expect_eq(metric("tunerd_lookups_total{outcome=\"nearest\"}"), 1);
    expect_problem("GET", "/v1/best?kernel=k&shape=N=3,kind=a,M=64", NULL, 404, "cache_miss", "k");

    daemon_stop(&tunerd, SIGTERM);
    daemon_start(&tunerd, STRINGS("--devices", "none", "--lookup-memory", "0"), NULL);
    CLEANUP(http_reply_done) HttpReply stored = fetch(path, NULL);
    cr_expect_str_eq(stored.body.data, first.body.data);
    cr_expect_eq(metric("tunerd_lookup_memory_bytes"), 0);
}

/* The second lookup of each pair takes the shortcut that the first has left. */
static void expect_served(const char *member, const char *value) {
    for (int i = 0; i < 2; i++)
        EXPECT_JSON(get("/v1/best?kernel=k&shape=N=64,M=3,kind=a"), member, value);
}

Test(watching, memory_follows_results_environments_and_names) {
    keep_result(64, 1, ", 'environment': 'old'");
    expect_served("config.T", "1");
    keep_result(64, 2, ", 'environment': 'old'");
    expect_served("config.T", "2");
    keep_result(65, 2, ", 'environment': 'new'");
    expect_served("stale", "true");
    keep_result(64, 3, ", 'version': 'next'");
    expect_served("config.T", "3");
}

Test(watching, a_thousand_waiting_clients_stall_no_lookup) {
    enum { CLIENTS = 1000 };
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    keep_result(64, 1, "");
    const char *job = submit(external_request("'shape': {'N': 1}, 'space': {'T': [1]}"));
    static int waiters[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        waiters[i] = begin_get(format("/v1/jobs/%s?wait=600", job));
    expect_served("config.T", "1");
    cr_expect_eq(metric("tunerd_jobs{device=\"external\",state=\"queued\"}"), 1);
    cancel(job);
    for (int i = 0; i < CLIENTS; i++)
        EXPECT_JSON(end_get(waiters[i]), "state", "'cancelled'");
}

Test(watching, requests_are_counted_and_logged_with_their_ids) {
    daemon_stop(&tunerd, SIGTERM);
    daemon_start(&tunerd, STRINGS("--log-format", "json", "--log-level", "debug"), NULL);
    CLEANUP(http_reply_done) HttpReply own = fetch("/v1/jobs/a%0A%22b", "X-Request-Id: build-7");
    CLEANUP(http_reply_done) HttpReply made = fetch("/nowhere", "X-Request-Id: not a word");
    CLEANUP(http_reply_done) HttpReply garbled = fetch("/v1/kernels/%FF", "X-Request-Id: build-8");
    EXPECT_CONTAINS(daemon_log(&tunerd), "\"request\":\"build-8\"");
    EXPECT_CONTAINS(own.headers.data, "X-Request-Id: build-7\r\n");
    cr_expect(strstr(made.headers.data, "X-Request-Id: ") && !strstr(made.headers.data, "word"));
    const char *job = string_at(tune(scale_request(8, "")), "id");

    json_t *request = NULL;
    bool has_job = false;
    char *log = (char *)format("%s", daemon_log(&tunerd));
    for (char *line; (line = strsep(&log, "\n")) && log;) {
        json_t *event = kept(json_loads(line, 0, NULL));
        cr_assert(*string_at(event, "time") && *string_at(event, "level"), "%s", line);
        request = streq(string_at(event, "request"), "build-7") ? event : request;
        has_job |= streq(string_at(event, "job"), job);
    }
    cr_expect_str_eq(string_at(request, "message"), "GET /v1/jobs/a\n\"b");
    EXPECT_JSON(request, "status", "404");
    cr_expect(has_job);

    const char *labels = "method=\"GET\",route=\"/v1/jobs/{id}\"";
    cr_expect_eq(metric(format("tunerd_http_requests_total{%s,status=\"404\"}", labels)), 1);
    cr_expect_eq(metric(format("tunerd_http_request_seconds_bucket{%s,le=\"+Inf\"}", labels)),
                 metric(format("tunerd_http_request_seconds_count{%s}", labels)));
    cr_expect_geq(metric("tunerd_trials_total{status=\"ok\"}"), 2);
    cr_expect_eq(metric("tunerd_store_up"), 1);
}
