/* stopwatch.h: the time between two events on a GPU.
 *
 * The host takes microseconds to queue a launch, which is as long as a small kernel runs. So the
 * stream is first held at a *gate*, a word of host memory, and let go once everything is queued:
 *
 *     wait for the word | start event | launch, launch, ... | end event */
#pragma once
#include <time.h>

#include "tuner/device/gpu/driver.h"

typedef struct Stopwatch {
    const GpuDriver *driver;
    void *start, *end;
    uint32_t *gate; /* NULL if the driver has no gates */
    void *gate_address;
    uint32_t turn; /* the value that opens it */
    bool is_held;  /* the latest start was behind it */
    timer_t rescue;
    int n_rescues; /* in a row */
} Stopwatch;

/* It must not move. */
int stopwatch_init(Stopwatch *stopwatch, const GpuDriver *driver, Diag *diag);
int stopwatch_start(Stopwatch *stopwatch, bool gated, Diag *diag);
/* Opens the gate, and waits for all that was queued. Call it even if queueing failed. */
int stopwatch_stop(Stopwatch *stopwatch, Diag *diag, int64_t *ret_ns);
