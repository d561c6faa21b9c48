/* document.c: what a kernel's document says of its heading. */
#include "compiler/front/kernel.h"

static json_t *describe_params(const Kernel *kernel) {
    json_t *params = params_to_json(&kernel->params);
    const Definition *definition = kernel->syntax->definition;
    for (int i = 0; kernel->is_open && i < definition->parameters.count; i++) {
        const char *generic = definition->parameters.items[i].type->generic;
        if (generic)
            json_object_set_new(json_array_get(params, i), "type", json_string(generic));
    }
    return params;
}

static json_t *describe_types(const Kernel *kernel) {
    json_t *types = json_object();
    vec_each (choice, &kernel->types) {
        json_t *allowed = json_array();
        vec_each (elem, &choice->allowed)
            json_array_append_new(allowed, json_string(elem_name(*elem)));
        json_object_set_new(types, choice->name, allowed);
    }
    return types;
}

json_t *kernel_heading_to_json(const Kernel *kernel) {
    static const char *const features[] = {"@unchecked", "assume", "@intrinsic", "foreign"};
    json_t *key = json_object(), *unsafe = json_array();
    vec_each (rule, &kernel->keys)
        json_object_set_new(key, rule->name, json_string(key_treatments[rule->treatment]));
    for (size_t bit = 0; bit < COUNT_OF(features); bit++)
        if (kernel->unsafe & 1u << bit)
            json_array_append_new(unsafe, json_string(features[bit]));
    return json_pack("{s:s, s:o, s:o, s:o, s:o}", "symbol", kernel->symbol, "params",
                     describe_params(kernel), "types", describe_types(kernel), "key", key, "unsafe",
                     unsafe);
}
