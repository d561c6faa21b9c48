#include "tuner/search/scout.h"

#include <string.h>

enum {
    MOST_WEIGHED = 512, /* of a list */
    DRAWS = 256,        /* from a space that is not listed */
    CENTRES = 4,
    MOST_MOVES = 16, /* along one axis */
    MOST_CLIMBS = 8,
    DRAWING_EFFORT = 1 << 15,
    MOVING_EFFORT = 1 << 16,
};

typedef struct Scout {
    Scouting task;
    size_t point_bytes;
    int *best, *point, *centre;
    double promise;
    int64_t effort; /* left for moves */
} Scout;

/* Whether a point was tried, and which knobs it has, are asked only of one that would lead. */
static void weigh(Scout *scout) {
    const Scouting *task = &scout->task;
    double promise;
    do {
        promise = model_promise(task->model, scout->point, scout->promise);
        if (promise <= scout->promise || points_find(task->tried, scout->point) >= 0)
            return;
    } while (axes_settle(task->axes, scout->point));
    scout->promise = promise;
    memcpy(scout->best, scout->point, scout->point_bytes);
}

static void start_from(Scout *scout, const int *point) {
    const Axes *axes = scout->task.axes;
    memcpy(scout->point, point, scout->point_bytes);
    for (int i = axes->n_choices; scout->task.schedule && i < axes->count; i++)
        scout->point[i] = scout->task.schedule[i];
}

/* Each under the schedule of the best trial. */
static void weigh_configurations(Scout *scout) {
    const Scouting *task = &scout->task;
    const Points *listed = &task->legal->listed;
    start_from(scout, task->leaders[0].point);
    memcpy(scout->centre, scout->point, scout->point_bytes);
    bool is_few = task->legal->whole && listed->count <= MOST_WEIGHED;
    int count = is_few ? listed->count : task->legal->whole ? MOST_WEIGHED : DRAWS;
    int64_t effort = DRAWING_EFFORT;
    for (int i = 0; i < count; i++) {
        start_from(scout, scout->centre);
        if (is_few)
            memcpy(scout->point, points_at(listed, i), listed->width * sizeof(int));
        if (is_few || legal_draw(task->legal, task->rng, &effort, scout->point))
            weigh(scout);
    }
}

/* Of many values, some at random, at distances of every scale. */
static int choose_move(Rng *rng, int from, int move, int n_values) {
    if (n_values <= MOST_MOVES)
        return move;
    int reach = 1 + (n_values >> (move / 2 * 2));
    int step = 1 + (int)rng_below(rng, move < MOST_MOVES - 2 ? reach : 1) % (n_values - 1);
    return (from + (move % 2 ? step : n_values - step)) % n_values;
}

static void weigh_neighbours(Scout *scout, const int *centre) {
    const Scouting *task = &scout->task;
    const Axes *axes = task->axes;
    int n_axes = task->schedule ? axes->n_choices : axes->count;
    memcpy(scout->centre, centre, scout->point_bytes);
    for (int axis = 0; axis < n_axes; axis++) {
        int n_values = axes->items[axis].choice.values.count, from = scout->centre[axis];
        for (int move = 0; move < n_values && move < MOST_MOVES; move++) {
            start_from(scout, scout->centre);
            scout->point[axis] = choose_move(task->rng, from, move, n_values);
            if (scout->point[axis] != from &&
                (axis >= axes->n_choices ||
                 legal_repair(task->legal, scout->point, &scout->effort)))
                weigh(scout);
        }
    }
}

double scout(const Scouting *scouting, int *ret_point) {
    int width = scouting->axes->width;
    CLEANUP(freep) int *points = xcalloc(2 * width + 1, sizeof(int));
    Scout scout = {.task = *scouting,
                   .point_bytes = width * sizeof(int),
                   .best = ret_point,
                   .point = points,
                   .centre = points + width,
                   .promise = -1,
                   .effort = MOVING_EFFORT};
    for (int i = 0;
         i < scouting->n_leaders && (i < CENTRES || (scout.promise < 0 && scout.effort > 0)); i++)
        weigh_neighbours(&scout, scouting->leaders[i].point);
    weigh_configurations(&scout);
    double reached = -1;
    scout.effort = MOVING_EFFORT;
    for (int i = 0; i < MOST_CLIMBS && scout.promise > reached; i++) {
        reached = scout.promise;
        weigh_neighbours(&scout, scout.best);
    }
    return scout.promise;
}
