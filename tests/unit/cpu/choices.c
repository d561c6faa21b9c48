/* Which instructions, passes and knobs a kernel gets on a CPU. */
#include <criterion/criterion.h>
#include <string.h>

#include "compiler/cpu/fusion.h"
#include "compiler/target/schedule.h"
#include "tests/unit/cpu/source.h"

TestSuite(choices, .fini = source_clean_up);

static const char *product(const char *attributes, const char *factors, const char *epilogue) {
    return arena_format(
        &arena,
        "%s @aligned(M = 6, N = 64, D = 16)\n"
        "kernel k(P: tensor<%s>[M, D], Q: tensor<%s>[D, N], R: tensor<f32>[M, N]) {\n"
        "  let i = ctx.block.x * 6; let j = ctx.block.y * 64\n"
        "  var t: tile<%s>[6, 64] = 0\n"
        "  for d in range(0, D, 16) { t += dot(P[i :+ 6, d :+ 16], Q[d :+ 16, j :+ 64]) }\n"
        "  R[i :+ 6, j :+ 64] = %s\n"
        "}",
        attributes, factors, factors, streq(factors, "i8") ? "i32" : "f32", epilogue);
}

static const char *on_a_row(const char *attributes, const char *result) {
    return arena_format(&arena,
                        "%s kernel k(X: tensor<f32>[M, 512], Y: tensor<f32>[M, 512]) {\n"
                        "  let x = X[ctx.block.x, :]; let y = Y[ctx.block.x, :]; let e = exp(x)\n"
                        "  y[:, :] = %s\n}",
                        attributes, result);
}

static int count_set(const bool *flags, int count) {
    int set = 0;
    for (int i = 0; i < count; i++)
        set += flags[i];
    return set;
}

static int stored_outside_loops(const char *source) {
    IrKernel *kernel = source_lower(source);
    Fusion fusion = fusion_plan(&arena, kernel);
    int count = 0;
    vec_each (op, &kernel->body->ops)
        count += (*op)->results.count > 0 && fusion.stored[ir_result(*op)->id];
    return count;
}

static bool searches(const char *source, const char *name) {
    Choices knobs = schedule_knobs(&arena, source_lower(source), target_host());
    vec_each (knob, &knobs)
        if (streq(knob->name, name))
            return true;
    return false;
}

Test(choices, a_product_is_stored_only_if_its_sums_are_read_out_of_step) {
    cr_assert_eq(stored_outside_loops(product("", "f32", "tanh(t) * t + R[i :+ 6, j :+ 64]")), 0);
    cr_assert_eq(stored_outside_loops(product("", "f32", "t / rowsum(t)")), 2);
}

Test(choices, a_reduction_makes_the_tile_that_it_reads_first) {
    IrKernel *kernel = source_lower(on_a_row("", "e / rowsum(e)"));
    cr_assert_eq(count_set(fusion_plan(&arena, kernel).made_by_reader, kernel->n_values), 1);
}

Test(choices, narrow_factors_get_the_instructions_of_the_target) {
    static const char *const rows[][5] = {
        {"x86-64-v3", "", "i8", "vpmaddwd", "vpmulld"},
        {"x86-64-v3-vnni", "", "i8", "vpdpbusd", "zmm"},
        {"x86-64-v4-vnni", "", "i8", "vpdpbusd\t%zmm", "vpmaddwd"},
        {"x86-64-v4-bf16", "@tensorcore", "bf16", "vdpbf16ps\t%zmm", "vfmadd"},
        {"x86-64-v4-bf16", "", "bf16", "vfmadd", "vdpbf16ps"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *const *row = rows[i];
        const char *code = source_compile(product(row[1], row[2], "t"), row[0], EMIT_ASM).code;
        cr_expect(strstr(code, row[3]) && !strstr(code, row[4]), "%s on %s", row[2], row[0]);
    }
}

Test(choices, only_an_output_that_is_never_read_may_pass_the_caches) {
    cr_assert(source_emits(on_a_row("", "x * 2"), "x86-64-v3", "movnt"));
    cr_assert(source_emits(on_a_row("", "x * 2"), "x86-64-v3", "sfence"));
    cr_assert_not(source_emits(on_a_row("", "x + y"), "x86-64-v3", "movnt"));
}

/* Lines that come in small pieces cost an Ice Lake half of its bandwidth. */
Test(choices, streaming_stores_are_as_wide_as_the_registers) {
    cr_assert(source_emits(on_a_row("", "x * 2"), "x86-64-v3", "vmovntps\t%ymm"));
    cr_assert(source_emits(on_a_row("", "x * 2"), "x86-64-v4", "vmovntps\t%zmm"));
}

static int prefetches(int width, int runs) {
    const char *source = arena_format(&arena,
                                      "kernel k(X: tensor<f32>[M, %d], Y: tensor<f32>[M, 1]) {\n"
                                      "  Y[ctx.block.x, :] = rowsum(X[ctx.block.x, :])\n}",
                                      width);
    Bindings schedule = {0};
    bindings_set(&schedule, &arena, "fetch_ahead", runs);
    Artifact artifact;
    cr_assert_eq(source_try(source, "x86-64-v4", EMIT_ASM, &schedule, &artifact), 0);
    return count_of(artifact.code, "\tprefetch");
}

Test(choices, a_lone_pass_fetches_ahead_only_in_several_pages_at_once) {
    cr_assert_eq(prefetches(4096, 4), 4);
    cr_assert_eq(prefetches(4096, 1), 0);
    cr_assert_eq(prefetches(1024, 4), 0);
}

Test(choices, four_bits_become_a_float_by_a_lookup) {
    const char *nibble = on_a_row("", "f32((i32(x) & 15) - 8)");
    cr_assert(source_emits(nibble, "x86-64-v4", "vperm"));
    cr_assert_not(source_emits(nibble, "x86-64-v4", "vcvtdq2ps"));
    cr_assert_not(source_emits(on_a_row("", "f32(i32(x) & 16)"), "x86-64-v4", "vperm"));
}

Test(choices, exp_scales_natively_within_the_vector_width) {
    cr_assert(source_emits(on_a_row("", "e"), "x86-64-v4", "vscalefps\t%zmm"));
    const char *code = source_compile(on_a_row("@vector(256)", "e"), "x86-64-v4", EMIT_ASM).code;
    cr_assert(strstr(code, "vscalefps\t%ymm") && !strstr(code, "zmm"));
}

Test(choices, only_knobs_that_can_matter_are_searched) {
    const char *gemm = product("", "f32", "t"), *row = on_a_row("", "e");
    cr_assert(searches(gemm, "pack_b") && searches(gemm, "swap_blocks"));
    cr_assert_not(searches(gemm, "stream_stores") || searches(gemm, "pair_bf16"));
    cr_assert_not(searches(product("", "f16", "t"), "pack_b"));
    cr_assert(searches(row, "stream_stores"));
    cr_assert_not(searches(row, "k_depth") || searches(row, "swap_blocks"));
}

/* Other shapes share one compilation, so their code must not differ. */
Test(choices, only_a_shape_that_leaves_a_few_vectors_gets_code_of_its_own) {
    IrKernel *kernel = source_lower(
        "kernel k(P: tensor<f32>[M, 64], Q: tensor<f32>[64, N], R: tensor<f32>[M, N]) {\n"
        "  let i = ctx.block.x * 32; let j = ctx.block.y * 32\n"
        "  R[i :+ 32, j :+ 32] = dot(P[i :+ 32, :], Q[:, j :+ 32])\n}");
    Bindings shape = {0};
    CompileOptions options = {target_host(), .emit = EMIT_BIN, .shape = &shape};
    Artifact general, tuned;
    cr_assert_eq(compile_kernel(kernel, &options, &diag, &general), 0);
    for (int columns = 4; columns <= 5; columns++) {
        bindings_set(&shape, &arena, "N", columns);
        cr_assert_eq(compile_kernel(kernel, &options, &diag, &tuned), 0);
        cr_expect_eq(streq(tuned.plan.symbol, general.plan.symbol), columns == 5);
        cr_expect_eq(schedule_heeds_shape(kernel, target_host(), &shape), columns == 4);
    }
    /* Two rows are few, but Q does not lie along the depth. */
    bindings_set(&shape, &arena, "M", 2);
    cr_assert_eq(compile_kernel(kernel, &options, &diag, &tuned), 0);
    cr_expect_str_eq(tuned.plan.symbol, general.plan.symbol);
}

Test(choices, micro_kernels_can_have_line_info) {
    Artifact artifact;
    CompileOptions options = {target_host(), .emit = EMIT_ASM, .line_info = true};
    cr_assert_eq(
        compile_kernel(source_lower(product("", "f32", "t * 2")), &options, &diag, &artifact), 0,
        "%s", diag.message);
    cr_assert_not_null(strstr(artifact.code, "\t.loc\t"));
}
