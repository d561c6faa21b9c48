/* gpu_run.h: runs a kernel on a GPU of either vendor, with its tensors copied there and back. */
#pragma once
#include "tests/conformance/executor.h"

/* A real GPU lets a stray access pass, so its tensors lie between guard bytes, at the weakest
 * alignment that a kernel may be given. An emulator reports the access itself. */
enum { REAL_GPU_GUARD_BYTES = 4096 + 16 };

/* Each call gives 0, or a negative errno with a Diag. */
typedef struct GpuCalls {
    int guard_bytes;
    /* Makes an allocation that holds those bytes. The address is set even if copying fails. */
    int (*upload)(const void *data, size_t bytes, Diag *diag, uint64_t *ret_address);
    int (*download)(uint64_t address, size_t bytes, Diag *diag, void *ret_data);
    void (*release)(uint64_t address);
    /* Waits for the end. `args` are as in a Run, but a tensor's is its address on the device. */
    int (*launch)(const Loaded *loaded, const int64_t grid[3], void **args, Diag *diag);
} GpuCalls;

int gpu_run(const GpuCalls *calls, const Loaded *loaded, const Run *run, Diag *diag);
