#include "tests/bench/openblas.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/report.h"

enum { ROW_MAJOR = 101, NOT_TRANSPOSED = 111, TRANSPOSED = 112 }; /* from the CBLAS standard */

typedef void Sgemm(int layout, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                   const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc);
typedef void Dgemm(int layout, int transpose_a, int transpose_b, int m, int n, int k, double alpha,
                   const double *a, int lda, const double *b, int ldb, double beta, double *c,
                   int ldc);

static void *find(const OpenBlas *blas, const char *name) {
    void *symbol = dlsym(blas->library, name);
    cr_assert_not_null(symbol, "OpenBLAS lacks %s", name);
    return symbol;
}

static OpenBlas open_library(void) {
    OpenBlas blas = {.library = dlopen("libopenblas.so.0", RTLD_NOW)};
    cr_assert_not_null(blas.library, "%s", dlerror());
    blas.config = ((const char *(*)(void))find(&blas, "openblas_get_config"))();
    blas.core = ((const char *(*)(void))find(&blas, "openblas_get_corename"))();
    blas.threads = ((int (*)(void))find(&blas, "openblas_get_num_threads"))();
    blas.sgemm = find(&blas, "cblas_sgemm");
    blas.dgemm = find(&blas, "cblas_dgemm");
    return blas;
}

/* The core type to ask for, or NULL if `core` already uses this processor's widest vectors. */
static const char *better_core(const char *core) {
    if (__builtin_cpu_supports("avx512vl"))
        return strstr("SkylakeX Cooperlake SapphireRapids", core) ? NULL : "SkylakeX";
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return strstr("Haswell Zen", core) ? NULL : "Haswell";
    return NULL;
}

/* OpenBLAS picks its kernels as it loads, and takes ancient ones for a processor newer than itself.
 * Beating those would mean nothing. */
OpenBlas openblas_load(void) {
    unsetenv("OPENBLAS_CORETYPE");
    unsetenv("OPENBLAS_L2_SIZE");
    OpenBlas blas = open_library();
    const char *better = better_core(blas.core);
    if (!better)
        return blas;

    report("OpenBLAS chose its %s kernels here, so it is told to use %s", blas.core, better);
    dlclose(blas.library);
    setenv("OPENBLAS_CORETYPE", better, true);
    blas = open_library();
    cr_assert_null(better_core(blas.core), "OpenBLAS still uses its %s kernels", blas.core);
    return blas;
}

void openblas_multiply(const OpenBlas *blas, const BlasProduct *product) {
    int m = (int)product->m, k = (int)product->k, n = (int)product->n;
    int order = product->b_is_transposed ? TRANSPOSED : NOT_TRANSPOSED;
    int b_stride = product->b_is_transposed ? k : n;
    if (product->elem == ELEM_F32)
        ((Sgemm *)blas->sgemm)(ROW_MAJOR, NOT_TRANSPOSED, order, m, n, k, 1, product->a, k,
                               product->b, b_stride, 0, product->c, n);
    else
        ((Dgemm *)blas->dgemm)(ROW_MAJOR, NOT_TRANSPOSED, order, m, n, k, 1, product->a, k,
                               product->b, b_stride, 0, product->c, n);
}
