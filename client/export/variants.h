/* variants.h: a kernel's results on one class of devices, as the variants of one library. */
#pragma once
#include "base/plan.h"

typedef enum GpuVendor { VENDOR_NONE, VENDOR_NVIDIA, VENDOR_AMD } GpuVendor;

typedef struct Variant {
    const json_t *result; /* borrowed */
    LaunchPlan plan;      /* without the journal's parameters */
    int n_arguments;      /* that the code takes, with those */
    Bindings shape;       /* what it was tuned for, with bools as 0 and 1 */
    const char *artifact; /* the SHA-256 of its code */
    const char *code;     /* that blob, once the caller has fetched it */
    size_t code_bytes;
    GpuVendor vendor;
    int capability; /* of the oldest NVIDIA GPU that runs it, 86 for sm_86; else 0 */
} Variant;

typedef struct Variants {
    const char *name, *kernel, *device; /* the kernel's name and id, and the class */
    /* A tensor is written if any variant writes it. Its rank is 0 if they differ in its extents. */
    Params params;
    /* In order of preference between equally near ones: the larger shape; then a result with no
     * workload, one with no pins, a fresh one, and a faster one. */
    VEC(Variant) all;
} Variants;

/* Takes a non-empty array of results, whose order does not matter.
 * -EINVAL if no one function can serve them all; -EBADMSG if one is malformed. On success every
 * name in a plan is an identifier, and formulas name only what a launch knows. */
int variants_read(Arena *arena, const json_t *results, Diag *diag, Variants *ret_variants);

/* Where a parameter stands among a launch's arguments. Tensors that the code does not take come
 * last, where a driver does not look. */
int plan_argument_slot(const LaunchPlan *plan, int param);
/* The size of the tensor that fills a constant. */
const Formula *plan_constant_bytes(Arena *arena, const LaunchPlan *plan,
                                   const PlanConstant *constant);

/* Whether a parameter is part of a shape: a dimension, or an integer or bool scalar. */
bool param_is_in_shape(const Param *param);
