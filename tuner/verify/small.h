/* small.h: a problem that is small enough for the interpreter, and on which a binary still takes
 * all its paths: several blocks, ragged edges, and more steps than the compiler merges. */
#pragma once
#include "tuner/arguments.h"
#include "tuner/verify/subject.h"

/* A legal shape that is nowhere larger than the job's. Loops over a dimension that feed a dot go
 * past `merged_depth`. */
Bindings small_shape(Arena *arena, const Subject *subject, int64_t merged_depth);

/* Zeroed, it is empty. It must not move. */
typedef struct SmallProblem {
    Tensors problem;
    Tensors answer; /* the interpreter's */
} SmallProblem;

/* Takes its inputs from the corner of the job's problem. Floats that the request left to chance are
 * from {-1, 0, 1} where that makes sums exact, and positive where signs would give only NaN.
 * -ETIMEDOUT or -ENOMEM if the interpreter gives no answer. */
int small_problem_solve(SmallProblem *small, const Subject *subject, const Bindings *shape,
                        const Arguments *arguments, const Tensors *whole, double seconds,
                        Diag *diag);
void small_problem_done(SmallProblem *small);
