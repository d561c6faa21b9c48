/* The kernels whose speed matters most waste nothing that can be counted without a GPU. */
#include <stdlib.h>
#include <string.h>

#include "compiler/compile.h"
#include "tests/conformance/nvidia.h"
#include "tests/conformance/suite.h"
#include "tests/support/folder.h"

static void describe_gemm(Workload *w, const char *attributes, const char *elem) {
    workload_parse(
        w,
        "%1$s @aligned(M = 128, N = 128, K = 32) @dynshared\n"
        "kernel k(A: tensor<%2$s>[M, K], B: tensor<%2$s>[K, N], C: tensor<f32>[M, N]) {\n"
        "  let m = ctx.block.x * 128; let n = ctx.block.y * 128\n"
        "  var acc: tile<f32>[128, 128] = 0\n"
        "  for k in range(0, K, 32) { acc += dot(A[m :+ 128, k :+ 32], B[k :+ 32, n :+ 128]) }\n"
        "  C[m :+ 128, n :+ 128] = acc\n"
        "}",
        attributes, elem);
    workload_scenario(w, "M=128 N=128 K=160");
    expect_as_interpreted(w);
}

static void describe_attention(Workload *w) {
    workload_parse(
        w, "@tensorcore @launch(128) @aligned(M = 64, N = 64) @dynshared\n"
           "kernel k(Q: tensor<f16>[M, 64], K: tensor<f16>[N, 64], V: tensor<f16>[N, 64],\n"
           "         O: tensor<f32>[M, 64]) {\n"
           "  var q = Q[ctx.block.x * 64 :+ 64, :]\n"
           "  var top: tile<f32>[64, 1] = -1e30; var total: tile<f32>[64, 1] = 0\n"
           "  var out: tile<f32>[64, 64] = 0\n"
           "  for n in range(0, N, 64) {\n"
           "    let s = dot_t(q, K[n :+ 64, :]) * 0.03125\n"
           "    let next = max(top, rowmax(s)); let p = exp(s - next); let fade = exp(top - next)\n"
           "    total = total * fade + rowsum(p)\n"
           "    out = out * fade + dot(f16(p), V[n :+ 64, :])\n"
           "    top = next\n"
           "  }\n"
           "  O[ctx.block.x * 64 :+ 64, :] = out / total\n"
           "}");
    workload_scenario(w, "M=64 N=320");
    expect_as_interpreted(w);
    /* A weight may round to the next f16, which moves a mean of values up to SMALL by this much. */
    Data *out = named(w, "O");
    each_index (i, out->count)
        out->slack[i] = SMALL * 0x1p-10;
}

static json_int_t count_of(const json_t *report, const char *part, const char *name) {
    const json_t *count = json_object_get(json_object_get(report, part), name);
    cr_assert(json_is_integer(count), "the report has no %s.%s", part, name);
    return json_integer_value(count);
}

static void check_traffic(const Executor *executor, Workload *w) {
    CLEANUP(folder_done) Folder folder = folder_make();
    setenv("EMULATED_REPORT", folder_path(&folder, "report"), true);
    const char *fault = executor_check(executor, w, NULL).fault;
    cr_assert_null(fault, "%s", fault);
    const char *text = folder_read(&folder, "report", NULL);
    json_t *report = json_loads(text, 0, NULL);
    cr_expect_gt(2 * count_of(report, "main_loop", "instructions"),
                 count_of(report, "total", "instructions"), "%s: %.900s", executor->name, text);
    cr_expect(count_of(report, "main_loop", "bank_conflicts") == 0 &&
                  count_of(report, "main_loop", "uncoalesced_loads") == 0 &&
                  count_of(report, "total", "uncoalesced_stores") == 0,
              "%s: %.900s", executor->name, text);
    json_decref(report);
}

static void check_spills(const Target *target, const Workload *w) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text report = {0};
    Artifact artifact;
    cr_assert(compile_kernel(w->kernel, &(CompileOptions){target, NULL, EMIT_BIN}, &diag,
                             &artifact) == 0 &&
                  ptxas_assemble(target, artifact.code, &diag, &report) == 0,
              "%s", diag_message(&diag));
    cr_log_info("%s", report.data);
    cr_expect_not_null(strstr(report.data, " 0 bytes stack frame, 0 bytes spill stores"), "%s",
                       report.data);
}

/* The emulator knows the banks of these. */
static bool is_counted_on_amd(const Executor *executor) {
    return streq(executor->name, "gfx942") ||
           (streq(executor->name, "gfx1100") && suite_is_thorough());
}

/* A real GPU has no such counters, and sm_90 is left to a thorough suite. */
static void check_waste(Workload *w) {
    int checked = 0;
    for (int i = 0; executor_at(i); i++) {
        const Executor *executor = executor_at(i);
        if (is_counted_on_amd(executor)) {
            check_traffic(executor, w);
            checked++;
        }
        if (!starts_with(executor->name, "sm_") ||
            (executor->target.capability > 80 && !suite_is_thorough()))
            continue;
        check_traffic(executor, w);
        if (ptxas_is_installed())
            check_spills(&executor->target, w);
        checked++;
    }
    workload_done(w);
    if (checked == 0)
        cr_skip_test("no emulated GPU is among the executors");
    if (!ptxas_is_installed())
        cr_skip_test("ptxas is not on PATH, so spills are not counted");
}

Test(gpu_waste, of_a_gemm_on_tensor_cores) {
    Workload w = {0};
    describe_gemm(&w, "@tensorcore", "f16");
    check_waste(&w);
}

Test(gpu_waste, of_a_gemm_with_fma) {
    Workload w = {0};
    describe_gemm(&w, "", "f32");
    check_waste(&w);
}

Test(gpu_waste, of_attention) {
    Workload w = {0};
    describe_attention(&w);
    check_waste(&w);
}
