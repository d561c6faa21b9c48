/* gpu_search.c: what a search does differently on a GPU. */
#include "tests/service/gpu_fixture.h"

TestSuite(gpu_search, .init = prepare, .fini = tear_down);

Test(gpu_search, persistent_variants_with_different_grids_agree) {
    static const char source[] =
        "@autotune(W in [256, 512]) @persistent @launch(W)\n"
        "kernel partial(x: tensor<i32>[N], sums: tensor<i32>[16]) {\n"
        "  var sum: tile<i32>[1] = 0\n"
        "  for i in range(ctx.block.x, N, ctx.blocks.x) { sum += x[i :+ 1] }\n"
        "  sums[ctx.block.x :+ 1] = sum\n"
        "}";
    start_with_gpus("sm_75:sms=2", NULL);
    json_t *job = tune(body(source, "'shape': {'N': 24}, 'strategy': 'random'"));
    json_t *trials = trials_of(job);
    EXPECT_JSON(job, "counts.ok", "2");
    EXPECT_JSON(trials, "0.resources.blocks_per_unit", "4");
    EXPECT_JSON(trials, "1.resources.blocks_per_unit", "2");
    EXPECT_JSON(job, "result.verification.evidence.sums", "'agreement'");
}

Test(gpu_search, a_provisional_default_guesses_nothing_that_the_compiler_decides) {
    static const char source[] =
        "@launch(128) @aligned(M = 64, N = 64, K = 64) @tensorcore @pipeline @dynshared\n"
        "kernel k(a: tensor<f16>[M, K], b: tensor<f16>[K, N], c: tensor<f32>[M, N]) {\n"
        "  var sum: tile<f32>[64, 64] = 0.0\n"
        "  let i = ctx.block.x * 64\n"
        "  let j = ctx.block.y * 64\n"
        "  for k in range(0, K, 64) { sum += dot(a[i :+ 64, k :+ 64], b[k :+ 64, j :+ 64]) }\n"
        "  c[i :+ 64, j :+ 64] = sum\n"
        "}";
    start_with_gpus("sm_90", NULL);
    post(200, "/v1/devices/cuda:0/drain", NULL);
    json_t *job = post(202, "/v1/jobs?match=nearest",
                       body(source, "'device': 'cuda:0', 'shape': {'M': 128, 'N': 128, 'K': 64}"));
    for (const char *const *name = STRINGS("symbol", "grid", "threads", "shared_bytes"); *name;
         name++)
        EXPECT_JSON(job, format("provisional.launch.%s", *name), "null");
    EXPECT_JSON(job, "provisional.launch.params.2.name", "'c'");
    json_t *code = post(200, "/v1/compile",
                        body(source, "'target': '%s'", string_at(job, "provisional.device")));
    cr_expect_gt(json_integer_value(json_at(code, "plan.threads")), 128);
    cr_expect_gt(json_integer_value(json_at(code, "plan.shared_bytes")), 0);

    static const char plain[] = "@launch(64) kernel p(x: tensor<f32>[N], y: tensor<f32>[N]) {\n"
                                "  y[ctx.block.x * 256 :+ 256] = x[ctx.block.x * 256 :+ 256]\n"
                                "}";
    job = post(202, "/v1/jobs?match=nearest",
               body(plain, "'device': 'cuda:0', 'shape': {'N': 1000}"));
    EXPECT_JSON(job, "provisional.launch.grid", "[4, 1, 1]");
    EXPECT_JSON(job, "provisional.launch.threads", "64");
}

Test(gpu_search, a_variant_that_spills_heavily_is_pruned_unless_nothing_better_works) {
    static const char source[] = "@autotune(T in [64, 128, 11264]) @launch(32)\n"
                                 "kernel k(x: tensor<f64>[N], y: tensor<f64>[N]) {\n"
                                 "  var t = x[ctx.block.x * T :+ T]\n"
                                 "  for i in range(0, N, 64) { t += 1.0 }\n"
                                 "  y[ctx.block.x * T :+ T] = t\n"
                                 "}";
    start_with_gpus("sm_75", NULL);
    json_t *job =
        tune(body(source, "'shape': {'N': 64}, 'budget': {'trials': 3}, 'strategy': 'random'"));
    EXPECT_JSON(job, "counts.pruned", "1");
    CLEANUP(freep) char *trials = json_canonical(trials_of(job));
    EXPECT_CONTAINS(trials, "where another variant spills 0");
    json_t *pinned =
        tune(body(source, "'shape': {'N': 64}, 'strategy': 'random', 'pin': {'T': 11264}"));
    EXPECT_JSON(pinned, "counts.ok", "1");
}

Test(gpu_search, the_peak_follows_from_the_attributes_and_an_emulated_time_is_no_share_of_it) {
    start_with_gpus("sm_80:sms=2", NULL);
    json_t *job = tune(doubling_request(100, "'budget': {'trials': 1}"));
    EXPECT_JSON(job, "result.peak.source", "'attributes'");
    EXPECT_JSON(job, "result.peak.compute_share", "null");
    /* 64 lanes on each of 2 multiprocessors, at 1.41 GHz. */
    cr_expect_float_eq(json_number_value(json_at(job, "result.peak.gflops")), 2 * 64 * 2 * 1.41,
                       1e-6);
}
