/* model.h: what the trials so far say of those to come: a Gaussian process.
 *
 * It predicts a *score*: the rank of a time among the others, as a quantile of the normal
 * distribution, with failures last. Lower is better. Times span orders of magnitude and have
 * cliffs, which ranks do not, and ranks carry over from one device to another.
 *
 * Two points perform alike by exp(-sum of weight * distance) over the axes. On top of that come
 * *trends*, each a known function of the point times a slope that is learned with the rest: what
 * the model of a related job predicts, and how many knobs are turned. A history that misleads loses
 * its slope, and does no further harm. */
#pragma once
#include "tuner/search/axes.h"

typedef struct Measured {
    const int *point;
    double time_ms; /* NAN for a failure */
} Measured;

typedef struct Model Model;

/* A model borrows all of this, and the axes may grow while it lives. */
typedef struct Evidence {
    const Axes *axes;
    const Measured *measured; /* at least one, the fastest first and failures last */
    int n_measured;
    const int *const *awaited; /* points whose answers will come, so that no doubt is left there */
    int n_awaited;
    Model *const *guides; /* of related jobs, the closest first */
    int n_guides;
} Evidence;

/* The cost is bounded: of many trials it takes the best and a spread of the rest. */
Model *model_new(const Evidence *evidence);
void model_free(Model *model);
DEFINE_CLEANUP(Model *, model_free)

double model_score(Model *model, const int *point);
/* By how much a trial of the point is expected to better the best score. Where that is below
 * `wanted`, it may give any other value below it, which is quicker. */
double model_promise(Model *model, const int *point, double wanted);
/* The share of the best time that a promise is worth. */
double model_gain(const Model *model, double promise);
