/* window.h: loads, stores and slices of tiles, and what happens at their edges.
 *
 * A window that is wholly inside its bounds is used where it lies. One that is not is *staged*:
 * the part that is inside is copied to or from a dense tile of scratch memory, padded with zeros.
 * Either way the loops see an address and strides, so they exist once and have no masks. A whole
 * tile pays two comparisons an axis, and none where compiler/ir/facts.h proves it inside. */
#pragma once
#include "compiler/cpu/gen.h"

/* OP_LOAD and OP_EXTRACT. */
void window_read(Gen *g, const IrOp *op);

/* Where some deferred loads are, each in the coordinates of its tile. */
typedef struct OpenLoad {
    const IrValue *value;
    Memory memory;
} OpenLoad;

typedef VEC(OpenLoad) Opened;

/* Reads as much of the deferred loads in `value` as a region of it needs, and adds them to
 * `opened`. In a contraction, the region may go on past the tile, along the depth. The memory lasts
 * for the current moment. */
void window_open(Gen *g, const IrValue *value, const Region *region, Opened *opened);
/* Goes back to those, after the same loads may have been opened for another region. */
void window_use(Gen *g, const Opened *opened);

/* OP_STORE and OP_INSERT. */
void window_write(Gen *g, const IrOp *op);
/* The region of its value that an OP_STORE keeps, and where that goes. A count may be negative. */
Region window_kept(Gen *g, const IrOp *store, Memory *ret_to);
/* Starts fetching what a tile's OP_LOAD will read in the next trip of a `for`. */
void window_prefetch(Gen *g, const IrOp *load, const IrOp *loop);
