/* rocblas.c: signatures and numbers are those of rocblas-functions.h and rocblas-types.h. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "tests/bundle/blas.h"

enum { OPERATION_NONE = 111, DATATYPE_F16 = 150, DATATYPE_F32 = 151, ALGORITHM_STANDARD = 0 };

static void *handle;
static struct {
    int (*rocblas_create_handle)(void **ret_handle);
    int (*rocblas_get_version_string)(char *ret_version, size_t size);
    int (*rocblas_gemm_ex)(void *handle, int transpose_a, int transpose_b, int m, int n, int k,
                           const void *alpha, const void *a, int a_type, int a_stride,
                           const void *b, int b_type, int b_stride, const void *beta, const void *c,
                           int c_type, int c_stride, void *d, int d_type, int d_stride,
                           int compute_type, int algorithm, int32_t solution, uint32_t flags);
} calls;

/* Three numbers start the version, and a hash may follow. */
static int start(void *library, Diag *diag, Text *version) {
    if (!BLAS_FIND(rocblas_create_handle) || !BLAS_FIND(rocblas_get_version_string) ||
        !BLAS_FIND(rocblas_gemm_ex))
        return diag_fail(diag, -EINVAL, "%s", dlerror());
    char whole[256] = "", *rest = whole;
    int r = BLAS_CALL(rocblas_get_version_string, whole, sizeof whole - 1);
    for (int i = 0; i < 3 && rest; i++)
        text_printf(version, "%s%s", i ? "." : "", strsep(&rest, "."));
    return r < 0 ? r : BLAS_CALL(rocblas_create_handle, &handle);
}

static int queue(const Product *p, Diag *diag) {
    static const float one = 1, zero = 0;
    int type = p->type == ELEM_F16 ? DATATYPE_F16 : DATATYPE_F32;
    return BLAS_CALL(rocblas_gemm_ex, handle, OPERATION_NONE, OPERATION_NONE, p->m, p->n, p->k,
                     &one, p->a, type, p->m, p->b, type, p->k, &zero, p->c, type, p->m, p->c, type,
                     p->m, DATATYPE_F32, ALGORITHM_STANDARD, 0, 0);
}

const Blas rocblas = {
    .name = "rocBLAS",
    .option = "rocblas",
    .file = "librocblas.so",
    .newest = 5,
    .oldest = 0,
    .folders = (const char *const[]){"/opt/rocm/lib/", NULL},
    .start = start,
    .queue = queue,
};
