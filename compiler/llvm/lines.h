/* lines.h: line tables, which tell a profiler or a debugger where each instruction comes from. */
#pragma once
#include "compiler/llvm/emitter.h"

/* Gives the instructions that follow a place in the source, if the kernel wants line info. */
void lines_mark(Emitter *e, const IrKernel *kernel, SourcePos pos);
/* If anything was marked, makes a line table of that. The file is called after the kernel. */
void lines_finish(Emitter *e);
