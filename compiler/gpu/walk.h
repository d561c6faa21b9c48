/* walk.h: which of the kernel's blocks each launched block runs, and in what order.
 *
 * Blocks start in the order of their numbers, x first. In a matrix product, those that are resident
 * at once then span many rows and few columns, and share little in L2. In *bands* of a few values
 * of x, they form a square. A *persistent* launch has only as many blocks as are resident, and each
 * runs several in turn, so that its loads can run ahead from one into the next. */
#pragma once
#include "compiler/gpu/gen.h"

/* Gives the plan the grid that is to be launched. */
void walk_plan(const IrKernel *kernel, const Walk *walk, LaunchPlan *plan);
/* Writes `block` for each of the kernel's blocks that this one runs, with its index and grid set.
 */
void walk_blocks(Gpu *g, void (*block)(Gpu *g));
