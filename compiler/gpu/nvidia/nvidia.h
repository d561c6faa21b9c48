/* nvidia.h: NVIDIA's GPUs, through LLVM's NVPTX target. Both `asm` and `bin` are PTX. */
#pragma once
#include "compiler/compile.h"

int nvidia_compile(const IrKernel *kernel, const CompileOptions *options, Diag *diag,
                   Artifact *artifact, Text *out);
