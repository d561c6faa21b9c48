/* hopper.h: kernels for sm_90a, with their dots on wgmma and their copies on TMA. */
#pragma once
#include "compiler/gpu/gpu.h"

/* As gpu_compile(), with the calls of `plain` for all else. It gives 1 if it has written the code.
 * It gives 0 if wgmma does not suit the kernel, or the schedule rules it out; the artifact is then
 * unchanged but for a note on why. */
int hopper_compile(const IrKernel *kernel, const CompileOptions *options, const Vendor *plain,
                   Diag *diag, Artifact *artifact, Text *out);
