#include "tests/conformance/gpu_run.h"

#include <errno.h>
#include <string.h>

static int upload(const GpuCalls *calls, const void *data, size_t bytes, Diag *diag,
                  uint64_t *ret_start) {
    size_t whole = bytes + 2 * (size_t)calls->guard_bytes;
    if (whole == 0)
        return 0;
    CLEANUP(freep) uint8_t *copy = memset(xmalloc(whole), GUARD_BYTE, whole);
    memcpy(copy + calls->guard_bytes, data, bytes);
    return calls->upload(copy, whole, diag, ret_start);
}

static int download(const GpuCalls *calls, const Data *tensor, uint64_t start, Diag *diag,
                    void *ret_data) {
    size_t whole = tensor->bytes + 2 * calls->guard_bytes;
    CLEANUP(freep) uint8_t *copy = xmalloc(whole);
    int r = calls->download(start, whole, diag, copy);
    if (r < 0)
        return r;
    memcpy(ret_data, copy + calls->guard_bytes, tensor->bytes);
    each_index (i, calls->guard_bytes) {
        if (copy[i] != GUARD_BYTE || copy[whole - 1 - i] != GUARD_BYTE)
            return diag_fail(diag, -EFAULT, "it wrote outside %s", tensor->param->name);
    }
    return 0;
}

int gpu_run(const GpuCalls *calls, const Loaded *loaded, const Run *run, Diag *diag) {
    CLEANUP(arena_done) Arena arena = {0};
    int count = loaded->plan.params.count, r = 0;
    uint64_t *starts = arena_array(&arena, uint64_t, count);
    void **args = arena_copy(&arena, run->args, count * sizeof(void *));
    for (int i = 0; i < count && r == 0; i++) {
        if (run->data[i].param->kind != PARAM_TENSOR)
            continue;
        r = upload(calls, run->args[i], run->data[i].bytes, diag, &starts[i]);
        memcpy(&args[i], &(uint64_t){starts[i] + calls->guard_bytes}, sizeof args[i]);
    }
    const int64_t *grid = run->launch.grid;
    if (r == 0 && grid[0] > 0 && grid[1] > 0 && grid[2] > 0)
        r = calls->launch(loaded, grid, args, diag);
    each_index (i, count) {
        if (!starts[i])
            continue;
        if (r == 0)
            r = download(calls, &run->data[i], starts[i], diag, run->args[i]);
        calls->release(starts[i]);
    }
    return r;
}
