#include "tuner/device/cuda/arguments.h"

#include <errno.h>
#include <sys/param.h>

#include "tuner/device/gpu/driver.h"

enum { MAP_BYTES = 128, PROMOTE_128_BYTES = 2, NOT_INTERLEAVED = 0, FILL_WITH_ZEROS = 0 };

/* Elements travel as unsigned integers of their size. An empty tensor may have no address. */
static int encode(const Cuda *cuda, const TensorMap *map, const Param *tensor, void *address,
                  const Bindings *shape, Diag *diag, void *ret_map) {
    static const int types[] = {[1] = 0, [2] = 1, [4] = 2, [8] = 4};
    uint64_t extents[TENSOR_MAP_MAX_RANK], strides[TENSOR_MAP_MAX_RANK];
    uint32_t box[TENSOR_MAP_MAX_RANK], steps[TENSOR_MAP_MAX_RANK];
    for (int i = 0; i < map->rank; i++) {
        if (formula_evaluate(map->extents[i], shape, (int64_t *)&extents[i]) < 0 ||
            formula_evaluate(map->stride_bytes[i], shape, (int64_t *)&strides[i]) < 0)
            return diag_fail(diag, -ENOSPC, "%s is too large for TMA", tensor->name);
        box[i] = map->box[i];
        steps[i] = 1;
    }
    int size = elem_bytes(tensor->type), swizzle = __builtin_ctz(map->box[0] * size / 16);
    CudaResult result = cuda->cuTensorMapEncodeTiled(
        ret_map, types[size], map->rank, MAX((uintptr_t)address, 256), extents, strides + 1, box,
        steps, NOT_INTERLEAVED, swizzle, PROMOTE_128_BYTES, FILL_WITH_ZEROS);
    if (cuda_check(cuda, result, "describing it for TMA", diag) < 0)
        return diag_fail(diag, -ENOSPC, "%s: the driver %s", tensor->name, diag_message(diag));
    return 0;
}

int cuda_arguments(const Cuda *cuda, Arena *arena, const LaunchPlan *plan, void *const *args,
                   Diag *diag, void ***ret_params) {
    const Params *wanted = &plan->params;
    void **params = driver_point_at(arena, plan, args, plan->maps.count);
    if (plan->maps.count > 0 && !cuda->cuTensorMapEncodeTiled)
        return diag_fail(diag, -ENOSPC, "TMA needs the driver of CUDA 12");
    Bindings shape = plan->maps.count > 0 ? driver_read_shape(arena, wanted, args) : (Bindings){0};
    for (int i = 0; i < plan->maps.count; i++) {
        const TensorMap *map = &plan->maps.items[i];
        char *room = arena_alloc(arena, 2 * MAP_BYTES);
        void *encoded = params[wanted->count + i] = room + (-(uintptr_t)room & (MAP_BYTES - 1));
        int r =
            encode(cuda, map, &wanted->items[map->param], args[map->param], &shape, diag, encoded);
        if (r < 0)
            return r;
    }
    *ret_params = params;
    return 0;
}
