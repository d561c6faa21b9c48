/* indexed.h: gather, scatter, atomics, and the grid barrier that is made of atomics. */
#pragma once
#include "compiler/gpu/gen.h"

void gpu_indexed(Gpu *g, const IrOp *op);

/* The barrier's state is in the tensor's first two elements, which are 0 between launches. */
void gpu_grid_barrier(Gpu *g, int tensor);
/* A block that ends must say so, or the others would wait for it. */
void gpu_leave_grid_barrier(Gpu *g, int tensor);
