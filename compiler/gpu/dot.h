/* dot.h: matrix products, on the matrix units or with FMA, and the stages that they read. */
#pragma once
#include "compiler/gpu/shared.h"

/* A dot whose factors are in place. */
struct Product {
    const IrOp *op;
    const Tiling *tiling;
    SharedTile staged[2]; /* with no base, if the factor is in registers */
    Tile left;            /* in that case */
    Tile sums;
    int64_t steps;
};

/* The flat index at which a step of K begins in a factor. */
uint32_t product_step_start(const Product *p, Side side, int64_t step);
/* Fills `words` with one step's fragments of a factor, and gives their number. */
int product_fetch_words(Gpu *g, const Product *p, Side side, int64_t step, LLVMValueRef *words);

void gpu_dot(Gpu *g, const IrOp *op);
/* Fills the stages of a value that are filled where it is defined, unless they are rings. */
void gpu_fill_early_stages(Gpu *g, const IrValue *value);
/* Writes the root, from its registers, to the buffer in use. It does not report the access. */
void gpu_relay_stage(Gpu *g, const Stage *stage);
