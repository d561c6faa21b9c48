/* flow.h: a kernel's basic blocks and loops. */
#pragma once
#include "tests/emulator/ptx/module.h"

typedef struct BasicBlock {
    int first, end; /* instructions */
    int successors[2], n_successors;
    VEC(int) predecessors;
} BasicBlock;

typedef VEC(BasicBlock) Flow;

Flow flow_build(const Kernel *kernel, Arena *arena);

/* Says of each instruction whether it is in the main loop. That is the outermost loop that does the
 * most work, or a loop within it that does most of that work, reads global memory, and has matrix
 * instructions if the outer one does. `executions` counts each instruction's runs; if it is NULL,
 * every loop is taken to run 8 times. */
bool *flow_main_loop(const Kernel *kernel, const uint64_t *executions, Arena *arena);
