/* machine.h: the state of a run, and the ops that compute or move data. interp.c has the rest. */
#pragma once
#include "base/clock.h"
#include "compiler/interp/interp.h"
#include "compiler/interp/routine.h"

/* A tensor or a tile. */
typedef struct Array {
    char *data;
    ElemType elem;
    int rank;
    int64_t extents[MAX_RANK], strides[MAX_RANK];
    uint8_t *written; /* NULL, or a mark for each element */
} Array;

typedef struct Machine {
    const IrKernel *kernel;
    const InterpRun *run;
    Routine routine;
    Array *tensors;          /* by parameter number */
    char *memory;            /* of the block whose turn it is */
    const int64_t *block_id; /* likewise */
    InterpCounts counts;
    int64_t work; /* since the clock was last read */
    bool late;
    int fault; /* 0, or the error that ends the run */
    Diag *diag;
} Machine;

static inline char *data_of(const Machine *m, const IrValue *value) {
    return m->memory + m->routine.offsets[value->id];
}

/* The elements of an i64 value. */
static inline int64_t *indices_of(const Machine *m, const IrValue *value) {
    return (void *)data_of(m, value);
}

/* Counts work, in elements, and says whether the run may go on. An op that it stops
 * leaves its result unfinished. */
static inline bool machine_spend(Machine *m, int64_t work) {
    m->work += work;
    if (m->work >= 1 << 16) {
        m->work = 0;
        m->late = m->run->deadline_ns != 0 && clock_now_ns() > m->run->deadline_ns;
    }
    return !m->late && !m->fault;
}

/* tiles.c */
void run_elementwise(Machine *m, const Step *step);
void run_iota(Machine *m, const IrOp *op);
void run_reduce(Machine *m, const Step *step);
void run_scan(Machine *m, const Step *step);

/* dot.c */
void run_dot(Machine *m, const Step *step);

/* box.c */
void run_broadcast(Machine *m, const IrOp *op);
void run_permute(Machine *m, const IrOp *op);
/* Loads, stores, extracts and inserts. */
void run_window(Machine *m, const IrOp *op);

/* indexed.c */
void run_take(Machine *m, const Step *step);
/* Gathers, scatters and atomics. */
void run_indexed(Machine *m, const Step *step);

/* reports.c */
void run_print(Machine *m, const IrOp *op);
void run_assert(Machine *m, const IrOp *op);
void run_assume(Machine *m, const IrOp *op);
/* Under @unchecked, ends the run because the op has reached outside its bounds. */
void report_outside(Machine *m, const IrOp *op);
