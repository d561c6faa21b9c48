/* interp.h: the reference interpreter. It says what IR means, and shares no code with a back end.
 * Blocks run one after another on the calling thread, and take turns when they wait for one
 * another. */
#pragma once
#include "compiler/ir/ir.h"

/* What a run did, for rates such as GFLOP/s. Only elements inside a tensor count as moved. */
typedef struct InterpCounts {
    int64_t flops; /* float operations on tiles, and 2 for each multiply-add of any dot */
    int64_t bytes_loaded, bytes_stored;
    int64_t most_trips; /* of any one loop */
} InterpCounts;

typedef struct InterpRun {
    void *const *args; /* as for a CpuEntry */
    int64_t grid[3];
    /* NULL runs every block. Otherwise only these run; block (x, y, z) has the number
     * x + grid[0] * (y + grid[1] * z). */
    const int64_t *blocks;
    int n_blocks;
    /* NULL, or for each parameter NULL or one byte per element in memory, set to 1 where the run
     * writes. */
    uint8_t *const *written;
    int64_t deadline_ns;  /* on clock_now_ns(); 0 for none */
    InterpCounts *counts; /* added to; may be NULL */
    uint64_t *journal;    /* JOURNAL_WORDS words that `print` adds to; may be NULL */
} InterpRun;

/* -ETIMEDOUT past the deadline; -ENOMEM if the tiles of the blocks in progress need more than
 * 2 GiB, or more than there is. -EDOM, saying where, for the first assert that fails, promise that
 * is broken, or access outside a tensor under @unchecked. */
int interp_run(const IrKernel *kernel, const InterpRun *run, Diag *diag);
