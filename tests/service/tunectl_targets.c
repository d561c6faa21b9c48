/* `tunectl targets`, and compiling for target records. */
#include "tests/service/tunectl_support.h"
#include "tests/support/expect.h"

static const char KERNEL[] = "@launch(256) kernel fill(y: tensor<f32>[N]) {\n"
                             "  y[ctx.block.x * 256 :+ 256] = 1.0\n"
                             "}\n"
                             "amdgpu.target<gfx942> @own {max_flat_workgroup_size = 128}\n";
static const char RECORDS[] =
    "\xef\xbb\xbf"
    "amdgpu.target<gfx942> @ecc {features = [sramecc, -xnack], export_symbol = \"filler\",\r\n"
    "  contract_set_key = \"cdna.3\", contract_feature_bits = 5}\r\n"
    "amdgpu.target<gfx11-generic> @rdna3\r\n";

Test(tunectl_targets, lists_rows_and_records_and_shows_one) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    const char *rows = tunectl(&daemon, 0, "targets").out;
    for (const char *const *part = STRINGS("x86-64-v3", "sm_90", "gfx1250-a0", "gfx1200 gfx1201");
         *part; part++)
        require_text(rows, *part);
    require_text(tunectl(&daemon, 0, "targets", "gfx942:xnack+").out, "sramecc=any xnack=on");
    require_text(tunectl(&daemon, 1, "targets", "gfx9999").err, "no target \"gfx9999\"");

    const char *file = folder_write(&daemon.folder, "nodes.txt", RECORDS);
    require_text(tunectl(&daemon, 0, "targets", "--targets", file).out, "gfx942:sramecc+:xnack-");
    json_auto_t *one =
        only_document(tunectl(&daemon, 0, "targets", "ecc", "--targets", file, "--json").out);
    EXPECT_JSON(one, "export_symbol", "'filler'");
    EXPECT_JSON(one, "max_workgroup_storage_bytes", "65536");
}

Test(tunectl_targets, compiles_for_records_of_either_file) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Folder *folder = &daemon.folder;
    const char *kernel = folder_write(folder, "k.tile", KERNEL);
    const char *file = folder_write(folder, "nodes.txt", RECORDS);
    json_auto_t *compiled = only_document(
        tunectl(&daemon, 0, "compile", kernel, "--targets", file, "--target", "ecc", "--json").out);
    EXPECT_JSON(compiled, "target", "'gfx942:sramecc+:xnack-'");
    EXPECT_JSON(compiled, "plan.symbol", "'filler'");
    EXPECT_JSON(compiled, "plan.contract_set_key", "'cdna.3'");
    EXPECT_JSON(compiled, "plan.contract_feature_bits", "5");
    require_text(tunectl(&daemon, 1, "compile", kernel, "--target", "own").err, "128");

    tunectl(&daemon, 0, "compile", kernel, "--targets", file, "-o", folder->path);
    require_text(folder_read(folder, "fill.ecc.hsaco", NULL), "ELF");
    require_text(folder_read(folder, "fill.rdna3.hsaco", NULL), "ELF");
}

Test(tunectl_targets, a_fault_is_shown_in_its_own_file) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Folder *folder = &daemon.folder;
    const char *kernel = folder_write(folder, "k.tile", KERNEL);
    const char *bad = "\r\namdgpu.target<gfx942> @t {colour = 1}";
    const char *file = folder_write(folder, "bad.txt", bad);
    const char *err =
        tunectl(&daemon, 1, "compile", kernel, "--targets", file, "--target", "t").err;
    require_text(err, "bad.txt:2:27: a target record has no field 'colour'");
    require_text(err, "@t {colour = 1}");
    require_text(tunectl(&daemon, 1, "targets", "--targets", folder_write(folder, "none", "")).err,
                 "has no target record");
    require_text(tunectl(&daemon, 2, "targets", "--targets", folder_path(folder, "absent")).err,
                 "absent");

    json_auto_t *request = json_pack("{s:s, s:s}", "source", KERNEL, "targets", bad);
    json_auto_t *problem = daemon_json(&daemon, 422, "POST", "/v1/compile", request);
    EXPECT_CONTAINS(string_at(problem, "detail"), "targets:2:27: ");
}
