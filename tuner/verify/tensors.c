#include "tuner/verify/tensors.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    GUARD_BYTE = 0xcb, /* large as any float, so that a stray read shows too */
    /* Tensors that all began on a page would fight for the same cache sets, as users' seldom do. */
    STAGGER_BYTES = 5 * 64,
    PAGE_BYTES = 4096,
    HUGE_PAGES_FROM_BYTES = 4 << 20, /* as NumPy does */
    FILL_CHUNK_BYTES = 1 << 14,
};

static void set_guards(Buffer *buffer) {
    memset(buffer->data - GUARD_BYTES, GUARD_BYTE, GUARD_BYTES);
    memset(buffer->data + buffer->bytes, GUARD_BYTE, GUARD_BYTES);
}

static int buffer_map(Buffer *buffer, size_t bytes, size_t stagger, const char *what, Diag *diag) {
    size_t mapped_bytes = stagger + bytes + 2 * GUARD_BYTES;
    buffer_done(buffer);
    char *mapping =
        mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return diag_fail(diag, -ENOMEM, "there is no memory for the %zu bytes of %s", bytes, what);
    if (bytes >= HUGE_PAGES_FROM_BYTES)
        madvise(mapping, mapped_bytes, MADV_HUGEPAGE);
    *buffer = (Buffer){mapping, mapping + stagger + GUARD_BYTES, mapped_bytes, bytes};
    set_guards(buffer);
    return 0;
}

int buffer_resize(Buffer *buffer, size_t bytes, const char *what, Diag *diag) {
    if (!buffer->mapping ||
        bytes + GUARD_BYTES > buffer->mapped_bytes - (size_t)(buffer->data - buffer->mapping))
        return buffer_map(buffer, bytes, 0, what, diag);
    buffer->bytes = bytes;
    set_guards(buffer);
    return 0;
}

/* Whether `bytes` repeat their first `period`. */
static bool repeats(const char *data, size_t bytes, size_t period) {
    return bytes <= period || memcmp(data, data + period, bytes - period) == 0;
}

static bool is_guard(const char *guard) {
    return *guard == (char)GUARD_BYTE && repeats(guard, GUARD_BYTES, 1);
}

bool buffer_was_overrun(Buffer *buffer) {
    if (!buffer->mapping ||
        (is_guard(buffer->data - GUARD_BYTES) && is_guard(buffer->data + buffer->bytes)))
        return false;
    set_guards(buffer);
    return true;
}

void buffer_done(Buffer *buffer) {
    if (buffer->mapping)
        munmap(buffer->mapping, buffer->mapped_bytes);
    *buffer = (Buffer){0};
}

/* One tensor. */

/* The first bytes of this are the element, as all our processors are little-endian. */
static uint64_t poison_of(ElemType type) {
    switch (type) {
    case ELEM_F16:
        return 0x7ea5;
    case ELEM_BF16:
        return 0x7fe5;
    case ELEM_F8E5M2:
        return 0x7d;
    case ELEM_TF32:
    case ELEM_F32:
        return 0x7fe5a5a5;
    case ELEM_F64:
        return 0x7ffda5a5a5a5a5a5;
    default:
        return 0xa5a5a5a5a5a5a5a5;
    }
}

void tensor_fill(Tensor *tensor, const void *element) {
    int64_t filled = tensor->count > 0 ? elem_bytes(tensor->param->type) : 0;
    memcpy(tensor->data, element, filled);
    while (filled < tensor->bytes) {
        int64_t step = filled < FILL_CHUNK_BYTES ? filled : FILL_CHUNK_BYTES;
        step = step < tensor->bytes - filled ? step : tensor->bytes - filled;
        memcpy(tensor->data + filled, tensor->data, step);
        filled += step;
    }
}

bool tensor_is_poisoned_at(const Tensor *tensor, int64_t index) {
    uint64_t poison = poison_of(tensor->param->type);
    int size = elem_bytes(tensor->param->type);
    return !tensor->param->read && memcmp(tensor->data + index * size, &poison, size) == 0;
}

/* Gives what is left of the index, which is 0 for an element. An output's larger strides step over
 * all that its smaller ones reach, so the axes can be taken one by one. */
static int64_t coordinates_of(const Tensor *tensor, int64_t index, int64_t ret_at[MAX_RANK]) {
    unsigned taken = 0;
    for (int turn = 0; turn < tensor->param->rank; turn++) {
        int axis = __builtin_ctz(~taken);
        for (int other = axis; other < tensor->param->rank; other++)
            if (!(taken >> other & 1) && tensor->strides[other] > tensor->strides[axis])
                axis = other;
        taken |= 1u << axis;
        ret_at[axis] = MIN(index / MAX(tensor->strides[axis], 1), tensor->extents[axis] - 1);
        index -= ret_at[axis] * tensor->strides[axis];
    }
    return index;
}

bool tensor_is_gap(const Tensor *tensor, int64_t index) {
    int64_t at[MAX_RANK];
    return tensor->param->strides[0] && coordinates_of(tensor, index, at) != 0;
}

void tensor_poison_gaps(Tensor *tensor) {
    uint64_t poison = poison_of(tensor->param->type);
    int size = elem_bytes(tensor->param->type);
    for (int64_t i = 0; tensor->param->strides[0] && i < tensor->count; i++)
        if (tensor_is_gap(tensor, i))
            memcpy(tensor->data + i * size, &poison, size);
}

Tensor tensor_as_dense(const Tensor *tensor, void *data) {
    Tensor dense = {.param = tensor->param, .count = 1, .data = data};
    for (int axis = tensor->param->rank - 1; axis >= 0; axis--) {
        dense.extents[axis] = tensor->extents[axis];
        dense.strides[axis] = dense.count;
        dense.count *= tensor->extents[axis];
    }
    dense.bytes = dense.count * elem_bytes(tensor->param->type);
    return dense;
}

static void assign_from_axis(const Tensor *to, char *out, const Tensor *from, const char *in,
                             int axis) {
    int64_t size = elem_bytes(to->param->type);
    if (axis == to->param->rank)
        memcpy(out, in, size);
    else if (axis == to->param->rank - 1 && to->strides[axis] == 1 && from->strides[axis] == 1)
        memcpy(out, in, to->extents[axis] * size);
    else
        for (int64_t i = 0; i < to->extents[axis]; i++)
            assign_from_axis(to, out + i * to->strides[axis] * size, from,
                             in + i * from->strides[axis] * size, axis + 1);
}

void tensor_assign(Tensor *to, const Tensor *from) {
    if (to->count > 0)
        assign_from_axis(to, to->data, from, from->data, 0);
}

int64_t tensor_count_unwritten(const Tensor *tensor, int64_t *ret_first) {
    enum { TELLING_BYTES = 6 };
    ElemType type = tensor->param->type;
    int size = elem_bytes(type);
    int64_t least_run = poison_is_a_value(type) && size <= 2 ? TELLING_BYTES / size : 1;
    int64_t count = 0, run = 0;
    for (int64_t i = tensor->count - 1; i >= 0 && !tensor->param->read; i--) {
        run = tensor_is_poisoned_at(tensor, i) && !tensor_is_gap(tensor, i) ? run + 1 : 0;
        if (run < least_run)
            continue;
        count += run == least_run ? run : 1;
        *ret_first = i;
    }
    return count;
}

bool tensor_is_untouched(const Tensors *fork, int index) {
    const Tensor *tensor = &fork->items[index];
    const char *first = fork->problem->items[index].data;
    if (first || tensor->count == 0)
        return !first || memcmp(tensor->data, first, tensor->bytes) == 0;
    return tensor_is_poisoned_at(tensor, 0) &&
           repeats(tensor->data, tensor->bytes, elem_bytes(tensor->param->type));
}

void tensor_print_place(const Tensor *tensor, int64_t index, Text *out) {
    int64_t at[MAX_RANK] = {0};
    bool is_gap = coordinates_of(tensor, index, at) != 0;
    text_printf(out, "%s%s[", is_gap ? "the gap after " : "", tensor->param->name);
    for (int axis = 0; axis < tensor->param->rank; axis++)
        text_printf(out, "%s%" PRId64, axis ? ", " : "", at[axis]);
    text_puts(out, "]");
}

/* All of them. */

int tensors_init(Tensors *tensors, const Params *params, const Bindings *shape,
                 const double *floats, Diag *diag) {
    Arena *arena = &tensors->arena;
    tensors->count = params->count;
    tensors->items = arena_array(arena, Tensor, params->count);
    tensors->args = arena_array(arena, void *, params->count);
    bindings_set_all(&tensors->shape, arena, shape);
    for (int i = 0; i < params->count; i++) {
        const Param *param = &params->items[i];
        Tensor *tensor = &tensors->items[i];
        tensor->param = param;
        if (param->kind == PARAM_TENSOR) {
            int r = param_measure(param, shape, diag, tensor->extents, &tensor->bytes);
            if (r < 0 ||
                (r = param_strides(param, shape, tensor->extents, diag, tensor->strides)) < 0)
                return r;
            tensor->count = tensor->bytes / elem_bytes(param->type);
            continue;
        }
        Scalar value = elem_is_float(param->type)
                           ? scalar_convert((Scalar){.f = floats[i]}, ELEM_F64, param->type)
                           : (Scalar){.i = bindings_get(shape, param->name, 0)};
        tensors->args[i] = arena_new(arena, Scalar);
        scalar_store(tensors->args[i], 0, param->type, value);
    }
    return 0;
}

int tensors_allocate(Tensors *tensors, int index, Diag *diag) {
    Tensor *tensor = &tensors->items[index];
    int r = buffer_map(&tensor->buffer, tensor->bytes, index * STAGGER_BYTES % PAGE_BYTES,
                       arena_format(&tensors->arena, "tensor %s", tensor->param->name), diag);
    tensors->args[index] = tensor->data = tensor->buffer.data;
    return r;
}

int tensors_fork(Tensors *fork, const Tensors *problem, Diag *diag) {
    int count = problem->count;
    *fork = (Tensors){.count = count, .shape = problem->shape, .problem = problem};
    fork->items = arena_copy(&fork->arena, problem->items, count * sizeof(Tensor));
    fork->args = arena_copy(&fork->arena, problem->args, count * sizeof(void *));
    for (int i = 0; i < count; i++)
        fork->items[i].buffer = (Buffer){0};
    for (int i = 0; i < count; i++) {
        int r = tensor_is_output(&fork->items[i]) ? tensors_allocate(fork, i, diag) : 0;
        if (r < 0)
            return r;
    }
    tensors_reset(fork, true);
    return 0;
}

void tensors_reset(Tensors *fork, bool poison_too) {
    for (int i = 0; i < fork->count; i++) {
        Tensor *tensor = &fork->items[i];
        const char *first = fork->problem->items[i].data;
        if (!tensor_is_output(tensor) || !(poison_too || tensor->param->read))
            continue;
        if (first)
            memcpy(tensor->data, first, tensor->bytes);
        else
            tensor_fill(tensor, &(uint64_t){poison_of(tensor->param->type)});
    }
}

void tensors_protect_inputs(Tensors *problem) {
    for (Tensor *tensor = problem->items; tensor < problem->items + problem->count; tensor++)
        if (tensor->buffer.mapping)
            mprotect(tensor->buffer.mapping, tensor->buffer.mapped_bytes, PROT_READ);
}

void tensors_copy(Tensors *to, const Tensors *from) {
    for (int i = 0; i < to->count; i++)
        if (tensor_is_output(&to->items[i]))
            memcpy(to->items[i].data, from->items[i].data, to->items[i].bytes);
}

const char *tensors_find_overrun(Tensors *tensors) {
    const char *name = NULL;
    for (int i = 0; i < tensors->count; i++) {
        Tensor *tensor = &tensors->items[i];
        bool is_shared = tensors->problem && !tensor_is_output(tensor);
        if (buffer_was_overrun(is_shared ? &tensors->problem->items[i].buffer : &tensor->buffer))
            name = tensor->param->name;
    }
    return name;
}

void tensors_done(Tensors *tensors) {
    for (int i = 0; i < tensors->count; i++)
        buffer_done(&tensors->items[i].buffer);
    arena_done(&tensors->arena);
    *tensors = (Tensors){0};
}
