/* microkernel.h: the innermost part of a dot, whose sums stay in registers.
 *
 * Each step of the depth loads a few vectors from a row of B, and multiplies them by each word of a
 * column of A in turn. With 16 registers that is 6 rows by 2 vectors: 12 sums, 2 vectors of B and
 * one word of A, which keeps two FMA units of latency 4 busy with 8 loads for 12 FMAs. */
#pragma once
#include "compiler/cpu/multiplier.h"

enum {
    MICRO_MOST_ROWS = 14,
    MICRO_MOST_VECTORS = 4,
    MICRO_STEPS_PER_TRIP = 4,
    MICRO_FETCHED_ROWS = 4,
};

/* Rows of memory that a later call will want. Each trip asks for the next `advance` bytes of each,
 * so that the requests are spread over the whole call and stall nothing. */
typedef struct Fetch {
    LLVMValueRef address, stride, advance;
} Fetch;

typedef struct MicroTile MicroTile;

/* Takes one register of finished sums. */
typedef void MicroFinish(Gen *g, const MicroTile *tile, int row, int column, LLVMValueRef sums);

/* Strides count bytes. */
struct MicroTile {
    const Multiplier *multiplier;
    int rows, vectors;
    bool in_trips; /* of several steps; if not, it is less code and cannot `fetch` */
    LLVMValueRef a, a_stride, b, b_stride;
    LLVMValueRef a_rows;      /* if fewer than `rows` may be read; else NULL */
    LLVMValueRef corrections; /* if the multiplier offsets B: an i32 to add to each row */
    LLVMValueRef steps;

    LLVMValueRef sums, sums_stride; /* where the sums rest between calls */
    LLVMValueRef resumes;           /* i1: they start from there, and not from zero */
    LLVMValueRef finishes;          /* i1: they go to `finish`, and not back there */
    MicroFinish *finish;
    const void *context;

    /* Prefetching. Each may be NULL. */
    LLVMValueRef b_ahead;               /* how far past its row of B each step asks */
    LLVMValueRef output, output_stride; /* rows that a later call finishes into */
    int output_bytes;                   /* of each */
    Fetch fetch;
};

/* The most rows whose sums fit in the registers. */
int microkernel_rows(const Gen *g, const Multiplier *multiplier, int vectors);
/* Defines a function for this tile, with what is constant built in, and calls it. */
void microkernel_call(Gen *g, const MicroTile *tile);
