/* sample.h: the interpreter's answer for a few blocks of the job's own problem, and from them an
 * estimate of the work that the whole grid does. */
#pragma once
#include "tuner/verify/subject.h"

/* Zeroed, it is empty. */
typedef struct Sample {
    Arena arena;
    Tensors answer;
    uint8_t **written; /* where the answer holds; NULL if all blocks ran */
    int64_t n_blocks;
    double flops; /* with those on the padding of ragged tiles */
    double bytes; /* that must move: each tensor counts at most once in each direction */
} Sample;

/* Blocks that see one another all run. -ETIMEDOUT or -ENOMEM if the interpreter gives no answer. */
int sample_take(Sample *sample, const Subject *subject, const Tensors *problem, double seconds,
                Diag *diag);
void sample_done(Sample *sample);
