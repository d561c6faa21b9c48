/* guided.c: the default, what did best in related jobs, a few at random, and from then on whatever
 * the model expects most of. */
#include <math.h>
#include <string.h>

#include "tuner/search/scout.h"
#include "tuner/search/state.h"

enum {
    /* Trials before the model takes over. */
    COLD_OPENING = 8,
    WARM_OPENING = 5,
    RECALLED_BEST = 3,
    LEAST_ANSWERS = 2,
    MOST_PATIENCE = 20,
    RECALL_EFFORT = 1 << 16,
};

/* A time below this share of the best is a gain. One that is expected to gain less than the second
 * is hardly worth its trial. */
static const double fruitful_share = 0.99, least_gain = 0.001;

/* History. */

void search_recall(Search *search, const Observation *trials, int count) {
    if (search->n_guides == MOST_RECALLED_JOBS || search->options.strategy != STRATEGY_AUTO)
        return;
    Ranking all = {0}, distinct = {0};
    for (int i = 0; i < count; i++) {
        int *point = arena_array(&search->arena, int, search->axes.width);
        axes_approach(&search->axes, &trials[i].candidate, point);
        vec_push(&search->arena, &all, {point, trials[i].time_ms});
    }
    ranking_sort(&all);
    CLEANUP(points_done) Points seen = {.width = search->axes.width};
    vec_each (measured, &all)
        if (points_add(&seen, measured->point) == distinct.count)
            vec_push(&search->arena, &distinct, *measured);
    if (distinct.count == 0 || isnan(distinct.items[0].time_ms))
        return;
    search->recalled[search->n_guides] = distinct;
    search->guides[search->n_guides++] =
        model_new(&(Evidence){&search->axes, distinct.items, distinct.count});
}

int search_recalled(const Search *search) {
    int count = 0;
    for (int i = 0; i < search->n_guides; i++)
        count += search->recalled[i].count;
    return count;
}

/* A budget that covers the configurations is spent on all of them first. */
static bool is_covering(const Search *search) {
    const Legal *legal = &search->legal;
    return legal->whole && legal->listed.count <= search->options.trials &&
           search->n_configs < legal->listed.count;
}

/* The jobs take turns, each with its best that is legal here and has not been proposed. */
static bool recall_best(Search *search) {
    const Ranking *ranking = &search->recalled[(search->entries.count - 1) % search->n_guides];
    Axes *axes = &search->axes;
    int64_t effort = RECALL_EFFORT;
    vec_each (measured, ranking) {
        memcpy(search->point, measured->point, axes->width * sizeof(int));
        if (isnan(measured->time_ms) || !legal_repair(&search->legal, search->point, &effort))
            continue;
        if (is_covering(search))
            search_rebase(search);
        axes_settle(axes, search->point);
        if (search_is_new(search))
            return true;
    }
    return false;
}

/* Stopping. */

/* How many trials ago the best time last fell by enough to tell. */
static int count_fruitless(const Search *search) {
    double best_ms = INFINITY;
    int count = 0;
    vec_each (it, &search->entries) {
        const Entry *entry = *it;
        count += entry->told && !entry->pruned;
        if (entry->time_ms < fruitful_share * best_ms) {
            best_ms = entry->time_ms;
            count = 0;
        }
    }
    return isinf(best_ms) ? 0 : count;
}

/* About as many trials as the best point has neighbours, where they are few. */
static int patience(const Search *search) {
    const Axes *axes = &search->axes;
    int n_moves = 0;
    for (int i = 0; i < axes->count; i++)
        n_moves += axes->items[i].choice.values.count - 1;
    return (int)fmin(n_moves, MOST_PATIENCE);
}

static bool has_little_left(const Search *search, double gain) {
    int fruitless = count_fruitless(search), least = patience(search);
    if (search->legal.whole && search->n_configs == search->legal.listed.count)
        fruitless = (int)fmin(fruitless, search->entries.count - search->n_configs);
    return fruitless >= 2 * least || (fruitless >= least && gain < least_gain);
}

/* The model's turn. */

static bool follow_model(Search *search, const Ranking *ranking, Arena *arena) {
    VEC(const int *) awaited = {0};
    vec_each (entry, &search->entries)
        if (!(*entry)->told)
            vec_push(arena, &awaited, (*entry)->point);
    CLEANUP(model_freep)
    Model *model =
        model_new(&(Evidence){&search->axes, ranking->items, ranking->count, awaited.items,
                              awaited.count, search->guides, search->n_guides});
    Rng rng = search_rng(search);
    Scouting scouting = {
        &search->axes, &search->legal, &search->tried, model,
        &rng,          ranking->items, ranking->count, is_covering(search) ? search->base : NULL};
    double promise = scout(&scouting, search->point);
    if (promise < 0)
        return search_draw(search);
    search->stopped_early = search->options.stops_early && !is_covering(search) &&
                            has_little_left(search, model_gain(model, promise));
    return !search->stopped_early;
}

bool guided_next(Search *search) {
    int count = search->entries.count;
    if (search->n_guides > 0 && count > 0 && count <= RECALLED_BEST && recall_best(search))
        return true;
    CLEANUP(arena_done) Arena arena = {0};
    Ranking ranking = search_rank(search, &arena);
    bool has_time = ranking.count > 0 && !isnan(ranking.items[0].time_ms);
    bool is_informed = has_time && ranking.count >= LEAST_ANSWERS &&
                       count >= (search->n_guides > 0 ? WARM_OPENING : COLD_OPENING);
    if (!is_informed && search_draw(search))
        return true;
    return has_time && follow_model(search, &ranking, &arena);
}
