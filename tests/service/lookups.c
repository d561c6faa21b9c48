/* The cache as a fleet uses it: nearest matches, buckets, revisions, batches and misses. */
#include "tests/service/external_fixture.h"

TestSuite(lookups, .init = start_without_devices, .fini = tear_down);
TestSuite(tile_lookups, .init = start, .fini = tear_down);

/* Leaves a result with that T for the shape, which serves only multiples of T. */
static void keep_result(const char *shape, int t, const char *more) {
    measure(external_request(format("'shape': {%s}, 'space': {'T': [%d]}, "
                                    "'require': ['N %% T == 0']%s",
                                    shape, t, more)),
            by_t);
}

static json_t *nearest(const char *shape) {
    return get("/v1/best?kernel=k&match=nearest&shape=%s", shape);
}

static void expect_no_neighbour(const char *rest) {
    expect_problem("GET", format("/v1/best?match=nearest&%s", rest), NULL, 404, "cache_miss",
                   "legal");
}

Test(lookups, the_nearest_is_legal_and_of_the_same_kind) {
    keep_result("'N': 1024, 'dtype': 'f16', 'causal': true", 256, "");
    keep_result("'N': 64, 'dtype': 'f16', 'causal': true", 32, "");
    json_t *near = nearest("N=768,dtype=f16,causal=true");
    EXPECT_JSON(near, "match", "'nearest'");
    EXPECT_JSON(near, "shape.N", "768");
    EXPECT_JSON(near, "tuned_shape.N", "1024");
    EXPECT_JSON(nearest("N=960,dtype=f16,causal=true"), "config.T", "32");
    EXPECT_JSON(nearest("N=64,dtype=f16,causal=true"), "match", "'exact'");

    expect_no_neighbour("kernel=k&shape=N=1000,dtype=f16,causal=true");
    expect_no_neighbour("kernel=k&shape=N=1024,dtype=f32,causal=true");
    expect_no_neighbour("kernel=k&shape=N=1024,dtype=f16,causal=false");
    expect_no_neighbour("kernel=k&shape=N=1024,dtype=f16,causal=true&workload=sparse");
    expect_no_neighbour("kernel=k&shape=N=1024,dtype=f16,causal=true&device=other");
}

Test(lookups, a_string_in_a_query_may_have_commas_between_quotes) {
    keep_result("'N': 8, 'layout': '(1,2)'", 8, "");
    EXPECT_JSON(get("/v1/best?kernel=k&shape=layout=%%22(1,2)%%22,N=8"), "config.T", "8");
}

Test(lookups, an_unquoted_value_is_a_string_only_if_it_has_never_been_a_number) {
    const char *query = "/v1/best?kernel=k&shape=N=8,cuda=12.1,v=1";
    keep_result("'N': 8, 'cuda': 'none', 'v': '1'", 1, "");
    keep_result("'N': 8, 'cuda': '12.1', 'v': 1", 2, "");
    EXPECT_JSON(get("%s", query), "config.T", "2");
    keep_result("'N': 8, 'cuda': '12.1.1', 'v': 1", 4, "");
    keep_result("'N': 8, 'cuda': '12.1', 'v': '1'", 8, "");
    EXPECT_JSON(get("%s", query), "config.T", "2");
    EXPECT_JSON(get("%s&as_of=2", query), "config.T", "2");
    EXPECT_JSON(get("/v1/best?kernel=k&shape=N=8,cuda=12.1,v=%%221%%22"), "config.T", "8");
}

Test(lookups, as_of_a_revision_the_answer_never_changes) {
    keep_result("'N': 64", 32, "");
    const char *exact = "/v1/best?kernel=k&shape=N=64&as_of=1";
    const char *near = "/v1/best?kernel=k&shape=N=128&as_of=1&match=nearest";
    json_t *exact_then = get("%s", exact), *near_then = get("%s", near);
    keep_result("'N': 64", 16, "");
    keep_result("'N': 128", 8, "");
    keep_result("'N': 64", 4, ", 'version': 'edited'");
    cr_expect(json_equal(get("%s", exact), exact_then));
    cr_expect(json_equal(get("%s", near), near_then));
    EXPECT_JSON(get("/v1/best?kernel=k&shape=N=64&as_of=3"), "config.T", "16");
    EXPECT_JSON(get("/v1/best?kernel=k&shape=N=64"), "config.T", "4");

    expect_problem("GET", "/v1/best?kernel=k&shape=N=64&as_of=0", NULL, 404, "cache_miss", "k");
    expect_problem("GET", "/v1/best?kernel=k&shape=N=64&as_of=6", NULL, 422, "invalid_request",
                   "from 0 to 5");
}

Test(lookups, a_batch_answers_each_key_at_one_revision) {
    keep_result("'N': 64", 32, "");
    json_t *batch = kept(json_of("{'keys': [{'kernel': 'k', 'shape': {'N': 64}}, "
                                 "{'kernel': 'k', 'shape': {'N': 96}}, {'kernel': 'unheard of'}, "
                                 "{'kernel': 'k', 'shape': {'N': 96}, 'match': 'nearest'}]}"));
    json_t *reply = post(200, "/v1/best", batch);
    EXPECT_JSON(reply, "revision", "1");
    EXPECT_JSON(reply, "items.0.match", "'exact'");
    EXPECT_JSON(reply, "items.1", "null");
    EXPECT_JSON(reply, "items.2", "null");
    EXPECT_JSON(reply, "items.3.match", "'nearest'");

    keep_result("'N': 96", 8, "");
    EXPECT_JSON(post(200, "/v1/best", batch), "items.1.config.T", "8");
    json_object_set_new(batch, "as_of", json_integer(1));
    cr_expect(json_equal(post(200, "/v1/best", batch), reply));
    expect_problem("POST", "/v1/best", kept(json_of("{'keys': [{'kernel': 'k'}, {'shap': {}}]}")),
                   422, "invalid_request", "keys[1]: a key has no field \"shap\"");
}

Test(lookups, misses_are_listed_by_demand_until_they_have_a_result) {
    keep_result("'N': 64", 1, "");
    const int asked[] = {5, 7, 7, 64, 9, 7, 9};
    for (size_t i = 0; i < COUNT_OF(asked); i++)
        nearest(format("N=%d", asked[i]));
    restart(SIGTERM);
    json_t *page = get("/v1/misses?limit=2");
    EXPECT_JSON(page, "items.0.shape", "{'N': 7}");
    EXPECT_JSON(page, "items.0.count", "3");
    EXPECT_JSON(page, "items.1.count", "2");
    page = get("/v1/misses?limit=2&after=%s", string_at(page, "next"));
    EXPECT_JSON(page, "items.0.shape", "{'N': 5}");
    EXPECT_JSON(page, "next", "null");

    nearest("N=7");
    keep_result("'N': 7", 1, "");
    EXPECT_JSON(get("/v1/misses?kernel=k&device=unknown"), "items.0.shape", "{'N': 9}");
    EXPECT_JSON(get("/v1/misses?device=other"), "items", "[]");
}

/* y = 2x over [N], with these attributes. */
static json_t *doubling(const char *attributes, const char *members) {
    return body(format("%s kernel k(x: tensor<f32>[N], y: tensor<f32>[N], seed: i32) {\n"
                       "  y[ctx.block.x * T :+ T] = 2.0 * x[ctx.block.x * T :+ T]\n}",
                       attributes),
                "%s", members);
}

Test(tile_lookups, a_borrowed_configuration_suits_the_shape_and_has_its_grid) {
    const char *aligned = "@autotune(T in [256, 64]) @aligned(N = T)";
    json_t *first =
        post(202, "/v1/jobs?match=nearest",
             doubling(aligned, "'shape': {'N': 960, 'seed': 0}, 'budget': {'trials': 1}"));
    EXPECT_JSON(first, "provisional.match", "'default'");
    EXPECT_JSON(first, "provisional.config", "{'T': 64}");
    EXPECT_JSON(first, "provisional.launch.grid", "[15, 1, 1]");
    EXPECT_JSON(first, "provisional.launch.symbol", "null");
    await(string_at(first, "id"));
    tune(doubling(aligned, "'shape': {'N': 4096, 'seed': 0}, 'budget': {'trials': 1}"));

    EXPECT_JSON(nearest("N=3840,seed=0"), "launch.grid", "[15, 1, 1]");
    json_t *near = nearest("N=4032,seed=0");
    EXPECT_JSON(near, "config", "{'T': 64}");
    EXPECT_JSON(near, "tuned_shape", "{'N': 960, 'seed': 0}");
    EXPECT_JSON(near, "launch.grid", "[63, 1, 1]");
    expect_no_neighbour("kernel=k&shape=N=4000,seed=0");
    expect_no_neighbour("kernel=k&shape=N=4096,seed=0&pin=T=256");

    post(200, "/v1/devices/cpu/drain", NULL);
    json_t *next =
        post(202, "/v1/jobs?match=nearest", doubling(aligned, "'shape': {'N': 4032, 'seed': 0}"));
    cr_expect(json_equal(json_at(next, "provisional"), near));
    expect_problem("POST", format("/v1/jobs/%s/ask", string_at(next, "id")), NULL, 422,
                   "invalid_request", "the daemon measures job");
}

Test(tile_lookups, lengths_in_one_bucket_cause_one_job_and_each_reply_says_so) {
    const char *keyed = "@autotune(T in [64]) @key(N = pow2, seed = ignore)";
    static const char form[] = "'shape': {'N': %d, 'seed': %d}, 'budget': {'trials': 1}";
    post(200, "/v1/devices/cpu/drain", NULL);
    const char *job = submit(doubling(keyed, format(form, 1500, 0)));
    for (int n = 1025; n <= 2048; n += 33)
        cr_assert_str_eq(submit(doubling(keyed, format(form, n, n))), job);
    post(200, "/v1/devices/cpu/resume", NULL);
    EXPECT_JSON(await(job), "result.bucket", "{'N': 2048}");

    json_t *cached = post(200, "/v1/jobs", doubling(keyed, format(form, 2048, 9)));
    EXPECT_JSON(cached, "cached", "true");
    EXPECT_JSON(cached, "result.match", "'bucket'");
    EXPECT_JSON(cached, "result.launch.grid", "[32, 1, 1]");
    EXPECT_JSON(get("/v1/best?kernel=k&shape=N=1500"), "match", "'exact'");
    EXPECT_JSON(get("/v1/best?kernel=k&shape=N=1025,seed=3"), "match", "'bucket'");
    EXPECT_JSON(nearest("N=1024"), "match", "'nearest'");
    cr_expect_eq(json_array_size(json_at(get("/v1/jobs"), "items")), 1);
}

Test(tile_lookups, a_buckets_result_suits_every_value_that_any_configuration_does) {
    json_t *job = tune(doubling("@autotune(T in [256, 16]) @aligned(N = T) @key(N = pow2)",
                                "'shape': {'N': 2048, 'seed': 0}, 'budget': {'trials': 1}"));
    EXPECT_JSON(job, "result.config", "{'T': 16}");
    EXPECT_JSON(get("/v1/best?kernel=k&shape=N=1040,seed=0"), "launch.grid", "[65, 1, 1]");
    expect_problem("GET", "/v1/best?kernel=k&shape=N=1041,seed=0", NULL, 404, "cache_miss", "k");
}

Test(tile_lookups, types_are_part_of_the_key) {
    const char *source = "kernel k<E>(y: tensor<E>[N]) { y[ctx.block.x * 8 :+ 8] = 1.0 }";
    tune(body(source, "'shape': {'N': 64}, 'types': {'E': 'f16'}, 'budget': {'trials': 1}"));
    json_t *near = get("/v1/best?kernel=k&shape=N=32&types=E=f16&match=nearest");
    EXPECT_JSON(near, "types", "{'E': 'f16'}");
    EXPECT_JSON(near, "launch.params.0.type", "'f16'");
    expect_no_neighbour("kernel=k&shape=N=64&types=E=f32");
    EXPECT_JSON(get("/v1/misses"), "items.1.types", "{'E': 'f32'}");
    expect_problem("GET", "/v1/best?kernel=k&shape=N=64", NULL, 422, "invalid_request", "E");
}
