/* blocking.h: how one product is cut into chunks, strips and panels: see panels.h. */
#pragma once
#include "compiler/cpu/product.h"

typedef struct Blocking {
    const Product *product;
    Multiplier multiplier;

    /* What the compiler knows. */
    int rows, vectors, width; /* of the register tile; `width` counts columns */
    int64_t deepest;          /* chunk */
    bool whole_panels;        /* the columns always fill their last panel */
    bool usually_in_place;    /* B is read where it lies whenever that is safe */

    /* What the code works out. Strip i has `height` rows, and one more if i < `taller`. */
    LLVMValueRef height, taller;
    Stretch strips, columns; /* this part's */
    LLVMValueRef panels;
    LLVMValueRef chunks, chunk_depth;
    LLVMValueRef b_in_place, b_reused, b_streams; /* i1 */
} Blocking;

Blocking blocking_of(Gen *g, const Product *p);
/* The rows of `count` strips from strip `first` on. */
Stretch blocking_rows(Gen *g, const Blocking *b, LLVMValueRef first, LLVMValueRef count);
/* Whether the micro-kernel can read a factor's own elements, with no packing. */
bool blocking_can_read(const Gen *g, const Blocking *b, int side);
