/* tasks.h: what each super-tile of a problem reads and writes.
 *
 * The kernel is lowered with @cluster's extents in place of its tile sizes, so that a block is a
 * super-tile. Lowering it once more with other extents shows what they *cut*: the axes of the grid
 * and the loops that come out differently. In
 *
 *     for k in range(0, K, TK) { sum += dot(A[block.x * TM :+ TM, k :+ TK], ...) }
 *
 * TM cuts the grid along x, and TK cuts the loop. A *task* is one index on each axis that is cut,
 * with all blocks along the others. A *step* is one trip of a loop that is cut. Tasks and steps are
 * then gone through on ranges of integers instead of data, which gives each access a box in its
 * tensor. An index that cannot be followed, such as one from memory, reaches its whole axis. */
#pragma once
#include "compiler/ir/ranges.h"

typedef struct Task {
    int64_t steps; /* at least 1 */
    /* A slice moves once, and again with each step in which it is another. */
    double traffic_bytes;
    double memory_bytes; /* the slices from outside the steps, and those of the largest step */
} Task;

typedef struct Tasks {
    VEC(Task) list; /* x runs fastest */
    /* By parameter: for a dimension, the longest that any slice is along it; 0 if no axis has it.
     */
    int64_t *spans;
} Tasks;

/* `probe` is the same kernel with other extents. -E2BIG if there are too many tasks or steps to go
 * through, and -EINVAL if the grid or a tensor has no size under the shape. */
int tasks_survey(Arena *arena, const IrKernel *kernel, const IrKernel *probe, const Bindings *shape,
                 Diag *diag, Tasks *ret_tasks);
