/* guided.c: how well `auto` searches, on generated landscapes. */
#include <criterion/criterion.h>
#include <math.h>

#include "tests/unit/tuner/landscape.h"

enum { MOST_TRIALS = 100, N_LANDSCAPES = 4, BATCH = 2 };

typedef struct Run {
    Observation trials[MOST_TRIALS];
    int count, n_failed;
    double best_ms; /* the true time of the best that was tried */
    bool stopped_early;
} Run;

static Candidate copy_candidate(Arena *arena, const Candidate *candidate) {
    Candidate copy = {0};
    bindings_set_all(&copy.config, arena, &candidate->config);
    bindings_set_all(&copy.schedule, arena, &candidate->schedule);
    return copy;
}

static Search *begin(Landscape *landscape, SearchOptions options, const Run *history) {
    options.seed = landscape->seed;
    options.knobs = landscape_knobs;
    options.context = landscape;
    Search *search = search_new(&landscape->space, &options);
    if (history)
        search_recall(search, history->trials, history->count);
    return search;
}

static Run run(Landscape *landscape, SearchOptions options, const Run *history) {
    Run result = {.best_ms = INFINITY};
    Search *search = begin(landscape, options, history);
    const Candidate *batch[BATCH];
    for (int count; (count = search_ask(search, BATCH, batch)) > 0;) {
        for (int i = 0; i < count; i++) {
            double ms = landscape_measure(landscape, batch[i], result.count);
            result.trials[result.count++] =
                (Observation){copy_candidate(landscape->space.arena, batch[i]), ms};
            result.n_failed += isnan(ms);
            result.best_ms = fmin(result.best_ms, landscape_time(landscape, batch[i]));
            search_tell(search, batch[i], ms, false);
        }
    }
    result.stopped_early = search_stopped_early(search);
    search_free(search);
    return result;
}

/* A mean over landscapes of one kind. */
typedef struct Mean {
    double best_ms, trials, failures;
} Mean;

static void add_run(Mean *mean, Run one) {
    mean->best_ms += one.best_ms / N_LANDSCAPES;
    mean->trials += (double)one.count / N_LANDSCAPES;
    mean->failures += (double)one.n_failed / N_LANDSCAPES;
}

static Mean run_many(Landscape kind, SearchOptions options) {
    CLEANUP(arena_done) Arena arena = {0};
    Mean mean = {0};
    for (kind.seed = 0; kind.seed < N_LANDSCAPES; kind.seed++) {
        landscape_init(&kind, &arena);
        add_run(&mean, run(&kind, options, NULL));
    }
    return mean;
}

static const SearchOptions guided = {STRATEGY_AUTO, .trials = 50},
                           blind = {STRATEGY_RANDOM, .trials = 50};

Test(guided, it_nears_the_best_of_thousands_where_chance_does_not) {
    Landscape kind = {5, 8};
    cr_assert_lt(run_many(kind, guided).best_ms, 1.04);
    cr_assert_gt(run_many(kind, blind).best_ms, 1.15);
}

Test(guided, it_copes_with_noise) {
    cr_assert_lt(run_many((Landscape){5, 8, .noise = 0.1}, guided).best_ms, 1.1);
}

Test(guided, it_learns_where_configurations_fail) {
    Landscape kind = {5, 8, .has_cliffs = true};
    cr_assert_lt(run_many(kind, guided).failures, run_many(kind, blind).failures / 2);
}

Test(guided, it_finds_the_one_knob_of_many_that_pays) {
    Landscape kind = {3, 6, .n_knobs = 10};
    cr_assert_lt(run_many(kind, (SearchOptions){.trials = 70}).best_ms, 1.05);
}

Test(guided, it_stops_early_only_if_it_may) {
    Landscape kind = {3, 8, .noise = 0.003};
    Mean open = run_many(kind, (SearchOptions){.trials = 100, .stops_early = true});
    cr_assert_lt(open.trials, 70);
    cr_assert_lt(open.best_ms, 1.01);
    cr_assert_eq(run_many((Landscape){2, 12}, (SearchOptions){.trials = 80}).trials, 80);
}

Test(guided, a_history_helps_and_a_misleading_one_does_no_harm) {
    CLEANUP(arena_done) Arena arena = {0};
    const SearchOptions brief = {.trials = 15}, whole = {.trials = MOST_TRIALS};
    Mean cold_brief = {0}, warm = {0}, cold = {0}, misled = {0};
    for (int seed = 0; seed < N_LANDSCAPES; seed++) {
        Landscape before = {5, 8, .seed = seed};
        landscape_init(&before, &arena);
        Run history = run(&before, whole, NULL);
        add_run(&cold, history);

        /* The edited kernel has another choice, and one best value has moved. */
        Landscape after = {6, 8, .seed = seed};
        landscape_init(&after, &arena);
        after.best[1] ^= 1;
        add_run(&cold_brief, run(&after, brief, NULL));
        add_run(&warm, run(&after, brief, &history));

        for (int i = 0; i < history.count; i++)
            history.trials[i].time_ms = 1 / history.trials[i].time_ms;
        add_run(&misled, run(&before, whole, &history));
    }
    cr_assert_lt(warm.best_ms - 1, (cold_brief.best_ms - 1) / 2);
    cr_assert_leq(misled.best_ms, cold.best_ms + 0.005);
}

Test(guided, a_rebuilt_search_goes_on_as_the_first_did) {
    CLEANUP(arena_done) Arena arena = {0};
    Landscape landscape = {6, 8, .n_knobs = 2, .has_cliffs = true};
    landscape_init(&landscape, &arena);
    const SearchOptions options = {.trials = 30};
    Run first = run(&landscape, options, NULL);
    for (int known = 1; known < first.count; known += 7) {
        Search *search = begin(&landscape, options, NULL);
        for (int i = 0; i < known; i++) {
            const Observation *trial = &first.trials[i];
            if (i < known / BATCH * BATCH)
                search_tell(search, &trial->candidate, trial->time_ms, false);
            else
                search_hold(search, &trial->candidate);
        }
        const Candidate *next;
        cr_assert_eq(search_ask(search, 1, &next), 1);
        cr_assert_eq(candidate_compare(&landscape.space, next, &first.trials[known].candidate), 0);
        search_free(search);
    }
}

Test(guided, only_the_points_of_a_list_are_proposed) {
    CLEANUP(arena_done) Arena arena = {0};
    Landscape landscape = {2, 10};
    int points[10][2];
    landscape_init(&landscape, &arena);
    for (int i = 0; i < 10; i++)
        points[i][0] = points[i][1] = 9 - i;
    landscape.space.points = &points[0][0];
    landscape.space.n_points = 10;
    Run all = run(&landscape, guided, NULL);
    cr_assert_eq(all.count, 10);
    cr_assert_eq(all.trials[0].candidate.config.items[0].value, 512);
    for (int i = 0; i < all.count; i++) {
        const Binding *config = all.trials[i].candidate.config.items;
        cr_assert_eq(config[0].value, config[1].value);
    }
}

static Bindings turn_the_first_knob(void *context, Arena *arena, const Bindings *config) {
    (void)context;
    (void)config;
    Bindings schedule = {0};
    bindings_set(&schedule, arena, "K0", 1);
    return schedule;
}

Test(guided, every_strategy_falls_back_on_the_cautious_schedule) {
    CLEANUP(arena_done) Arena arena = {0};
    Landscape landscape = {2, 4, .n_knobs = 2};
    landscape_init(&landscape, &arena);
    for (Strategy strategy = STRATEGY_AUTO; strategy <= STRATEGY_RANDOM; strategy++) {
        Search *search =
            begin(&landscape,
                  (SearchOptions){strategy, .trials = 20, .cautious = turn_the_first_knob}, NULL);
        const Candidate *candidate;
        int n_good = 0;
        for (int i = 0; search_ask(search, 1, &candidate); i++) {
            bool works = bindings_get(&candidate->schedule, "K0", 0) == 1;
            cr_assert(i != 1 || works);
            n_good += works;
            search_tell(search, candidate, works ? landscape_time(&landscape, candidate) : NAN,
                        false);
        }
        cr_assert_geq(n_good, 16);
        cr_assert(search_exhausted(search));
        search_free(search);
    }
}
