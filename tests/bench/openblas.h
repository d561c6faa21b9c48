/* openblas.h: the peer of the GEMM benchmark, loaded with the best kernels that it has for this
 * processor. */
#pragma once

typedef struct OpenBlas {
    void *library;
    const char *config, *core; /* its version and options; the kernels that it chose */
    int threads;
} OpenBlas;

/* Fails the benchmark if it cannot. It changes the environment, so call it before any thread. */
OpenBlas openblas_load(void);
/* c = a @ b, for row-major n x n matrices. */
void openblas_multiply(const OpenBlas *blas, int n, const float *a, const float *b, float *c);
