/* microkernel.h: the innermost part of a dot, whose sums stay in registers.
 *
 * Each step of the depth loads a few vectors from a row of B, and multiplies them by each element
 * of a column of A in turn. With 16 registers that is 6 rows by 2 vectors: 12 sums, 2 vectors of B
 * and one element of A, which keeps two FMA units of latency 4 busy with 8 loads for 12 FMAs. */
#pragma once
#include "compiler/cpu/gen.h"

typedef struct MicroTile {
    ElemType elem;
    int rows, columns;
    /* Addresses, and row strides in elements. B's rows can be read in whole vectors. */
    LLVMValueRef a, a_stride, b, b_stride, c, c_stride;
    LLVMValueRef depth;
    LLVMValueRef overwrite; /* i1: C = A @ B, and not C += A @ B */
    LLVMValueRef upcoming;  /* `depth` elements to fetch meanwhile; may be NULL */
} MicroTile;

/* The most rows whose sums fit in the registers. */
int microkernel_rows(const Gen *g, ElemType elem, int vectors);
/* Defines a function for this tile, with what is constant built in, and calls it. */
void microkernel_call(Gen *g, const MicroTile *tile);
