#include "tests/bundle/gpu.h"

#include <assert.h>
#include <stdlib.h>

#include "tests/bundle/report.h"

enum { FLUSHES_OF_L2 = 4, NAN_BYTE = 0xff };

typedef struct Lap {
    CudaEvent *start, *end;
} Lap;

static int find_device(Gpu *gpu, Diag *diag) {
    const Cuda *cuda = &gpu->cuda;
    int r = cuda_load(diag, &gpu->cuda);
    return r < 0 ? r : cuda_check(cuda, cuda->cuDeviceGet(&gpu->device, 0), "finding GPU 0", diag);
}

int gpu_describe(Diag *diag) {
    Gpu gpu = {0};
    const Cuda *cuda = &gpu.cuda;
    const Target *target;
    char name[256] = "";
    int r;
    if ((r = find_device(&gpu, diag)) < 0 ||
        (r = cuda_target(cuda, gpu.device, diag, &target)) < 0 ||
        (r = cuda_check(cuda, cuda->cuDeviceGetName(name, sizeof name, gpu.device),
                        "asking for the GPU's name", diag)) < 0)
        return r;
    report("  %s: %d multiprocessors, %d KiB of L2 cache", name,
           cuda_attribute(cuda, gpu.device, CUDA_DEVICE_MULTIPROCESSORS),
           cuda_attribute(cuda, gpu.device, CUDA_DEVICE_L2_BYTES) / 1024);
    report("  a driver for CUDA %d.%d; code for %s", cuda->version / 1000,
           cuda->version % 1000 / 10, target->name);
    return 0;
}

int gpu_init(Gpu *gpu, Diag *diag) {
    const Cuda *cuda = &gpu->cuda;
    int r = find_device(gpu, diag);
    if (r < 0)
        return r;
    gpu->flush_bytes =
        (int64_t)FLUSHES_OF_L2 * cuda_attribute(cuda, gpu->device, CUDA_DEVICE_L2_BYTES);
    CudaResult result = cuda->cuDevicePrimaryCtxRetain(&gpu->context, gpu->device)
                            ?: cuda->cuCtxSetCurrent(gpu->context);
    return cuda_check(cuda, result, "making a context", diag);
}

void gpu_done(Gpu *gpu) {
    if (TAKE(gpu->context))
        gpu->cuda.cuDevicePrimaryCtxRelease(gpu->device);
}

int gpu_allocate(const Gpu *gpu, int64_t bytes, Diag *diag, CudaAddress *ret_address) {
    const Cuda *cuda = &gpu->cuda;
    CudaResult result = cuda->cuMemAlloc(ret_address, bytes)
                            ?: cuda->cuMemsetD8Async(*ret_address, NAN_BYTE, bytes, NULL);
    return cuda_check(cuda, result, "allocating", diag);
}

int gpu_upload(const Gpu *gpu, const Tensor *tensor, Diag *diag, CudaAddress *ret_address) {
    const Cuda *cuda = &gpu->cuda;
    CudaResult result = cuda->cuMemAlloc(ret_address, tensor->bytes)
                            ?: cuda->cuMemcpyHtoD(*ret_address, tensor->data, tensor->bytes);
    return cuda_check(cuda, result, "copying an input to the GPU", diag);
}

int gpu_download(const Gpu *gpu, CudaAddress address, Diag *diag, Tensor *tensor) {
    const Cuda *cuda = &gpu->cuda;
    CudaResult result =
        cuda->cuCtxSynchronize() ?: cuda->cuMemcpyDtoH(tensor->data, address, tensor->bytes);
    return cuda_check(cuda, result, "waiting for the output", diag);
}

int gpu_load(const Gpu *gpu, const char *ptx, const LaunchPlan *plan, Diag *diag,
             CudaFunction **ret_function, int *ret_units) {
    const Cuda *cuda = &gpu->cuda;
    CudaModule *module;
    CudaResult result = cuda->cuModuleLoadDataEx(&module, ptx, 0, NULL, NULL)
                            ?: cuda->cuModuleGetFunction(ret_function, module, plan->symbol);
    if (!result && plan->dynamic_shared)
        result = cuda->cuFuncSetAttribute(*ret_function, CUDA_FUNCTION_MAX_DYNAMIC_SHARED_BYTES,
                                          (int)plan->shared_bytes);
    int blocks = 0;
    if (!result)
        result = cuda->cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks, *ret_function, plan->threads, plan->dynamic_shared ? plan->shared_bytes : 0);
    *ret_units = blocks * cuda_attribute(cuda, gpu->device, CUDA_DEVICE_MULTIPROCESSORS);
    return cuda_check(cuda, result, "loading the winner", diag);
}

static int queue_lap(const Gpu *gpu, const Contender *contender, CudaAddress flush, const Lap *lap,
                     Diag *diag) {
    const Cuda *cuda = &gpu->cuda;
    CudaResult result = cuda->cuMemsetD8Async(flush, 0, gpu->flush_bytes, NULL)
                            ?: cuda->cuEventRecord(lap->start, NULL);
    int r;
    if ((r = cuda_check(cuda, result, "starting a run", diag)) < 0 ||
        (r = contender->queue(contender->context, diag)) < 0)
        return r;
    return cuda_check(cuda, cuda->cuEventRecord(lap->end, NULL), "ending a run", diag);
}

static int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static int median_of(const Cuda *cuda, const Lap *laps, int count, Diag *diag, double *ret_ms) {
    float times[TIMED_ROUNDS] = {0};
    CudaResult result = cuda->cuCtxSynchronize();
    for (int i = 0; !result && i < count; i++)
        result = cuda->cuEventElapsedTime(&times[i], laps[i].start, laps[i].end);
    qsort(times, count, sizeof *times, compare_floats);
    *ret_ms = times[count / 2];
    return cuda_check(cuda, result, "timing", diag);
}

/* Nothing waits between rounds, so the host runs ahead and its delays stay out of the times. The
 * warm-up borrows the first round's events. */
int gpu_time(const Gpu *gpu, Contender *contenders, int count, int rounds, Diag *diag) {
    assert(count <= MAX_CONTENDERS && rounds <= TIMED_ROUNDS);
    const Cuda *cuda = &gpu->cuda;
    Lap laps[MAX_CONTENDERS][TIMED_ROUNDS] = {0};
    CudaAddress flush;
    int r = gpu_allocate(gpu, gpu->flush_bytes, diag, &flush);
    for (int i = 0; r == 0 && i < count * rounds; i++) {
        Lap *lap = &laps[i % count][i / count];
        r = cuda_check(cuda,
                       cuda->cuEventCreate(&lap->start, 0) ?: cuda->cuEventCreate(&lap->end, 0),
                       "making events", diag);
    }
    for (int round = -WARM_UP_ROUNDS; round < rounds; round++)
        for (int i = 0; r == 0 && i < count; i++)
            r = queue_lap(gpu, &contenders[i], flush, &laps[i][round < 0 ? 0 : round], diag);
    for (int i = 0; r == 0 && i < count; i++)
        r = median_of(cuda, laps[i], rounds, diag, &contenders[i].time_ms);
    return r;
}
