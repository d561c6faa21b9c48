/* openblas.h: the peer of the GEMM benchmark, loaded with the best kernels that it has for this
 * processor. */
#pragma once
#include "base/elem.h"

typedef struct OpenBlas {
    void *library;
    const char *config, *core; /* its version and options; the kernels that it chose */
    int threads;
    void *sgemm, *dgemm;
} OpenBlas;

/* Fails the benchmark if it cannot. It changes the environment, so call it before any thread. */
OpenBlas openblas_load(void);

/* c = a @ b, for dense row-major matrices of f32 or f64. */
typedef struct BlasProduct {
    ElemType elem;
    int64_t m, k, n;
    const void *a, *b;
    void *c;
    bool b_is_transposed;
} BlasProduct;

void openblas_multiply(const OpenBlas *blas, const BlasProduct *product);
