/* tensor_map.h: what a launch plan says of each descriptor that NVIDIA's TMA needs.
 * A launcher has the driver encode them, and passes them by value after the kernel's parameters. */
#pragma once
#include "base/formula.h"

enum { TENSOR_MAP_MAX_RANK = 5, MOST_TENSOR_MAPS = 16 };

/* The axes run from the tensor's last to its first. The sizes suit the driver on every shape, even
 * one on which the kernel does not use the map. Boxes are swizzled by their width in bytes. */
typedef struct TensorMap {
    int param, rank;
    const Formula *extents[TENSOR_MAP_MAX_RANK], *stride_bytes[TENSOR_MAP_MAX_RANK];
    int box[TENSOR_MAP_MAX_RANK];
} TensorMap;

typedef VEC(TensorMap) TensorMaps;

/* [{param, axes: [{extent, stride_bytes, box}]}] */
json_t *tensor_maps_to_json(const TensorMaps *maps);
/* False if the JSON is neither NULL nor such a list. */
bool tensor_maps_from_json(Arena *arena, const json_t *json, TensorMaps *ret_maps);
