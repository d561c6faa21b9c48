/* pipeline.h: loads that run ahead of their loop.
 *
 * With S stages, the copies for the first S - 1 trips start before the loop. Trip t then waits for
 * its own, passes the loop's one barrier, and starts those of trip t + S - 1 into the buffer that
 * trip t - 1 has just left. Every trip commits a group, even an empty one, so the count of groups
 * to leave under way is always S - 2.
 *
 * Relayed stages are written at the top of their own trip, and the loads for the next start at
 * once. With two buffers, one barrier a trip is enough there too: the one being written was last
 * read two trips ago. */
#pragma once
#include "compiler/gpu/gen.h"

typedef struct Running {
    const IrOp *loop;
    const Pipeline *pipeline; /* NULL if nothing runs ahead, and these functions do nothing */
    LLVMValueRef buffer;      /* a variable: the i32 number of the trip's buffer in each ring */
    LLVMValueRef *ring_bases;
} Running;

Running pipeline_start(Gpu *g, const IrOp *loop);
/* At the top of each trip. */
void pipeline_advance(Gpu *g, const Running *running, const ForLoop *loop);
/* Where the loop has ended. */
void pipeline_drain(Gpu *g, const Running *running);
/* Writes a pure op on scalars, or the load of one, apart from its place in the kernel. */
void pipeline_replay(Gpu *g, const IrOp *op);
