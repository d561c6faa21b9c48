/* product.h: what the ways of computing a dot have in common: which of its sums are wanted, where
 * its factors are, and what becomes of a finished sum.
 *
 * A product's coordinates are (row, column), and its factors' are (row, k) and (k, column), where k
 * runs over the whole depth, of all of a contraction's steps. */
#pragma once
#include "compiler/cpu/multiplier.h"
#include "compiler/cpu/window.h"

/* `count` indices from `first` on; never more than `most`. */
typedef struct Stretch {
    LLVMValueRef first, count;
    int64_t most;
} Stretch;

typedef struct Product {
    const IrOp *dot;
    const Contraction *contraction; /* NULL for a lone dot */
    const IrValue *result;          /* what stands for the sums in `value` */
    const IrValue *start;           /* what they are added to, or NULL */
    const IrValue *value;           /* what is written: the result, or an epilogue on it */
    Memory to;
    bool to_tensor;
    int value_axes[2]; /* the rows' and the columns'; -1 for an extent of 1 */
    Stretch wanted[2]; /* rows and columns: at least one of each */
    LLVMValueRef depth;
    Opened epilogue;
} Product;

/* Side 0 is A, and side 1 is B. */
static inline const IrValue *product_factor(const Product *p, int side) {
    return ir_operand(p->dot, side);
}

/* Element k of a row of A or of a column of B, with `lanes` lanes along the depth. */
Point product_point(Gen *g, int side, LLVMValueRef line, LLVMValueRef k, int lanes);
/* Makes those rows of A or columns of B readable, over that much of the depth. */
Opened product_open(Gen *g, const Product *p, int side, Stretch lines, Stretch depth);
/* The memory that an open factor mainly comes from, as a matrix in its own coordinates. Its base is
 * NULL if there is none. */
Memory product_source(Gen *g, const Product *p, int side);
/* Whether a factor's elements are neighbours in memory along the depth. It need not be open. */
bool product_lies_along_depth(const Gen *g, const Product *p, int side);

/* Takes finished sums through the epilogue to their destination. */
void product_finish(Gen *g, const Product *p, const Point *at, LLVMValueRef sums);
/* The same for a block of them, whose first is at the start of `sums`. */
void product_finish_block(Gen *g, const Product *p, Stretch rows, Stretch columns,
                          const Memory *sums);
/* The address that a sum goes to, and the bytes from there to that of the next row's. */
LLVMValueRef product_destination(Gen *g, const Product *p, LLVMValueRef row, LLVMValueRef column,
                                 LLVMValueRef *ret_row_bytes);
/* Whether the epilogue is short and simple enough to repeat for each register of sums. */
bool product_finishes_in_registers(Gen *g, const Product *p);

/* Of `count` pieces of work, those of the running part of the block: see grid.h. */
Stretch product_share(Gen *g, LLVMValueRef count, LLVMValueRef applies);
