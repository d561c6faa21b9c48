/* gpu.h: the back end for GPUs.
 *
 * A kernel takes its plan's parameters in order: a tensor as an address that is a multiple of 16, a
 * scalar by value (a bool as a byte, f16 and bf16 as their bits), and a dimension as an i64.
 * Its tensor maps follow. */
#pragma once
#include "compiler/compile.h"
#include "compiler/gpu/vendor.h"

/* Writes the code to `out` and completes the artifact's plan and note. */
int gpu_compile(const IrKernel *kernel, const CompileOptions *options, const Vendor *vendor,
                Diag *diag, Artifact *artifact, Text *out);
