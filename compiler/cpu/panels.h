/* panels.h: products as panels of B, strips of A and a register micro-kernel.
 *
 *     for each chunk of the depth        B's chunk is packed into panels, and stays in L2
 *       for each strip of A's rows       read where it lies, or packed
 *         for each panel                 the micro-kernel; in the last chunk, the epilogue too
 *
 * What depends on the shape is decided as the code runs, so one variant suits any shape:
 *
 * - The chunks are equal, and so are the strips, to within a row.
 * - If other blocks have the same B, a thread keeps the panels for them (kept.h), and the
 *   micro-kernel fetches A's next strip.
 * - If not, and there are few strips, B is what comes from afar. Chunks are then shallow, and the
 *   micro-kernel fetches the next one.
 * - With only a few rows, B is not packed at all. */
#pragma once
#include "compiler/cpu/product.h"

void panels_multiply(Gen *g, const Product *p);
