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
/* A tile's OP_LOAD, moved by `shift` along one axis and given `extent` there, which is at most
 * `most`. The memory lasts for the current moment. */
void window_read_stretch(Gen *g, const IrOp *load, int axis, LLVMValueRef shift,
                         LLVMValueRef extent, int64_t most);
/* OP_STORE and OP_INSERT. */
void window_write(Gen *g, const IrOp *op);
/* Starts fetching what a tile's OP_LOAD will read in the next trip of a `for`. */
void window_prefetch(Gen *g, const IrOp *load, const IrOp *loop);
