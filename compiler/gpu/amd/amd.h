/* amd.h: AMD's GPUs, through LLVM's AMDGPU target. `bin` is a code object that HIP can load. */
#pragma once
#include "compiler/compile.h"

int amd_compile(const IrKernel *kernel, const CompileOptions *options, Diag *diag,
                Artifact *artifact, Text *out);
