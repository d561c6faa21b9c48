/* What kernels print, assert and promise, and tensors with strides and 8-bit floats: from tunectl
 * through the daemon to each kind of device, and into exported libraries. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/npy.h"
#include "tests/service/tunectl_support.h"
#include "tests/unit/client/shared_object.h"

static const char COUNTS_KERNEL[] = "kernel counts(x: tensor<i32>[N], y: tensor<i32>[N]) {\n"
                                    "  let i = ctx.block.x\n"
                                    "  print(\"x[{}] = {}\", i, x[i])\n"
                                    "  assert(x[i] >= 0, \"counts are not negative\")\n"
                                    "  y[i] = x[i] + 1\n"
                                    "}\n";

Test(reports, reach_the_user_from_every_device) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_with_gpus("sm_80");
    Folder *folder = &daemon.folder;
    const char *file = folder_write(folder, "k.tile", COUNTS_KERNEL);
    for (const char *const *device = STRINGS("interp", "cpu", "cuda:0"); *device; device++) {
        const char *input = save_vector(folder, "x", ELEM_I32, 2, (int32_t[]){5, 7});
        cr_assert_str_eq(tunectl(&daemon, 0, "run", file, "--device", *device, "--in", input).out,
                         "x[0] = 5\nx[1] = 7\n");
        input = save_vector(folder, "x", ELEM_I32, 2, (int32_t[]){5, -7});
        Printed failed = tunectl(&daemon, 1, "run", file, "--device", *device, "--in", input);
        require_text(failed.out, "x[1] = -7\n");
        require_text(failed.err,
                     "the assert on line 4 failed in block (1, 0, 0): counts are not negative");
    }
}

Test(reports, fail_a_trial_and_an_exported_call) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Folder *folder = &daemon.folder;
    const char *file = folder_write(folder, "k.tile", COUNTS_KERNEL);
    const char *input = save_vector(folder, "x", ELEM_I32, 3, (int32_t[]){5, 7, -1});
    require_text(tunectl(&daemon, 1, "tune", file, "--in", input, "--trials", "1").err,
                 "counts are not negative");
    tunectl(&daemon, 0, "tune", file, "--shape", "N=4", "--trials", "1");
    tunectl(&daemon, 0, "export", file, "--format", "c", "-o", folder_path(folder, "lib"));
    int (*counts)(const int32_t *, int32_t *, int64_t) =
        shared_object_load(folder, "lib", "counts");
    int32_t y[2] = {0};
    cr_assert_eq(counts((int32_t[]){1, -1}, y, 2), 6);
    cr_assert_eq(counts((int32_t[]){1, 2}, y, 2), 0);
    cr_assert(y[0] == 2 && y[1] == 3);

    file = folder_write(folder, "k.tile",
                        "@grid(1) kernel k(y: tensor<f32>[64], at: i32) {\n"
                        "  y[assume(at, at_most = 40) :+ 16] = 1.0\n"
                        "}\n");
    require_text(tunectl(&daemon, 1, "tune", file, "--arg", "at=41", "--trials", "1").err,
                 "assume(at_most = 40) is broken on line 2 in block (0, 0, 0): the value is 41");
}

Test(reports, the_interpreter_checks_every_kind_of_promise) {
    static const char *const broken[][2] = {
        {"kernel k(y: tensor<i32>[4]) { y[:] = assume(arange(4) * 6, multiple_of = 4) }",
         "the value is 6"},
        {"kernel k(y: tensor<i32>[4]) { y[:] = assume(y[:] - 1, at_least = 0) }",
         "the value is -1"},
        {"kernel k(y: tensor<i32>[4]) { y[:] = assume(arange(4) / 3, same = [2]) }",
         "both 0 and 1"},
        {"@unchecked kernel k(y: tensor<i32>[4]) { y[1 :+ 4] = 1 }",
         "outside its part of tensor y"},
    };
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    for (size_t i = 0; i < COUNT_OF(broken); i++) {
        const char *file = folder_write(&daemon.folder, "k.tile", broken[i][0]);
        require_text(tunectl(&daemon, 1, "run", file, "--device", "interp").err, broken[i][1]);
    }
}

Test(layouts, strides_and_8_bit_floats_travel_and_export) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Folder *folder = &daemon.folder;
    const char *file = folder_write(folder, "k.tile",
                                    "kernel spread(x: tensor<f8e4m3>[N] strides [2], y: "
                                    "tensor<f8e5m2>[N] strides [S], by: f8e4m3) {\n"
                                    "  let i = ctx.block.x * 8\n"
                                    "  y[i :+ 8] = f32(x[i :+ 8]) * f32(by)\n"
                                    "}\n");
    const char *x = save_vector(folder, "x", ELEM_F32, 3, (float[]){1.03f, -448, 0.25f});
    const char *y = save_vector(folder, "y", ELEM_F32, 3, (float[]){2, -896, 0.5f});
    const char *out = arena_format(&folder->arena, "y=%s", folder_path(folder, "out.npy"));
    tunectl(&daemon, 0, "run", file, "--in", x, "--shape", "S=3", "--arg", "by=2", "--out", out);
    size_t length;
    const char *got = folder_read(folder, "out.npy", &length);
    cr_assert_eq(length, npy_file_bytes(ELEM_F32, 1, &(int64_t){3}));
    cr_assert_arr_eq(got + length - 3 * sizeof(float), ((float[]){2, -896, 0.5f}),
                     3 * sizeof(float));
    require_text(tunectl(&daemon, 1, "run", file, "--in", x, "--shape", "S=0").err,
                 "keep its elements apart");

    Printed tuned = tunectl(&daemon, 0, "tune", file, "--in", x, "--expect", y, "--shape", "S=3",
                            "--arg", "by=2", "--trials", "1", "--json");
    require_text(tuned.out, "\"verified\":true");
    cr_assert_null(strstr(tuned.out, "never written"), "%s", tuned.out);
    tunectl(&daemon, 0, "export", file, "--format", "c", "-o", folder_path(folder, "lib"));
    int (*spread)(const uint8_t *, uint8_t *, float, int64_t, int64_t) =
        shared_object_load(folder, "lib", "spread");
    uint8_t bits[] = {9, 9, 9, 9, 9};
    cr_assert_eq(spread((uint8_t[]){0x38, 0x7f, 0xc0}, bits, 1.49f, 2, 4), 0);
    cr_assert_arr_eq(bits, ((uint8_t[]){0x3e, 9, 9, 9, 0xc2}), sizeof bits);
}
