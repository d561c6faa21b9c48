/* contraction.h: finds loops that only add up products of consecutive slices:
 *
 *     for k in range(low, high, T) { sum += dot(A[i :+ M, k :+ T], B[k :+ T, j :+ N]) }
 *
 * Such a loop is one dot whose depth is known at run time. The back end cuts that depth as suits
 * the caches, whatever T is. A factor may be any small element-wise expression of such loads,
 * transposed or not, and a loop may have several sums. */
#pragma once
#include "compiler/ir/ir.h"

/* A load that each step moves on by its own extent along `axis`. */
typedef struct SteppedLoad {
    const IrOp *op;
    int axis;
} SteppedLoad;

typedef struct Factor {
    VEC(SteppedLoad) loads;
    IrValues scalars; /* with the tensors, these decide its elements */
    bool reads_tiles; /* unless tiles from before the loop do too */
} Factor;

typedef struct Contraction {
    const IrOp *dot;
    Factor factors[2];
    /* A grid axis along which blocks have the same right factor, or -1. */
    int shared_axis;
} Contraction;

/* By op id: NULL, or for such a loop one Contraction for each value that it carries. */
const Contraction **contractions_find(Arena *arena, const IrKernel *kernel);
