/* fold.h: reductions and scans. */
#pragma once
#include "compiler/cpu/gen.h"

/* OP_REDUCE and OP_SCAN. */
void fold_emit(Gen *g, const IrOp *op);
