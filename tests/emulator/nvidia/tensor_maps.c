/* cuTensorMapEncodeTiled, with the checks that cuda.h lists for it. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/nvidia/context.h"
#include "tests/emulator/ptx/tensor_map.h"

enum { MAX_BOX = 256, MAX_STEP = 8, UNIT_BYTES = 16, N_INTERLEAVES = 3, N_PROMOTIONS = 4 };
/* The packed types and the swizzles after these need compute capability 10. */
enum { N_SWIZZLES = 4, FIRST_TF32 = 11 };

/* By CUtensorMapDataType. Only floats have a NaN. */
static const struct {
    int bytes;
    bool is_float;
} types[] = {{1},       {2},       {4},       {4},       {8},       {8},      {2, true},
             {4, true}, {8, true}, {2, true}, {4, true}, {4, true}, {4, true}};

#define REFUSE(...) refuse(CUDA_ERROR_INVALID_VALUE, "a tensor map cannot have " __VA_ARGS__)

static CUresult encode_axis(TensorMap *map, int axis, const uint64_t *lengths,
                            const uint64_t *strides, uint32_t box, uint32_t step) {
    if (lengths[axis] < 1 || lengths[axis] > UINT64_C(1) << 32)
        return REFUSE("a length of %" PRIu64 " on axis %d", lengths[axis], axis);
    if (box < 1 || box > MAX_BOX || step < 1 || step > MAX_STEP)
        return REFUSE("a box of %u in steps of %u on axis %d", box, step, axis);
    map->last[axis] = lengths[axis] - 1;
    map->steps[axis] = axis ? step : 1;
    map->box[axis] = howmany(box, map->steps[axis]);
    if (axis == 0)
        return CUDA_SUCCESS;
    uint64_t stride = map->strides[axis] = strides[axis - 1];
    if (stride % UNIT_BYTES || stride >> 40 || (axis > 1 && stride < lengths[axis - 1]))
        return REFUSE("a stride of %" PRIu64 " bytes on axis %d", stride, axis);
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(void *ret_map, unsigned type, uint32_t rank, void *address,
                                const uint64_t *lengths, const uint64_t *strides,
                                const uint32_t *box, const uint32_t *steps, unsigned interleave,
                                unsigned swizzle, unsigned promotion, unsigned fill) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error)
        return call.error;
    if (call.context->gpu->chip->sm < 90 || driver_version() < 12000)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "tensor maps need sm_90 and CUDA 12");
    if (!ret_map || !lengths || !box || !steps || (!strides && rank > 1))
        return REFUSE("a null argument");
    if ((uintptr_t)ret_map % TENSOR_MAP_ALIGNMENT || (uintptr_t)address % UNIT_BYTES)
        return REFUSE("the place %p and the address %p: one is misaligned", ret_map, address);
    if (rank < 1 || rank > TENSOR_MAX_RANK)
        return REFUSE("%u axes", rank);
    if (type >= COUNT_OF(types) || interleave >= N_INTERLEAVES || swizzle >= N_SWIZZLES ||
        promotion >= N_PROMOTIONS || fill > types[type].is_float)
        return REFUSE("type %u with interleave %u, swizzle %u, promotion %u and fill %u", type,
                      interleave, swizzle, promotion, fill);
    if (interleave)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "interleaved tensors are not emulated");

    TensorMap map = {TENSOR_MAP_MAGIC,
                     (uintptr_t)address,
                     {types[type].bytes},
                     fill ? POISON : 0,
                     .rank = rank,
                     .span = UNIT_BYTES << swizzle,
                     .rounds_to_tf32 = type >= FIRST_TF32};
    for (uint32_t axis = 0; axis < rank; axis++) {
        CUresult error = encode_axis(&map, axis, lengths, strides, box[axis], steps[axis]);
        if (error)
            return error;
    }
    uint32_t row_bytes = box[0] * types[type].bytes;
    if (row_bytes % UNIT_BYTES || (swizzle && row_bytes > map.span))
        return REFUSE("a box whose rows have %u bytes, with swizzle %u", row_bytes, swizzle);
    memcpy(memset(ret_map, 0, TENSOR_MAP_BYTES), &map, sizeof map);
    return CUDA_SUCCESS;
}
