#include "tuner/search/legal.h"

#include <string.h>

enum {
    MOST_LISTED = 4096,    /* a space with more legal points is only ever sampled or walked */
    LIST_EFFORT = 1 << 20, /* some tens of milliseconds */
    /* For each choice. A walk that takes more is lost, and had better start again elsewhere. */
    REPAIR_EFFORT = 64,
    DRAW_EFFORT = 1024,
};

static bool list_by_walking(Legal *legal, Points *found) {
    int64_t effort = LIST_EFFORT;
    WalkStep step;
    while ((step = walk_next(legal->space, &legal->walk, &effort)) == WALK_FOUND &&
           found->count < MOST_LISTED)
        points_add(found, legal->walk.point);
    return step == WALK_ENDED;
}

void legal_init(Legal *legal, Space *space, uint64_t seed) {
    int width = space->choices.count;
    *legal = (Legal){.space = space, .listed.width = width, .walk = walk_make(space)};
    CLEANUP(points_done) Points found = {.width = width};
    legal->whole = space->points || list_by_walking(legal, &found);
    const int *points = space->points ? space->points : found.indices;
    int count = space->points ? space->n_points : legal->whole ? found.count : found.count > 0;

    /* Shuffled, the first few differ in every choice, which makes their agreement worth more. */
    CLEANUP(freep) int *order = xcalloc(count + 1, sizeof(int));
    Rng rng = {seed};
    for (int i = 1; i < count; i++) {
        int other = 1 + (int)rng_below(&rng, i);
        order[i] = order[other];
        order[other] = i;
    }
    for (int i = 0; i < count; i++)
        points_add(&legal->listed, points + (long)order[i] * width);
}

void legal_done(Legal *legal) {
    points_done(&legal->listed);
}

static bool walk_from(Legal *legal, int *point, int64_t effort_per_choice, int64_t *effort) {
    const Space *space = legal->space;
    size_t bytes = space->choices.count * sizeof(int);
    if (*effort <= 0)
        return false;
    int64_t given = effort_per_choice * space->choices.count + space->conditions->count;
    int64_t left = given;
    memcpy(legal->walk.start, point, bytes);
    walk_restart(&legal->walk);
    bool found = walk_next(legal->space, &legal->walk, &left) == WALK_FOUND;
    *effort -= given - left + 1;
    if (found)
        memcpy(point, legal->walk.point, bytes);
    return found;
}

bool legal_repair(Legal *legal, int *point, int64_t *effort) {
    if (legal->space->points)
        return --*effort >= 0 && points_find(&legal->listed, point) >= 0;
    return walk_from(legal, point, REPAIR_EFFORT, effort);
}

bool legal_draw(Legal *legal, Rng *rng, int64_t *effort, int *ret_point) {
    const Choices *choices = &legal->space->choices;
    if (legal->whole) {
        if (legal->listed.count == 0 || --*effort < 0)
            return false;
        memcpy(ret_point, points_at(&legal->listed, (int)rng_below(rng, legal->listed.count)),
               choices->count * sizeof(int));
        return true;
    }
    for (int i = 0; i < choices->count; i++)
        ret_point[i] = (int)rng_below(rng, choices->items[i].values.count);
    return walk_from(legal, ret_point, DRAW_EFFORT, effort);
}
