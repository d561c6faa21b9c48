/* cpu.h: the back end for x86-64. */
#pragma once
#include "compiler/compile.h"

/* Writes the code to `out` and completes the artifact's plan, which starts as the kernel's own. */
int cpu_compile(const IrKernel *kernel, const CompileOptions *options, Diag *diag,
                Artifact *artifact, Text *out);
