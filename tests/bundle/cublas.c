#include "tests/bundle/cublas.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

enum {
    CUDA_R_32F = 0,
    CUDA_R_16F = 2,
    CUBLAS_OP_N = 0,
    CUBLAS_GEMM_DEFAULT = -1,
    CUBLAS_COMPUTE_32F = 68,
    CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16,
};

/* Before version 11, cublasGemmEx took another kind of compute type. */
static void *open_usual(void) {
    static const char *const folders[] = {"", "/usr/local/cuda/lib64/", "/usr/local/cuda/lib/"};
    void *library = NULL;
    for (int version = 13; !library && version >= 11; version--) {
        for (size_t i = 0; !library && i < COUNT_OF(folders); i++) {
            CLEANUP(freep) char *path = xformat("%slibcublas.so.%d", folders[i], version);
            library = dlopen(path, RTLD_NOW);
        }
    }
    return library;
}

static int check(int status, const char *call, Diag *diag) {
    return status ? diag_fail(diag, -EIO, "%s gave the status %d", call, status) : 0;
}

#define FIND(name) (cublas->name = (__typeof__(cublas->name))dlsym(library, #name))
#define CALL(name, ...) check(cublas->name(__VA_ARGS__), #name, diag)

int cublas_init(Cublas *cublas, const char *path, Diag *diag) {
    /* Either variable could have f32 computed in a narrower type. */
    setenv("NVIDIA_TF32_OVERRIDE", "0", true);
    unsetenv("CUBLAS_EMULATE_SINGLE_PRECISION");
    void *library = path ? dlopen(path, RTLD_NOW) : open_usual();
    if (!library)
        return diag_fail(diag, -ENOENT, "%s",
                         path ? dlerror() : "none found; name it with --cublas");
    if (!FIND(cublasCreate_v2) || !FIND(cublasDestroy_v2) || !FIND(cublasGetVersion_v2) ||
        !FIND(cublasSetMathMode) || !FIND(cublasGemmEx))
        return diag_fail(diag, -EINVAL, "%s", dlerror());
    CublasHandle *handle;
    int r = CALL(cublasCreate_v2, &handle);
    if (r < 0)
        return r;
    cublas->handle = handle;
    r = CALL(cublasGetVersion_v2, handle, &cublas->version);
    return r < 0
               ? r
               : CALL(cublasSetMathMode, handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

void cublas_done(Cublas *cublas) {
    if (cublas->handle)
        cublas->cublasDestroy_v2(TAKE(cublas->handle));
}

/* cuBLAS is column-major, so it sees each matrix transposed, and works out b' @ a'. */
int cublas_multiply(const Cublas *cublas, const Tensor *inputs, CudaAddress a, CudaAddress b,
                    CudaAddress c, Diag *diag) {
    static const float one = 1, zero = 0;
    int m = (int)inputs[0].extents[0], k = (int)inputs[0].extents[1], n = (int)inputs[1].extents[1];
    int type = inputs->type == ELEM_F16 ? CUDA_R_16F : CUDA_R_32F;
    return CALL(cublasGemmEx, cublas->handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, type, n,
                a, type, k, &zero, c, type, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}
