/* cublas.h: the node's cuBLAS, if it has one. It works in the current context, on the default
 * stream. Signatures and numbers are those of cublas_api.h and library_types.h. */
#pragma once
#include "tests/bundle/tensor.h"
#include "tuner/device/cuda/driver.h"

typedef struct CublasHandle CublasHandle;

typedef struct Cublas {
    CublasHandle *handle;
    int version; /* 130001 for 13.0.1 */
    int (*cublasCreate_v2)(CublasHandle **ret_handle);
    int (*cublasDestroy_v2)(CublasHandle *handle);
    int (*cublasGetVersion_v2)(CublasHandle *handle, int *ret_version);
    int (*cublasSetMathMode)(CublasHandle *handle, int mode);
    int (*cublasGemmEx)(CublasHandle *handle, int transpose_a, int transpose_b, int m, int n, int k,
                        const void *alpha, CudaAddress a, int a_type, int a_stride, CudaAddress b,
                        int b_type, int b_stride, const void *beta, CudaAddress c, int c_type,
                        int c_stride, int compute_type, int algorithm);
} Cublas;

/* With a NULL path it looks in the usual places. -ENOENT if no library can be opened. */
int cublas_init(Cublas *cublas, const char *path, Diag *diag);
void cublas_done(Cublas *cublas);

/* Queues c = a @ b, all row-major, with products and sums in f32. `inputs` describes a and b. */
int cublas_multiply(const Cublas *cublas, const Tensor *inputs, CudaAddress a, CudaAddress b,
                    CudaAddress c, Diag *diag);
