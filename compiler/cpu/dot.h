/* dot.h: matrix products: lone dots, and contractions.
 *
 * A product is never first stored and then read. Its sums go straight through the element-wise ops
 * after it, its *epilogue*, to the tile or the tensor where those end. Only the rows and columns
 * that a store keeps are computed, and only as deep as the factors reach. panels.h and thin.h have
 * the two ways to compute one. */
#pragma once
#include "compiler/cpu/gen.h"

/* Writes a region of `value`, into which `product` (an OP_DOT, or the OP_FOR of a contraction with
 * one sum) is fused. `to` is in the value's coordinates. For a contraction, the loop body's scalars
 * must be those of its first trip. */
void dot_write(Gen *g, const IrOp *product, const IrValue *value, const Region *region,
               const Memory *to, bool to_tensor);
/* Adds one of a contraction's sums to `buffer`, which need not be set if that starts at zero. */
void dot_add_contraction(Gen *g, const IrOp *loop, int slot, Buffer *buffer);
