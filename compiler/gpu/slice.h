/* slice.h: ops that move a tile's elements to places that no layout describes. They put the tile in
 * shared memory in row-major order, and each thread reads what it needs. */
#pragma once
#include "compiler/gpu/gen.h"

/* OP_EXTRACT, OP_INSERT, OP_TAKE, and an OP_RESHAPE that is not a view. */
void slice_emit(Gpu *g, const IrOp *op);
