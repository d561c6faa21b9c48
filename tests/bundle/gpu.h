/* gpu.h: device 0 of NVIDIA's driver or of AMD's, reached as a worker reaches it. What is made on
 * it lasts until the process ends. */
#pragma once
#include "tests/bundle/tensor.h"
#include "tuner/device/gpu/card.h"

enum { WARM_UP_ROUNDS = 5, TIMED_ROUNDS = 51, MAX_CONTENDERS = 2 };

/* Zeroed, it is empty. */
typedef struct Gpu {
    Arena arena;
    Card card;
} Gpu;

/* A NULL `backend` is the first that has a GPU. This creates no context. */
int gpu_find(Gpu *gpu, const char *backend, Diag *diag);
void gpu_done(Gpu *gpu);
bool gpu_is_amd(const Gpu *gpu);
/* Reports the device, its driver and its target. */
void gpu_describe(const Gpu *gpu);

/* The rest needs the driver to be attached. */
int gpu_upload(const Gpu *gpu, const Tensor *tensor, Diag *diag, void **ret_memory);
/* Every float in it is a NaN. */
int gpu_allocate(const Gpu *gpu, int64_t bytes, Diag *diag, void **ret_memory);
/* Waits for the work so far. */
int gpu_download(const Gpu *gpu, const void *memory, Diag *diag, Tensor *tensor);

/* Something to time. */
typedef struct Contender {
    const char *name;
    int (*queue)(void *context, Diag *diag); /* queues one run, and does not wait */
    void *context;
    double time_ms; /* the median, once timed */
} Contender;

/* The contenders take turns, and each run starts with a cold cache. */
int gpu_time(const Gpu *gpu, Contender *contenders, int count, int rounds, Diag *diag);
