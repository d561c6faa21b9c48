/* As much of cuBLAS as the self-check calls, on the stand-in driver. It is written from cuBLAS's
 * manual, so matrices are column-major. STAND_IN_CUBLAS_ERROR scales every result by 1 + itself. */
#include <stdlib.h>

#include "base/elem.h"
#include "base/memory.h"
#include "tests/emulator/nvidia/driver_api.h"

enum { SUCCESS = 0, EXECUTION_FAILED = 13, NOT_SUPPORTED = 15 };
enum { REAL_32F = 0, REAL_16F = 2, COMPUTE_32F = 68, TF32_MATH = 3 };

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

int cublasCreate_v2(void **ret_handle) {
    static char handle;
    *ret_handle = &handle;
    return SUCCESS;
}

int cublasDestroy_v2(void *handle) {
    return SUCCESS;
}

int cublasGetVersion_v2(void *handle, int *ret_version) {
    *ret_version = 120405;
    return SUCCESS;
}

int cublasSetMathMode(void *handle, int mode) {
    return mode & TF32_MATH ? NOT_SUPPORTED : SUCCESS;
}

int cublasGemmEx(void *handle, int transpose_a, int transpose_b, int m, int n, int k,
                 const float *alpha, CUdeviceptr a, int a_type, int lda, CUdeviceptr b, int b_type,
                 int ldb, const float *beta, CUdeviceptr c, int c_type, int ldc, int compute_type,
                 int algorithm) {
    if (transpose_a || transpose_b || *beta != 0 || compute_type != COMPUTE_32F ||
        (c_type != REAL_32F && c_type != REAL_16F) || a_type != c_type || b_type != c_type)
        return NOT_SUPPORTED;
    ElemType type = c_type == REAL_16F ? ELEM_F16 : ELEM_F32;
    size_t size = elem_bytes(type);
    CLEANUP(freep) void *left = xmalloc(size * lda * k);
    CLEANUP(freep) void *right = xmalloc(size * ldb * n);
    CLEANUP(freep) void *product = xcalloc(size * ldc, n);
    if (cuMemcpyDtoH_v2(left, a, size * lda * k) || cuMemcpyDtoH_v2(right, b, size * ldb * n))
        return EXECUTION_FAILED;

    const char *error = getenv("STAND_IN_CUBLAS_ERROR");
    double scale = *alpha * (1 + (error ? strtod(error, NULL) : 0));
    for (int at = 0; at < m * n; at++) {
        int row = at % m, column = at / m;
        Scalar sum = {.f = 0};
        for (int i = 0; i < k; i++)
            sum.f += scale * scalar_load(left, row + i * lda, type).f *
                     scalar_load(right, i + column * ldb, type).f;
        scalar_store(product, row + column * ldc, type, scalar_convert(sum, ELEM_F64, type));
    }
    return cuMemcpyHtoD_v2(c, product, size * ldc * n) ? EXECUTION_FAILED : SUCCESS;
}
// NOLINTEND(misc-unused-parameters)
