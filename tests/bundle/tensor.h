/* tensor.h: the host's copy of a tensor of floats. */
#pragma once
#include "base/plan.h"
#include "base/rng.h"

typedef struct Tensor {
    ElemType type;
    int rank;
    int64_t extents[MAX_RANK], count, bytes;
    void *data;
} Tensor;

/* Leaves the contents undefined. */
int tensor_init(Tensor *tensor, const Param *param, const Bindings *shape, Diag *diag);
void tensor_done(Tensor *tensor);

/* Uniform in [-1, 1). Zeros would hide faults, and draw less power than real data. */
void tensor_randomise(Tensor *tensor, Rng *rng);

static inline double tensor_at(const Tensor *tensor, int64_t index) {
    return scalar_load(tensor->data, index, tensor->type).f;
}

/* An element may be off by `tolerance` times its wanted size plus the tensor's usual size, which is
 * the root of the mean square. A failure names the first element that is not. */

/* Every element must be finite, and some hundreds are compared with `reference`. */
int tensor_check(const Tensor *tensor, double (*reference)(const Tensor *inputs, int64_t index),
                 const Tensor *inputs, double tolerance, Diag *diag);
/* Every element is compared. */
int tensor_compare(const Tensor *found, const Tensor *wanted, double tolerance, Diag *diag);
