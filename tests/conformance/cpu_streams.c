/* The CPU's streaming stores, and the prefetches beside them, against the interpreter. */
#include "tests/conformance/executor.h"
#include "tests/conformance/suite.h"

static void check_cpus(Workload *w, int runs) {
    Bindings knobs = {0};
    bindings_set(&knobs, &w->arena, "stream_stores", 1);
    bindings_set(&knobs, &w->arena, "fetch_ahead", runs);
    expect_as_interpreted(w);
    for (int i = 0; executor_at(i); i++) {
        const Executor *executor = executor_at(i);
        if (!executor->target.name || executor_is_gpu(executor) || !executor->runs_here)
            continue;
        Verdict verdict = executor_check(executor, w, &knobs);
        cr_expect_null(verdict.fault, "%s\n%s", verdict.fault, w->source);
    }
}

/* The tensor's rows are one element past a multiple of 64, so 64 of them start everywhere in a
 * line. What lies beside a tile must stay as it was. */
static void check_rows(const char *type, int rows, int width) {
    CLEANUP(workload_done) Workload w = {0};
    workload_parse(&w,
                   "@grid(%d) kernel k(X: tensor<f32>[M, N], Y: tensor<%s>[M, N]) {\n"
                   "  let top = ctx.block.x * %d; let x = X[top :+ %d, 0 :+ %d]\n"
                   "  Y[top :+ %d, 4 :+ %d] = %s(rowmax(x) - x + f32(iota(1) %% 7))\n"
                   "}",
                   64 / rows, type, rows, rows, width, rows, width, type);
    workload_scenario(&w, "M=64 N=%d", width / 64 * 64 + 129);
    workload_scenario(&w, "M=63 N=%d", width + 4);
    check_cpus(&w, 4);
}

Test(cpu_streams, rows_start_and_end_anywhere_in_a_line) {
    check_rows("f32", 1, 64);
    check_rows("f32", 2, 101);
    check_rows("f64", 4, 32);
    check_rows("f16", 1, 130);
    check_rows("u8", 1, 260);
    check_rows("bool", 2, 256);
}

Test(cpu_streams, a_large_tile_is_fetched_in_runs) {
    for (int runs = 3; runs <= 4; runs++) {
        CLEANUP(workload_done) Workload w = {0};
        workload_parse(&w, "@grid(2) kernel k(X: tensor<i32>[M, N], Y: tensor<i32>[M, N]) {\n"
                           "  let x = X[ctx.block.x * 3 :+ 3, 0 :+ 1500]\n"
                           "  Y[ctx.block.x * 3 :+ 3, 0 :+ 1500] = x * rowsum(x) + rowmax(x)\n"
                           "}");
        workload_scenario(&w, "M=6 N=1500");
        check_cpus(&w, runs);
    }
}
