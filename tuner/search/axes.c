#include "tuner/search/axes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_power_of_two(int64_t value) {
    return value > 0 && (value & (value - 1)) == 0;
}

static int by_value(const void *a, const void *b, void *values) {
    int64_t x = ((int64_t *)values)[*(const int *)a], y = ((int64_t *)values)[*(const int *)b];
    return x != y ? (x > y) - (x < y) : *(const int *)a - *(const int *)b;
}

static void find_features(Axis *axis, Arena *arena) {
    int count = axis->choice.values.count, n_powers = 0, n_others = 0;
    CLEANUP(freep) int *order = xcalloc(count, sizeof(int));
    for (int i = 0; i < count; i++) {
        int64_t value = axis->choice.values.items[order[i] = i];
        n_powers += is_power_of_two(value);
        n_others += value > 0 && !is_power_of_two(value);
    }
    qsort_r(order, count, sizeof(int), by_value, axis->choice.values.items);
    axis->places = arena_array(arena, float, count);
    for (int i = 1; i < count; i++)
        axis->places[order[i]] = (float)i / (float)(count - 1);
    axis->has_odd_sizes = axis->scale == SCALE_WHOLE && n_powers > 0 && n_others > 0;
}

int axis_count_features(const Axis *axis) {
    int count = axis->choice.values.count;
    return count <= 2 || axis->scale == SCALE_LABEL ? count > 1 : 2 + axis->has_odd_sizes;
}

float axis_distance(const Axis *axis, int a, int b) {
    static const float by_flag = 0.8f, by_identity = 0.3f, by_place = 1.5f, by_kind = 0.8f;
    if (a == b || axis_count_features(axis) == 1)
        return a == b ? 0 : by_flag;
    const int64_t *values = axis->choice.values.items;
    bool differ_in_kind =
        axis->has_odd_sizes && is_power_of_two(values[a]) != is_power_of_two(values[b]);
    return by_identity + by_place * fabsf(axis->places[a] - axis->places[b]) +
           (differ_in_kind ? by_kind : 0);
}

void axes_init(Axes *axes, const Space *space, const SearchOptions *options) {
    int count = space->choices.count;
    *axes = (Axes){.space = space,
                   .options = options,
                   .n_choices = count,
                   .count = count,
                   .width = count + (options->knobs ? MOST_KNOBS : 0),
                   .configs.width = count};
    axes->items = arena_array(&axes->arena, Axis, axes->width);
    for (int i = 0; i < count; i++) {
        axes->items[i] =
            (Axis){space->choices.items[i], space->scales ? space->scales[i] : SCALE_WHOLE};
        find_features(&axes->items[i], &axes->arena);
    }
}

void axes_done(Axes *axes) {
    points_done(&axes->configs);
    arena_done(&axes->arena);
}

/* Knobs. */

static const Choices *knobs_at(Axes *axes, const int *point) {
    int place = points_add(&axes->configs, point);
    if (place == axes->knobs.count) {
        Bindings config = space_config(axes->space, &axes->arena, point);
        vec_push(&axes->arena, &axes->knobs,
                 axes->options->knobs(axes->options->context, &axes->arena, &config));
    }
    return &axes->knobs.items[place];
}

/* Among the values that are not its default; 0 if it is not there. */
static int index_in_knob(const Choice *knob, int64_t value) {
    int index = knob->values.count - 1;
    while (index > 0 && knob->values.items[index] != value)
        index--;
    return index;
}

static Axis *find_knob(const Axes *axes, const char *name) {
    for (Axis *axis = axes->items + axes->n_choices; axis < axes->items + axes->count; axis++)
        if (streq(axis->choice.name, name))
            return axis;
    return NULL;
}

void axes_learn(Axes *axes, const int *point) {
    if (!axes->options->knobs)
        return;
    const Choices *knobs = knobs_at(axes, point);
    vec_each (knob, knobs) {
        Axis *axis = find_knob(axes, knob->name);
        if (!axis && axes->count == axes->width)
            continue;
        if (!axis)
            *(axis = &axes->items[axes->count++]) = (Axis){.choice.name = knob->name};
        int known = axis->choice.values.count;
        for (int i = known > 0; i < knob->values.count; i++)
            if (i == 0 || !index_in_knob(&axis->choice, knob->values.items[i]))
                vec_push(&axes->arena, &axis->choice.values, knob->values.items[i]);
        if (axis->choice.values.count > known)
            find_features(axis, &axes->arena);
    }
}

int axes_count_turned(const Axes *axes, const int *point) {
    int count = 0;
    for (int i = axes->n_choices; i < axes->count; i++)
        count += point[i] != 0;
    return count;
}

static bool offers(const Choices *knobs, const char *name, int64_t value) {
    vec_each (knob, knobs)
        if (streq(knob->name, name))
            return index_in_knob(knob, value) > 0;
    return false;
}

bool axes_settle(Axes *axes, int *point) {
    bool changed = false;
    for (int i = axes->n_choices; i < axes->count; i++) {
        const Choice *knob = &axes->items[i].choice;
        if (point[i] && !offers(knobs_at(axes, point), knob->name, knob->values.items[point[i]])) {
            point[i] = 0;
            changed = true;
        }
    }
    return changed;
}

/* Points and candidates. */

Candidate axes_candidate(const Axes *axes, Arena *arena, const int *point) {
    Candidate candidate = {.config = space_config(axes->space, arena, point)};
    for (int i = axes->n_choices; i < axes->count; i++) {
        const Choice *knob = &axes->items[i].choice;
        if (point[i])
            bindings_set(&candidate.schedule, arena, knob->name, knob->values.items[point[i]]);
    }
    return candidate;
}

/* What the knobs do not offer, as after a change of compiler, counts as their default. */
static void locate_schedule(Axes *axes, const Bindings *schedule, int *point) {
    memset(point + axes->n_choices, 0, (axes->width - axes->n_choices) * sizeof(int));
    if (schedule->count > 0)
        axes_learn(axes, point);
    vec_each (binding, schedule) {
        const Axis *axis = find_knob(axes, binding->name);
        if (axis)
            point[axis - axes->items] = index_in_knob(&axis->choice, binding->value);
    }
}

bool axes_locate(Axes *axes, const Candidate *candidate, int *ret_point) {
    if (!space_locate(axes->space, &candidate->config, ret_point))
        return false;
    locate_schedule(axes, &candidate->schedule, ret_point);
    return true;
}

/* Sizes differ by their ratio. */
static int nearest_index(const Axis *axis, int64_t value) {
    int nearest = 0;
    double least = INFINITY;
    for (int i = 0; i < axis->choice.values.count; i++) {
        int64_t offered = axis->choice.values.items[i];
        if (offered == value)
            return i;
        double distance = fabs(asinh((double)offered) - asinh((double)value));
        if (axis->scale != SCALE_LABEL && distance < least) {
            least = distance;
            nearest = i;
        }
    }
    return nearest;
}

void axes_approach(Axes *axes, const Candidate *candidate, int *ret_point) {
    for (int i = 0; i < axes->n_choices; i++) {
        const Binding *binding = bindings_find(&candidate->config, axes->items[i].choice.name);
        ret_point[i] = binding ? nearest_index(&axes->items[i], binding->value) : 0;
    }
    locate_schedule(axes, &candidate->schedule, ret_point);
}
