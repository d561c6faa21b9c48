#include <math.h>
#include <string.h>

#include "tuner/search/state.h"

/* The first one's schedule is where the others begin, so they need fewer. */
static const int schedules_per_config[] = {32, 8, 8};

static bool shares_config(const Search *search, const int *a, const int *b) {
    return memcmp(a, b, search->axes.n_choices * sizeof(int)) == 0;
}

/* The configuration under the schedule of another point. */
static void combine(Search *search, const int *config, const int *schedule) {
    memcpy(search->point, schedule, search->axes.width * sizeof(int));
    memcpy(search->point, config, search->axes.n_choices * sizeof(int));
}

/* Every knob gets its second value before any gets its third. */
static bool turn_a_knob(Search *search, const int *from) {
    Axes *axes = &search->axes;
    bool has_values = true;
    for (int index = 0; has_values; index++) {
        has_values = false;
        for (int knob = axes->n_choices; knob < axes->count; knob++) {
            if (index >= axes->items[knob].choice.values.count)
                continue;
            has_values = true;
            combine(search, from, from);
            search->point[knob] = index;
            if (!axes_settle(axes, search->point) && search_is_new(search))
                return true;
        }
    }
    return false;
}

static bool sweep_config(Search *search, const Ranking *ranking, const int *config, int most) {
    vec_each (entry, &search->entries)
        most -= shares_config(search, (*entry)->point, config);
    if (most < 0)
        return false;
    axes_learn(&search->axes, config);
    combine(search, config, ranking->items[0].point);
    axes_settle(&search->axes, search->point);
    if (search_is_new(search))
        return true;
    const Measured *best = ranking->items;
    while (!shares_config(search, best->point, config))
        best++;
    return turn_a_knob(search, best->point);
}

bool sweep_next(Search *search) {
    CLEANUP(arena_done) Arena arena = {0};
    Ranking ranking = search_rank(search, &arena);
    size_t n_swept = 0;
    vec_each (measured, &ranking) {
        if (isnan(measured->time_ms) || n_swept == COUNT_OF(schedules_per_config))
            break;
        if (!search->entries.items[points_find(&search->tried, measured->point)]->is_base)
            continue;
        if (sweep_config(search, &ranking, measured->point, schedules_per_config[n_swept++]))
            return true;
        /* An answer that is still out may open more schedules for this configuration. */
        if (search->n_pending > 0)
            return false;
    }
    search->swept = search->n_pending == 0;
    return false;
}
