/* modules.h: a function of a loaded module. */
#pragma once
#include "tests/emulator/amd/hip_api.h"
#include "tests/emulator/amd/loader.h"
#include "tests/emulator/driver/context.h"

typedef struct HipFunction {
    Object object;
    const LoadedKernel *kernel;
} HipFunction;

/* call_begin(), which also fails unless the function is of the current device. */
Call kernel_call_begin(const HipFunction *function);
/* How many work-groups one multiprocessor holds. */
int kernel_occupancy(const LoadedKernel *kernel, const Processor *processor, int threads,
                     size_t dynamic_lds_bytes);
