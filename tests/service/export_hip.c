/* Exported HIP libraries: tuned by a real daemon, built with cc, and run on emulated GPUs. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "tests/emulator/amd/hip_api.h"
#include "tests/service/tunectl_support.h"
#include "tests/unit/client/shared_object.h"

enum { ILLEGAL = 1, MISALIGNED = 3, NO_DEVICE, UNFIT };

typedef int Add(int32_t *y, int32_t by, int64_t n, void *stream);

static const char PLAIN[] = "@launch(64) @aligned(N = 64)\n"
                            "kernel add(y: tensor<i32>[N], by: i32) {\n"
                            "  y[ctx.block.x * 64 :+ 64] += by\n"
                            "}\n";
static const char PERSISTENT[] = "@launch(1024) @persistent\n"
                                 "kernel add(y: tensor<i32>[N], by: i32) {\n"
                                 "  for i in range(ctx.block.x * 64, N, ctx.blocks.x * 64) {\n"
                                 "    y[i :+ 64] += by\n"
                                 "  }\n"
                                 "}\n";

static Add *export(const char *source) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_with_gpus("gfx942");
    const char *file = folder_write(&daemon.folder, "add.tile", source);
    tunectl(&daemon, 0, "tune", file, "--shape", "N=128,by=3", "--trials", "1");
    tunectl(&daemon, 0, "export", file, "--format", "c", "-o", folder_path(&daemon.folder, "lib"));
    require_text(folder_read(&daemon.folder, "lib/add.h", NULL), "hipStream_t");
    return shared_object_load(&daemon.folder, "lib", "add");
}

static void choose_gpus(const char *gpus) {
    setenv("EMULATED_GPUS", gpus, true);
    for (const char *const *name =
             STRINGS("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES");
         *name; name++)
        unsetenv(*name);
}

/* Adds 5 to zeros on that device. Gives the function's result. */
static int add_on(Add *add, int device, int64_t n, int offset) {
    enum { ROOM = 4096 };
    int32_t *y, found[ROOM];
    hipStream_t stream;
    cr_assert(!hipSetDevice(device) && !hipStreamCreate(&stream) &&
              !hipMalloc((void **)&y, sizeof found) && !hipMemsetD32Async(y, 0, ROOM, stream));
    int result = add(y + offset, 5, n, stream);
    cr_assert(!hipStreamSynchronize(stream) && !hipMemcpyDtoH(found, y, sizeof found));
    for (int i = 0; i < ROOM; i++)
        cr_assert_eq(found[i], result == 0 && i >= offset && i < offset + n ? 5 : 0);
    cr_assert(!hipFree(y) && !hipStreamDestroy(stream));
    return result;
}

Test(export_hip, launches_on_each_device_that_the_code_suits) {
    Add *add = export(PLAIN);
    choose_gpus("gfx942,gfx942:sms=2,gfx1100");
    cr_expect_eq(add_on(add, 0, 256, 4), 0);
    cr_expect_eq(add_on(add, 1, 64, 0), 0);
    cr_expect_eq(add_on(add, 0, 0, 0), 0);
    cr_expect_eq(add_on(add, 0, 65, 0), ILLEGAL);
    cr_expect_eq(add_on(add, 0, 64, 1), MISALIGNED);
    cr_expect_eq(add_on(add, 2, 64, 0), UNFIT);
    cr_assert_eq(hipSetDevice(0), 0);
    cr_expect_eq(add(NULL, 5, INT64_C(1) << 32, NULL), ILLEGAL, "a dispatch counts in 32 bits");
}

Test(export_hip, sizes_a_persistent_grid_for_the_device_at_hand) {
    Add *add = export(PERSISTENT);
    choose_gpus("gfx942:sms=1");
    cr_expect_eq(add_on(add, 0, 4000, 0), 0);
}

Test(export_hip, says_so_when_there_is_no_device) {
    Add *add = export(PLAIN);
    choose_gpus("");
    cr_expect_eq(add(NULL, 5, 64, NULL), NO_DEVICE);
}
