/* gpu.h: the NVIDIA back end of a run worker, shared by the files of this folder.
 * A worker opens one GPU, and keeps its context until the process ends. All work goes to the
 * default stream, so copies, flushes and launches happen in the order of the calls. */
#pragma once
#include <time.h>

#include "tuner/device/cuda/driver.h"
#include "tuner/device/cuda/nvml.h"
#include "tuner/device/device.h"

/* list.c */

void cuda_list(Arena *arena, DeviceInfos *devices, Diag *absence);
/* For a device that cuda_list() gave. */
int cuda_find(const DeviceInfo *info, Diag *diag, Cuda *ret_cuda, CudaDevice *ret_device,
              NvmlGpu *ret_monitor);

/* rating.c */

Peak cuda_rating(const Cuda *cuda, CudaDevice device);

/* stopwatch.c: the time between two events on the device.
 *
 * The host takes microseconds to queue a launch, which is as long as a small kernel runs. So the
 * stream is first held at a *gate*, a word of host memory, and let go once everything is queued:
 *
 *     wait for the word | start event | launch, launch, ... | end event */

typedef struct Stopwatch {
    const Cuda *cuda;
    CudaEvent *start, *end;
    uint32_t *gate; /* NULL if the driver has no gates */
    CudaAddress gate_address;
    uint32_t turn; /* the value that opens it */
    bool is_held;  /* the latest start was behind it */
    timer_t rescue;
    int n_rescues; /* in a row */
} Stopwatch;

/* It must not move. */
int stopwatch_init(Stopwatch *stopwatch, const Cuda *cuda, Diag *diag);
int stopwatch_start(Stopwatch *stopwatch, bool gated, Diag *diag);
/* Opens the gate, and waits for all that was queued. Call it even if queueing failed. */
int stopwatch_stop(Stopwatch *stopwatch, Diag *diag, int64_t *ret_ns);
