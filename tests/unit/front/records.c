/* Target records. */
#include "compiler/front/records.h"

#include <errno.h>
#include <string.h>

#include "compiler/target/record.h"
#include "tests/unit/front/harness.h"

#define KERNEL "@launch(64) kernel k(y: tensor<f32>[N]) { y[ctx.block.x * 64 :+ 64] = 1.0 }\n"

static TargetRecords records_of(const char *text) {
    CLEANUP(diag_done) Diag diag = {0};
    TargetRecords records;
    cr_assert_eq(records_parse(test_arena(), text, strlen(text), &diag, &records), 0, "%s",
                 diag_message(&diag));
    return records;
}

static const Target *target_of(const char *text) {
    return records_of(text).items[0]->target;
}

Test(records, stand_anywhere_in_a_file_and_change_no_id) {
    const Kernel *kernel = checked("amdgpu.target<gfx942> @a\n" KERNEL
                                   "amdgpu.target<gfx11-generic> @b {subgroup_size = 64};");
    cr_expect_str_eq(kernel->id.hex, checked(KERNEL)->id.hex);
    cr_assert_eq(kernel_records(kernel).count, 2);
    cr_expect_eq(kernel_records(kernel).items[1]->target->warp_lanes, 64);
}

Test(records, select_exact_generic_and_overlay_rows_and_target_ids) {
    const Target *row;
    for (int i = 0; (row = target_at(i)); i++)
        if (row->family == FAMILY_AMD)
            cr_expect_str_eq(
                target_of(arena_format(test_arena(), "amdgpu.target<%s> @t", row->name))->name,
                row->name);
    cr_expect_str_eq(target_of("amdgpu.target<GFX942:xnack-> @t {features = [sramecc]}")->name,
                     "gfx942:sramecc+:xnack-");
    cr_expect_str_eq(target_of("amdgpu.target<gfx1151> @strix-halo")->processor, "gfx1151");
}

Test(records, are_read_as_editors_save_them) {
    const Target *target = target_of("\xef\xbb\xbf// Our nodes\r\namdgpu.target<gfx942> @t {\r\n"
                                     "\tmax_workgroup_count_x = 0x10, // few\r\n"
                                     "\tabi = HAL_KERNEL,\r\n}\r\n");
    cr_expect_eq(target->launch.grid_blocks[0], 16);
}

Test(records, every_field_is_read_and_shown) {
    static const char *const fields[] = {
        "codegen_format = \"llvmir\"",
        "artifact_format = \"elf\"",
        "default_pointer_bitwidth = 64",
        "index_bitwidth = 64",
        "offset_bitwidth = 64",
        "max_workgroup_size_x = 512",
        "max_workgroup_size_y = 2",
        "max_workgroup_size_z = 3",
        "max_flat_workgroup_size = 256",
        "max_workgroup_storage_bytes = 4096",
        "subgroup_size = 64",
        "max_grid_size_x = 1000",
        "max_grid_size_y = 1001",
        "max_grid_size_z = 1002",
        "max_flat_grid_size = 1003",
        "max_workgroup_count_x = 10",
        "max_workgroup_count_y = 11",
        "max_workgroup_count_z = 12",
        "memory_space_generic = 0",
        "memory_space_global = 1",
        "memory_space_workgroup = 3",
        "memory_space_constant = 4",
        "memory_space_private = 5",
        "memory_space_host = 4294967295",
        "memory_space_descriptor = 7",
        "abi = \"hal_kernel\"",
        "export_symbol = \"mine\"",
        "linkage = \"default\"",
        "contract_set_key = \"rdna.3\"",
        "contract_feature_bits = -2",
        "code_object_version = 5",
    };
    CLEANUP(text_done) Text source = {0};
    text_puts(&source, "amdgpu.target<gfx1100> @t {");
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        text_printf(&source, "%s,\n", fields[i]);
    text_puts(&source, "features = []}");
    json_auto_t *document = target_describe(target_of(source.data));
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *name = arena_strndup(test_arena(), fields[i], strcspn(fields[i], " "));
        json_auto_t *wanted = json_loads(strchr(fields[i], '=') + 1, JSON_DECODE_ANY, NULL);
        cr_expect(json_equal(json_object_get(document, name), wanted), "%s", fields[i]);
    }
}

Test(records, faults_point_at_their_cause) {
    static const char *const cases[][2] = {
        {"<gfx9999> @t", "1:15: 'gfx9999' is no processor of AMD's"},
        {"<sm_90> @t", "1:15: 'sm_90' is no processor of AMD's"},
        {"<gfx1100:xnack+> @t", "1:15: gfx1100 does not have the feature xnack"},
        {"<gfx942>", "1:22: expected the record's symbol"},
        {"<gfx942> @t {colour = 1}", "1:27: a target record has no field 'colour'"},
        {"<gfx942> @t {subgroup_sise = 64}", "did you mean 'subgroup_size'?"},
        {"<gfx942> @t {kind = gfx942}", "1:27: kind has its own place"},
        {"<gfx942> @t {subgroup_size = 32}", "1:43: subgroup_size must be 64 on gfx942, not 32"},
        {"<gfx942> @t {subgroup_size = 1.5}", "1:43: expected an integer for subgroup_size"},
        {"<gfx942> @t {abi = 1}", "1:33: expected a word for abi"},
        {"<gfx942> @t {abi = hal_kernel, abi = hal_kernel}", "1:45: abi is given twice"},
        {"<gfx942> @t {artifact_format = coff}", "1:45: artifact_format is elf on gfx942"},
        {"<gfx942> @t {memory_space_global = 2}", "1:49: memory_space_global is 1 on gfx942"},
        {"<gfx942> @t {max_workgroup_size_x = 2048}", "must be from 1 to 1024 on gfx942"},
        {"<gfx942> @t {max_grid_size_x = -1}", "1:45: max_grid_size_x must be from 1"},
        {"<gfx942> @t {max_grid_size_x = 0xffffffffffffffff}", "cannot be as large as"},
        {"<gfx942> @t {export_symbol = \"a b\"}", "1:43: export_symbol must be a name"},
        {"<gfx942> @t {export_symbol = a}", "1:43: expected a string in quotes"},
        {"<gfx942> @t {features = [xnack, -xnack]}", "1:46: xnack cannot be both on and off"},
        {"<gfx942> @t {features = [tgsplit]}", "1:39: there is no feature \"tgsplit\""},
        {"<gfx1100> @t {features = [sramecc]}", "1:40: gfx1100 does not have the feature sramecc"},
        {"<gfx11-generic> @t {code_object_version = 5}", "needs code object version 6"},
        {"<gfx942> @t\namdgpu.target<gfx950> @t", "2:24: target @t is already defined on line 1"},
        {"<gfx942> @t {a = 1}\namdgpu.target<gfx950> @u {b = 1}", "2:27: a target record has no"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_contains(
            faults_of(arena_format(test_arena(), "amdgpu.target%s\n%s", cases[i][0], KERNEL)),
            cases[i][1]);
}

Test(records, a_file_that_is_cut_short_is_read_or_refused_with_a_place) {
    static const char text[] =
        "amdgpu.target<gfx9-4-generic:xnack+> @a.b {features = [-sramecc], "
        "export_symbol = \"x\", contract_feature_bits = -1, abi = hal_kernel}";
    for (size_t length = 0; length < sizeof text; length++) {
        CLEANUP(diag_done) Diag diag = {0};
        TargetRecords records;
        int r = records_parse(test_arena(), text, length, &diag, &records);
        cr_expect(r == 0 ? diag.notes.count == 0 : r == -EINVAL && diag.notes.count > 0);
    }
}

Test(records, hide_rows_and_may_not_contradict_each_other) {
    CLEANUP(diag_done) Diag diag = {0};
    TargetRecords own = records_of("amdgpu.target<gfx1100> @gfx1100 {subgroup_size = 64}\n"
                                   "amdgpu.target<gfx942> @mine");
    TargetRecords given = records_of("amdgpu.target<gfx950> @mine");
    const Target *target;
    cr_assert_eq(records_select(test_arena(), own, given, "gfx1100", &diag, &target), 0);
    cr_expect_eq(target->warp_lanes, 64);
    cr_assert_eq(records_select(test_arena(), own, own, "@mine", &diag, &target), 0);
    cr_expect_str_eq(target->name, "gfx942");
    cr_expect_eq(records_select(test_arena(), own, given, "mine", &diag, &target), -EINVAL);
    expect_contains(diag_message(&diag), "differ on target @mine");
    cr_expect_eq(records_select(test_arena(), own, given, "min", &diag, &target), -EINVAL);
    expect_contains(diag_message(&diag), "the records are: gfx1100, mine");
}
