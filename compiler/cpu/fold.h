/* fold.h: reductions and scans. */
#pragma once
#include "compiler/cpu/gen.h"

/* OP_REDUCE and OP_SCAN. */
void fold_emit(Gen *g, const IrOp *op);
/* Whether the op is a reduction that also makes its input: see fusion.h. */
bool fold_makes_input(const Gen *g, const IrOp *op);
