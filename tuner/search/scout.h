/* scout.h: finding the untried point that a model expects most of, without listing the space.
 * It weighs a sample of the configurations, or all if they are few, and the neighbours of the best
 * trials, and then climbs from the best of those one axis at a time. Its work is bounded. */
#pragma once
#include "tuner/search/legal.h"
#include "tuner/search/model.h"

typedef struct Scouting {
    Axes *axes;
    Legal *legal;
    const Points *tried;
    Model *model;
    Rng *rng;
    const Measured *leaders; /* at least one, the fastest first */
    int n_leaders;
    const int *schedule; /* NULL, or a point whose knobs every other must have */
} Scouting;

/* Gives the promise of the point, or -1 if it finds none. */
double scout(const Scouting *scouting, int *ret_point);
