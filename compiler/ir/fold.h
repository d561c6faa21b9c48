/* fold.h: reductions and scans that start from any value, which the ops' identity may not be. */
#pragma once
#include "compiler/ir/build.h"

/* As ir_reduce() and ir_scan(), but `init` counts exactly once, before the first element.
 * `combiner` is a block nested in the builder's current one. */
IrValue *ir_reduce_from(IrBuilder *b, IrValue *x, int axis, IrValue *init, IrBlock *combiner);
IrValue *ir_scan_from(IrBuilder *b, IrValue *x, int axis, bool reverse, IrValue *init,
                      IrBlock *combiner);
