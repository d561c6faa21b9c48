/* flow.h: a kernel's basic blocks and loops, for any instruction set. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

/* What is known of an instruction without its meaning. */
typedef struct Step {
    const char *text; /* its name, without operands */
    int line;
    int target; /* of a branch */
    bool branches, exits;
    bool guarded; /* it may do neither, and go on to the next */
    bool is_load, is_global, is_product;
    int weight; /* in the model of time */
} Step;

typedef struct Listing {
    const char *kernel;
    const Step *steps;
    int count;
} Listing;

typedef struct BasicBlock {
    int first, end; /* instructions */
    int successors[2], n_successors;
    VEC(int) predecessors;
} BasicBlock;

typedef VEC(BasicBlock) Flow;

Flow flow_build(const Listing *listing, Arena *arena);

/* Says of each instruction whether it is in the main loop. That is the outermost loop that does the
 * most work, or a loop within it that does most of that work, reads global memory, and has matrix
 * instructions if the outer one does. `executions` counts each instruction's runs; if it is NULL,
 * every loop is taken to run 8 times. */
bool *flow_main_loop(const Listing *listing, const uint64_t *executions, Arena *arena);
