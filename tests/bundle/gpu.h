/* gpu.h: device 0, through the driver. All work goes to the default stream. What is made here lasts
 * until gpu_done(). */
#pragma once
#include "tests/bundle/tensor.h"
#include "tuner/device/cuda/driver.h"

enum { WARM_UP_ROUNDS = 5, TIMED_ROUNDS = 51, MAX_CONTENDERS = 2 };

typedef struct Gpu {
    Cuda cuda;
    CudaDevice device;
    CudaContext *context;
    int64_t flush_bytes; /* writing so many empties the L2 cache */
} Gpu;

/* Reports the device, its driver and its target. It creates no context. */
int gpu_describe(Diag *diag);

int gpu_init(Gpu *gpu, Diag *diag);
void gpu_done(Gpu *gpu);

int gpu_upload(const Gpu *gpu, const Tensor *tensor, Diag *diag, CudaAddress *ret_address);
/* Every float in it is a NaN. */
int gpu_allocate(const Gpu *gpu, int64_t bytes, Diag *diag, CudaAddress *ret_address);
/* Waits for the work so far. */
int gpu_download(const Gpu *gpu, CudaAddress address, Diag *diag, Tensor *tensor);
/* `ret_units` is how many of its blocks the device holds at once. */
int gpu_load(const Gpu *gpu, const char *ptx, const LaunchPlan *plan, Diag *diag,
             CudaFunction **ret_function, int *ret_units);

/* Something to time. */
typedef struct Contender {
    const char *name;
    int (*queue)(void *context, Diag *diag); /* queues one run, and does not wait */
    void *context;
    double time_ms; /* the median, once timed */
} Contender;

/* The contenders take turns, and each run starts with a cold cache. */
int gpu_time(const Gpu *gpu, Contender *contenders, int count, int rounds, Diag *diag);
