/* work.h: how finely a launch's work is divided, from its shape. */
#pragma once
#include "compiler/cpu/gen.h"

/* The most parts that a block can usefully run in; 1 if it cannot be divided. See grid.h. */
int work_most_parts(const Gen *g);
/* How many it does run in. */
LLVMValueRef work_parts(Gen *g, LLVMValueRef blocks, LLVMValueRef threads);
/* How many of the threads on offer a launch takes. It uses the kernel's scalars for its estimate,
 * so the block must have been written already. */
LLVMValueRef work_threads(Gen *g, LLVMValueRef blocks, LLVMValueRef threads);
