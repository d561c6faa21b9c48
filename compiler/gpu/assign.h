/* assign.h: gives every tile a layout.
 *
 * Tiles that meet in an element-wise op, or in what a loop carries, form a *class* with one layout,
 * so no data moves there. A class takes the first of these that it has:
 *   1. the layout of a dot's sums;
 *   2. that of a dot's left factor, if @registers keeps the factor out of shared memory;
 *   3. what a reduction leaves of its operand's;
 *   4. what a broadcast of it wants;
 *   5. the one that suits global memory, and a transposition on the way to a stage if there is one.
 * Where an op wants another, the tile is converted. Views, and small expressions of indices, are
 * *virtual*: they have no registers, and are worked out in whatever layout a reader wants. */
#pragma once
#include "compiler/gpu/tiling.h"

typedef struct Assignment {
    const Layout **layouts; /* by value; a scalar's has every thread hold it */
    bool *is_virtual;       /* by value */
    const Tiling **tilings; /* by op, for dots */
    const char *fallback;   /* NULL, or why a dot is not on the matrix units */
} Assignment;

Assignment assign_layouts(Arena *arena, const IrKernel *kernel, const Target *target,
                          const Vendor *vendor, Crew crew);
/* The layout of a reduction's result, in which it ends up when its operand has this one. */
Layout assign_reduced(const Layout *operand, const IrOp *reduce);
