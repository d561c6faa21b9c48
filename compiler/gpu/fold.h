/* fold.h: reductions and scans. They go bit by bit along the axis: a register bit combines two
 * registers, a lane bit takes a shuffle, and a warp bit goes through shared memory. */
#pragma once
#include "compiler/gpu/gen.h"

void gpu_reduce(Gpu *g, const IrOp *op);
void gpu_scan(Gpu *g, const IrOp *op);
