#include "tuner/search/space.h"

static int depth_of(const Choices *choices, const Formula *formula) {
    int depth = choices->count;
    while (depth > 0 && !formula_mentions(formula, choices->items[depth - 1].name))
        depth--;
    return depth;
}

Space space_make(Arena *arena, const Choices *choices, const Conditions *conditions,
                 const Bindings *fixed) {
    Space space = {.arena = arena, .conditions = conditions};
    vec_each (choice, choices) {
        const Binding *pin = bindings_find(fixed, choice->name);
        Choice offered = pin ? (Choice){.name = choice->name} : *choice;
        if (pin)
            vec_push(arena, &offered.values, pin->value);
        vec_push(arena, &space.choices, offered);
        vec_push(arena, &space.values, {choice->name, offered.values.items[0]});
    }
    bindings_set_all(&space.values, arena, fixed);
    space.depths = arena_array(arena, int, conditions->count);
    for (int i = 0; i < conditions->count; i++)
        space.depths[i] = depth_of(choices, conditions->items[i].holds);
    return space;
}

double space_size(const Space *space) {
    double size = 1;
    vec_each (choice, &space->choices)
        size *= choice->values.count;
    return size;
}

Bindings space_config(const Space *space, Arena *arena, const int *point) {
    Bindings config = {0};
    for (int i = 0; i < space->choices.count; i++) {
        const Choice *choice = &space->choices.items[i];
        vec_push(arena, &config, {choice->name, choice->values.items[point[i]]});
    }
    return config;
}

bool space_locate(const Space *space, const Bindings *config, int *ret_point) {
    for (int i = 0; i < space->choices.count; i++) {
        const Choice *choice = &space->choices.items[i];
        const Binding *binding = bindings_find(config, choice->name);
        int index = binding ? 0 : choice->values.count;
        while (index < choice->values.count && choice->values.items[index] != binding->value)
            index++;
        if (index == choice->values.count)
            return false;
        ret_point[i] = index;
    }
    return true;
}

static void choose(Space *space, int choice, int index) {
    space->values.items[choice].value = space->choices.items[choice].values.items[index];
}

int space_check(Space *space, const int *point, Diag *diag) {
    for (int i = 0; i < space->choices.count; i++)
        choose(space, i, point[i]);
    return conditions_check(space->conditions, &space->values, diag);
}

static bool holds_at(const Space *space, int depth, int64_t *effort) {
    for (int i = 0; i < space->conditions->count; i++) {
        if (space->depths[i] != depth)
            continue;
        int64_t holds;
        --*effort;
        if (formula_evaluate(space->conditions->items[i].holds, &space->values, &holds) < 0 ||
            !holds)
            return false;
    }
    return true;
}

Walk walk_make(const Space *space) {
    int count = space->choices.count;
    return (Walk){.start = arena_array(space->arena, int, count),
                  .offset = arena_array(space->arena, int, count),
                  .point = arena_array(space->arena, int, count)};
}

void walk_restart(Walk *walk) {
    walk->begun = false;
}

WalkStep walk_next(Space *space, Walk *walk, int64_t *effort) {
    int last = space->choices.count - 1;
    if (!walk->begun) {
        bool possible = holds_at(space, 0, effort);
        walk->begun = true;
        walk->depth = possible && last >= 0 ? 0 : -1;
        if (last < 0)
            return possible ? WALK_FOUND : WALK_ENDED;
        walk->offset[0] = 0;
    }
    /* Other walks share the space's values. */
    for (int i = 0; i < walk->depth; i++)
        choose(space, i, walk->point[i]);

    while (walk->depth >= 0) {
        int at = walk->depth, n_values = space->choices.items[at].values.count;
        if (walk->offset[at] == n_values) {
            walk->depth--;
            continue;
        }
        if (--*effort < 0)
            return WALK_TIRED;
        walk->point[at] = (walk->start[at] + walk->offset[at]++) % n_values;
        choose(space, at, walk->point[at]);
        if (!holds_at(space, at + 1, effort))
            continue;
        if (at == last)
            return WALK_FOUND;
        walk->offset[++walk->depth] = 0;
    }
    return WALK_ENDED;
}
