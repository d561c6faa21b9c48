/* frame.h: the steps from a kernel's IR to its LLVM function, for whoever drives them:
 *
 *     frame_plan -> frame_plan_pipelines -> frame_begin -> frame_emit_blocks -> frame_end */
#pragma once
#include "compiler/gpu/gen.h"

/* Gives tiles their layouts and factors their stages. -ENOSPC if the registers cannot serve. */
int frame_plan(Gpu *g, Emitter *e, Arena *arena, const IrKernel *kernel, const Vendor *vendor,
               const GpuSchedule *schedule, Diag *diag);
void frame_plan_pipelines(Gpu *g);

/* Starts the function, with so many more pointers after the plan's parameters. */
LLVMValueRef frame_begin(Gpu *g, const IrHints *bounds, int more_params);
/* Lets a second plan of the kernel write into the function, and use its shared memory anew. */
void frame_share(Gpu *second, const Gpu *first);
void frame_emit_blocks(Gpu *g);
void frame_end(Gpu *g);
/* Completes the artifact's plan and note. -ENOSPC if the launch is past the target's limits. */
int frame_describe(const Gpu *g, Diag *diag, Artifact *artifact);

int64_t frame_shared_limit(const IrKernel *kernel, const Target *target);
