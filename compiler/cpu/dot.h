/* dot.h: matrix products, as packed panels and a register micro-kernel.
 *
 *     for each chunk of the depth        B's chunk is packed into panels, and stays in L2
 *       for each strip of A's rows       the strip is packed, and stays in L1
 *         for each panel                 the micro-kernel; it fetches the next strip meanwhile
 *
 * Packing is where a factor's fused ops, conversions, transposition and zero padding happen. A
 * thread keeps the panels of a contraction's right factor, and its next block uses them again if it
 * has the same factor. */
#pragma once
#include "compiler/cpu/gen.h"

/* OP_DOT. */
void dot_emit(Gen *g, const IrOp *op);
/* Adds `depth` terms of a contraction to the sums in `buffer`, which need not be set if they start
 * at zero. The loop body's scalars must be those of its first trip. */
void dot_emit_contraction(Gen *g, const Contraction *contraction, LLVMValueRef depth,
                          Buffer *buffer, bool starts_at_zero);
