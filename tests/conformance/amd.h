/* amd.h: executors for AMD's targets. They go through HIP, so the same code serves the stand-in
 * runtime and a real one, though not both in one process. */
#pragma once
#include "tests/conformance/executor.h"

/* The first few take turns with NVIDIA's. The others run only when executors are named. */
enum { AMD_USUAL_COUNT = 3, AMD_EMULATED_COUNT = 8 };

Executor amd_emulated(int index);
/* Device 0 of the system's runtime. */
Executor amd_device(void);
