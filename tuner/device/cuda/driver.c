#include "tuner/device/cuda/driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

typedef enum Symbol { BARE = 1, V2 = 2, EITHER = BARE | V2, OPTIONAL = BARE | 4 } Symbol;

#define AS_ROW(name, symbol, ...) {#name, #name "_v2", symbol, offsetof(Cuda, name)},
static const struct {
    const char *bare, *v2;
    Symbol symbol;
    size_t offset;
} calls[] = {CUDA_CALLS(AS_ROW)};

static int find_calls(void *library, Cuda *cuda, Diag *diag) {
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        void *call = calls[i].symbol & V2 ? dlsym(library, calls[i].v2) : NULL;
        if (!call && calls[i].symbol & BARE)
            call = dlsym(library, calls[i].bare);
        if (!call && calls[i].symbol != OPTIONAL)
            return diag_fail(diag, -ENODEV, "the NVIDIA driver is too old: it lacks %s",
                             calls[i].bare);
        memcpy((char *)cuda + calls[i].offset, &call, sizeof call);
    }
    return 0;
}

int cuda_load(Diag *diag, Cuda *ret_cuda) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return diag_fail(diag, -ENODEV, "there is no NVIDIA driver: %s", dlerror());
    Cuda cuda = {0};
    int r = find_calls(library, &cuda, diag);
    if (r < 0)
        return r;
    CudaResult result = cuda.cuInit(0) ?: cuda.cuDriverGetVersion(&cuda.version);
    if (result == CUDA_NO_DEVICE)
        return diag_fail(diag, -ENODEV, "the NVIDIA driver finds no GPU");
    if (cuda_check(&cuda, result, "starting", diag) < 0)
        return diag_fail(diag, -ENODEV, "the NVIDIA driver %s", diag_message(diag));
    *ret_cuda = cuda;
    return 0;
}

int cuda_check(const Cuda *cuda, CudaResult result, const char *doing, Diag *diag) {
    if (!result)
        return 0;
    const char *name = NULL, *text = NULL;
    if (cuda->cuGetErrorName(result, &name) || cuda->cuGetErrorString(result, &text) || !name ||
        !text)
        diag_set(diag, "failed while %s: CUDA error %d", doing, result);
    else
        diag_set(diag, "failed while %s: %s (%s)", doing, name, text);
    if (result == CUDA_ECC_UNCORRECTABLE || result == CUDA_NVLINK_UNCORRECTABLE)
        return -ENODEV;
    return result == CUDA_OUT_OF_MEMORY ? -ENOMEM : -ECHILD;
}

int cuda_attribute(const Cuda *cuda, CudaDevice device, int attribute) {
    int value = 0;
    return cuda->cuDeviceGetAttribute(&value, attribute, device) ? 0 : value;
}

int cuda_capability(const Cuda *cuda, CudaDevice device) {
    return 10 * cuda_attribute(cuda, device, CUDA_DEVICE_MAJOR) +
           cuda_attribute(cuda, device, CUDA_DEVICE_MINOR);
}

int cuda_target(const Cuda *cuda, CudaDevice device, Diag *diag, const Target **ret_target) {
    int capability = cuda_capability(cuda, device);
    const Target *oldest = NULL, *best = NULL, *target;
    for (int i = 0; (target = target_at(i)); i++) {
        if (target->family != FAMILY_NVIDIA || target->capability > capability)
            continue;
        oldest = oldest ? oldest : target;
        bool is_exact = target->features & FEATURE_WGMMA;
        if (target->driver_version <= cuda->version &&
            (!is_exact || target->capability == capability))
            best = target;
    }
    if (!oldest)
        return diag_fail(diag, -ENODEV, "the GPU is too old: no target suits sm_%d", capability);
    if (!best)
        return diag_fail(diag, -ENODEV,
                         "the NVIDIA driver is too old: it has CUDA %d.%d, and the PTX needs %d.%d",
                         cuda->version / 1000, cuda->version % 1000 / 10,
                         oldest->driver_version / 1000, oldest->driver_version % 1000 / 10);
    *ret_target = best;
    return 0;
}
