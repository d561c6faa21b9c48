#include "tuner/worker/placement.h"

#include <string.h>
#include <sys/param.h>

_Static_assert(GUARD_BYTES % 256 == 0, "tensors keep the alignment that drivers give their users");

/* The host's tensor has the same guards, so one copy takes all three. */
static int place_tensor(Placement *placement, int index, Diag *diag) {
    const GpuCalls *gpu = placement->gpu;
    const Tensor *tensor = &placement->tensors->items[index];
    const char *what = arena_format(&placement->arena, "tensor %s", tensor->param->name);
    size_t guarded_bytes = tensor->bytes + 2 * GUARD_BYTES;
    void *memory;
    int r = gpu->allocate(guarded_bytes, what, diag, &memory);
    if (r < 0)
        return r;
    placement->args[index] = (char *)memory + GUARD_BYTES;
    r = gpu->upload(memory, tensor->data - GUARD_BYTES, guarded_bytes, diag);
    if (r < 0 || !placement->tensors->problem || !tensor_is_output(tensor) || tensor->bytes == 0)
        return r;

    what = arena_format(&placement->arena, "the second copy of %s", what);
    if ((r = gpu->allocate(tensor->bytes, what, diag, &placement->firsts[index])) < 0)
        return r;
    return gpu->copy(placement->firsts[index], placement->args[index], tensor->bytes, diag);
}

static bool is_tensor(const Placement *placement, int index) {
    return placement->tensors->items[index].param->kind == PARAM_TENSOR;
}

int placement_init(Placement *placement, const Backend *backend, Tensors *tensors, Diag *diag) {
    *placement = (Placement){.gpu = backend->gpu, .tensors = tensors, .args = tensors->args};
    if (!placement->gpu)
        return 0;
    placement->args = arena_array(&placement->arena, void *, tensors->count);
    placement->firsts = arena_array(&placement->arena, void *, tensors->count);
    int r = 0;
    for (int i = 0; r == 0 && i < tensors->count; i++) {
        if (is_tensor(placement, i))
            r = place_tensor(placement, i, diag);
        else
            placement->args[i] = tensors->args[i];
    }
    return r;
}

void placement_done(Placement *placement) {
    for (int i = 0; placement->gpu && i < placement->tensors->count; i++) {
        if (is_tensor(placement, i) && placement->args[i])
            placement->gpu->release((char *)placement->args[i] - GUARD_BYTES);
        placement->gpu->release(placement->firsts[i]);
    }
    arena_done(&placement->arena);
    *placement = (Placement){0};
}

int placement_reset(Placement *placement, bool poison_too, Diag *diag) {
    if (!placement->gpu)
        tensors_reset(placement->tensors, poison_too);
    int r = 0;
    for (int i = 0; r == 0 && placement->gpu && i < placement->tensors->count; i++) {
        const Tensor *tensor = &placement->tensors->items[i];
        if (placement->firsts[i] && (poison_too || tensor->param->read))
            r = placement->gpu->copy(placement->args[i], placement->firsts[i], tensor->bytes, diag);
    }
    return r;
}

int placement_fetch(Placement *placement, Diag *diag) {
    int r = 0;
    for (int i = 0; r == 0 && placement->gpu && i < placement->tensors->count; i++) {
        Tensor *tensor = &placement->tensors->items[i];
        if (tensor_is_output(tensor))
            r = placement->gpu->download(tensor->data, placement->args[i], tensor->bytes, diag);
    }
    return r;
}

/* Gives 1, and mends them, if some bytes on the GPU are no longer the host's. */
static int check_bytes(const Placement *placement, int index, int64_t offset, int64_t bytes,
                       Diag *diag) {
    const char *intact = placement->tensors->items[index].data + offset;
    char *placed = (char *)placement->args[index] + offset;
    CLEANUP(freep) char *found = xmalloc(bytes);
    int r = placement->gpu->download(found, placed, bytes, diag);
    if (r < 0 || memcmp(found, intact, bytes) == 0)
        return r;
    r = placement->gpu->upload(placed, intact, bytes, diag);
    return r < 0 ? r : 1;
}

int placement_find_change(Placement *placement, Diag *diag, const char **ret_name) {
    enum { CHUNK_BYTES = 4 << 20 };
    *ret_name = NULL;
    for (int i = 0; placement->gpu && i < placement->tensors->count; i++) {
        const Tensor *tensor = &placement->tensors->items[i];
        for (int64_t at = 0; !tensor_is_output(tensor) && at < tensor->bytes; at += CHUNK_BYTES) {
            int r = check_bytes(placement, i, at, MIN(CHUNK_BYTES, tensor->bytes - at), diag);
            if (r < 0)
                return r;
            if (r > 0)
                *ret_name = tensor->param->name;
        }
    }
    return 0;
}

int placement_find_overrun(Placement *placement, Diag *diag, const char **ret_name) {
    *ret_name = placement->gpu ? NULL : tensors_find_overrun(placement->tensors);
    for (int i = 0; placement->gpu && i < placement->tensors->count; i++) {
        const Tensor *tensor = &placement->tensors->items[i];
        for (int side = 0; side < 2 && is_tensor(placement, i); side++) {
            int r =
                check_bytes(placement, i, side ? tensor->bytes : -GUARD_BYTES, GUARD_BYTES, diag);
            if (r < 0)
                return r;
            if (r > 0)
                *ret_name = tensor->param->name;
        }
    }
    return 0;
}
