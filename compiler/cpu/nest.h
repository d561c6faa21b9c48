/* nest.h: loops over the elements of a tile, a vector at a time. */
#pragma once
#include "compiler/cpu/gen.h"

/* The indices low <= i < high on each axis, walked in row-major order, `lanes` at a time along
 * `axis`. What is left at the end of that axis is one shorter vector, or single elements if the
 * extent is known only at run time. */
typedef struct Box {
    int rank, axis, lanes;
    LLVMValueRef low[MAX_RANK], high[MAX_RANK];
} Box;

/* A whole tile, with the axis and the lanes that suit plain element-wise work. */
Box box_of(Gen *g, const IrType *type);

typedef void Visit(Gen *g, const Point *at, void *context);
void nest_visit(Gen *g, const Box *box, Visit *visit, void *context);

/* Hands over each vector of `value` within the box once, in no set order. A tile whose source is
 * contiguous along another axis is read along that one, and transposed in registers. */
typedef void Consume(Gen *g, const Point *at, LLVMValueRef vector, void *context);
void nest_produce(Gen *g, const IrValue *value, const Box *box, Consume *consume, void *context);

/* Writes a whole tile. */
void nest_write(Gen *g, const IrValue *value, const Memory *to);
/* The same into a buffer, as a dense tile, unless it is there already. */
void nest_fill(Gen *g, const IrValue *value, Buffer *buffer);
