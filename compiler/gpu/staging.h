/* staging.h: how the factors of dots reach shared memory.
 *
 * A dot reads its factors from a *stage* in shared memory, unless the left one is already in the
 * right registers. A factor that is simply a load is copied there *directly*, past the registers.
 */
#pragma once
#include "compiler/gpu/assign.h"
#include "compiler/gpu/banks.h"

typedef struct Stage {
    const IrValue *root; /* the factor, less any transposition and axes of extent 1 */
    ElemType elem;
    Placement placement; /* of the root */
    uint32_t depth_mask; /* K's bits in the root's flat index */
    int64_t depth;
    bool direct, relayed;
    bool is_fed;                 /* a vendor's own code fills it and sets `tile` */
    void (*publish)(Emitter *e); /* NULL, or what its unit wants after each write */
    bool early;                  /* filled where the root is defined, and not by its first dot */
    int buffers;                 /* more than 1 for a ring */
    const IrOp *until;           /* its memory is free after this op */

    SharedTile *tile;   /* set when it is filled */
    struct Stage *next; /* of the same root */
} Stage;

typedef struct StagedFactor {
    Stage *stage;        /* NULL if the factor stays in registers */
    Placement placement; /* of the factor itself */
} StagedFactor;

typedef struct Pipeline {
    VEC(const IrOp *) scalars; /* the ops of the body that the windows come from, in order */
    VEC(Stage *) rings;
    VEC(const IrOp *) prefetched; /* loads into registers */
} Pipeline;

typedef struct Staging {
    StagedFactor (*factors)[2]; /* by op */
    Stage **stages;             /* by value: the first whose root it is */
    bool *in_registers;         /* by value: something reads it from there */
    Pipeline **pipelines;       /* by op, for loops with loads that run ahead */
} Staging;

/* -ENOSPC if a tile that @registers names would have to be staged. */
int staging_plan(Arena *arena, const IrKernel *kernel, const Target *target,
                 const Assignment *assignment, Diag *diag, Staging *ret_staging);
