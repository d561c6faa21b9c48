/* landscape.h: generated tuning problems, whose best time is known to be 1.
 * Choices P0, P1, ... are powers of two. Each has a best value and a weight, few matter much, and
 * neighbouring choices interact. Knobs K0, K1, ... are best at their default, but for the first. */
#pragma once
#include "tuner/search/search.h"

enum { LANDSCAPE_MOST_CHOICES = 24 };

typedef struct Landscape {
    int n_choices, n_values, n_knobs;
    uint64_t seed;
    double noise;    /* the share by which a measurement is off, at most */
    bool has_cliffs; /* about half of the configurations fail */

    /* landscape_init() sets these. */
    Space space;
    int best[LANDSCAPE_MOST_CHOICES]; /* as a power */
} Landscape;

void landscape_init(Landscape *landscape, Arena *arena);
/* For SearchOptions, with the landscape as their context. */
Choices landscape_knobs(void *context, Arena *arena, const Bindings *config);
/* The true time, or NAN. */
double landscape_time(const Landscape *landscape, const Candidate *candidate);
/* The same with noise, which depends on `number`. */
double landscape_measure(const Landscape *landscape, const Candidate *candidate, int number);
