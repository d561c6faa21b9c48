/* search.h: which variant to try next, as ask and tell. It does no I/O and reads no clock, so one
 * seed and the same answers give the same proposals. Every strategy begins with the default
 * configuration, or with the first legal one, and proposes nothing twice.
 *
 *     exhaustive  every configuration, then other schedules for the best few
 *     random      configurations at random
 *     auto        what a model of the trials so far expects most of, among configurations and
 *                 schedules together; if the budget covers the configurations, all of them first */
#pragma once
#include "tuner/search/space.h"

typedef enum Strategy { STRATEGY_AUTO, STRATEGY_EXHAUSTIVE, STRATEGY_RANDOM } Strategy;

typedef struct Candidate {
    Bindings config;
    Bindings schedule; /* only the knobs that are not at their default */
} Candidate;

typedef struct SearchOptions {
    Strategy strategy;
    uint64_t seed;
    int trials;       /* the budget */
    bool stops_early; /* `auto` may end before that, once little is left to gain */
    /* The schedule's knobs under a configuration, each with its default first. May be NULL. */
    Choices (*knobs)(void *context, Arena *arena, const Bindings *config);
    /* NULL, or a schedule that avoids the compiler's newest paths, which is empty if the default
     * does. It is tried early, and takes the default's place if that keeps failing. */
    Bindings (*cautious)(void *context, Arena *arena, const Bindings *config);
    void *context;
} SearchOptions;

typedef struct Search Search;

/* The search borrows the space. */
Search *search_new(Space *space, const SearchOptions *options);
void search_free(Search *search);

/* A trial of another job. `time_ms` is NAN for a failure. */
typedef struct Observation {
    Candidate candidate;
    double time_ms;
} Observation;

enum { MOST_RECALLED_JOBS = 4, MOST_RECALLED_TRIALS = 256 };

/* Warm start: adds the trials of one related job, before the first search_ask(). The most closely
 * related job comes first. Only the order of its times matters. Its space may differ: a name that
 * is gone is ignored, a new one has its default, and a lost value becomes the nearest number. */
void search_recall(Search *search, const Observation *trials, int count);

/* Proposes up to `most` candidates, which live as long as the search. It proposes none when it has
 * ended, or when it needs answers that are still out. */
int search_ask(Search *search, int most, const Candidate **ret_candidates);
/* `time_ms` is NAN for a failure, which costs no budget if `pruned`. The candidate need not have
 * been proposed, so a job can resume, and a later answer replaces an earlier one. */
void search_tell(Search *search, const Candidate *candidate, double time_ms, bool pruned);
/* Notes a proposal that is still out. To rebuild a search, go through its trials in the order in
 * which they were proposed, and tell or hold each: it then goes on as the first would have. */
void search_hold(Search *search, const Candidate *candidate);

/* How many trials there will be in all, as far as it can tell now; pruned ones count. */
int search_planned(const Search *search);
/* Whether every legal configuration has had its answer. */
bool search_exhausted(const Search *search);
/* Whether the best few configurations have had all their schedules tried. */
bool search_exhausted_schedules(const Search *search);
/* How many distinct trials of related jobs it learns from. */
int search_recalled(const Search *search);
/* Whether it ended because little was left to gain. */
bool search_stopped_early(const Search *search);
/* How many configurations the conditions leave out, or -1 if the space is too large to say. */
int64_t search_left_out(const Search *search);
/* The fixed order that breaks ties: by the places of the values in their lists, then by schedule.
 */
int candidate_compare(const Space *space, const Candidate *a, const Candidate *b);
