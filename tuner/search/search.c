#include "tuner/search/search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/rng.h"

enum {
    MOST_LISTED = 4096,      /* a space with more legal points is only ever sampled or walked */
    LIST_EFFORT = 1 << 20,   /* some tens of milliseconds */
    SAMPLE_EFFORT = 1 << 14, /* a walk that is lost starts again elsewhere */
    SAMPLE_ATTEMPTS = 256,
    WALK_EFFORT = 1 << 24,
    MOST_PRUNED = 10000, /* they cost no budget, so something else must end a search of them */
    SCHEDULED_CONFIGS = 3,
    SCHEDULES_PER_CONFIG = 12,
};

/* Of the budget of `auto`, in trials and in time. Schedules get what is left after the second. */
static const double sampling_share = 0.3, config_share = 0.75;

typedef struct Entry {
    Candidate candidate;
    const int *point;
    bool told, pruned;
    double time_ms;

    /* For a configuration at its default schedule. */
    bool surrounded; /* all its neighbours have been proposed */
    Choices knobs;
    VEC(struct Entry *) schedules; /* with this one; empty unless it is among the best few */
    bool scheduled;                /* no schedule is left to try */
} Entry;

typedef enum Stage { STAGE_CONFIGS, STAGE_SCHEDULES, STAGE_LEFTOVERS } Stage;

struct Search {
    Arena arena;
    Space *space;
    SearchOptions options;
    Rng rng;
    Stage stage;

    VEC(Entry *) entries;
    json_t *index; /* a candidate's text -> its place in `entries` */
    int n_pending, n_pruned, n_configs;

    VEC(const int *) listed; /* every legal point if `whole`, shuffled but for the first */
    bool whole;
    int n_drawn;
    Walk in_order, at_random;
    bool walked;
};

static int *copy_point(Search *search, const int *point) {
    return arena_copy(&search->arena, point, search->space->choices.count * sizeof(int));
}

static void list_points(Search *search) {
    Walk walk = walk_make(search->space);
    int64_t effort = LIST_EFFORT;
    WalkStep step;
    while ((step = walk_next(search->space, &walk, &effort)) == WALK_FOUND &&
           search->listed.count < MOST_LISTED)
        vec_push(&search->arena, &search->listed, copy_point(search, walk.point));
    search->whole = step == WALK_ENDED;
    if (!search->whole && search->listed.count > 1)
        search->listed.count = 1;

    /* Shuffled, the first few differ in every choice, which makes their agreement worth more. */
    const int **points = search->listed.items;
    for (int i = search->listed.count - 1; i > 1; i--) {
        int other = 1 + (int)rng_below(&search->rng, i);
        const int *point = points[i];
        points[i] = points[other];
        points[other] = point;
    }
}

Search *search_new(Space *space, const SearchOptions *options) {
    Search *search = xmalloc(sizeof *search);
    *search = (Search){.space = space,
                       .options = *options,
                       .rng = {options->seed},
                       .index = json_object(),
                       .in_order = walk_make(space),
                       .at_random = walk_make(space)};
    list_points(search);
    if (options->strategy == STRATEGY_AUTO && search->whole &&
        search->listed.count <= options->trials)
        search->options.strategy = STRATEGY_EXHAUSTIVE;
    return search;
}

void search_free(Search *search) {
    if (!search)
        return;
    json_decref(search->index);
    arena_done(&search->arena);
    free(search);
}

/* Entries. */

static char *text_of(const Search *search, const int *point, const Bindings *schedule) {
    Text text = {0};
    for (int i = 0; i < search->space->choices.count; i++)
        text_printf(&text, "%d,", point[i]);
    json_auto_t *knobs = bindings_to_json(schedule);
    CLEANUP(freep) char *sorted = json_canonical(knobs);
    text_puts(&text, sorted);
    return text_take(&text);
}

static Entry *find_entry(const Search *search, const int *point, const Bindings *schedule) {
    CLEANUP(freep) char *text = text_of(search, point, schedule);
    int64_t place = json_get_int(search->index, text, -1);
    return place < 0 ? NULL : search->entries.items[place];
}

/* NULL if it is there already. */
static Entry *add_entry(Search *search, const int *point, const Bindings *schedule) {
    CLEANUP(freep) char *text = text_of(search, point, schedule);
    if (json_object_get(search->index, text))
        return NULL;
    json_object_set_new(search->index, text, json_integer(search->entries.count));
    Entry *entry = arena_new(&search->arena, Entry);
    entry->candidate.config = space_config(search->space, &search->arena, point);
    bindings_set_all(&entry->candidate.schedule, &search->arena, schedule);
    entry->point = copy_point(search, point);
    entry->time_ms = NAN;
    vec_push(&search->arena, &search->entries, entry);
    search->n_pending++;
    search->n_configs += schedule->count == 0;
    return entry;
}

static Entry *add_config(Search *search, const int *point) {
    return add_entry(search, point, &(Bindings){0});
}

static int trials_spent(const Search *search) {
    return search->entries.count - search->n_pruned;
}

/* The fastest configuration at its default schedule among those that `eligible` accepts. */
static Entry *best_config(const Search *search, bool (*eligible)(const Entry *entry)) {
    Entry *best = NULL;
    vec_each (it, &search->entries) {
        Entry *entry = *it;
        if (entry->candidate.schedule.count == 0 && !isnan(entry->time_ms) && eligible(entry) &&
            (!best || entry->time_ms < best->time_ms))
            best = entry;
    }
    return best;
}

/* Configurations. Each of these gives NULL when it has none left. */

static Entry *draw_listed(Search *search) {
    Entry *entry = NULL;
    while (!entry && search->n_drawn < search->listed.count)
        entry = add_config(search, search->listed.items[search->n_drawn++]);
    return entry;
}

static Entry *draw_in_order(Search *search) {
    int64_t effort = WALK_EFFORT;
    WalkStep step;
    while ((step = walk_next(search->space, &search->in_order, &effort)) == WALK_FOUND) {
        Entry *entry = add_config(search, search->in_order.point);
        if (entry)
            return entry;
    }
    search->walked = step == WALK_ENDED;
    return NULL;
}

static Entry *draw_at_random(Search *search) {
    const Choices *choices = &search->space->choices;
    Walk *walk = &search->at_random;
    Entry *entry = NULL;
    for (int attempt = 0; !entry && attempt < SAMPLE_ATTEMPTS; attempt++) {
        for (int i = 0; i < choices->count; i++)
            walk->start[i] = (int)rng_below(&search->rng, choices->items[i].values.count);
        walk_restart(walk);
        int64_t effort = SAMPLE_EFFORT;
        if (walk_next(search->space, walk, &effort) == WALK_FOUND)
            entry = add_config(search, walk->point);
    }
    return entry;
}

static Entry *draw(Search *search) {
    Entry *entry = draw_listed(search);
    if (entry || search->whole)
        return entry;
    if (search->options.strategy != STRATEGY_EXHAUSTIVE || search->n_configs < SAMPLE_ATTEMPTS)
        entry = draw_at_random(search);
    return entry ? entry : draw_in_order(search);
}

/* One step along one choice. Where a condition forbids that, the later choices give way. */
static Entry *draw_beside(Search *search, const Entry *centre) {
    const Choices *choices = &search->space->choices;
    Walk *walk = &search->at_random;
    int n_moves = 2 * choices->count, first = (int)rng_below(&search->rng, n_moves);
    Entry *entry = NULL;
    for (int i = 0; !entry && i < n_moves; i++) {
        int move = (first + i) % n_moves, choice = move / 2;
        int index = centre->point[choice] + (move % 2 ? 1 : -1);
        if (index < 0 || index >= choices->items[choice].values.count)
            continue;
        memcpy(walk->start, centre->point, choices->count * sizeof(int));
        walk->start[choice] = index;
        walk_restart(walk);
        int64_t effort = SAMPLE_EFFORT;
        if (walk_next(search->space, walk, &effort) == WALK_FOUND)
            entry = add_config(search, walk->point);
    }
    return entry;
}

static bool has_neighbours_left(const Entry *entry) {
    return !entry->surrounded;
}

static Entry *draw_near_best(Search *search) {
    for (Entry *centre; (centre = best_config(search, has_neighbours_left));) {
        Entry *entry = draw_beside(search, centre);
        if (entry)
            return entry;
        centre->surrounded = true;
    }
    return draw(search);
}

static Entry *next_config(Search *search, double time_used) {
    if (search->options.strategy != STRATEGY_AUTO)
        return draw(search);
    double used = fmax(time_used, (double)trials_spent(search) / search->options.trials);
    if (search->stage == STAGE_CONFIGS && used >= config_share && search->n_configs > 0)
        return NULL;
    return used < sampling_share ? draw(search) : draw_near_best(search);
}

/* Schedules: for each of the best few configurations, one knob at a time from its best so far. */

static Bindings with_knob(Arena *arena, const Choices *knobs, const Bindings *schedule,
                          const Choice *turned, int64_t value) {
    Bindings result = {0};
    vec_each (knob, knobs) {
        int64_t usual = knob->values.items[0];
        int64_t setting = knob == turned ? value : bindings_get(schedule, knob->name, usual);
        if (setting != usual)
            bindings_set(&result, arena, knob->name, setting);
    }
    return result;
}

static const Entry *best_schedule(const Entry *config) {
    const Entry *best = config;
    vec_each (entry, &config->schedules)
        if ((*entry)->time_ms < best->time_ms)
            best = *entry;
    return best;
}

static Entry *draw_schedule(Search *search, Entry *config) {
    const Bindings *from = &best_schedule(config)->candidate.schedule;
    CLEANUP(arena_done) Arena arena = {0};
    vec_each (knob, &config->knobs) {
        vec_each (value, &knob->values) {
            Bindings schedule = with_knob(&arena, &config->knobs, from, knob, *value);
            Entry *entry = add_entry(search, config->point, &schedule);
            if (entry) {
                vec_push(&search->arena, &config->schedules, entry);
                return entry;
            }
        }
    }
    return NULL;
}

static bool is_unscheduled(const Entry *entry) {
    return entry->schedules.count == 0;
}

static void pick_configs_to_schedule(Search *search) {
    size_t point_bytes = search->space->choices.count * sizeof(int);
    Entry *config;
    for (int i = 0; i < SCHEDULED_CONFIGS && (config = best_config(search, is_unscheduled)); i++) {
        config->knobs = search->options.knobs(search->options.context, &search->arena,
                                              &config->candidate.config);
        vec_each (entry, &search->entries)
            if (memcmp((*entry)->point, config->point, point_bytes) == 0)
                vec_push(&search->arena, &config->schedules, *entry);
    }
}

static bool has_schedules_left(const Entry *entry) {
    return entry->schedules.count > 0 && entry->schedules.count <= SCHEDULES_PER_CONFIG &&
           !entry->scheduled;
}

static Entry *next_schedule(Search *search) {
    for (Entry *config; (config = best_config(search, has_schedules_left));) {
        Entry *entry = draw_schedule(search, config);
        if (entry || search->n_pending > 0)
            return entry;
        config->scheduled = true;
    }
    return NULL;
}

static bool tries_schedules(const Search *search) {
    return search->options.knobs && search->options.strategy != STRATEGY_RANDOM;
}

/* A stage ends only when all its answers are in. */
static Entry *next_entry(Search *search, double time_used) {
    for (;; search->stage++) {
        Entry *entry = search->stage == STAGE_SCHEDULES ? next_schedule(search)
                                                        : next_config(search, time_used);
        if (entry || search->n_pending > 0 || search->stage == STAGE_LEFTOVERS)
            return entry;
        if (search->stage == STAGE_CONFIGS && tries_schedules(search))
            pick_configs_to_schedule(search);
    }
}

int search_ask(Search *search, int most, double time_used, const Candidate **ret_candidates) {
    int count = 0;
    Entry *entry;
    while (count < most && trials_spent(search) < search->options.trials &&
           search->n_pruned < MOST_PRUNED && (entry = next_entry(search, time_used)))
        ret_candidates[count++] = &entry->candidate;
    return count;
}

void search_tell(Search *search, const Candidate *candidate, double time_ms, bool pruned) {
    CLEANUP(freep) int *point = xcalloc(search->space->choices.count + 1, sizeof(int));
    if (!space_locate(search->space, &candidate->config, point))
        return;
    Entry *entry = add_entry(search, point, &candidate->schedule);
    if (!entry)
        entry = find_entry(search, point, &candidate->schedule);
    search->n_pending -= !entry->told;
    search->n_pruned += pruned - entry->pruned;
    entry->told = true;
    entry->pruned = pruned;
    entry->time_ms = time_ms;
}

int search_planned(const Search *search) {
    double most = (double)search->options.trials + search->n_pruned;
    double configs = search->whole ? search->listed.count : space_size(search->space);
    double planned =
        fmin(fmin(most, configs + search->entries.count - search->n_configs), INT32_MAX);
    return planned > search->entries.count ? (int)planned : search->entries.count;
}

bool search_exhausted(const Search *search) {
    bool all_proposed = search->whole ? search->n_configs >= search->listed.count : search->walked;
    vec_each (entry, &search->entries)
        if (!(*entry)->told && (*entry)->candidate.schedule.count == 0)
            return false;
    return all_proposed;
}

bool search_exhausted_schedules(const Search *search) {
    return tries_schedules(search) && search->stage == STAGE_LEFTOVERS;
}

int64_t search_left_out(const Search *search) {
    double size = space_size(search->space);
    return search->whole && size < 0x1p53 ? (int64_t)size - search->listed.count : -1;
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
