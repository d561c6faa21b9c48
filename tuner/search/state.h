/* state.h: a search in progress, shared by its strategies. Each of those writes a point that has
 * not been proposed to `search->point`, or gives false if it has none for now. */
#pragma once
#include "tuner/search/legal.h"
#include "tuner/search/model.h"

typedef struct Entry {
    Candidate candidate;
    const int *point;
    bool told, pruned, is_base;
    double time_ms; /* NAN unless it has one */
} Entry;

typedef VEC(Measured) Ranking; /* the fastest first, and failures last */

struct Search {
    Arena arena;
    SearchOptions options;
    Axes axes;
    Legal legal;
    int *point;

    VEC(Entry *) entries;
    Points tried; /* the point of each entry */
    int n_pending, n_pruned;
    int n_configs; /* entries at the base schedule */
    /* The schedule that configurations are first tried at: the default or the cautious one. */
    const int *base;
    const int *cautious; /* the first configuration at that schedule, or NULL */

    /* Where drawing goes on. They only ever pass over what has been proposed. */
    int n_drawn;
    Walk in_order;
    bool walked;

    bool swept, stopped_early;
    Ranking recalled[MOST_RECALLED_JOBS];
    Model *guides[MOST_RECALLED_JOBS];
    int n_guides;
};

/* search.c */

bool search_is_new(const Search *search);
/* It depends on the seed and on how many were proposed, so that a rebuilt search draws the same. */
Rng search_rng(const Search *search);
/* Gives `search->point` the base schedule, as far as its configuration has those knobs. */
void search_rebase(Search *search);
/* A configuration at random, the default one first. */
bool search_draw(Search *search);
void ranking_sort(Ranking *ranking);
/* Of the entries that have had their answer. */
Ranking search_rank(const Search *search, Arena *arena);

/* sweep.c: for the best few configurations, other schedules, one knob at a time. */
bool sweep_next(Search *search);

/* guided.c: `auto`. */
bool guided_next(Search *search);
