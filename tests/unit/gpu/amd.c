/* The shape of the code for AMD's GPUs, and what each attribute does to it. */
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "tests/unit/gpu/kernels.h"

TestSuite(amd, .fini = source_clean_up);

#define COPY "Y[r :+ 8, :] = X[r :+ 8, :]"
#define ON_UNITS "@tensorcore @dynshared " ALIGNED

static const char *assembly(const char *source, const char *target) {
    return source_compile(source, target, EMIT_ASM).code;
}

static CodeResources resources(const char *source, const char *target) {
    return source_compile(source, target, EMIT_BIN).resources;
}

Test(amd, the_gemm_has_wide_accesses_and_no_spills) {
    static const char *const rows[][4] = {
        {"gfx942", "v_mfma_f32_16x16x16_f16", "global_load_dwordx4", "ds_read_b128"},
        {"gfx1100", "v_wmma_f32_16x16x16_f16", "global_load_b128", "ds_load_b128"}};
    const char *source = product(ON_UNITS, "f16", 32);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *code = assembly(source, rows[i][0]);
        cr_assert_eq(count_of(code, rows[i][1]),
                     8 * 8 * 2 / (256 / target_named(rows[i][0])->warp_lanes));
        cr_assert(count_of(code, rows[i][2]) == 2 * 4 && count_of(code, "global_load") == 2 * 4);
        cr_assert_eq(count_of(code, rows[i][3]),
                     count_of(code, "ds_read") + count_of(code, "ds_load"));
        cr_assert_eq(count_of(code, "global_store"), 64 * 4 / 16);
        cr_assert(!strstr(code, "v_accvgpr") && !strstr(code, "ds_write_b16") &&
                  !strstr(code, "ds_store_b16"));
        CodeResources used = resources(source, rows[i][0]);
        cr_assert(used.vgprs > 64 && used.vgprs <= 168 && used.sgprs > 0, "%d", used.vgprs);
        cr_assert(used.vgpr_spills == 0 && used.sgpr_spills == 0 && used.scratch_bytes == 0);
    }
}

/* LLVM turns the loop so that its products come first and the next trip's loads last. */
Test(amd, nothing_waits_for_the_loads_that_run_ahead_until_the_products_are_done) {
    const char *sources[] = {product(ON_UNITS, "f16", 32), product("@tensorcore", "f16", 32)};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const char *code = assembly(sources[i], "gfx1100");
        const char *barrier = strstr(code, "s_barrier"), *last = barrier, *load = barrier;
        for (const char *next; (next = strstr(last + 1, "v_wmma"));)
            last = next;
        cr_assert(strstr(barrier, "vmcnt") > last && !strstr(code, "buffer_gl0_inv"));
        while ((load = strstr(load + 1, "global_load_b128"))) {
            const char *wait = strstr(load, "vmcnt"), *label = strstr(load, "\n.LBB");
            cr_assert(!wait || wait > label, "%.600s", load);
        }
    }
}

Test(amd, a_third_stage_trades_shared_memory_for_a_barrier) {
    for (int stages = 2; stages <= 3; stages++) {
        Bindings schedule = {0};
        Artifact artifact;
        bindings_set(&schedule, &arena, "stages", stages);
        cr_assert_eq(
            source_try(product(ON_UNITS, "f16", 32), "gfx942", EMIT_ASM, &schedule, &artifact), 0);
        cr_assert_eq(artifact.plan.shared_bytes, (stages - 1) * 2 * 128 * 32 * 2);
        cr_assert_eq(count_of(artifact.code, "s_barrier"), 4 - stages);
    }
}

Test(amd, attention_s_second_product_takes_the_first_from_registers) {
    static const char *const targets[] = {"gfx942", "gfx950", "gfx1201", "gfx1250"};
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        cr_assert_eq(source_compile(attention("@tensorcore @registers(q)"), targets[i], EMIT_LLVM)
                         .plan.shared_bytes,
                     2 * 64 * 64 * 2, "%s has more than K and V there", targets[i]);
}

static const char *small_product(const char *attributes, const char *elem, int depth) {
    return arena_format(
        &arena,
        "%1$s @launch(64) @grid(1) kernel k(P: tensor<%2$s>[16, %3$d], Q: tensor<%2$s>[%3$d, 16],\n"
        "  R: tensor<f64>[16, 16]) { R[:, :] = f64(dot(P[:, :], Q[:, :])) }",
        attributes, elem, depth);
}

Test(amd, tensorcore_picks_the_instruction_for_the_type_the_depth_and_the_target) {
    static const struct {
        const char *target, *attribute, *elem;
        int depth;
        const char *instruction;
    } rows[] = {
        {"gfx90a", "", "bf16", 16, "v_mfma_f32_16x16x16bf16_1k"},
        {"gfx90a", "", "i8", 64, "v_mfma_i32_16x16x16i8"},
        {"gfx90a", "", "f64", 8, "v_mfma_f64_16x16x4f64"},
        {"gfx942", "(wmma)", "f32", 16, "v_mfma_f32_16x16x16_f16"},
        {"gfx9-4-generic", "", "i8", 32, "v_mfma_i32_16x16x32_i8"},
        {"gfx950", "", "f16", 16, "v_mfma_f32_16x16x16_f16"},
        {"gfx950", "", "f16", 32, "v_mfma_f32_16x16x32_f16"},
        {"gfx950", "", "bf16", 64, "v_mfma_f32_16x16x32_bf16"},
        {"gfx950", "", "i8", 64, "v_mfma_i32_16x16x64_i8"},
        {"gfx942", "(tf32)", "f32", 8, "v_mfma_f32_16x16x8_xf32"},
        {"gfx9-4-generic", "", "tf32", 8, "v_mfma_f32_16x16x4_f32"},
        {"gfx1250", "(tf32)", "f32", 4, "v_wmma_f32_16x16x4_f32"},
        {"gfx942", "", "f8e4m3", 32, "v_mfma_f32_16x16x16_f16"},
        {"gfx950", "", "f8e4m3", 32, "v_mfma_f32_16x16x32_fp8_fp8"},
        {"gfx1201", "", "f8e5m2", 16, "v_wmma_f32_16x16x16_bf8_bf8"},
        {"gfx1250", "", "f8e4m3", 64, "v_wmma_f32_16x16x64_fp8_fp8"},
        {"gfx11-generic", "(sync)", "bf16", 16, "v_wmma_f32_16x16x16_bf16"},
        {"gfx1100", "", "u8", 16, "v_wmma_i32_16x16x16_iu8"},
        {"gfx12-generic", "", "i8", 32, "v_wmma_i32_16x16x16_iu8"},
        {"gfx1250-a0", "", "f16", 32, "v_wmma_f32_16x16x32_f16"},
        {"gfx1250", "", "bf16", 32, "v_wmma_f32_16x16x32_bf16"},
        {"gfx1250", "", "u8", 64, "v_wmma_i32_16x16x64_iu8"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *source = small_product(arena_format(&arena, "@tensorcore%s", rows[i].attribute),
                                           rows[i].elem, rows[i].depth);
        for (int lanes = 32; lanes <= 64; lanes *= 2) {
            Target *target = target_named(rows[i].target);
            if (target_set_lanes(target, lanes, &diag) < 0)
                continue;
            Artifact artifact = compile_for(source, target, EMIT_ASM);
            cr_expect(strstr(artifact.code, rows[i].instruction) && !artifact.note, "row %zu", i);
            cr_expect_not_null(
                strstr(artifact.code, arena_format(&arena, ".wavefront_size: %d", lanes)));
        }
    }
    cr_assert_eq(source_emits(small_product("", "f16", 16), "gfx942", "v_mfma"), 0);
}

Test(amd, tensorcore_says_when_it_falls_back) {
    static const char *const rows[][3] = {
        {"gfx10-3-generic", "f16", "gfx10-3-generic has no matrix instruction for f16 and f16"},
        {"gfx942", "u8", "gfx942 has no matrix instruction for u8 and u8"},
        {"gfx1250", "f16", "smaller than the 16 x 16 x 32 of WMMA"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *note =
            source_compile(small_product("@tensorcore", rows[i][1], 16), rows[i][0], EMIT_LLVM)
                .note;
        cr_expect(note && strstr(note, rows[i][2]), "%s", rows[i][2]);
    }
}

Test(amd, launch_sets_the_block_which_is_at_least_a_wave) {
    const char *source = on_rows("@launch(32)", 64, COPY);
    cr_assert_eq(source_compile(source, "gfx1100", EMIT_LLVM).plan.threads, 32);
    Artifact artifact = source_compile(source, "gfx942", EMIT_ASM);
    cr_assert(artifact.plan.threads == 64 && strstr(artifact.code, "max_flat_workgroup_size: 64"));
}

Test(amd, launch_s_bounds_cap_the_registers) {
    static const char *const targets[] = {"gfx942", "gfx1100"};
    const char *body = "var x = X[r :+ 8, :]; Y[r :+ 8, :] = x * rowsum(x)";
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        cr_assert_gt(resources(on_rows("", 4096, body), targets[i]).vgprs, 128);
        CodeResources capped = resources(on_rows("@launch(256, 1, 120)", 4096, body), targets[i]);
        cr_assert_leq(capped.vgprs, 120, "%s", targets[i]);
        CodeResources crowded = resources(on_rows("@launch(256, 6)", 4096, body), targets[i]);
        cr_assert_leq(crowded.vgprs * 256 * 6, target_named(targets[i])->block_registers);
    }
}

Test(amd, dynshared_leaves_the_lds_to_the_launch) {
    const char *body = "var t = X[r :+ 8, :]; Y[r :+ 8, :] = t[:, 1 :+ 64]";
    Artifact fixed = source_compile(on_rows("", 64, body), "gfx942", EMIT_BIN),
             sized = source_compile(on_rows("@dynshared", 64, body), "gfx942", EMIT_BIN);
    cr_assert(fixed.resources.lds_bytes == 8 * 64 * 4 && !fixed.plan.dynamic_shared);
    cr_assert(sized.resources.lds_bytes == 0 && sized.plan.shared_bytes == 8 * 64 * 4);
    const char *deep = product("@dynshared", "f32", 128);
    cr_assert_eq(source_try(deep, "gfx942", EMIT_LLVM, NULL, &sized), -ENOSPC);
    cr_assert_not_null(strstr(diag.message, "but gfx942 has 65536"), "%s", diag.message);
}

Test(amd, a_float_atomic_is_one_instruction) {
    const char *source = "@grid(4) kernel k(s: tensor<f32>[1]) { atomic_add(s, 0, 1.5) }";
    cr_assert_eq(source_emits(source, "gfx90a", "global_atomic_add_f32"), 1);
    cr_assert_eq(source_emits(source, "gfx1100", "global_atomic_add_f32"), 1);
}

Test(amd, the_first_stepping_of_gfx1250_gets_no_lds_access_with_two_addresses) {
    const char *source = product("@tensorcore @padstage " ALIGNED, "f16", 32);
    cr_assert_gt(source_emits(source, "gfx1250", "_2addr"), 0);
    cr_assert_eq(source_emits(source, "gfx1250-a0", "_2addr"), 0);
}
