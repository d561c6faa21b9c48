/* Exported libraries: tuned by a real daemon, built with cc, loaded and run. */
#include <criterion/criterion.h>
#include <glob.h>
#include <signal.h>
#include <string.h>

#include "tests/service/tunectl_support.h"
#include "tests/unit/client/shared_object.h"

static const char PRODUCT_KERNEL[] =
    "@autotune(T in [8, 16]) @aligned(M = T)\n"
    "kernel product(A: tensor<f32>[M, K], B: tensor<f32>[K, N], C: tensor<f32>[M, N], bias: i32) "
    "{\n"
    "  let row = ctx.block.x * T\n"
    "  let column = ctx.block.y * 16\n"
    "  var sum: tile<f32>[T, 16] = f32(bias)\n"
    "  for k in range(0, K, 8) { sum += dot(A[row :+ T, k :+ 8], B[k :+ 8, column :+ 16]) }\n"
    "  C[row :+ T, column :+ 16] = sum\n"
    "}\n";

typedef int Product(const float *a, const float *b, float *c, int32_t bias, int64_t m, int64_t k,
                    int64_t n);

/* Whether the function took the shape. Either way its output has to be right. */
static bool multiplies(Product *product, int m, int k, int n) {
    CLEANUP(arena_done) Arena arena = {0};
    float *a = arena_array(&arena, float, m *k), *b = arena_array(&arena, float, k *n);
    float *c = arena_array(&arena, float, m *n);
    for (int i = 0; i < m * k; i++)
        a[i] = (float)(i % 7 - 3);
    for (int i = 0; i < k * n; i++)
        b[i] = (float)(i % 5 - 2);
    bool ran = product(a, b, c, -9, m, k, n) == 0;
    for (int i = 0; i < m * n; i++) {
        float sum = -9;
        for (int step = 0; step < k; step++)
            sum += a[i / n * k + step] * b[step * n + i % n];
        if (c[i] != (ran ? sum : 0))
            cr_assert_fail("element %d of %d x %d x %d is %g", i, m, k, n, c[i]);
    }
    return ran;
}

static size_t count_files(Folder *folder, const char *pattern) {
    glob_t found = {0};
    glob(folder_path(folder, pattern), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

Test(export, serves_every_legal_shape_without_the_daemon) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Folder *folder = &daemon.folder;
    const char *file = folder_write(folder, "k.tile", PRODUCT_KERNEL),
               *out = folder_path(folder, "new/lib");
    tunectl(&daemon, 3, "export", file, "--format", "c", "-o", out);
    tunectl(&daemon, 0, "tune", file, "--shape", "M=8,K=8,N=16", "--arg", "bias=1", "--trials",
            "1");
    tunectl(&daemon, 0, "tune", file, "--shape", "M=64,K=32,N=32", "--arg", "bias=1", "--pin",
            "T=16", "--trials", "1");
    tunectl(&daemon, 0, "best", file, "--shape", "M=8,K=8,N=16", "--arg", "bias=1");

    tunectl(&daemon, 0, "export", file, "--device", "cpu", "--format", "c", "-o", out);
    cr_assert_eq(count_files(folder, "new/lib/*.o"), 2);
    Product *both = shared_object_load(folder, "new/lib", "product");
    tunectl(&daemon, 0, "export", "product", "--format", "c", "-o", folder_path(folder, "again"));
    cr_assert_str_eq(folder_read(folder, "again/product.c", NULL),
                     folder_read(folder, "new/lib/product.c", NULL));

    tunectl(&daemon, 0, "export", file, "--shape", "M=64", "--format", "c", "-o", out);
    cr_assert_eq(count_files(folder, "new/lib/*"), 3, "the other variant's object is removed");
    Product *wide = shared_object_load(folder, "new/lib", "product");
    cr_assert_eq(daemon_stop(&daemon, SIGTERM), 0);

    cr_assert(multiplies(both, 64, 32, 32) && multiplies(both, 8, 8, 16));
    cr_assert(multiplies(both, 72, 33, 47), "only the farther variant is legal");
    cr_assert(multiplies(both, 320, 301, 203) && multiplies(both, 16, 0, 5) &&
              multiplies(both, 0, 4, 4));
    cr_assert_not(multiplies(both, 63, 32, 32));
    cr_assert(multiplies(wide, 48, 5, 3) && !multiplies(wide, 72, 32, 32));
    cr_assert_neq(both(NULL, NULL, NULL, 0, 64, -1, 32), 0);
}

Test(export, copes_with_names_that_c_has_taken) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Folder *folder = &daemon.folder;
    const char *file =
        folder_write(folder, "k.tile",
                     "kernel free(int: tensor<f32>[EOF], errno: f16, class: bool) {\n"
                     "  if class { int[ctx.block.x * 8 :+ 8] = f32(errno) }\n"
                     "}\n");
    const char *out = folder_path(folder, "lib");
    tunectl(&daemon, 0, "tune", file, "--shape", "EOF=20", "--arg", "class=true", "--trials", "1");
    tunectl(&daemon, 2, "export", file, "--format", "c", "-o", out, "--function", "../up");
    require_text(tunectl(&daemon, 0, "export", file, "--format", "c", "-o", out).err,
                 "kernel_free");
    tunectl(&daemon, 0, "export", file, "--format", "c", "-o", out, "--function", "fill");

    const char *own = "int mine;\n";
    folder_write(folder, "lib/mine.c", own);
    require_text(
        tunectl(&daemon, 1, "export", file, "--format", "c", "-o", out, "--function", "mine").err,
        "left alone");
    cr_assert_str_eq(folder_read(folder, "lib/mine.c", NULL), own);

    for (const char *const *name = STRINGS("kernel_free", "fill"); *name; name++) {
        int (*fill)(float *, float, bool, int64_t) = shared_object_load(folder, "lib", *name);
        float data[4] = {0};
        cr_assert_eq(fill(data, 1.5f, true, 3), 0);
        cr_assert(data[2] == 1.5f && data[3] == 0);
    }
}

Test(export, takes_one_set_of_types_and_the_exported_name) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Folder *folder = &daemon.folder;
    const char *file = folder_write(folder, "k.tile",
                                    "@export(row_gaps) kernel gaps<E in [i16, f64]>(\n"
                                    "    at: tensor<E>[N + 1], gap: tensor<E>[N], scale: E) {\n"
                                    "  let i = ctx.block.x * 8\n"
                                    "  gap[i :+ 8] = (at[i + 1 :+ 8] - at[i :+ 8]) * scale\n"
                                    "}\n");
    const char *out = folder_path(folder, "lib");
    require_text(tunectl(&daemon, 1, "tune", file, "--shape", "N=20").err, "one of i16, f64");
    tunectl(&daemon, 0, "tune", file, "--shape", "N=20", "--type", "E=f64", "--trials", "1");
    tunectl(&daemon, 0, "best", "gaps", "--shape", "N=20", "--type", "E=F64");
    tunectl(&daemon, 3, "best", "gaps", "--shape", "N=20,scale=1", "--type", "E=i16");
    tunectl(&daemon, 0, "tune", file, "--shape", "N=20,scale=1", "--type", "E=i16", "--trials",
            "1");

    require_text(tunectl(&daemon, 1, "export", file, "--format", "c", "-o", out).err, "--type E=");
    tunectl(&daemon, 0, "export", "gaps", "--type", "E=i16", "--format", "c", "-o", out);
    tunectl(&daemon, 0, "export", file, "--type", "E=f64", "--function", "wide", "--format", "c",
            "-o", out);
    int (*narrow)(const int16_t *, int16_t *, int16_t, int64_t) =
        shared_object_load(folder, "lib", "row_gaps");
    int (*wide)(const double *, double *, double, int64_t) =
        shared_object_load(folder, "lib", "wide");
    int16_t whole[3] = {0};
    double real[1] = {0};
    cr_assert(narrow((int16_t[]){1, 4, 9}, whole, 2, 2) == 0 &&
              wide((double[]){1, 2.5}, real, 3, 1) == 0);
    cr_assert(whole[0] == 6 && whole[1] == 10 && whole[2] == 0 && real[0] == 4.5);
}
