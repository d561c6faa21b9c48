/* fusion.h: which tiles are kept in memory, and for how long.
 *
 * Most tiles never exist. An element-wise op, a view or a load is *fused*: its elements are
 * computed inside the loops of the op that needs them, its *sink*. In
 *
 *     y[i :+ T] = exp(x[i :+ T]) * 2.0
 *
 * the store is the only sink, and makes one pass from x to y. A tile is *stored* in the thread's
 * scratch memory when fusing would repeat real work, when it is needed at arbitrary places, or when
 * it is a load whose tensor changes before the sink reads it.
 *
 * One dot or contraction can fuse into a sink too, if the sink reads each of its elements once and
 * in place: see dot.h. The loads that fuse into such a sink are *deferred* to it, since only it
 * knows how much of them it needs.
 *
 * A stored tile whose first reader is a reduction along its rows is *made by* that reduction, in
 * the same pass.
 *
 * Ops are numbered in program order, as *moments*. A tile's memory is free after the last moment at
 * which a sink reads it, and a sink that reads each element just before it writes that same element
 * may work in place. */
#pragma once
#include "compiler/cpu/contraction.h"

typedef struct Span {
    int start, end; /* an op's moment, and the one at which its regions have ended */
} Span;

typedef struct Fusion {
    const Contraction **contractions;
    Span *spans;                 /* by op */
    const IrValue **donors;      /* by op: a stored tile that its result may overwrite, or NULL */
    const IrOp **products;       /* by op: the dot or contraction that it computes, or NULL */
    bool *stored, *deferred;     /* by value */
    bool *made_by_reader;        /* by value */
    int *first_read, *last_read; /* by value */
    bool *passes;                /* by op: it has loops over a tile, and is no product */
    bool *busiest;               /* by op: no other pass in its region does as much arithmetic */
    bool synchronises;           /* some op does */
} Fusion;

Fusion fusion_plan(Arena *arena, const IrKernel *kernel);

/* Roughly the instructions that an op takes for each vector, if it is one that fuses. */
int fusion_op_cost(const IrOp *op);

/* The shape of the tile that a sink's loops go over. */
const IrType *fusion_pass_shape(const IrOp *sink);

/* The region of an `if` whose moments come last. It is the longer one: what the two share may then
 * be overwritten there, where that is most likely to save a copy. */
int fusion_last_region(const IrOp *op);
