/* axes.h: ops that only relabel their operand's axes, and so need move no data. */
#pragma once
#include "compiler/ir/ir.h"

/* A broadcast of a tile, a permutation, or a reshape that only adds or drops axes of extent 1. */
bool axes_is_view(const IrOp *op);
/* The operand's axis that a view's result axis runs along, or -1 if moving along that axis stays
 * on one element of the operand. */
int axes_source(const IrOp *view, int axis);
/* The last axis whose extent is not 1; the last axis if there is none. */
int axes_innermost(const IrType *type);
