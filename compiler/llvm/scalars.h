/* scalars.h: the part of a block's program that is the same on every target: its scalar values,
 * the regions of reductions, and the counting of `for` loops. */
#pragma once
#include "compiler/llvm/flow.h"

typedef struct Scalars {
    Emitter *e;
    const IrKernel *kernel;
    LLVMValueRef *values; /* by value */
    LLVMValueRef *params; /* by parameter; a tensor's is its address */
    LLVMValueRef block_id[3], grid[3];
} Scalars;

/* The back end then fills in `params`, `block_id` and `grid`. */
Scalars scalars_new(Emitter *e, Arena *arena, const IrKernel *kernel);

static inline LLVMValueRef scalars_operand(const Scalars *s, const IrOp *op, int i) {
    return s->values[ir_operand(op, i)->id];
}

/* A constant, a parameter, a block index, a grid extent, or an element-wise op on scalars. */
void scalars_compute(Scalars *s, const IrOp *op);
/* Applies an element-wise op to operands that are scalars, or vectors of one length. */
LLVMValueRef scalars_apply(const Scalars *s, const IrOp *op, LLVMValueRef *operands);
/* An OP_ASSERT that ir_expand() has left. */
void scalars_assert(const Scalars *s, const IrOp *op);
/* Runs the region of a `reduce` or a `scan`, on scalars or on vectors. */
LLVMValueRef scalars_combine(Scalars *s, const IrOp *fold, LLVMValueRef x, LLVMValueRef y);

/* The i64 value of a formula over the parameters. */
LLVMValueRef scalars_formula(const Scalars *s, const Formula *formula);
/* These give i64 values, and count elements. */
LLVMValueRef scalars_extent(const Scalars *s, int tensor, int axis);
void scalars_strides(const Scalars *s, int tensor, LLVMValueRef ret_strides[MAX_RANK]);
/* To be taken as unsigned. */
LLVMValueRef scalars_trip_count(const Scalars *s, const IrOp *loop);

typedef struct ForLoop {
    const IrOp *op;
    LLVMValueRef index, left; /* variables; `left` counts the current trip too */
    LLVMBasicBlockRef start, end;
} ForLoop;

/* Goes on at the top of the body, with the index set. With no trips it branches to `end`. */
ForLoop for_begin(Scalars *s, const IrOp *op, LLVMBasicBlockRef end);
/* Ends the current basic block with the branch to the next trip or to the end. */
void for_repeat(Scalars *s, const ForLoop *loop);

/* The passes that tidy a kernel which a back end has already tiled and vectorised. */
const char *scalars_passes(const IrKernel *kernel);
