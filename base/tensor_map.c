#include "base/tensor_map.h"

#include "base/json.h"

json_t *tensor_maps_to_json(const TensorMaps *maps) {
    json_t *list = json_array();
    vec_each (map, maps) {
        json_t *axes = json_array();
        for (int i = 0; i < map->rank; i++)
            json_array_append_new(axes, json_pack("{s:o, s:o, s:i}", "extent",
                                                  formula_to_json(map->extents[i]), "stride_bytes",
                                                  formula_to_json(map->stride_bytes[i]), "box",
                                                  map->box[i]));
        json_array_append_new(list, json_pack("{s:i, s:o}", "param", map->param, "axes", axes));
    }
    return list;
}

static bool read_map(Arena *arena, const json_t *json, TensorMap *map) {
    const json_t *axes = json_object_get(json, "axes");
    if (json_array_size(axes) < 1 || json_array_size(axes) > TENSOR_MAP_MAX_RANK)
        return false;
    *map = (TensorMap){(int)json_get_int(json, "param", -1), (int)json_array_size(axes)};
    for (int i = 0; i < map->rank; i++) {
        const json_t *axis = json_array_get(axes, i);
        map->extents[i] = formula_from_json(arena, json_object_get(axis, "extent"));
        map->stride_bytes[i] = formula_from_json(arena, json_object_get(axis, "stride_bytes"));
        map->box[i] = (int)json_get_int(axis, "box", 0);
        if (!map->extents[i] || !map->stride_bytes[i] || map->box[i] < 1)
            return false;
    }
    return map->param >= 0;
}

bool tensor_maps_from_json(Arena *arena, const json_t *json, TensorMaps *ret_maps) {
    TensorMaps maps = {0};
    if (json && (!json_is_array(json) || json_array_size(json) > MOST_TENSOR_MAPS))
        return false;
    for (size_t i = 0; i < json_array_size(json); i++) {
        TensorMap map;
        if (!read_map(arena, json_array_get(json, i), &map))
            return false;
        vec_push(arena, &maps, map);
    }
    *ret_maps = maps;
    return true;
}
