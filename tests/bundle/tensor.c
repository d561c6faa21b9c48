#include "tests/bundle/tensor.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { SAMPLES = 256 };

int tensor_init(Tensor *tensor, const Param *param, const Bindings *shape, Diag *diag) {
    *tensor = (Tensor){.type = param->type, .rank = param->rank};
    int r = param_measure(param, shape, diag, tensor->extents, &tensor->bytes);
    if (r < 0)
        return r;
    tensor->count = tensor->bytes / elem_bytes(tensor->type);
    tensor->data = malloc(tensor->bytes);
    return tensor->data ? 0 : diag_fail(diag, -ENOMEM, "no memory for the tensor %s", param->name);
}

void tensor_done(Tensor *tensor) {
    free(TAKE(tensor->data));
}

void tensor_randomise(Tensor *tensor, Rng *rng) {
    for (int64_t i = 0; i < tensor->count; i++) {
        Scalar value = {.f = 2 * rng_unit(rng) - 1};
        scalar_store(tensor->data, i, tensor->type, scalar_convert(value, ELEM_F64, tensor->type));
    }
}

static double usual_size(const Tensor *tensor) {
    double squares = 0;
    for (int64_t i = 0; i < tensor->count; i++) {
        double value = tensor_at(tensor, i);
        squares += value * value;
    }
    return sqrt(squares / (double)tensor->count);
}

static int compare_element(const Tensor *tensor, int64_t index, double wanted, double tolerance,
                           double usual, Diag *diag) {
    double found = tensor_at(tensor, index);
    if (fabs(found - wanted) <= tolerance * (fabs(wanted) + usual))
        return 0;
    return diag_fail(diag, -EINVAL, "element %" PRId64 " is %.7g, not %.7g", index, found, wanted);
}

int tensor_check(const Tensor *tensor, double (*reference)(const Tensor *inputs, int64_t index),
                 const Tensor *inputs, double tolerance, Diag *diag) {
    for (int64_t i = 0; i < tensor->count; i++)
        if (!isfinite(tensor_at(tensor, i)))
            return diag_fail(diag, -EINVAL, "element %" PRId64 " is unwritten or not finite", i);
    Rng rng = {0};
    double usual = usual_size(tensor);
    int r = 0;
    for (int i = 0; r == 0 && i < SAMPLES; i++) {
        int64_t index = i ? (int64_t)rng_below(&rng, tensor->count) : tensor->count - 1;
        r = compare_element(tensor, index, reference(inputs, index), tolerance, usual, diag);
    }
    return r;
}

int tensor_compare(const Tensor *found, const Tensor *wanted, double tolerance, Diag *diag) {
    double usual = usual_size(wanted);
    int r = 0;
    for (int64_t i = 0; r == 0 && i < wanted->count; i++)
        r = compare_element(found, i, tensor_at(wanted, i), tolerance, usual, diag);
    return r;
}
