/* element.h: the elements of a tile at a point, computed through whatever is fused into it. */
#pragma once
#include "compiler/cpu/gen.h"

/* Has the point's lanes. */
LLVMValueRef element_at(Gen *g, const IrValue *value, const Point *at);
/* The memory that a tile mainly comes from, or NULL. Moves the point to its place there. */
const Memory *element_source(Gen *g, const IrValue *value, Point *at);
