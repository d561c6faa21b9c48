/* facts.h: what can be proved about addresses from the grid, the loops and the plan's assumptions,
 * and what the source promises with `assume` and @unchecked.
 * Under @aligned(M = 64), with a grid of ceil_div(M, 64), `block_id * 64` is a multiple of 64 below
 * M. It is then at most M - 64, and 64 rows from there need no check. */
#pragma once
#include "compiler/ir/ir.h"

/* Whether the part that a window op reads or writes always lies within its bounds on one axis. */
bool facts_axis_inside(const IrKernel *kernel, const IrOp *op, int axis);
/* A power of two, up to 256, that divides the place of each row's first element. It is 1 if the
 * elements of a row need not be neighbours. */
int facts_row_alignment(const IrKernel *kernel, int tensor);
/* A power of two, up to 256, such that the window splits its tensor's rows only at multiples of it:
 * where it starts, where its bounds cut it, and where each row starts. */
int facts_window_alignment(const IrKernel *kernel, const IrOp *op);
/* Likewise, one that divides an i64 scalar, or a formula over the dimensions. */
int facts_alignment(const IrKernel *kernel, const IrValue *value);
int facts_formula_alignment(const IrKernel *kernel, const Formula *formula);
/* Whether a window's bounds on one axis are its tensor's own. */
bool facts_axis_whole(const IrKernel *kernel, const IrOp *op, int axis);
/* Whether an i64 scalar is at least 0, short of an overflow. */
bool facts_not_negative(const IrKernel *kernel, const IrValue *value);
