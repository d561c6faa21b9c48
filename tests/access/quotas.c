#include <stdlib.h>

#include "tests/access/fixture.h"

TestSuite(quotas, .init = start_guarded, .fini = tear_down);

static void expect_429(HttpReply reply, const char *cause) {
    static const char header[] = "Retry-After: ";
    cr_expect_eq(reply.status, 429, "%s", reply.body.data);
    EXPECT_JSON(reply.json, "code", "'quota_exceeded'");
    EXPECT_CONTAINS(string_at(reply.json, "detail"), cause);
    const char *pause = strstr(reply.headers.data, header);
    long seconds = pause ? strtol(pause + strlen(header), NULL, 10) : 0;
    cr_expect(seconds >= 1 && seconds <= 86400, "%s", reply.headers.data);
    http_reply_done(&reply);
}

static json_t *request_for(int n, int priority) {
    return external_request(
        format("'shape': {'N': %d}, 'space': {'T': [1]}, 'priority': %d", n, priority));
}

Test(quotas, of_queued_jobs_and_the_top_priority) {
    submit(request_for(1, 0));
    tunerd.token = token_for("p", "tune", "'top_priority': 3, 'quotas': {'queued_jobs': 2}");
    measure(request_for(9, 0), by_t);
    const char *job = submit(request_for(1, -5));
    EXPECT_JSON(post(202, "/v1/jobs", request_for(2, 100)), "priority", "3");
    expect_429(send_request("POST", "/v1/jobs", request_for(3, 0)), "2 jobs");

    /* A kernel that is refused takes no name from the one that lookups need. */
    json_t *kernels = get("/v1/kernels"), *edited = request_for(3, 0);
    json_object_set_new(edited, "version", json_string("another"));
    expect_429(send_request("POST", "/v1/jobs", edited), "2 jobs");
    expect_429(send_request("POST", "/v1/jobs", scale_request(4, "")), "2 jobs");
    cr_expect(json_equal(get("/v1/kernels"), kernels));

    /* What needs no new job is still served. */
    EXPECT_JSON(post(202, "/v1/jobs", request_for(1, 1)), "priority", "1");
    EXPECT_JSON(post(200, "/v1/jobs", request_for(9, 0)), "cached", "true");
    cancel(job);
    submit(request_for(3, 0));
}

Test(quotas, of_bytes) {
    static const char bytes[3000] = {0};
    upload(bytes, 1500);
    tunerd.token = token_for("p", "tune", "'quotas': {'bytes': 2000}");
    upload(bytes, 1000);
    expect_429(daemon_http(&tunerd, (HttpCall){"POST", "/v1/blobs", bytes, 3000}), "2000");
    expect_429(daemon_http(&tunerd, (HttpCall){"POST", "/v1/blobs", bytes, 1500}), "keeps 1000");
    expect_429(send_request("POST", "/v1/kernels",
                            body(format("// %01000d\n%s", 0, scale_source), "%s", "")),
               "keeps 1000");
    upload(bytes, 999);
    upload(bytes, 1000);
    EXPECT_JSON(get("/v1/caller"), "usage.bytes", "1999");
    EXPECT_JSON(get("/v1/kernels"), "items", "[]");
}

static int64_t bytes_used(void) {
    return json_integer_value(json_at(get("/v1/caller"), "usage.bytes"));
}

static json_t *wordy_request(int n) {
    return external_request(
        format("'shape': {'N': %d}, 'space': {'T': [1], 'S': ['%01000d']}", n, 0));
}

Test(quotas, of_bytes_count_requests_handouts_trials_and_results) {
    const char *narrow = token_for("p", "tune", "'quotas': {'bytes': 2000}");
    const char *roomy = token_for("p", "tune", "'quotas': {'bytes': 20000}");
    tunerd.token = narrow;
    const char *job = submit(wordy_request(1)), *ask = format("/v1/jobs/%s/ask", job);
    int64_t queued = bytes_used();
    cr_expect_gt(queued, 1000);
    expect_429(send_request("POST", "/v1/jobs", wordy_request(2)), "bytes");
    expect_429(send_request("POST", ask, NULL), "bytes");
    cr_expect_eq(bytes_used(), queued);

    tunerd.token = roomy;
    post(200, ask, NULL);
    cr_expect_gt(bytes_used(), queued + 1000);
    post(200, format("/v1/jobs/%s/tell", job),
         kept(json_of("{'results': [{'id': 0, 'time_ms': 1}]}")));
    cr_expect_gt(bytes_used(), queued + 4000);
    tunerd.token = narrow;
    EXPECT_JSON(post(200, "/v1/jobs", wordy_request(1)), "cached", "true");
}

Test(quotas, an_ask_with_no_room_still_gets_the_trials_that_have_lapsed) {
    const char *full = token_for("default", "tune", "'quotas': {'bytes': 1}");
    const char *job =
        submit(external_request("'space': {'T': [1, 2]}, 'budget': {'trial_seconds': 900}"));
    const char *ask = format("/v1/jobs/%s/ask", job);
    post(200, ask, NULL);
    database_ask(&tunerd.folder.arena, store_file(), "UPDATE handouts SET expires_ms = 1");
    tunerd.token = full;
    json_t *two = kept(json_of("{'count': 2}"));
    EXPECT_JSON(post(200, ask, two), "trials", "[{'id': 0, 'config': {'T': 1}}]");
    expect_429(send_request("POST", ask, two), "bytes");
}

Test(quotas, a_refused_job_keeps_no_configs) {
    tunerd.token = token_for("p", "tune", "'quotas': {'queued_jobs': 0}");
    expect_429(send_request("POST", "/v1/jobs", external_request("'configs': [{'T': 1}]")),
               "0 jobs");
    cr_expect_eq(bytes_used(), 0);
}

Test(quotas, a_cached_answer_needs_no_room_however_its_source_is_spelt) {
    const char *full = token_for("default", "tune", "'quotas': {'bytes': 1}");
    json_t *request = scale_request(4, "'pin': {'T': 32}");
    tune(request);
    tunerd.token = full;
    json_object_set_new(request, "source", json_sprintf("// A comment.\n%s", scale_source));
    EXPECT_JSON(post(200, "/v1/jobs", request), "cached", "true");
    expect_429(send_request("POST", "/v1/jobs", scale_request(5, "")), "bytes");
}

Test(quotas, of_device_seconds) {
    tunerd.token = token_for("p", "tune", "'quotas': {'device_seconds': 0.001}");
    const char *limited = tunerd.token;
    tunerd.token = ADMIN_TOKEN;
    post(200, "/v1/devices/cpu/drain", NULL);
    tunerd.token = limited;
    json_t *request = scale_request(4, "'pin': {'T': 32}");
    const char *paid = submit(request), *unpaid = submit(scale_request(5, ""));
    tunerd.token = ADMIN_TOKEN;
    post(200, "/v1/devices/cpu/resume", NULL);

    /* A queue that was filled in time is no way round the quota. */
    tunerd.token = limited;
    EXPECT_JSON(await(paid), "state", "'done'");
    EXPECT_JSON(await(unpaid), "error.code", "'quota_exceeded'");
    expect_429(send_request("POST", "/v1/jobs", scale_request(6, "")), "device-seconds");
    json_t *run = body(scale_source, "'device': 'interp', 'shape': {'M': 4, 'N': 64}");
    expect_429(send_request("POST", "/v1/runs", run), "device-seconds");
    EXPECT_JSON(post(200, "/v1/jobs", request), "cached", "true");
    submit(request_for(1, 0));

    tunerd.token = token_for("q", "tune", "'quotas': {'device_seconds': 0.001}");
    post(200, "/v1/runs", run);
    expect_429(send_request("POST", "/v1/runs", run), "device-seconds");

    /* The next day. */
    database_ask(&tunerd.folder.arena, store_file(), "UPDATE device_time SET day = day - 1");
    post(200, "/v1/runs", run);
}

static json_t *spinning_run(int seconds) {
    return body(spin_source,
                "'device': 'cpu', 'shape': {}, 'inputs': {'flag': {'fill': 0}}, 'seconds': %d",
                seconds);
}

Test(quotas, end_a_run_that_goes_on_past_them) {
    tunerd.token = token_for("p", "tune", "'quotas': {'device_seconds': 1}");
    expect_429(send_request("POST", "/v1/runs", spinning_run(3600)), "device-seconds");
    cr_expect_geq(json_number_value(json_at(get("/v1/caller"), "usage.device_seconds")), 1);
}
