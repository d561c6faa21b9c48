/* probe.h: element-wise ops, compiled for a target and called on one vector at a time. */
#pragma once
#include "compiler/llvm/elementwise.h"
#include "compiler/llvm/jit.h"

enum { PROBE_MAX_LANES = 32, PROBE_MAX_OPS = 64 };

typedef struct ProbeOp {
    Opcode code;
    ElemType to;
} ProbeOp;

/* Every op takes `x` and then `y`, both of type `from`. A select's condition is x < y. */
typedef struct Probe {
    const Target *target;
    ElemType from;
    int lanes;
    int n_ops;
    ProbeOp ops[PROBE_MAX_OPS];
    JitObject *object;
} Probe;

typedef Scalar Lanes[PROBE_MAX_LANES];

void probe_add(Probe *probe, Opcode code, ElemType to);
/* Appends the probe's code to `out`. The target need not run here. */
void probe_emit(const Probe *probe, EmitKind kind, Text *out);
/* Fills one row of `results` for each op. The first call compiles the probe. */
void probe_run(Probe *probe, const Scalar *x, const Scalar *y, Lanes *results);
void probe_done(Probe *probe);
