/* As much of cuBLAS and of rocBLAS as the self-check calls, on the stand-in drivers. It is written
 * from their manuals, so matrices are column-major. STAND_IN_BLAS_ERROR scales every result by
 * 1 + itself. */
#include <stdio.h>
#include <stdlib.h>

#include "base/elem.h"
#include "base/memory.h"
#include "tests/emulator/amd/hip_api.h"
#include "tests/emulator/nvidia/driver_api.h"

enum { SUCCESS = 0, FAILED = 6, NOT_SUPPORTED = 15 };
enum { CU_REAL_32F = 0, CU_REAL_16F = 2, CU_COMPUTE_32F = 68, CU_TF32_MATH = 3 };
enum { ROC_NO_OPERATION = 111, ROC_REAL_16F = 150, ROC_REAL_32F = 151 };

typedef struct Matrix {
    void *address;
    int stride;
} Matrix;

static bool fetch(bool is_amd, void *to, Matrix from, size_t bytes) {
    return is_amd ? !hipMemcpyDtoH(to, from.address, bytes)
                  : !cuMemcpyDtoH_v2(to, (uintptr_t)from.address, bytes);
}

static int multiply(bool is_amd, ElemType type, int m, int n, int k, float alpha, Matrix a,
                    Matrix b, Matrix c) {
    size_t size = elem_bytes(type), bytes = size * c.stride * n;
    CLEANUP(freep) void *left = xmalloc(size * a.stride * k);
    CLEANUP(freep) void *right = xmalloc(size * b.stride * n);
    CLEANUP(freep) void *product = xcalloc(bytes, 1);
    if (!fetch(is_amd, left, a, size * a.stride * k) ||
        !fetch(is_amd, right, b, size * b.stride * n))
        return FAILED;

    const char *error = getenv("STAND_IN_BLAS_ERROR");
    double scale = alpha * (1 + (error ? strtod(error, NULL) : 0));
    for (int at = 0; at < m * n; at++) {
        int row = at % m, column = at / m;
        Scalar sum = {.f = 0};
        for (int i = 0; i < k; i++)
            sum.f += scale * scalar_load(left, row + i * a.stride, type).f *
                     scalar_load(right, i + column * b.stride, type).f;
        scalar_store(product, row + column * c.stride, type, scalar_convert(sum, ELEM_F64, type));
    }
    bool is_stored = is_amd ? !hipMemcpyHtoD(c.address, product, bytes)
                            : !cuMemcpyHtoD_v2((uintptr_t)c.address, product, bytes);
    return is_stored ? SUCCESS : FAILED;
}

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

int cublasCreate_v2(void **ret_handle) {
    static char handle;
    *ret_handle = &handle;
    return SUCCESS;
}

int cublasGetVersion_v2(void *handle, int *ret_version) {
    *ret_version = 120405;
    return SUCCESS;
}

int cublasSetMathMode(void *handle, int mode) {
    return mode & CU_TF32_MATH ? NOT_SUPPORTED : SUCCESS;
}

int cublasGemmEx(void *handle, int transpose_a, int transpose_b, int m, int n, int k,
                 const float *alpha, void *a, int a_type, int lda, void *b, int b_type, int ldb,
                 const float *beta, void *c, int c_type, int ldc, int compute_type, int algorithm) {
    if (transpose_a || transpose_b || *beta != 0 || compute_type != CU_COMPUTE_32F ||
        (c_type != CU_REAL_32F && c_type != CU_REAL_16F) || a_type != c_type || b_type != c_type)
        return NOT_SUPPORTED;
    return multiply(false, c_type == CU_REAL_16F ? ELEM_F16 : ELEM_F32, m, n, k, *alpha,
                    (Matrix){a, lda}, (Matrix){b, ldb}, (Matrix){c, ldc});
}

int rocblas_create_handle(void **ret_handle) {
    return cublasCreate_v2(ret_handle);
}

int rocblas_get_version_string(char *ret_version, size_t size) {
    snprintf(ret_version, size, "4.3.0.8ebd6c11");
    return SUCCESS;
}

int rocblas_gemm_ex(void *handle, int transpose_a, int transpose_b, int m, int n, int k,
                    const float *alpha, void *a, int a_type, int lda, void *b, int b_type, int ldb,
                    const float *beta, void *c, int c_type, int ldc, void *d, int d_type, int ldd,
                    int compute_type, int algorithm, int32_t solution, uint32_t flags) {
    if (transpose_a != ROC_NO_OPERATION || transpose_b != ROC_NO_OPERATION || *beta != 0 ||
        compute_type != ROC_REAL_32F || (d_type != ROC_REAL_32F && d_type != ROC_REAL_16F) ||
        a_type != d_type || b_type != d_type || c_type != d_type || (c == d && ldc != ldd))
        return NOT_SUPPORTED;
    return multiply(true, d_type == ROC_REAL_16F ? ELEM_F16 : ELEM_F32, m, n, k, *alpha,
                    (Matrix){a, lda}, (Matrix){b, ldb}, (Matrix){d, ldd});
}
// NOLINTEND(misc-unused-parameters)
