/* rows.h: finds the gathers and scatters whose elements lie in rows, which can move as vectors.
 * Whole rows picked by an index tile are such, and so is a masked store. */
#pragma once
#include "compiler/ir/ir.h"

/* For a plain OP_GATHER or OP_SCATTER: the tile's axis along which each step is one element further
 * along the tensor's last axis, in memory too, and no other index changes. -1 if there is none. */
int rows_axis(const IrKernel *kernel, const IrOp *op);
/* A power of two, up to 256, that divides each row's first place in the tensor, its index there and
 * the tensor's last extent. */
int rows_alignment(const IrKernel *kernel, const IrOp *op, int axis);
/* Whether a tile's elements are the same all along an axis. */
bool rows_is_uniform(const IrValue *tile, int axis);
/* Whether no two elements of an op can have the same place. */
bool rows_are_apart(const IrOp *op);
