#include "base/bindings.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

const Binding *bindings_find(const Bindings *bindings, const char *name) {
    if (!bindings)
        return NULL;
    vec_each (binding, bindings)
        if (streq(binding->name, name))
            return binding;
    return NULL;
}

int64_t bindings_get(const Bindings *bindings, const char *name, int64_t fallback) {
    const Binding *binding = bindings_find(bindings, name);
    return binding ? binding->value : fallback;
}

void bindings_set(Bindings *bindings, Arena *arena, const char *name, int64_t value) {
    Binding *binding = (Binding *)bindings_find(bindings, name);
    if (binding)
        binding->value = value;
    else
        vec_push(arena, bindings, {arena_strdup(arena, name), value});
}

void bindings_set_all(Bindings *bindings, Arena *arena, const Bindings *from) {
    vec_each (binding, from)
        bindings_set(bindings, arena, binding->name, binding->value);
}

void bindings_print(const Bindings *bindings, Text *out) {
    vec_each (binding, bindings)
        text_printf(out, "%s%s=%" PRId64, binding == bindings->items ? "" : ",", binding->name,
                    binding->value);
}

json_t *bindings_to_json(const Bindings *bindings) {
    json_t *object = json_object();
    vec_each (binding, bindings)
        json_object_set_new(object, binding->name, json_integer(binding->value));
    return object;
}

int bindings_from_json(Bindings *bindings, Arena *arena, const json_t *object, const char *what,
                       Diag *diag) {
    enum { MOST_NAMES = 1024 };
    if (!object)
        return 0;
    if (!json_is_object(object))
        return diag_fail(diag, -EINVAL, "%s must be an object of names and whole numbers", what);
    if (json_object_size(object) > MOST_NAMES)
        return diag_fail(diag, -EINVAL, "%s has more than %d names", what, MOST_NAMES);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value) {
        double real = json_real_value(value);
        if (json_is_integer(value))
            bindings_set(bindings, arena, name, json_integer_value(value));
        else if (json_is_real(value) && real == trunc(real) && fabs(real) <= 0x1p53)
            bindings_set(bindings, arena, name, (int64_t)real);
        else
            return diag_fail(diag, -EINVAL, "%.100s in %s must be a whole number", name, what);
    }
    return 0;
}
