/* indexed.h: ops on single elements at computed places: take, gather, scatter and atomics. */
#pragma once
#include "compiler/cpu/gen.h"

void indexed_emit(Gen *g, const IrOp *op);
