/* What every route shares: routing, problems, limits and who may ask. */
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "tests/service/fixture.h"

TestSuite(http, .init = start, .fini = tear_down);

static void expect_answer(HttpCall call, int status, const char *part) {
    CLEANUP(http_reply_done) HttpReply reply = daemon_http(&tunerd, call);
    const char *whole = format("%s%s", reply.headers.data, reply.body.data);
    cr_expect_eq(reply.status, status, "%s %s: %s", call.method, call.path, whole);
    EXPECT_CONTAINS(whole, part);
}

static void expect_body_gets(const char *text, int status, const char *part) {
    expect_answer((HttpCall){"POST", "/v1/check", text, strlen(text)}, status, part);
}

static char *repeated(char byte, size_t count) {
    return memset(arena_alloc(&tunerd.folder.arena, count + 1), byte, count);
}

Test(http, health_and_devices) {
    EXPECT_JSON(get("/healthz"), "version", "'" TUNERD_VERSION "'");
    EXPECT_JSON(get("/readyz"), "status", "'ok'");
    expect_answer((HttpCall){"HEAD", "/healthz"}, 200, "application/json");
    json_t *devices = get("/v1/devices?limit=1");
    EXPECT_JSON(devices, "items.0.id", "'cpu'");
    EXPECT_JSON(devices, "items.0.state", "'idle'");
    EXPECT_JSON(devices, "next", "null");
    const char *job = occupy_device();
    WAIT_UNTIL(streq(string_at(get("/v1/devices"), "items.0.job"), job));
    EXPECT_JSON(get("/v1/devices"), "items.0.state", "'busy'");
}

Test(http, wrong_paths_and_methods) {
    json_t *problem = expect_problem("GET", "/v1/job", NULL, 404, "unknown_route", "/v1/job");
    EXPECT_JSON(problem, "status", "404");
    EXPECT_JSON(problem, "title", "'Not Found'");
    expect_answer((HttpCall){"GET", "/v1/jobs/a/b/trials"}, 404, "application/problem+json");
    expect_answer((HttpCall){"PUT", "/v1/jobs/a", "{}", 2}, 405, "Allow: GET, HEAD, DELETE\r\n");
    expect_answer((HttpCall){"GET", "/v1/runs"}, 405, "Allow: POST\r\n");
    expect_problem("GET", "/v1/jobs/%ff%0d%0a'", NULL, 404, "not_found", "no job");
    expect_problem("GET", "/v1/jobs/a?wait=60", NULL, 404, "not_found", "no job \"a\"");
    expect_problem("DELETE", "/v1/jobs/a", NULL, 404, "not_found", "no job");
    expect_problem("GET", "/v1/jobs/a/trials", NULL, 404, "not_found", "no job");
    expect_problem("GET", "/v1/jobs/a/events", NULL, 404, "not_found", "no job");
    expect_problem("GET", "/v1/kernels/a", NULL, 404, "not_found", "no kernel");
    expect_problem("GET", "/v1/blobs/a", NULL, 404, "not_found", "no blob");
    expect_problem("POST", "/v1/shutdown", NULL, 403, "forbidden", "SIGTERM");
}

Test(http, a_wrong_query_names_its_parameter) {
    const char *const cases[][2] = {
        {"/v1/jobs?limt=3", "\"limt\""},
        {"/healthz?x", "\"x\""},
        {"/v1/jobs?limit=0", "\"limit\""},
        {"/v1/jobs?limit=1&limit=2", "twice"},
        {"/v1/jobs?after=x", "\"after\""},
        {"/v1/jobs?state=sleeping", "queued, running"},
        {"/v1/jobs/a?wait=-1", "\"wait\""},
        {"/v1/jobs/a?wait=nan", "\"wait\""},
        {"/v1/results?history=maybe", "\"history\""},
        {"/v1/best?shape=N=1", "\"kernel\""},
        {"/v1/best?kernel=k&match=closest", "match=closest is not supported"},
        {"/v1/best?kernel=k&shape=512", "NAME=VALUE"},
        {"/v1/best?kernel=k&shape=N=1,N=2", "N twice"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_problem("GET", cases[i][0], NULL, 422, "invalid_request", cases[i][1]);
    expect_problem("GET", "/v1/best?kernel=k%00x", NULL, 400, "unreadable", "\"kernel\"");
    expect_problem("GET", "/v1/best?kernel=%ff", NULL, 400, "unreadable", "UTF-8");
}

Test(http, bodies_that_are_not_a_request) {
    expect_body_gets("", 400, "empty");
    expect_body_gets("{\n\"source\": ", 400, "line 2");
    expect_body_gets("{\"source\": \"\xff\"}", 400, "unreadable");
    expect_body_gets("{\"source\": \"a\\u0000\"}", 400, "NUL");
    expect_body_gets("{\"name\": \"a\", \"name\": \"b\"}", 400, "duplicate");
    expect_body_gets("{\"name\": 1e999}", 400, "overflow");
    expect_body_gets(repeated('[', 50000), 400, "depth");
    expect_body_gets(repeated(',', 200000), 413, "JSON values");
    expect_body_gets("[]", 422, "object");
    expect_body_gets("{}", 422, "source");
    expect_body_gets("{\"source\": 1}", 422, "must be a string");
    expect_body_gets("{\"sorce\": \"\"}", 422, "sorce");
}

Test(http, json_may_have_a_byte_order_mark_and_many_commas_in_a_string) {
    const char *source = format("%s// \" %s\n", scale_source, repeated(',', 200000));
    CLEANUP(freep) char *text = json_dumps(body(source, " "), 0);
    expect_body_gets(format("\xef\xbb\xbf%s\r\n", text), 200, "\"scale\"");
}

Test(http, excess_is_refused_before_it_is_sent_or_after_it_is_dropped) {
    CLEANUP(closep)
    int fd = connect_and_send("POST /v1/jobs HTTP/1.1\r\nContent-Length: 8388609\r\n\r\n");
    EXPECT_CONTAINS(receive_until(fd, "too_large"), " 413 ");

    const char *const *chunked = STRINGS("Transfer-Encoding: chunked");
    char *spaces = repeated(' ', (8 << 20) + 1);
    memcpy(spaces, (char[]){'{', '}'}, 2);
    expect_answer((HttpCall){"POST", "/v1/jobs", spaces, (8 << 20) + 1, chunked}, 413, "8 MiB");
    expect_answer((HttpCall){"POST", "/v1/jobs", spaces, 8 << 20, chunked}, 422, "source");
    expect_problem("POST", "/v1/kernels", body(repeated(' ', (1 << 20) + 1), " "), 413, "too_large",
                   "source");
}

Test(http, a_web_page_is_refused_and_changes_nothing) {
    CLEANUP(freep) char *text = json_dumps(scale_request(1, ""), 0);
    HttpCall call = {"POST", "/v1/jobs", text, strlen(text),
                     STRINGS("Origin: http://page.example")};
    expect_answer(call, 403, "page.example");
    call.headers = STRINGS("Host: page.example");
    expect_answer(call, 403, "page.example");
    EXPECT_JSON(get("/v1/jobs"), "items", "[]");
    call.headers = STRINGS(format("Origin: %s", tunerd.url));
    expect_answer(call, 202, "Location: /v1/jobs/");
}

Test(http, idle_and_waiting_connections_starve_nobody) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    const char *blocker = occupy_device();
    int idle[800], waiting[50];
    for (size_t i = 0; i < COUNT_OF(idle); i++)
        idle[i] = connect_and_send("GET /v1/jobs HTTP/1.1\r\n");
    for (size_t i = 0; i < COUNT_OF(waiting); i++)
        waiting[i] = begin_get(format("/v1/jobs/%s?wait=900", blocker));

    const char *job = submit(scale_request(1, ""));
    cancel(blocker);
    EXPECT_JSON(await(job), "state", "'done'");
    for (size_t i = 0; i < COUNT_OF(waiting); i++)
        EXPECT_JSON(end_get(waiting[i]), "state", "'cancelled'");
    for (size_t i = 0; i < COUNT_OF(idle); i++)
        close(idle[i]);
}

static long peak_resident_kib(void) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text status = {0};
    cr_assert_eq(file_read(format("/proc/%d/status", tunerd.pid), SIZE_MAX, &diag, &status), 0);
    const char *line = strstr(text_string(&status), "VmHWM:");
    cr_assert_not_null(line);
    return strtol(line + strlen("VmHWM:"), NULL, 10);
}

Test(http, a_large_blob_streams_in_and_out) {
    /* A sanitizer would otherwise keep all that is freed. */
    daemon_stop(&tunerd, SIGTERM);
    daemon_start(&tunerd, NULL, STRINGS("ASAN_OPTIONS=quarantine_size_mb=1"));
    const size_t length = 48 << 20;
    char *bytes = repeated('x', length);
    for (size_t i = 0; i < length; i += 4099)
        bytes[i] = (char)(i >> 12);
    long before_kib = peak_resident_kib();

    const char *sha256 = upload(bytes, length);
    Digest expected = hash_bytes(bytes, length);
    cr_expect_str_eq(sha256, expected.hex);
    CLEANUP(http_reply_done)
    HttpReply reply = daemon_http(&tunerd, (HttpCall){"GET", format("/v1/blobs/%s", sha256)});
    cr_assert_eq(reply.body.length, length);
    cr_expect_eq(memcmp(reply.body.data, bytes, length), 0);
    cr_expect_lt(peak_resident_kib() - before_kib, 24 << 10);
}

Test(http, blobs_have_a_limit_and_may_be_empty) {
    daemon_stop(&tunerd, SIGTERM);
    daemon_start(&tunerd, STRINGS("--max-blob-size", "1K"), NULL);
    const char *bytes = repeated('x', 1025);
    upload(bytes, 1024);
    expect_answer((HttpCall){"POST", "/v1/blobs", bytes, 1025}, 413, "--max-blob-size");
    expect_answer(
        (HttpCall){"POST", "/v1/blobs", bytes, 1025, STRINGS("Transfer-Encoding: chunked")}, 413,
        "1024 bytes");
    expect_answer((HttpCall){"GET", format("/v1/blobs/%s", upload("", 0))}, 200,
                  "Content-Length: 0");
}
