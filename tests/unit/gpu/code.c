/* The shape of the code that the GPU back end emits. Whether it is right is the conformance suite's
 * business. */
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "tests/unit/gpu/kernels.h"

TestSuite(code, .fini = source_clean_up);

Test(code, a_row_that_one_warp_holds_reduces_by_shuffles_alone) {
    const char *body = "Y[r :+ 8, :] = X[r :+ 8, :] / rowsum(X[r :+ 8, :])";
    Artifact artifact = source_compile(on_rows("", 1024, body), "sm_80", EMIT_ASM);
    cr_assert_eq(count_of(artifact.code, "shfl.sync.bfly"), 5);
    cr_assert(artifact.plan.shared_bytes == 0 && !strstr(artifact.code, "bar.sync"));
    cr_assert_eq(count_of(artifact.code, "ld.global"), count_of(artifact.code, "ld.global.nc.v4"));
}

Test(code, attention_s_second_product_takes_the_first_from_registers) {
    Artifact artifact = source_compile(attention("@tensorcore"), "sm_80", EMIT_ASM);
    cr_assert_eq(count_of(artifact.code, "st.shared"), 0);
    cr_assert_eq(artifact.plan.shared_bytes, (1 + 2 * 3) * 64 * 64 * 2, "Q, and rings of K and V");
    cr_assert_eq(count_of(artifact.code, "bar.sync"), 1);
}

Test(code, tiles_that_are_not_live_together_share_memory) {
    const char *once = "var t = X[r :+ 8, :]; t += t[:, 1 :+ 64]; Y[r :+ 8, :] = t";
    const char *twice =
        "var t = X[r :+ 8, :]; t += t[:, 1 :+ 64]; t *= t[:, 2 :+ 64]; Y[r :+ 8, :] = t";
    Artifact first = source_compile(on_rows("", 64, once), "sm_80", EMIT_ASM);
    Artifact second = source_compile(on_rows("", 64, twice), "sm_80", EMIT_ASM);
    cr_assert(first.plan.shared_bytes == 8 * 64 * 4 && second.plan.shared_bytes == 8 * 64 * 4);
    cr_assert(count_of(first.code, "bar.sync") == 1 && count_of(second.code, "bar.sync") == 3);
}

Test(code, without_asynchronous_copies_the_next_trip_s_loads_come_before_the_products) {
    const char *code =
        source_compile(product("@tensorcore " ALIGNED, "f16", 32), "sm_75", EMIT_ASM).code;
    cr_assert_eq(count_of(code, "cp.async"), 0);
    cr_assert_eq(count_of(code, "ld.global.nc.v4"), 2 * 4,
                 "one trip's before the loop, one's in it");
}

Test(code, maths_calls_no_library) {
    const char *body =
        "let x = X[r :+ 8, :]; let d = f64(x)\n"
        "Y[r :+ 8, :] = exp(x) + log(x) + tanh(x) + sin(x) + cos(x) + pow(x, x) + x % 3.0 +\n"
        "  f32(exp(d) + log(d) + tanh(d) + sin(d) + pow(d, d) + d % 3.0) + f32(bf16(d))";
    cr_assert_eq(source_emits(on_rows("", 32, body), "sm_75", "call"), 0);
}

Test(code, each_target_gets_the_oldest_ptx_that_serves) {
    const char *source = on_rows("", 32, "Y[r :+ 8, :] = 1.0");
    cr_assert(source_emits(source, "sm_75", ".version 6.5\n.target sm_75"));
    cr_assert(source_emits(source, "sm_90", ".version 8.0\n.target sm_90\n"));
    cr_assert(source_emits(source, "sm_120", ".version 8.7\n.target sm_120"));
}

Test(code, a_tile_far_past_the_registers_is_left_out) {
    Artifact artifact;
    const char *source = on_rows("@launch(32)", 4096, "Y[r :+ 8, :] = X[r :+ 8, :]");
    cr_assert_eq(source_try(source, "sm_80", EMIT_ASM, NULL, &artifact), -ENOSPC);
    cr_assert_not_null(strstr(diag.message, "each of 32 threads 1024 elements"), "%s",
                       diag.message);
}

/* The emulator has one order for all memory, so only the text can show this. */
Test(code, every_atomic_that_orders_memory_has_a_fence_on_each_side) {
    const char *source =
        "@persistent kernel k(n: tensor<i32>[2], s: tensor<f32>[1], bar: tensor<i32>[2]) {\n"
        "  atomic_add(n, 0, 1); grid_barrier(bar); atomic_add(s, 0, 1.0)\n}";
    const char *code = source_compile(source, "sm_75", EMIT_ASM).code;
    cr_assert_eq(count_of(code, "\tatom."), 5);
    const char *done = code;
    for (const char *atom; (atom = strstr(done, "\tatom."));) {
        const char *before = strstr(done, "fence.acq_rel.gpu"),
                   *after = strstr(atom, "fence.acq_rel.gpu");
        cr_assert(before && before < atom && after, "%s", code);
        done = after + 1;
    }
}

Test(code, rows_of_whole_words_are_still_copied_asynchronously) {
    const char *source = product("@tensorcore @aligned(M = 128, N = 2, D = 2)", "f16", 32);
    cr_assert_gt(source_emits(source, "sm_80", "cp.async.ca.shared.global"), 0);
    cr_assert_eq(source_emits(source, "sm_80", "st.shared"), 0);
}

Test(code, halves_of_a_long_row_come_from_registers) {
    const char *body = "var x = X[r :+ 8, :]; Y[r :+ 8, :2048] = x[:, :2048] * x[:, 2048:]";
    cr_assert_eq(source_compile(on_rows("", 4096, body), "sm_80", EMIT_ASM).plan.shared_bytes, 0);
}

Test(code, a_name_that_ptx_reserves_gets_a_suffix) {
    Artifact artifact =
        source_compile("kernel WARP_SZ(y: tensor<f32>[1]) { y[0] = 1 }", "sm_80", EMIT_ASM);
    cr_assert_str_eq(artifact.plan.symbol, "WARP_SZ_kernel");
    cr_assert_not_null(strstr(artifact.code, ".entry WARP_SZ_kernel("));
}
