#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "tuner/search/state.h"

enum {
    DRAW_EFFORT = 1 << 22,
    DRAW_ATTEMPTS = 256,
    WALK_EFFORT = 1 << 24,
    MOST_BASE_FAILURES = 3,
    MOST_PRUNED = 10000, /* they cost no budget, so something else must end a search of them */
};

Search *search_new(Space *space, const SearchOptions *options) {
    Search *search = xmalloc(sizeof *search);
    *search = (Search){.options = *options, .in_order = walk_make(space)};
    axes_init(&search->axes, space, &search->options);
    legal_init(&search->legal, space, options->seed);
    search->tried.width = search->axes.width;
    search->point = arena_array(&search->arena, int, search->axes.width);
    search->base = arena_array(&search->arena, int, search->axes.width);
    return search;
}

void search_free(Search *search) {
    if (!search)
        return;
    for (int i = 0; i < search->n_guides; i++)
        model_free(search->guides[i]);
    points_done(&search->tried);
    legal_done(&search->legal);
    axes_done(&search->axes);
    arena_done(&search->arena);
    free(search);
}

/* Entries. */

bool search_is_new(const Search *search) {
    return points_find(&search->tried, search->point) < 0;
}

static void rebase(Search *search, int *point) {
    int first = search->axes.n_choices;
    memcpy(point + first, search->base + first, (search->axes.width - first) * sizeof(int));
    axes_settle(&search->axes, point);
}

void search_rebase(Search *search) {
    rebase(search, search->point);
}

static void note_if_base(Search *search, Entry *entry) {
    size_t bytes = search->axes.width * sizeof(int);
    CLEANUP(freep) int *point = memcpy(xmalloc(bytes + 1), entry->point, bytes);
    rebase(search, point);
    entry->is_base = memcmp(point, entry->point, bytes) == 0;
    search->n_configs += entry->is_base;
}

static void find_cautious(Search *search, Candidate first) {
    int *point = arena_array(&search->arena, int, search->axes.width);
    first.schedule =
        search->options.cautious(search->options.context, &search->arena, &first.config);
    if (axes_locate(&search->axes, &first, point) && axes_count_turned(&search->axes, point) > 0)
        search->cautious = point;
}

/* The entry for `search->point`, which is added if it is new. */
static Entry *enter(Search *search) {
    int place = points_add(&search->tried, search->point);
    if (place < search->entries.count)
        return search->entries.items[place];
    Entry *entry = arena_new(&search->arena, Entry);
    entry->candidate = axes_candidate(&search->axes, &search->arena, search->point);
    entry->point = arena_copy(&search->arena, search->point, search->axes.width * sizeof(int));
    entry->time_ms = NAN;
    vec_push(&search->arena, &search->entries, entry);
    search->n_pending++;
    note_if_base(search, entry);
    if (place == 0 && search->options.cautious)
        find_cautious(search, entry->candidate);
    if (search->options.strategy == STRATEGY_AUTO)
        axes_learn(&search->axes, entry->point);
    return entry;
}

static int by_time(const void *a, const void *b) {
    double x = ((const Measured *)a)->time_ms, y = ((const Measured *)b)->time_ms;
    return isnan(x) || isnan(y) ? !isnan(y) - !isnan(x) : (x > y) - (x < y);
}

void ranking_sort(Ranking *ranking) {
    if (ranking->count > 0)
        qsort(ranking->items, ranking->count, sizeof(Measured), by_time);
}

Ranking search_rank(const Search *search, Arena *arena) {
    Ranking ranking = {0};
    vec_each (entry, &search->entries)
        if ((*entry)->told)
            vec_push(arena, &ranking, {(*entry)->point, (*entry)->time_ms});
    ranking_sort(&ranking);
    return ranking;
}

/* Drawing. */

Rng search_rng(const Search *search) {
    Rng rng = {search->options.seed};
    return (Rng){rng_next(&rng) + search->entries.count};
}

static bool is_new_config(Search *search, const int *config) {
    memmove(search->point, config, search->axes.n_choices * sizeof(int));
    search_rebase(search);
    return search_is_new(search);
}

static bool draw_listed(Search *search) {
    for (; search->n_drawn < search->legal.listed.count; search->n_drawn++)
        if (is_new_config(search, points_at(&search->legal.listed, search->n_drawn)))
            return true;
    return false;
}

static bool draw_at_random(Search *search) {
    Rng rng = search_rng(search);
    int64_t effort = DRAW_EFFORT;
    for (int attempt = 0; attempt < DRAW_ATTEMPTS; attempt++)
        if (legal_draw(&search->legal, &rng, &effort, search->point) &&
            is_new_config(search, search->point))
            return true;
    return false;
}

static bool draw_in_order(Search *search) {
    int64_t effort = WALK_EFFORT;
    WalkStep step;
    while ((step = walk_next(search->legal.space, &search->in_order, &effort)) == WALK_FOUND)
        if (is_new_config(search, search->in_order.point))
            return true;
    search->walked = step == WALK_ENDED;
    return false;
}

bool search_draw(Search *search) {
    if (draw_listed(search))
        return true;
    if (search->legal.whole || search->walked)
        return false;
    bool samples =
        search->options.strategy != STRATEGY_EXHAUSTIVE || search->n_configs < DRAW_ATTEMPTS;
    return (samples && draw_at_random(search)) || draw_in_order(search);
}

/* Ask and tell. */

/* What is pruned has only been too large. */
static bool base_keeps_failing(const Search *search) {
    int n_failures = 0;
    vec_each (it, &search->entries) {
        const Entry *entry = *it;
        if (entry->is_base && !isnan(entry->time_ms))
            return false;
        n_failures += entry->is_base && entry->told && !entry->pruned;
    }
    return n_failures >= MOST_BASE_FAILURES || (search_exhausted(search) && search->n_pending == 0);
}

static void become_cautious(Search *search) {
    search->base = search->cautious;
    search->n_configs = search->n_drawn = 0;
    search->walked = false;
    walk_restart(&search->in_order);
    vec_each (entry, &search->entries)
        note_if_base(search, *entry);
}

static bool find_next(Search *search) {
    if (search->cautious && search->base != search->cautious) {
        memcpy(search->point, search->cautious, search->axes.width * sizeof(int));
        if (search_is_new(search))
            return true;
        if (base_keeps_failing(search))
            become_cautious(search);
    }
    if (search->options.strategy == STRATEGY_AUTO)
        return guided_next(search);
    return search_draw(search) || (search->options.strategy == STRATEGY_EXHAUSTIVE &&
                                   search_exhausted(search) && sweep_next(search));
}

int search_ask(Search *search, int most, const Candidate **ret_candidates) {
    int count = 0;
    while (count < most && search->entries.count - search->n_pruned < search->options.trials &&
           search->n_pruned < MOST_PRUNED && find_next(search))
        ret_candidates[count++] = &enter(search)->candidate;
    return count;
}

void search_hold(Search *search, const Candidate *candidate) {
    if (axes_locate(&search->axes, candidate, search->point))
        enter(search);
}

void search_tell(Search *search, const Candidate *candidate, double time_ms, bool pruned) {
    if (!axes_locate(&search->axes, candidate, search->point))
        return;
    Entry *entry = enter(search);
    search->n_pending -= !entry->told;
    search->n_pruned += pruned - entry->pruned;
    entry->told = true;
    entry->pruned = pruned;
    entry->time_ms = time_ms;
}

int search_planned(const Search *search) {
    double most = (double)search->options.trials + search->n_pruned;
    const Legal *legal = &search->legal;
    double configs = legal->whole ? legal->listed.count : space_size(legal->space);
    double planned =
        fmin(fmin(most, configs + search->entries.count - search->n_configs), INT32_MAX);
    return planned > search->entries.count ? (int)planned : search->entries.count;
}

bool search_exhausted(const Search *search) {
    const Legal *legal = &search->legal;
    bool all_proposed = legal->whole ? search->n_configs >= legal->listed.count : search->walked;
    vec_each (entry, &search->entries)
        if (!(*entry)->told && (*entry)->is_base)
            return false;
    return all_proposed;
}

bool search_exhausted_schedules(const Search *search) {
    return search->swept;
}

bool search_stopped_early(const Search *search) {
    return search->stopped_early;
}

int64_t search_left_out(const Search *search) {
    const Legal *legal = &search->legal;
    double size = legal->space->points ? legal->listed.count : space_size(legal->space);
    return legal->whole && size < 0x1p53 ? (int64_t)size - legal->listed.count : -1;
}

int candidate_compare(const Space *space, const Candidate *a, const Candidate *b) {
    vec_each (choice, &space->choices) {
        int64_t of_a = bindings_get(&a->config, choice->name, 0);
        int64_t of_b = bindings_get(&b->config, choice->name, 0);
        if (of_a == of_b)
            continue;
        vec_each (value, &choice->values)
            if (*value == of_a || *value == of_b)
                return *value == of_a ? -1 : 1;
    }
    if (a->schedule.count != b->schedule.count)
        return a->schedule.count - b->schedule.count;
    json_auto_t *json_a = bindings_to_json(&a->schedule), *json_b = bindings_to_json(&b->schedule);
    CLEANUP(freep) char *text_a = json_canonical(json_a);
    CLEANUP(freep) char *text_b = json_canonical(json_b);
    return strcmp(text_a, text_b);
}
