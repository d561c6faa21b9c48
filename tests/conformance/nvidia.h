/* nvidia.h: executors for NVIDIA's targets. Those that run go through the CUDA Driver API, so the
 * same code serves the stand-in driver and a real one, though not both in one process. */
#pragma once
#include "tests/conformance/executor.h"

enum { EMULATED_GPU_COUNT = 3 };

Executor nvidia_emulated(int index);
/* Device 0 of the system's driver, with the newest target that both can run. */
Executor nvidia_device(void);
/* Only compiles, and has ptxas assemble the code. */
Executor nvidia_assembled(const Target *target);

bool ptxas_is_installed(void);
/* Appends what `ptxas --verbose` says to `out`. -EBADMSG if it refuses the code. */
int ptxas_assemble(const Target *target, const char *ptx, Diag *diag, Text *out);
