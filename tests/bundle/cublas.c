/* cublas.c: signatures and numbers are those of cublas_api.h and library_types.h. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "tests/bundle/blas.h"

enum {
    CUDA_R_32F = 0,
    CUDA_R_16F = 2,
    CUBLAS_OP_N = 0,
    CUBLAS_GEMM_DEFAULT = -1,
    CUBLAS_COMPUTE_32F = 68,
    CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16,
};

static void *handle;
static struct {
    int (*cublasCreate_v2)(void **ret_handle);
    int (*cublasGetVersion_v2)(void *handle, int *ret_version);
    int (*cublasSetMathMode)(void *handle, int mode);
    int (*cublasGemmEx)(void *handle, int transpose_a, int transpose_b, int m, int n, int k,
                        const void *alpha, const void *a, int a_type, int a_stride, const void *b,
                        int b_type, int b_stride, const void *beta, void *c, int c_type,
                        int c_stride, int compute_type, int algorithm);
} calls;

static int start(void *library, Diag *diag, Text *version) {
    /* Either variable could have f32 computed in a narrower type. */
    setenv("NVIDIA_TF32_OVERRIDE", "0", true);
    unsetenv("CUBLAS_EMULATE_SINGLE_PRECISION");
    if (!BLAS_FIND(cublasCreate_v2) || !BLAS_FIND(cublasGetVersion_v2) ||
        !BLAS_FIND(cublasSetMathMode) || !BLAS_FIND(cublasGemmEx))
        return diag_fail(diag, -EINVAL, "%s", dlerror());
    int number = 0, r = BLAS_CALL(cublasCreate_v2, &handle);
    if (r < 0 || (r = BLAS_CALL(cublasGetVersion_v2, handle, &number)) < 0)
        return r;
    text_printf(version, "%d.%d.%d", number / 10000, number / 100 % 100, number % 100);
    return BLAS_CALL(cublasSetMathMode, handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

static int queue(const Product *p, Diag *diag) {
    static const float one = 1, zero = 0;
    int type = p->type == ELEM_F16 ? CUDA_R_16F : CUDA_R_32F;
    return BLAS_CALL(cublasGemmEx, handle, CUBLAS_OP_N, CUBLAS_OP_N, p->m, p->n, p->k, &one, p->a,
                     type, p->m, p->b, type, p->k, &zero, p->c, type, p->m, CUBLAS_COMPUTE_32F,
                     CUBLAS_GEMM_DEFAULT);
}

/* Before version 11, cublasGemmEx took another kind of compute type. */
const Blas cublas = {
    .name = "cuBLAS",
    .option = "cublas",
    .file = "libcublas.so",
    .newest = 13,
    .oldest = 11,
    .folders = (const char *const[]){"/usr/local/cuda/lib64/", "/usr/local/cuda/lib/", NULL},
    .start = start,
    .queue = queue,
};
