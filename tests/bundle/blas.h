/* blas.h: the node's cuBLAS or rocBLAS, if it has one. It works on the process's GPU, on the
 * default stream. */
#pragma once
#include "tests/bundle/tensor.h"

/* c = a @ b, column-major and dense, with products and sums in f32. */
typedef struct Product {
    int m, n, k;
    ElemType type; /* f16 or f32 */
    const void *a, *b;
    void *c;
} Product;

/* Its state is the process's. */
typedef struct Blas {
    const char *name, *option;
    const char *file; /* the library, less its version */
    int newest, oldest;
    const char *const *folders; /* beside the loader's path; it ends with NULL */
    /* Takes the open library, and appends its version. */
    int (*start)(void *library, Diag *diag, Text *version);
    int (*queue)(const Product *product, Diag *diag);
} Blas;

extern const Blas cublas, rocblas;

/* With a NULL path it looks in the usual places. -ENOENT if no library can be opened. */
int blas_start(const Blas *blas, const char *path, Diag *diag, Text *version);
/* Queues c = a @ b, all row-major. `inputs` describes a and b. */
int blas_multiply(const Blas *blas, const Tensor *inputs, const void *a, const void *b, void *c,
                  Diag *diag);

/* For a library's own file, which has its functions in `calls`. */
int blas_check(int status, const char *call, Diag *diag);
#define BLAS_FIND(name) (calls.name = (__typeof__(calls.name))dlsym(library, #name))
#define BLAS_CALL(name, ...) blas_check(calls.name(__VA_ARGS__), #name, diag)
