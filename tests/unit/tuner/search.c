/* search.c: spaces, strategies and statistics, with no worker. */
#include "tuner/search/search.h"

#include <criterion/criterion.h>
#include <limits.h>
#include <math.h>

#include "base/json.h"
#include "tuner/search/statistics.h"

/* Choices P0, P1, ..., each of the first `n_values` powers of two, under conditions in JSON. */
static Space make_space(Arena *arena, int n_choices, int n_values, const char *conditions_text,
                        const Bindings *fixed) {
    Choices choices = {0};
    for (int i = 0; i < n_choices; i++) {
        Choice choice = {.name = arena_format(arena, "P%d", i)};
        for (int power = 0; power < n_values; power++)
            vec_push(arena, &choice.values, 1 << power);
        vec_push(arena, &choices, choice);
    }
    json_auto_t *list = json_loads(conditions_text, 0, NULL);
    Conditions *conditions = arena_new(arena, Conditions);
    for (size_t i = 0; i < json_array_size(list); i++)
        vec_push(arena, conditions,
                 {formula_from_json(arena, json_array_get(list, i)), "a condition"});
    return space_make(arena, &choices, conditions, fixed ? fixed : &(Bindings){0});
}

/* Least where every value is 8 and the knob is 3. */
static double bowl(const Candidate *candidate) {
    double ms = 10 + fabs((double)bindings_get(&candidate->schedule, "knob", 1) - 3) / 10;
    vec_each (binding, &candidate->config)
        ms += fabs(log2((double)binding->value) - 3);
    return ms;
}

static Choices one_knob(void *context, Arena *arena, const Bindings *config) {
    (void)context;
    (void)config;
    Choice knob = {.name = "knob"};
    for (int value = 1; value <= 3; value++)
        vec_push(arena, &knob.values, value);
    Choices knobs = {0};
    vec_push(arena, &knobs, knob);
    return knobs;
}

typedef struct History {
    Text story;
    int n_trials, n_scheduled;
    double best_ms;
    bool exhausted;
} History;

static void history_done(History *history) {
    text_done(&history->story);
}

/* Every proposal must be legal and new. */
static History run_search(Space *space, SearchOptions options) {
    History history = {.best_ms = INFINITY};
    json_auto_t *seen = json_object();
    Search *search = search_new(space, &options);
    const Candidate *batch[4];
    for (int count; (count = search_ask(search, 4, batch)) > 0; history.n_trials += count) {
        for (int i = 0; i < count; i++) {
            CLEANUP(diag_done) Diag diag = {0};
            size_t start = history.story.length;
            bindings_print(&batch[i]->config, &history.story);
            bindings_print(&batch[i]->schedule, &history.story);
            text_puts(&history.story, ";");
            cr_assert_null(json_object_get(seen, history.story.data + start));
            json_object_set_new(seen, history.story.data + start, json_true());
            cr_assert_eq(conditions_check(space->conditions, &batch[i]->config, &diag), 0);
            history.n_scheduled += batch[i]->schedule.count;
            history.best_ms = fmin(history.best_ms, bowl(batch[i]));
            search_tell(search, batch[i], bowl(batch[i]), false);
        }
    }
    cr_assert_geq(search_planned(search), history.n_trials);
    history.exhausted = search_exhausted(search);
    search_free(search);
    return history;
}

Test(search, exhaustive_tries_every_legal_point_and_then_schedules) {
    CLEANUP(arena_done) Arena arena = {0};
    Bindings pins = {0};
    bindings_set(&pins, &arena, "P2", 8);
    Space space = make_space(&arena, 3, 5, "[[\"<=\", \"P0\", \"P1\"]]", &pins);
    for (Strategy strategy = STRATEGY_AUTO; strategy <= STRATEGY_EXHAUSTIVE; strategy++) {
        CLEANUP(history_done)
        History history = run_search(&space, (SearchOptions){strategy, 0, 100, .knobs = one_knob});
        cr_assert(starts_with(history.story.data, "P0=1,P1=1,P2=8;"));
        cr_assert_eq(history.n_trials - history.n_scheduled, 15);
        cr_assert_geq(history.n_scheduled, 6);
        cr_assert_eq(history.best_ms, 10);
        cr_assert(history.exhausted);
    }
}

Test(search, a_space_too_large_to_list_can_still_be_exhausted) {
    CLEANUP(arena_done) Arena arena = {0};
    Space space = make_space(&arena, 5, 6, "[[\"!=\", \"P0\", \"P4\"]]", NULL);
    CLEANUP(history_done)
    History history = run_search(&space, (SearchOptions){STRATEGY_EXHAUSTIVE, 0, INT_MAX});
    cr_assert_eq(history.n_trials, 6 * 6 * 6 * 6 * 5);
    cr_assert(history.exhausted);
}

Test(search, a_kernel_with_no_choices_has_one_configuration) {
    CLEANUP(arena_done) Arena arena = {0};
    Space space = make_space(&arena, 0, 0, "[]", NULL);
    CLEANUP(history_done)
    History history = run_search(&space, (SearchOptions){STRATEGY_AUTO, 0, 100, .knobs = one_knob});
    cr_assert_eq(history.n_trials, 3);
}

Test(search, a_huge_space_is_sampled_repeatably) {
    CLEANUP(arena_done) Arena arena = {0};
    Space space = make_space(
        &arena, 20, 8,
        "[[\"==\", [\"*\", \"P0\", \"P1\"], 256], [\"==\", [\"*\", \"P2\", \"P19\"], 8]]", NULL);
    for (Strategy strategy = STRATEGY_AUTO; strategy <= STRATEGY_RANDOM; strategy++) {
        CLEANUP(history_done) History first = run_search(&space, (SearchOptions){strategy, 1, 50});
        CLEANUP(history_done) History again = run_search(&space, (SearchOptions){strategy, 1, 50});
        CLEANUP(history_done) History other = run_search(&space, (SearchOptions){strategy, 2, 50});
        cr_assert_eq(first.n_trials, 50);
        cr_assert_not(first.exhausted);
        cr_assert_str_eq(first.story.data, again.story.data);
        cr_assert_str_neq(first.story.data, other.story.data);
    }
}

Test(search, auto_does_better_than_chance) {
    CLEANUP(arena_done) Arena arena = {0};
    Space space = make_space(&arena, 5, 8, "[]", NULL);
    double total_ms[3] = {0};
    for (int seed = 0; seed < 10; seed++) {
        for (Strategy strategy = STRATEGY_AUTO; strategy <= STRATEGY_RANDOM;
             strategy += STRATEGY_RANDOM) {
            CLEANUP(history_done)
            History history =
                run_search(&space, (SearchOptions){strategy, seed, 100, .knobs = one_knob});
            cr_assert_eq(history.n_trials, 100);
            cr_assert_eq(history.n_scheduled > 0, strategy == STRATEGY_AUTO);
            total_ms[strategy] += history.best_ms;
        }
    }
    cr_assert_lt(total_ms[STRATEGY_AUTO], total_ms[STRATEGY_RANDOM] - 10);
}

Test(search, pruned_trials_cost_no_budget) {
    CLEANUP(arena_done) Arena arena = {0};
    Space space = make_space(&arena, 1, 8, "[]", NULL);
    Search *search = search_new(&space, &(SearchOptions){STRATEGY_RANDOM, 0, 2});
    const Candidate *candidate;
    int count = 0;
    for (; search_ask(search, 1, &candidate); count++)
        search_tell(search, candidate, NAN, count < 3);
    cr_assert_eq(count, 5);
    search_free(search);
}

Test(statistics, the_interval_of_a_median_follows_the_binomial_table) {
    static const int ranks[][2] = {{3, 1}, {8, 1}, {9, 2}, {12, 3}, {20, 6}, {50, 18}};
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        Samples samples = {0};
        int count = ranks[i][0];
        for (int value = count; value > 0; value--)
            samples_add(&samples, value);
        Estimate estimate = samples_estimate(&samples);
        cr_assert_eq(estimate.median, (count + 1) / 2.0);
        cr_assert_eq(estimate.low, ranks[i][1], "%d samples", count);
        cr_assert_eq(estimate.high, count + 1 - ranks[i][1]);
    }
}

Test(statistics, drift_that_both_see_leaves_a_ratio_alone) {
    Samples a = {0}, b = {0};
    for (int round = 1; round <= 10; round++) {
        samples_add(&a, 1.5 * round);
        samples_add(&b, round);
    }
    cr_assert_not(estimate_is_tight(samples_estimate(&a), 0.2));
    cr_assert(estimate_is_tight(samples_ratio(&a, &b), 1e-9));
}
