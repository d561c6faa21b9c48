#include "tuner/bucket.h"

#include <inttypes.h>
#include <sys/param.h>

#include "tuner/search/space.h"

enum { MOST_POWER = 62, EFFORT_PER_VALUE = 1 << 14, EFFORT_IN_ALL = 1 << 20 };

/* What is not positive, or is past the last power, is a bucket of its own. */
static int64_t round_up(int64_t value) {
    if (value <= 1 || value > INT64_C(1) << MOST_POWER)
        return value;
    return INT64_C(2) << (63 - __builtin_clzll(value - 1));
}

json_t *bucket_shape_to_json(const Arguments *arguments) {
    json_t *shape = arguments_shape_to_json(arguments);
    vec_each (rule, &arguments->kernel->keys) {
        const json_t *value = json_object_get(shape, rule->name);
        if (rule->treatment == KEY_IGNORE)
            json_object_del(shape, rule->name);
        else if (json_is_integer(value))
            json_object_set_new(shape, rule->name,
                                json_integer(round_up(json_integer_value(value))));
    }
    return shape;
}

typedef struct Widening {
    const Kernel *kernel;
    Arena *arena;
    Bindings fixed;
    Conditions conditions;
    int64_t effort;
} Widening;

static bool leaves_a_configuration(Widening *w) {
    CLEANUP(arena_done) Arena arena = {0};
    Space space = space_make(&arena, &w->kernel->constants, &w->conditions, &w->fixed);
    Walk walk = walk_make(&space);
    int64_t effort = EFFORT_PER_VALUE;
    bool found = walk_next(&space, &walk, &effort) == WALK_FOUND;
    w->effort -= EFFORT_PER_VALUE - effort;
    return found;
}

static void admit_value(Widening *w, const char *name, int64_t value) {
    Bindings other = {0};
    bindings_set(&other, w->arena, name, value);
    int before = w->conditions.count;
    vec_each (condition, &w->kernel->conditions)
        if (formula_mentions(condition->holds, name))
            vec_push(w->arena, &w->conditions,
                     {formula_substitute(w->arena, condition->holds, &other),
                      arena_format(w->arena, "%s for %s = %" PRId64 ", which has the same key",
                                   condition->why, name, value)});
    if (w->conditions.count > before && (w->effort <= 0 || !leaves_a_configuration(w)))
        w->conditions.count = before;
}

static void admit_range(Widening *w, const char *name, int64_t low, int64_t high) {
    admit_value(w, name, high);
    for (int power = MOST_POWER; power >= 0; power--) {
        int64_t step = INT64_C(1) << power;
        if (step > high - low)
            continue;
        admit_value(w, name, high - step);
        admit_value(w, name, low + step - 1);
    }
}

Conditions bucket_conditions(const Arguments *arguments, const Bindings *pins, Arena *arena) {
    const Kernel *kernel = arguments->kernel;
    Widening w = {kernel, arena, .effort = EFFORT_IN_ALL};
    bindings_set_all(&w.fixed, arena, &arguments->shape);
    bindings_set_all(&w.fixed, arena, pins);
    vec_each (condition, &kernel->conditions)
        vec_push(arena, &w.conditions, *condition);

    vec_each (rule, &kernel->keys) {
        const Param *param = &kernel->params.items[params_find(&kernel->params, rule->name)];
        int64_t top = round_up(bindings_get(&arguments->shape, rule->name, 0));
        int64_t most = elem_bytes(param->type) >= 4 ? INT32_MAX : scalar_highest(param->type).i;
        if (rule->treatment == KEY_IGNORE) {
            admit_range(&w, rule->name, 1, MIN(most, INT64_C(1) << 30));
            if (param->kind != PARAM_DIM)
                admit_value(&w, rule->name, 0);
        } else if (top > 2) {
            admit_range(&w, rule->name, top / 2 + 1, top);
        }
    }
    return w.conditions;
}
