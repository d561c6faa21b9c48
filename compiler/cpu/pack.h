/* pack.h: copies a dot's factors into the order and the type that the micro-kernel reads. This is
 * where their fused ops, conversions and transposition happen. The factors must be open. */
#pragma once
#include "compiler/cpu/product.h"

/* A panel is `width` columns of B, as rows of words. */
typedef struct Panels {
    LLVMValueRef base;
    LLVMValueRef step, stride; /* bytes from one panel to the next, and from one row to the next */
    int width;
} Panels;

/* With `whole`, the columns are known to fill their last panel. */
void pack_panels(Gen *g, const Product *p, const Multiplier *m, Stretch columns, bool whole,
                 Stretch depth, const Panels *panels);

/* Room for that many rows of A or columns of B, each contiguous along the depth. */
Memory pack_room_for_lines(Gen *g, const Multiplier *m, int side, int64_t lines, int64_t depth);
/* Where a word has several elements, each line is followed by zeros to the end of a register. */
void pack_lines(Gen *g, const Product *p, const Multiplier *m, int side, Stretch lines,
                Stretch depth, const Memory *to);
/* For a multiplier that offsets B: what each packed row of A must add to its sums, as i32s. */
LLVMValueRef pack_corrections(Gen *g, const Multiplier *m, const Memory *strip, Stretch rows,
                              LLVMValueRef steps);
