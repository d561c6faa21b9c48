/* What two projects share, and what they cannot do to each other through it. */
#include "tests/access/fixture.h"

static const char *first, *second;

static void start_two_projects(void) {
    start_guarded();
    first = token_for("first", "tune", "");
    second = token_for("second", "tune", "");
}

TestSuite(projects, .init = start_two_projects, .fini = tear_down);

static const char best[] = "/v1/best?kernel=scale&shape=M=4,N=64";

static void set_cpu(const char *action) {
    const char *own = tunerd.token;
    tunerd.token = ADMIN_TOKEN;
    post(200, format("/v1/devices/cpu/%s", action), NULL);
    tunerd.token = own;
}

static json_t *request_with_secrets(const char *more) {
    json_t *request = scale_request(4, format("'name': 'scale', 'pin': {'T': 32}%s", more));
    json_object_set_new(
        request, "source",
        json_sprintf("// hidden_1\nkernel hidden_2(y: tensor<f32>[8]) { y[0 :+ 8] = 0.0 }\n%s",
                     scale_source));
    return request;
}

Test(projects, an_equal_request_is_tuned_once_and_brings_nothing_else_with_it) {
    const char *lookup = format("%s&pin=T=32", best);
    json_t *plain = scale_request(4, "'pin': {'T': 32}");
    set_cpu("drain");
    tunerd.token = first;
    const char *job = submit(request_with_secrets(""));
    tunerd.token = second;
    cr_expect_str_eq(submit(plain), job);
    set_cpu("resume");
    json_t *done = await(job), *result = get("%s", lookup);
    EXPECT_JSON(done, "state", "'done'");
    cr_expect_str_eq(string_at(get("/v1/kernels/scale"), "source"), scale_source);
    cr_expect_eq(status_of("GET", "/v1/kernels/hidden_2", NULL), 404);
    CLEANUP(freep)
    char *seen = json_dumps(kept(json_pack("[O, O]", done, get("/v1/jobs/%s/trials", job))), 0);
    cr_expect(!strstr(seen, "hidden_") && !strstr(seen, "first"), "%s", seen);

    /* A latecomer sees nothing until it has asked the same itself, and then waits for nothing. */
    const char *artifact = format("/v1/blobs/%s", string_at(result, "artifact"));
    cr_expect_eq(status_of("GET", artifact, NULL), 200);
    tunerd.token = token_for("third", "tune", "");
    post(200, "/v1/kernels", body(scale_source, "%s", ""));
    expect_problem("GET", lookup, NULL, 404, "cache_miss", "no result");
    cr_expect_eq(status_of("GET", artifact, NULL), 404);
    json_t *adopted = post(200, "/v1/jobs", plain);
    EXPECT_JSON(adopted, "cached", "true");
    cr_expect_str_eq(string_at(adopted, "id"), job);
    cr_expect(json_equal(json_at(get("%s", lookup), "time_ms"), json_at(result, "time_ms")));
    cr_expect_eq(status_of("GET", artifact, NULL), 200);

    /* With another budget it is another job, which has no use of what the first has measured. */
    tunerd.token = token_for("fourth", "tune", "");
    const char *own = string_at(
        tune(scale_request(4, "'pin': {'T': 32}, 'budget': {'trials': 1, 'seconds': 999}")), "id");
    cr_expect_str_neq(own, job);
    cr_expect_not(json_is_true(json_at(get("/v1/jobs/%s/trials", own), "items.0.reused")));

    /* Whatever the first tunes under the same key, and however laxly, is its own affair. */
    tunerd.token = first;
    json_t *again = tune(request_with_secrets(", 'force': true, 'inputs': {'x': {'fill': 0}}"));
    cr_expect(json_equal(json_at(get("%s", lookup), "job"), json_at(again, "id")));
    tunerd.token = second;
    cr_expect(json_equal(get("%s", lookup), result));
    cr_expect_eq(json_array_size(json_at(get("/v1/results?history=true"), "items")), 1);
}

Test(projects, requests_that_differ_or_could_differ_share_nothing) {
    const char *bucketed = format("@key(M = pow2) %s", scale_source);
    set_cpu("drain");
    json_t *const pairs[][2] = {
        {scale_request(1, "'verify': {'across_variants': false}"), scale_request(1, "")},
        {scale_request(2, "'inputs': {'x': {'fill': 0}}"), scale_request(2, "")},
        {scale_request(3, "'budget': {'trials': 1}"), scale_request(3, "")},
        {scale_request(4, "'force': true"), scale_request(4, "'force': true")},
        {body(bucketed, "'shape': {'M': 5, 'N': 64}"),
         body(bucketed, "'shape': {'M': 8, 'N': 64}")},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        tunerd.token = first;
        const char *job = submit(pairs[i][0]);
        tunerd.token = second;
        cr_expect_str_neq(submit(pairs[i][1]), job, "pair %zu", i);
    }

    /* A hash is no key to the data: the bytes must be sent. */
    tunerd.token = first;
    const char *blob = upload("not an array", 12);
    json_t *request = scale_request(5, format("'inputs': {'x': {'blob': '%s'}}", blob));
    tunerd.token = second;
    expect_problem("POST", "/v1/jobs", request, 422, "invalid_request", "no blob");
    upload("not an array", 12);
    cr_expect_eq(status_of("GET", format("/v1/blobs/%s", blob), NULL), 200);
}

Test(projects, a_cancel_leaves_the_job_to_whoever_still_waits) {
    set_cpu("drain");
    tunerd.token = first;
    const char *job = submit(scale_request(4, "'priority': 9"));
    tunerd.token = second;
    cr_expect_eq(status_of("DELETE", format("/v1/jobs/%s", job), NULL), 404);
    submit(scale_request(4, "'priority': 2"));
    EXPECT_JSON(get("/v1/jobs/%s", job), "priority", "9");
    tunerd.token = first;
    EXPECT_JSON(cancel(job), "state", "'queued'");
    EXPECT_JSON(cancel(job), "priority", "2");
    EXPECT_JSON(get("/v1/caller"), "usage.queued_jobs", "0");
    tunerd.token = second;
    EXPECT_JSON(cancel(job), "state", "'cancelled'");
}

static double by_t_reversed(const json_t *config) {
    return 10 - by_t(config);
}

Test(projects, what_clients_measure_and_what_names_mean_is_each_ones_own) {
    static const char members[] = "'shape': {'N': 1}, 'space': {'T': [1, 2]}";
    tunerd.token = first;
    measure(external_request(format("%s, 'environment': 'a'", members)), by_t);
    const char *id = string_at(post(200, "/v1/kernels", body(scale_source, "%s", "")), "id");
    tunerd.token = second;
    measure(external_request(format("%s, 'environment': 'a'", members)), by_t_reversed);
    EXPECT_JSON(get("/v1/best?kernel=k&shape=N=1"), "config.T", "2");
    submit(external_request(format("%s, 'environment': 'b'", members)));
    EXPECT_JSON(get("/v1/best?kernel=k&shape=N=1"), "stale", "true");
    post(200, "/v1/kernels", body("kernel scale(y: tensor<f32>[8]) { y[0 :+ 8] = 0.0 }", "%s", ""));

    tunerd.token = first;
    EXPECT_JSON(get("/v1/best?kernel=k&shape=N=1"), "config.T", "1");
    EXPECT_JSON(get("/v1/best?kernel=k&shape=N=1"), "stale", "false");
    EXPECT_JSON(get("/v1/best?kernel=k&shape=N=7&match=nearest"), "config.T", "1");
    cr_expect_str_eq(string_at(get("/v1/kernels/scale"), "id"), id);

    /* Only an admin may act for another project. */
    HttpCall call = {"GET", "/v1/best?kernel=k&shape=N=1",
                     .headers = STRINGS("Tunerd-Project: second")};
    CLEANUP(http_reply_done) HttpReply refused = daemon_http(&tunerd, call);
    cr_expect_eq(refused.status, 403);
    tunerd.token = ADMIN_TOKEN;
    CLEANUP(http_reply_done) HttpReply shown = daemon_http(&tunerd, call);
    EXPECT_JSON(shown.json, "config.T", "2");
    cr_expect_eq(status_of("GET", call.path, NULL), 404);
}

Test(projects, a_miss_is_tuned_for_its_project_unless_that_would_run_native_code) {
    daemon_stop(&tunerd, SIGTERM);
    start_guarded_with(STRINGS("--tune-misses", "yes"));
    tunerd.token = token_for("first", "native", "");
    post(200, "/v1/kernels", body(unchecked_source, "%s", ""));
    post(200, "/v1/kernels", body(scale_source, "%s", ""));
    tunerd.token = token_for("first", "read", "");
    cr_expect_eq(status_of("GET", "/v1/best?kernel=raw", NULL), 404);
    WAIT_UNTIL(status_of("GET", format("%s&pin=T=32", best), NULL) == 200);
    WAIT_UNTIL(strstr(string_at(get("/v1/misses?kernel=raw"), "items.0.refusal"), "native"));
    cr_expect_eq(json_number_value(json_at(get("/v1/caller"), "usage.device_seconds")), 0);
    tunerd.token = second;
    EXPECT_JSON(get("/v1/results"), "items", "[]");
}
