/* nest.h: loops over the elements of a tile, a vector at a time. */
#pragma once
#include "compiler/cpu/gen.h"

/* `count` indices from `first` on each axis, walked in row-major order, `lanes` at a time along
 * `axis`. What is left at the end of that axis is one shorter vector or, if the count is known only
 * at run time, one whose last lanes do not exist. */
typedef struct Box {
    int rank, axis, lanes;
    LLVMValueRef first[MAX_RANK], count[MAX_RANK];
    bool is_whole; /* nothing is left at the end */
} Box;

/* A whole tile, with the axis and the lanes that suit plain element-wise work. */
Box box_of(Gen *g, const IrType *type);

typedef void Visit(Gen *g, const Point *at, void *context);
void nest_visit(Gen *g, const Box *box, Visit *visit, void *context);

/* Produces each vector of the box once, in no set order, and hands it over. If `across` is not -1,
 * squares are produced along that axis instead, and transposed in registers. */
typedef LLVMValueRef Produce(Gen *g, const Point *at, void *context);
typedef void Consume(Gen *g, const Point *at, LLVMValueRef vector, void *context);
void nest_transfer(Gen *g, const Box *box, int across, Produce *produce, Consume *consume,
                   void *context);

/* The axis along which a tile's source is contiguous, if that is not the box's; else -1. */
int nest_axis_to_read(Gen *g, const IrValue *value, const Box *box);
/* Writes a whole tile, which it reads along that axis. */
void nest_write(Gen *g, const IrValue *value, const Memory *to);
/* The same into a buffer, as a dense tile, unless it is there already. */
void nest_fill(Gen *g, const IrValue *value, Buffer *buffer);
