/* What each attribute does to the code or to the launch. */
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "tests/unit/gpu/kernels.h"

TestSuite(attributes, .fini = source_clean_up);

static Artifact ptx(const char *source) {
    return source_compile(source, "sm_80", EMIT_ASM);
}

static void expect_left_out(const char *source, const char *reason) {
    Artifact artifact;
    cr_assert_eq(source_try(source, "sm_80", EMIT_ASM, NULL, &artifact), -ENOSPC);
    cr_assert_not_null(strstr(diag.message, reason), "%s", diag.message);
}

#define COPY "Y[r :+ 8, :] = X[r :+ 8, :]"

Test(attributes, autotune_s_constants_reach_other_attributes) {
    cr_assert_eq(ptx(on_rows("@autotune(W in [2, 8]) @launch(32 * W)", 64, COPY)).plan.threads, 64);
}

Test(attributes, launch_sets_the_block_and_its_bounds) {
    Artifact plain = ptx(on_rows("", 64, COPY)),
             bound = ptx(on_rows("@launch(96, 2, 64)", 64, COPY));
    cr_assert(plain.plan.threads == 256 && !strstr(plain.code, ".maxnreg"));
    cr_assert_eq(bound.plan.threads, 96);
    cr_assert(strstr(bound.code, ".reqntid 96") && strstr(bound.code, ".minnctapersm 2") &&
              strstr(bound.code, ".maxnreg 64"));
}

Test(attributes, aligned_leaves_only_unpredicated_wide_accesses) {
    const char *ragged = ptx(product("", "f32", 16)).code,
               *aligned = ptx(product(ALIGNED, "f32", 16)).code;
    cr_assert(count_of(ragged, " st.global.b32") > 0 && count_of(ragged, "cp.async.ca") > 0);
    cr_assert_eq(count_of(aligned, "st.global"), count_of(aligned, "\tst.global.v4"));
    cr_assert_eq(count_of(aligned, "cp.async.ca"), 0);
}

Test(attributes, pipeline_s_loads_are_a_ring_with_one_barrier_a_trip) {
    Artifact artifact = ptx(product("@pipeline " ALIGNED, "f32", 16));
    cr_assert_eq(artifact.plan.shared_bytes, 3 * 2 * 128 * 16 * 4);
    cr_assert_eq(count_of(artifact.code, "cp.async.wait_group \t1"), 1);
    cr_assert_eq(count_of(artifact.code, "bar.sync"), 1);
}

Test(attributes, padstage_pads_each_row_by_16_bytes) {
    Artifact artifact = ptx(product("@padstage @dynshared " ALIGNED, "f32", 16));
    cr_assert_eq(artifact.plan.shared_bytes, 3 * (128 * (64 + 16) + 16 * (512 + 16)));
}

Test(attributes, dynshared_lifts_the_limit_and_moves_the_size_to_the_launch) {
    Artifact fixed = ptx(product("", "f32", 32)), sized = ptx(product("@dynshared", "f32", 32));
    cr_assert(!fixed.plan.dynamic_shared && !strstr(fixed.code, ".extern .shared"));
    cr_assert_eq(fixed.plan.shared_bytes, 32 << 10, "the default shrinks to one stage");
    cr_assert(sized.plan.dynamic_shared && strstr(sized.code, ".extern .shared"));
    cr_assert_eq(sized.plan.shared_bytes, 96 << 10);
    expect_left_out(product("", "f32", 64), "the limit is 49152 without @dynshared");
    expect_left_out(product("@dynshared", "f32", 256), "but sm_80 has 166912");
}

Test(attributes, stages_that_are_asked_for_do_not_shrink) {
    Bindings schedule = {0};
    Artifact artifact;
    bindings_set(&schedule, &arena, "stages", 2);
    cr_assert_eq(source_try(product("", "f32", 32), "sm_80", EMIT_ASM, &schedule, &artifact),
                 -ENOSPC);
}

Test(attributes, registers_keeps_a_factor_out_of_shared_memory) {
    int64_t staged = ptx(attention("@tensorcore")).plan.shared_bytes;
    cr_assert_eq(ptx(attention("@tensorcore @registers(q)")).plan.shared_bytes,
                 staged - 64 * 64 * 2);
}

Test(attributes, registers_leaves_out_a_variant_that_cannot) {
    ptx(product("@registers(t)", "f32", 16));
    expect_left_out(product("@registers(t) @launch(64)", "f32", 16),
                    "@registers(t): the f32[128, 128] tile takes 256");
    expect_left_out(product("@registers(t) @launch(256, 1, 64)", "f32", 16),
                    "thread's 64 registers");
    expect_left_out(attention("@registers(q)"),
                    "@registers(q): a dot reads this factor from shared");
}

Test(attributes, shared_writes_a_tile_once_however_often_it_is_sliced) {
    const char *body = "var t = X[r :+ 8, :]; var u = t[:, 0 :+ 1]\n"
                       "for i in range(0, M) { u += t[:, i :+ 1] * t[:, M - i :+ 1] }\n"
                       "Y[r :+ 8, 0 :+ 1] = u";
    cr_assert_eq(count_of(ptx(on_rows("", 128, body)).code, "st.shared"), 3);
    Artifact artifact = ptx(on_rows("@shared(t)", 128, body));
    cr_assert(count_of(artifact.code, "st.shared") == 1 &&
              count_of(artifact.code, "bar.sync") == 1);
    cr_assert_eq(artifact.plan.shared_bytes, 8 * 128 * 4);
}

Test(attributes, shared_carries_a_tile_through_a_loop_in_one_place) {
    const char *body =
        "var t = X[r :+ 8, :]; for i in range(0, M) { t *= X[i :+ 8, :] }; Y[r :+ 8, :] = t";
    cr_assert_eq(ptx(on_rows("", 128, body)).plan.shared_bytes, 0);
    cr_assert_eq(ptx(on_rows("@shared(t)", 128, body)).plan.shared_bytes, 8 * 128 * 4);
}

Test(attributes, tensorcore_picks_the_instruction_for_the_type_and_the_target) {
    static const char *const rows[][4] = {
        {"@tensorcore", "f16", "sm_80", "mma.sync.aligned.m16n8k16.row.col.f32.f16"},
        {"@tensorcore", "f32", "sm_89", "mma.sync.aligned.m16n8k16.row.col.f32.f16"},
        {"@tensorcore @dynshared", "bf16", "sm_90",
         "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16"},
        {"@tensorcore(sync)", "f16", "sm_90", "mma.sync.aligned.m16n8k16.row.col.f32.f16"},
        {"@tensorcore(sync)", "bf16", "sm_80", "mma.sync.aligned.m16n8k16.row.col.f32.bf16"},
        {"@tensorcore", "i8", "sm_80", "mma.sync.aligned.m16n8k32.row.col.s32.s8"},
        {"@tensorcore", "f16", "sm_75", "mma.sync.aligned.m16n8k8.row.col.f32.f16"},
        {"@tensorcore", "i8", "sm_75", "mma.sync.aligned.m8n8k16.row.col.s32.s8"},
        {"@tensorcore(tf32)", "f32", "sm_80", "mma.sync.aligned.m16n8k8.row.col.f32.tf32"},
        {"@tensorcore(bf16)", "f32", "sm_80", "mma.sync.aligned.m16n8k16.row.col.f32.bf16"},
        {"@tensorcore", "f8e4m3", "sm_89", "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3"},
        {"@tensorcore", "f8e5m2", "sm_120", "mma.sync.aligned.m16n8k32.row.col.f32.e5m2.e5m2"},
        {"@tensorcore", "f8e4m3", "sm_90", "k32.f32.e4m3.e4m3"},
        {"@tensorcore", "f8e4m3", "sm_86", "mma.sync.aligned.m16n8k16.row.col.f32.f16"},
        {"@tensorcore(wmma)", "f16", "sm_75", "wmma.mma.sync"},
        {"@tensorcore(wmma)", "bf16", "sm_80", "wmma.mma.sync"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *attributes = arena_format(&arena, "%s " ALIGNED, rows[i][0]);
        Artifact artifact =
            source_compile(product(attributes, rows[i][1], 32), rows[i][2], EMIT_ASM);
        cr_assert(strstr(artifact.code, rows[i][3]) &&
                      !(artifact.note && strstr(artifact.note, "FMA")),
                  "%s", rows[i][3]);
    }
    cr_assert_eq(source_emits(product(ALIGNED, "f16", 8), "sm_80", "mma."), 0);
}

Test(attributes, tensorcore_says_when_it_falls_back) {
    cr_assert_str_eq(
        ptx(product("@tensorcore " ALIGNED, "f16", 4)).note,
        "the dot on line 6 uses FMA: its tiles are smaller than the 16 x 8 x 16 of mma.sync");
    cr_assert_str_eq(
        source_compile(product("@tensorcore " ALIGNED, "bf16", 16), "sm_75", EMIT_ASM).note,
        "the dot on line 6 uses FMA: sm_75 has no matrix instruction for bf16 and bf16");
}

Test(attributes, persistent_fills_the_device_once) {
    Artifact artifact = ptx(on_rows("@persistent", 64, COPY));
    Bindings shape = {0};
    Launch launch;
    bindings_set(&shape, &arena, "M", 100000);
    cr_assert_eq(plan_resolve(&artifact.plan, &shape, 264, &diag, &launch), 0);
    cr_assert(artifact.plan.cooperative && launch.grid[0] == 264);
    cr_assert_not(ptx(on_rows("", 64, COPY)).plan.cooperative);
}

Test(attributes, cluster_changes_nothing_on_one_device) {
    cr_assert_str_eq(ptx(on_rows("@autotune(T in [8]) @cluster(T in [64, 128])", 64, COPY)).code,
                     ptx(on_rows("", 64, COPY)).code);
}
