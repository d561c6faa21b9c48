/* What the CPU back end decides and emits. Whether the code is right is the conformance suite's
 * business. */
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "compiler/cpu/fusion.h"
#include "tests/unit/cpu/source.h"

TestSuite(lowering, .fini = source_clean_up);

/* A product of 48 x 64 tiles whose loop over the depth has the given body. */
static const char *product(const char *attributes, const char *body) {
    return arena_format(&arena,
                        "%s kernel k(P: tensor<f32>[M, D], Q: tensor<f32>[D, N],\n"
                        "            R: tensor<f32>[M, N]) {\n"
                        "  let i = ctx.block.x * 48; let j = ctx.block.y * 64\n"
                        "  var t: tile<f32>[48, 64] = 0.0\n"
                        "  for d in range(0, D, 8) { %s }\n"
                        "  R[i :+ 48, j :+ 64] = t\n"
                        "}",
                        attributes, body);
}

#define PLAIN_STEP "t += dot(P[i :+ 48, d :+ 8], Q[d :+ 8, j :+ 64])"

static const char *on_rows(const char *body) {
    return arena_format(&arena,
                        "kernel k(X: tensor<f32>[M, 64], Y: tensor<f32>[M, 64]) {\n"
                        "  let r = ctx.block.x * 8\n  %s\n}",
                        body);
}

static int stored_tiles(const char *source) {
    IrKernel *kernel = source_lower(source);
    Fusion fusion = fusion_plan(&arena, kernel);
    int count = 0;
    for (int id = 0; id < kernel->n_values; id++)
        count += fusion.stored[id];
    return count;
}

static const Contraction *contraction_in(const char *body) {
    IrKernel *kernel = source_lower(product("", body));
    const Contraction **found = contractions_find(&arena, kernel);
    for (int id = 0; id < kernel->n_ops; id++)
        if (found[id])
            return found[id];
    return NULL;
}

Test(lowering, an_element_wise_chain_stores_nothing) {
    cr_assert_eq(stored_tiles(on_rows("Y[r :+ 8, :] += tanh(X[r :+ 8, :] * 2.0) + f32(iota(1))")),
                 0);
}

Test(lowering, work_that_two_sinks_need_is_stored_once) {
    const char *body = "let e = exp(X[r :+ 8, :]); Y[r :+ 8, :] = e / rowsum(e)";
    cr_assert_eq(stored_tiles(on_rows(body)), 2, "the exponentials and their sums");
}

Test(lowering, a_load_is_copied_only_if_its_tensor_changes_under_it) {
    cr_assert_eq(stored_tiles(on_rows("Y[r :+ 8, :] = Y[r :+ 8, :] + 1.0")), 0);
    cr_assert_eq(stored_tiles(on_rows("Y[r :+ 8, 1:] = Y[r :+ 8, :63] + 1.0")), 1);
}

Test(lowering, consecutive_steps_of_a_sum_of_products_merge) {
    const Contraction *plain = contraction_in(PLAIN_STEP);
    cr_assert(plain && plain->shared_axis == 0);
    cr_assert(contraction_in("t += dot(P[i :+ 48, d :+ 8] * 0.5, abs(Q[d :+ 8, j :+ 64]))"));
    cr_assert(contraction_in("t += dot_t(P[i :+ 48, d :+ 8], P[j :+ 64, d :+ 8])"));
}

Test(lowering, steps_that_are_more_than_one_product_do_not_merge) {
    cr_assert_null(contraction_in("t += dot(P[i :+ 48, d :+ 4], Q[d :+ 4, j :+ 64])"));
    cr_assert_null(contraction_in("t += dot(P[i :+ 48, d :+ 8] * f32(d), Q[d :+ 8, j :+ 64])"));
    cr_assert_null(contraction_in("t += dot(R[i :+ 48, d :+ 8], Q[d :+ 8, j :+ 64])"));
    cr_assert_null(contraction_in("t *= 0.5; " PLAIN_STEP));
}

static bool spills_vectors(const char *code) {
    for (const char *at = code; (at = strstr(at, "(%rsp)")); at++)
        if (starts_with(at + strlen("(%rsp), %x"), "mm"))
            return true;
    return false;
}

Test(lowering, each_target_gets_its_widest_registers_and_no_spills_in_a_dot) {
    static const char *const rows[][4] = {
        {"x86-64-v2", "mulps", "ymm", "\ndot_5x8:"},
        {"x86-64-v3", "vfmadd231ps\t%ymm", "zmm", "\ndot_6x16:"},
        {"x86-64-v4", "vfmadd231ps\t%zmm", "vmulps", "\ndot_6x64:"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *code = source_compile(product("", PLAIN_STEP), rows[i][0], EMIT_ASM).code;
        const char *start = strstr(code, rows[i][3]);
        cr_assert_not_null(start);
        const char *micro = arena_strndup(&arena, start, strstr(start, ".Lfunc_end") - start);
        cr_assert(strstr(micro, rows[i][1]) && !strstr(micro, rows[i][2]), "%s", rows[i][0]);
        cr_assert_not(spills_vectors(micro), "%s spills", rows[i][0]);
    }
}

Test(lowering, aligned_removes_the_code_for_edges) {
    cr_assert(source_emits(product("", PLAIN_STEP), "x86-64-v3", "memcpy"));
    cr_assert_not(source_emits(product("@aligned(M = 48, N = 64, D = 8)", PLAIN_STEP), "x86-64-v3",
                               "memcpy"));
}

Test(lowering, pipeline_prefetches_the_next_step) {
    const char *body = "t += P[i :+ 48, d :+ 64]";
    cr_assert(source_emits(product("@pipeline", body), "x86-64-v3", "prefetch"));
    cr_assert_not(source_emits(product("", body), "x86-64-v3", "prefetch"));
}

Test(lowering, a_loop_is_unrolled_on_request) {
    for (int n = 1; n <= 4; n *= 4) {
        const char *source = arena_format(&arena,
                                          "kernel k(x: tensor<f32>[N], y: tensor<f32>[1]) {\n"
                                          "  var s = 1.0\n"
                                          "  for<unroll %d> i in range(0, N) { s /= x[i] }\n"
                                          "  y[0] = s\n}",
                                          n);
        int divisions = count_of(source_compile(source, "x86-64-v3", EMIT_LLVM).code, "fdiv");
        cr_assert(divisions >= n && divisions < 2 * n, "%d for unroll %d", divisions, n);
    }
}

Test(lowering, equal_code_has_equal_bytes_and_other_code_another_symbol) {
    Artifact first = source_compile(product("", PLAIN_STEP), "x86-64-v3", EMIT_BIN);
    Artifact same = source_compile(product("@launch(64)", PLAIN_STEP), "x86-64-v3", EMIT_BIN);
    Artifact other = source_compile(product("", PLAIN_STEP), "x86-64-v4", EMIT_BIN);
    cr_assert(first.code_bytes == same.code_bytes &&
              memcmp(first.code, same.code, first.code_bytes) == 0);
    cr_assert_str_neq(first.plan.symbol, other.plan.symbol);
}

Test(lowering, a_bad_schedule_is_named) {
    Bindings schedule = {0};
    Artifact artifact;
    bindings_set(&schedule, &arena, "micro_vectors", 9);
    cr_assert_eq(source_try(product("", PLAIN_STEP), "host", EMIT_BIN, &schedule, &artifact),
                 -EINVAL);
    cr_assert_str_eq(diag.message, "micro_vectors in the schedule must be from 1 to 4, not 9");
}

Test(lowering, tiles_past_the_scratch_limit_do_not_fit) {
    Target small = *target_host();
    small.max_scratch_bytes = 4096;
    Artifact artifact;
    IrKernel *kernel = source_lower(product("", PLAIN_STEP));
    cr_assert_eq(
        compile_kernel(kernel, &(CompileOptions){&small, NULL, EMIT_BIN}, &diag, &artifact),
        -ENOSPC);
}

Test(lowering, nested_unrolling_has_one_budget) {
    const char *source = "kernel k(x: tensor<f32>[N], y: tensor<f32>[1]) {\n"
                         "  var s = 1.0\n"
                         "  for<unroll 16> i in range(0, N) { for<unroll 16> j in range(0, N) {\n"
                         "    for<unroll 16> l in range(0, N) { s /= x[i + j + l] } } }\n"
                         "  y[0] = s\n}";
    int divisions = count_of(source_compile(source, "x86-64-v3", EMIT_LLVM).code, "fdiv");
    cr_assert(divisions >= 16 && divisions < 512, "%d", divisions);
}

Test(lowering, a_narrower_vector_holds_for_maths_on_wider_elements) {
    const char *source = "@vector(256) kernel k(x: tensor<f32>[32], y: tensor<f64>[32]) {\n"
                         "  x[:] = exp2(x) + pow(x, 1.5) * f32(exp(y))\n}";
    cr_assert_eq(source_emits(source, "x86-64-v4", "zmm"), 0);
}
