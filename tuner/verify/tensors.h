/* tensors.h: a kernel's arguments in memory, under one shape.
 *
 * A *problem* holds the first contents of every tensor and never changes. Kernels run on a *fork*
 * of it, which has its own copy of each written tensor and shares the rest. A tensor that is
 * written but never read has no first contents: it starts as poison, so what was not written shows.
 */
#pragma once
#include "base/plan.h"

enum { GUARD_BYTES = 4096 };

/* Memory between guard bytes. Zeroed, it is empty. */
typedef struct Buffer {
    char *mapping, *data;
    size_t mapped_bytes, bytes;
} Buffer;

/* Keeps the mapping if it is large enough. New memory is zeros. `what` names it in the message. */
int buffer_resize(Buffer *buffer, size_t bytes, const char *what, Diag *diag);
/* Whether anything wrote beside the data. It mends the guards. */
bool buffer_was_overrun(Buffer *buffer);
void buffer_done(Buffer *buffer);

typedef struct Tensor {
    const Param *param;
    int64_t extents[MAX_RANK], strides[MAX_RANK];
    int64_t count, bytes; /* in memory, with any gaps that strides leave. An index counts those. */
    char *data;           /* NULL in a problem means poison */
    Buffer buffer;        /* empty if the data is shared */
} Tensor;

/* Zeroed, it is empty. The arrays have an element for each parameter. */
typedef struct Tensors {
    Arena arena;
    int count;
    Bindings shape;
    Tensor *items;
    void **args;                   /* as for a CpuEntry */
    const struct Tensors *problem; /* of a fork */
} Tensors;

/* Measures the tensors and sets the scalars, but allocates no data. `floats` has an element for
 * each parameter. */
int tensors_init(Tensors *tensors, const Params *params, const Bindings *shape,
                 const double *floats, Diag *diag);
/* Gives one tensor memory of its own, full of zeros. */
int tensors_allocate(Tensors *tensors, int index, Diag *diag);
/* The fork borrows the problem, and starts with its contents. */
int tensors_fork(Tensors *fork, const Tensors *problem, Diag *diag);
/* Restores what a run may depend on, or with `poison_too` everything. */
void tensors_reset(Tensors *fork, bool poison_too);
/* From now on, a write to a tensor that is no output, or to its guards, ends the process. */
void tensors_protect_inputs(Tensors *problem);
/* Between forks of one problem. */
void tensors_copy(Tensors *to, const Tensors *from);
/* The name of a tensor whose guard bytes were written, or NULL. */
const char *tensors_find_overrun(Tensors *tensors);
void tensors_done(Tensors *tensors);

static inline bool tensor_is_output(const Tensor *tensor) {
    return tensor->param->kind == PARAM_TENSOR && tensor->param->written;
}

/* Repeats one element through the tensor. */
void tensor_fill(Tensor *tensor, const void *element);
/* For most floats, poison is a NaN that no operation makes. These types have none to spare. */
static inline bool poison_is_a_value(ElemType type) {
    return elem_is_integer(type) || type == ELEM_F8E4M3;
}

/* Whether an index lies between the elements of an output that has strides. */
bool tensor_is_gap(const Tensor *tensor, int64_t index);
/* So that two answers agree there. */
void tensor_poison_gaps(Tensor *tensor);
/* The same tensor, as if its elements lay side by side at `data`. */
Tensor tensor_as_dense(const Tensor *tensor, void *data);
/* Sets each element to the one with the same coordinates in a tensor that is at least as large. */
void tensor_assign(Tensor *to, const Tensor *from);
bool tensor_is_poisoned_at(const Tensor *tensor, int64_t index);
/* How many elements are still poison, and the first of them. A value of one or two bytes often
 * equals its poison by chance, so those count only in runs. */
int64_t tensor_count_unwritten(const Tensor *tensor, int64_t *ret_first);
/* Whether a fork's tensor is still as it began. */
bool tensor_is_untouched(const Tensors *fork, int index);
/* Writes "C[3, 17]". */
void tensor_print_place(const Tensor *tensor, int64_t index, Text *out);
