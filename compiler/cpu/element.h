/* element.h: the elements of a tile at a point, computed through whatever is fused into it. */
#pragma once
#include "compiler/cpu/gen.h"

/* Has the point's lanes. */
LLVMValueRef element_at(Gen *g, const IrValue *value, const Point *at);
/* The memory that a tile mainly comes from, or NULL. Moves the point to its place there. */
const Memory *element_source(Gen *g, const IrValue *value, Point *at);
/* The operand of an element-wise op or a view that element_source() follows, or NULL. */
const IrValue *element_main_operand(const IrOp *op);

enum { ELEMENT_MOST_COST = 64 };

/* Roughly the instructions that a vector takes, once `given` is known. It stops counting at
 * ELEMENT_MOST_COST. */
int element_cost(const Gen *g, const IrValue *value, const IrValue *given);
