/* Which block and which lane does what on a GPU: bands, clusters, warp tilings and wide stores. */
#include <string.h>

#include "compiler/compile.h"
#include "tests/conformance/executor.h"
#include "tests/conformance/suite.h"

/* Each block adds its own index and the grid's extents to its product, so one that runs twice, or
 * in another's place, shows. The grid of 11 x 3 x 2 has a last band that is not full. */
static void describe_product(Workload *w, const char *attributes, const char *elem, int side) {
    workload_parse(
        w,
        "%1$s @grid(ceil_div(M, %3$d), ceil_div(N, %3$d), 2)\n"
        "kernel k(A: tensor<f16>[M, K], B: tensor<f16>[K, N], C: tensor<%2$s>[2, M, N]) {\n"
        "  let m = ctx.block.x * %3$d; let n = ctx.block.y * %3$d\n"
        "  var acc: tile<f32>[%3$d, %3$d] = ctx.block.x + 2 * ctx.block.y + ctx.blocks.x\n"
        "  for k in range(0, K, 16) { acc += dot(A[m :+ %3$d, k :+ 16], B[k :+ 16, n :+ %3$d]) }\n"
        "  C[ctx.block.z, m :+ %3$d, n :+ %3$d] += acc - ctx.blocks.y * ctx.block.z\n"
        "}",
        attributes, elem, side);
}

static void check_on_gpus(Workload *w, const char *knob, int value, unsigned features) {
    Bindings schedule = {0};
    bindings_set(&schedule, &w->arena, knob, value);
    for (int i = 0; executor_at(i); i++) {
        const Executor *executor = executor_at(i);
        if (!executor_is_gpu(executor) || (executor->target.features & features) != features ||
            !(features ? executor->runs_here : executor_has_turn(i, value)))
            continue;
        const char *fault = executor_check(executor, w, &schedule).fault;
        cr_expect_null(fault, "%s\n%s", fault, w->source);
    }
}

Test(gpu_order, bands_run_each_block_once) {
    CLEANUP(workload_done) Workload w = {0};
    describe_product(&w, "@launch(64)", "f32", 8);
    workload_scenario(&w, "M=85 N=20 K=16");
    workload_scenario(&w, "M=9 N=0 K=16");
    expect_as_interpreted(&w);
    for (int band = 1; band <= 16; band += 3)
        check_on_gpus(&w, "band", band, 0);
}

Test(gpu_order, persistent_blocks_run_each_block_once) {
    CLEANUP(workload_done) Workload w = {0};
    describe_product(&w, "@tensorcore @launch(128)", "f16", 64);
    workload_scenario(&w, "M=170 N=72 K=16");
    workload_scenario(&w, "M=0 N=8 K=16");
    expect_as_interpreted(&w);
    check_on_gpus(&w, "band", 2, FEATURE_WGMMA);
}

Test(gpu_order, clusters_round_the_grid_up_unseen) {
    CLEANUP(workload_done) Workload w = {0};
    CLEANUP(diag_done) Diag diag = {0};
    describe_product(&w, "@tensorcore @launch(128)", "f32", 64);
    w.kernel->hints.cluster_blocks = 2;
    workload_scenario(&w, "M=130 N=8 K=16");
    expect_as_interpreted(&w);
    check_on_gpus(&w, "tma", 1, FEATURE_WGMMA);
    check_on_gpus(&w, "wgmma", 0, FEATURE_WGMMA);

    CompileOptions options = {.emit = EMIT_ASM};
    Artifact artifact;
    cr_assert(target_find("sm_90", &diag, &options.target) == 0 &&
              compile_kernel(w.kernel, &options, &diag, &artifact) == 0);
    cr_expect_not_null(strstr(artifact.code, ".reqnctapercluster 2"));
}

Test(gpu_order, any_warp_tiling_stores_narrow_sums_whole) {
    CLEANUP(workload_done) Workload w = {0};
    describe_product(&w, "@tensorcore(sync) @launch(128)", "f16", 64);
    workload_scenario(&w, "M=50 N=72 K=16");
    workload_scenario(&w, "M=3 N=61 K=16");
    expect_as_interpreted(&w);
    for (int rows = 0; rows <= 8; rows += rows ? rows : 1)
        check_on_gpus(&w, "warp_rows", rows, 0);
}
