/* Target IDs, narrowed copies of rows, and what the back end does with their limits. */
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "tests/unit/gpu/kernels.h"

TestSuite(targets, .fini = source_clean_up);

#define FILL "Y[r :+ 8, :] = 1.0"

static const char *id_of(const Target *target) {
    CLEANUP(text_done) Text id = {0};
    target_print_id(target, &id);
    return arena_strdup(&arena, id.data);
}

static void expect_error(int r, int wanted, const char *words) {
    cr_expect_eq(r, wanted, "%s", words);
    cr_expect_not_null(strstr(diag_message(&diag), words), "%s", diag_message(&diag));
}

static Target *limited(const char *name, const char *limit, int64_t value) {
    Target *target = target_named(name);
    int index = 0;
    while (!streq(target_limit_name(index), limit))
        index++;
    cr_assert_eq(target_lower_limit(target, index, value, &diag), 0, "%s", diag.message);
    return target;
}

Test(targets, an_id_is_read_in_any_order_and_letter_case) {
    Target *target = target_named("GFX942:xnack-:SRAMECC+");
    cr_assert_str_eq(target->name, "gfx942:sramecc+:xnack-");
    cr_assert_str_eq(id_of(target), target->name);
    cr_assert_str_eq(target_named("gfx1250-a0:xnack+")->name, "gfx1250-a0:xnack+");
    cr_assert_str_eq(id_of(target_named("gfx1250-a0")), "gfx1250");
}

Test(targets, a_bad_id_is_refused_with_its_cause) {
    static const char *const rows[][2] = {
        {"gfx1100:sramecc+", "gfx1100 does not have the feature sramecc"},
        {"sm_80:xnack-", "sm_80 does not have the feature xnack"},
        {"gfx942:ecc+", "there is no feature \"ecc\""},
        {"gfx942:xnack", "ends in + or -"},
        {"gfx942:", "ends in + or -"},
        {"gfx942:xnack+-", "ends in + or -"},
        {"gfx942:xnack+:xnack-", "xnack cannot be both on and off"},
    };
    Target *target;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_error(target_select(&arena, rows[i][0], &diag, &target), -EINVAL, rows[i][1]);
    expect_error(target_select(&arena, "gfx9999:xnack+", &diag, &target), -ENOENT, "\"gfx9999\"");
    expect_error(target_select(&arena, "gfx1101 gfx1102", &diag, &target), -ENOENT, "gfx1201");
}

Test(targets, a_processor_without_a_row_has_its_family_s_limits_and_code_of_its_own) {
    Target *target = target_named("gfx1151");
    cr_assert_eq(target->block_registers, target_named("gfx11-generic")->block_registers);
    cr_assert_eq(target_set_code_object_version(target, 5, &diag), 0);
    const char *code = compile_for(on_rows("", 8, FILL), target, EMIT_ASM).code;
    cr_assert(strstr(code, "amdhsa--gfx1151\"") && strstr(code, "code_object_version 5"));
}

Test(targets, a_copy_cannot_allow_more_than_its_row) {
    Target *target = target_named("gfx942");
    for (int i = 0; target_limit_name(i); i++) {
        int64_t most = target_limit(target, i);
        if (most < INT64_MAX)
            expect_error(target_lower_limit(target, i, most + 1, &diag), -EINVAL,
                         target_limit_name(i));
        expect_error(target_lower_limit(target, i, -1, &diag), -EINVAL, target_limit_name(i));
        cr_assert_eq(target_limit(target, i), most);
    }
    expect_error(target_set_lanes(target, 32, &diag), -EINVAL, "must be 64 on gfx942");
    expect_error(target_set_lanes(target_named("gfx1100"), 96, &diag), -EINVAL, "32 or 64");
    expect_error(target_set_code_object_version(target, 3, &diag), -EINVAL, "4, 5 or 6");
    expect_error(target_set_code_object_version(target_named("gfx12-generic"), 5, &diag), -EINVAL,
                 "needs code object version 6");
}

Test(targets, a_copy_comes_back_from_json_whole) {
    Target *target = target_named("gfx1250-a0:sramecc-"), *back;
    for (int i = 0; target_limit_name(i); i++)
        cr_assert_eq(target_lower_limit(target, i, 100 + i, &diag), 0);
    target->name = "mine";
    target->export_symbol = "entry";
    target->contract_set_key = "set";
    target->contract_feature_bits = 5;
    target->amd.code_object_version = 5;
    json_auto_t *json = target_to_json(target);
    cr_assert_eq(target_from_json(&arena, json, &diag, &back), 0, "%s", diag.message);
    for (int i = 0; target_limit_name(i); i++)
        cr_assert_eq(target_limit(back, i), 100 + i);
    cr_assert(streq(back->name, "mine") && streq(back->export_symbol, "entry") &&
              streq(back->contract_set_key, "set") && back->contract_feature_bits == 5);
    cr_assert(streq(id_of(back), "gfx1250:sramecc-") && back->amd.code_object_version == 5);
    cr_assert_str_eq(back->llvm_features, target->llvm_features);
}

Test(targets, limits_on_a_block_leave_variants_out) {
    Artifact artifact;
    const char *source = product("@dynshared", "f32", 16);
    expect_error(try_for(source, limited("gfx942", "max_workgroup_storage_bytes", 1024), EMIT_ASM,
                         &artifact),
                 -ENOSPC, "but gfx942 has 1024");
    expect_error(
        try_for(source, limited("gfx942", "max_flat_workgroup_size", 128), EMIT_ASM, &artifact),
        -ENOSPC, "a block has 256 threads, but the limit on gfx942 is 128");
    expect_error(
        try_for(source, limited("gfx942", "max_workgroup_size_x", 255), EMIT_ASM, &artifact),
        -ENOSPC, "is 255");
    expect_error(try_for(on_rows("@grid(1, 9)", 8, FILL),
                         limited("gfx942", "max_workgroup_count_y", 8), EMIT_ASM, &artifact),
                 -ENOSPC, "a grid of 9 blocks is past the limit of 8");
}

static int resolve(const LaunchPlan *plan, int64_t rows, Launch *ret_launch) {
    Bindings shape = {0};
    bindings_set(&shape, &arena, "M", rows);
    return plan_resolve(plan, &shape, 304, &diag, ret_launch);
}

Test(targets, limits_on_a_grid_refuse_the_first_shape_past_them) {
    const struct {
        const Target *target;
        int64_t most_blocks;
    } rows[] = {{target_named("gfx942"), UINT32_MAX / 256},
                {limited("gfx942", "max_workgroup_count_x", 10), 10},
                {limited("gfx942", "max_grid_size_x", 1000), 3},
                {limited("gfx942", "max_flat_grid_size", 1024), 4}};
    Launch launch;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        LaunchPlan plan = compile_for(on_rows("", 8, FILL), rows[i].target, EMIT_LLVM).plan;
        cr_assert_eq(resolve(&plan, 8 * rows[i].most_blocks, &launch), 0, "%s", diag.message);
        expect_error(resolve(&plan, 8 * rows[i].most_blocks + 1, &launch), -EINVAL, "the limit of");
    }
    LaunchPlan plan = compile_for(on_rows("@persistent", 8, FILL), rows[1].target, EMIT_LLVM).plan;
    cr_assert(resolve(&plan, 8000, &launch) == 0 && launch.grid[0] == 10);
}
