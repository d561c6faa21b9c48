#include "tests/service/fixture.h"

TestSuite(results, .init = start, .fini = tear_down);

static const char best[] = "/v1/best?kernel=scale&shape=M=4,N=64";

static void expect_miss(const char *path) {
    expect_problem("GET", path, NULL, 404, "cache_miss", "scale");
}

Test(results, every_part_of_the_key_counts_and_order_does_not) {
    expect_problem("GET", best, NULL, 404, "unknown_kernel", "scale");
    json_t *result = json_at(tune(scale_request(4, "")), "result");
    cr_expect(json_equal(get(best), result));
    cr_expect(json_equal(get("/v1/best?shape=N%%3D64%%2C+M%%3D4&kernel=%s&device=%s&match=exact&"
                             "cache=warm&workload=",
                             string_at(result, "kernel"), string_at(result, "device")),
                         result));
    EXPECT_JSON(tune(body(scale_source, "'shape': {'N': 64, 'M': 4}")), "cached", "true");

    expect_miss("/v1/best?kernel=scale&shape=M=64,N=4");
    const char *const others[] = {"pin=T=32", "cache=cold", "workload=x", "device=elsewhere"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        expect_miss(format("%s&%s", best, others[i]));
    expect_problem("GET", format("%s,K=1", best), NULL, 422, "invalid_request", "K");

    tune(scale_request(4, "'pin': {'T': 64}, 'workload': 'a&b; \\u0027--\\n'"));
    EXPECT_JSON(get("%s&pin=T=64&workload=a%%26b;+'--%%0a", best), "config", "{'T': 64}");
    cr_expect(json_equal(get(best), result));
}

Test(results, another_element_type_is_another_kernel_and_takes_the_name) {
    const char *first = string_at(tune(scale_request(4, "")), "kernel");
    char *halves = arena_strdup(&tunerd.folder.arena, scale_source);
    for (char *at = halves; (at = strstr(at, "f32"));)
        memcpy(at, (char[]){'f', '1', '6'}, 3);
    post(200, "/v1/kernels", body(halves, " "));
    expect_miss(best);
    EXPECT_JSON(get("/v1/results?kernel=scale"), "items", "[]");
    EXPECT_JSON(get("/v1/results?kernel=%s&device=cpu", first), "items.0.revision", "1");

    EXPECT_JSON(tune(scale_request(4, "")), "cached", "true");
    cr_expect_str_eq(string_at(get(best), "kernel"), first);
}

Test(results, only_a_request_that_asks_for_no_more_is_cached) {
    const char *first = string_at(tune(scale_request(4, "'budget': {'trials': 1}")), "id");
    json_t *again =
        post(200, "/v1/jobs", scale_request(4, "'budget': {'trials': 1}, 'priority': 3"));
    EXPECT_JSON(again, "cached", "true");
    cr_expect_str_eq(string_at(again, "id"), first);

    const char *const more[] = {"'budget': {'trials': 2}", "'budget': {'trials': 2}, 'force': true",
                                "'budget': {'trials': 2}, 'args': {'by': 3}",
                                "'budget': {'trials': 2}, 'inputs': {'x': {'fill': 2}}"};
    for (size_t i = 0; i < COUNT_OF(more); i++)
        EXPECT_JSON(tune(scale_request(4, more[i])), "cached", "false");
    EXPECT_JSON(get("/v1/results?history=true"), "items.4.revision", "5");
    cr_expect_eq(json_array_size(json_at(get("/v1/results"), "items")), 1);
}

Test(results, a_loosely_checked_one_does_not_replace_a_stricter) {
    tune(scale_request(4, ""));
    json_t *loose = scale_request(4, "'verify': {'rtol': 0.5, 'across_variants': false}");
    EXPECT_JSON(tune(loose), "result.current", "false");
    EXPECT_JSON(get(best), "revision", "1");
    EXPECT_JSON(tune(loose), "cached", "true");
}

/* Asks with the tag, and gives the one that comes back. */
static const char *revalidate(const char *tag, int status) {
    CLEANUP(http_reply_done)
    HttpReply reply = daemon_http(
        &tunerd, (HttpCall){"GET", best, .headers = STRINGS(format("If-None-Match: %s", tag))});
    cr_expect_eq(reply.status, status);
    cr_expect_eq(reply.body.length == 0, status == 304);
    const char *header = strstr(reply.headers.data, "ETag: ");
    cr_assert_not_null(header);
    header += strlen("ETag: ");
    return format("%.*s", (int)strcspn(header, "\r"), header);
}

Test(results, one_from_another_build_is_stale_until_tuned_again) {
    tune(scale_request(4, ""));
    const char *fresh_tag = revalidate("\"other\"", 200);
    revalidate(format("\"other\", W/%s", fresh_tag), 304);

    database_edit_results(&tunerd.folder, "environment", "\"another build\"");
    restart(SIGTERM);
    EXPECT_JSON(get(best), "stale", "true");
    const char *stale_tag = revalidate(fresh_tag, 200);

    EXPECT_JSON(tune(scale_request(4, "")), "cached", "false");
    EXPECT_JSON(get(best), "stale", "false");
    revalidate(stale_tag, 200);
    json_t *history = get("/v1/results?history=true");
    EXPECT_JSON(history, "items.0.stale", "true");
    EXPECT_JSON(history, "items.0.current", "false");
    EXPECT_JSON(history, "items.1.current", "true");
}
