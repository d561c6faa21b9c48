/* problem.h: what the self-check tunes and times. */
#pragma once
#include "tests/bundle/tensor.h"

enum { MAX_INPUTS = 3 };

/* What shares a process with the tuned kernel, and takes turns with it. */
typedef enum Rival { RIVAL_NONE, RIVAL_BLAS, RIVAL_COPY } Rival;

typedef struct Problem {
    const char *name;
    const char *file; /* its kernel takes the inputs, then one output, and no scalars */
    const char *shape, *emulated_shape; /* JSON */
    /* One element of the output, worked out in f64. */
    double (*reference)(const Tensor *inputs, int64_t index);
    double tolerance;
    /* NULL if its speed is in bytes. */
    double (*operations)(const Tensor *inputs);
    Rival rival;
    double target;    /* the least share of the rival's speed, or 0 */
    bool python_peer; /* peers.py has one of this name */
} Problem;

/* NULL past the last. */
const Problem *problem_at(int index);
