#include "tuner/search/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tuner/search/matrix.h"
#include "tuner/search/statistics.h"

enum {
    MOST_MEASURED = 160,
    MOST_AWAITED = 32,
    MOST_FITTED = 80,
    FITTING_STEPS = 4,
    MOST_TRENDS = MOST_RECALLED_JOBS + 2,
    LANES = 4,
    ROWS_BETWEEN_LOOKS = 16,
};

/* What is assumed before any trial. The variance of a score is about 1. */
static const double choices_weight = 3, knobs_weight = 2.5, usual_noise = 0.02;
/* How far the logarithm of a fitted value is expected to be from the usual one. */
static const double fitting_spread = 0.8, first_step = 0.5;
/* How bad a bad point is matters less than how good a good one is, unless a history has chosen
 * the points, so that most are good. */
static const double bad_score_share = 0.4;
/* The model doubts itself by this factor, which keeps a search from settling on its first hill.
 * A history that holds true has seen the other hills already. */
static const double cold_boldness = 1.7, warm_boldness = 0.8;
/* A history whose scores correlate this well with the trials is trusted fully. Before there are
 * any, it is trusted as if so many had. */
static const double trusted_correlation = 0.5, presumed_trials = 6;

typedef float Lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));

/* What is believed of a trend's slope before any trial. */
typedef struct Trend {
    double slope, variance;
} Trend;

static const Trend level_trend = {0, 0.1}, knob_trend = {0.1, 0.02}, history_trend = {0.5, 0.05};

typedef struct Site {
    const int *point;
    double time_ms, score;
    double trends[MOST_TRENDS];
} Site;

struct Model {
    Arena arena;
    Evidence evidence;
    int n_axes, n_trends;
    Trend trends[MOST_TRENDS];
    double *usual;  /* the logarithm of each axis's weight and then of the noise, unfitted */
    double *fitted; /* what the trials add to those */

    Site *sites; /* the measured, then the awaited */
    int n_measured, n_sites, n_lanes;
    double best_score, boldness;

    /* These have a lane for each site, so that a prediction is a few passes over vectors. */
    VEC(Lanes *) *likeness; /* for each axis and value, made when first needed */
    Lanes *trend_values[MOST_TRENDS];
    Lanes *coefficients, *covariances;
    Lanes *whitening; /* the inverse of the Cholesky factor, by rows */
};

/* The prior. */

static double weight_of(const Model *model, int axis) {
    return exp(model->usual[axis] + model->fitted[axis]);
}

/* However many axes there are, two points at random are about equally alike. Knobs have a share of
 * their own, so that more of them do not blur the choices. */
static void set_usual_weights(Model *model) {
    const Axes *axes = model->evidence.axes;
    int n_features[2] = {0};
    for (int i = 0; i < model->n_axes; i++)
        n_features[i >= axes->n_choices] += axis_count_features(&axes->items[i]);
    for (int i = 0; i < model->n_axes; i++)
        model->usual[i] = i < axes->n_choices ? log(choices_weight / fmax(n_features[0], 3))
                                              : log(knobs_weight / fmax(n_features[1], 8));
    model->usual[model->n_axes] = log(usual_noise);
}

/* From 0 to 1. */
static double trust_in(const Model *model, int trend) {
    const Site *end = model->sites + model->n_measured;
    double count = model->n_measured, x = 0, y = 0, xx = 0, yy = 0, xy = 0;
    for (const Site *site = model->sites; site < end; site++) {
        x += site->trends[trend];
        y += site->score;
        xx += site->trends[trend] * site->trends[trend];
        yy += site->score * site->score;
        xy += site->trends[trend] * site->score;
    }
    double correlation =
        (count * xy - x * y) / sqrt(fmax((count * xx - x * x) * (count * yy - y * y), 1e-9));
    double trust =
        (count * correlation / trusted_correlation + presumed_trials) / (count + presumed_trials);
    return fmax(0, fmin(trust, 1));
}

static void set_trends(Model *model) {
    int n_guides = model->evidence.n_guides;
    double most_trust = 0;
    model->trends[0] = level_trend;
    model->trends[1] = knob_trend;
    model->n_trends = 2 + n_guides;
    for (int i = 2; i < model->n_trends; i++) {
        double trust = trust_in(model, i);
        model->trends[i] =
            (Trend){trust * history_trend.slope / n_guides, history_trend.variance / n_guides};
        most_trust = fmax(most_trust, trust);
    }
    model->boldness = cold_boldness + most_trust * (warm_boldness - cold_boldness);
}

static void find_trends(const Model *model, const int *point, double *ret_values) {
    ret_values[0] = 1;
    ret_values[1] = axes_count_turned(model->evidence.axes, point);
    for (int i = 0; i < model->evidence.n_guides; i++)
        ret_values[2 + i] = model_score(model->evidence.guides[i], point);
}

static double prior_score(const Model *model, const double *trends) {
    double score = 0;
    for (int i = 0; i < model->n_trends; i++)
        score += model->trends[i].slope * trends[i];
    return score;
}

static double trend_covariance(const Model *model, const double *a, const double *b) {
    double covariance = 0;
    for (int i = 0; i < model->n_trends; i++)
        covariance += model->trends[i].variance * a[i] * b[i];
    return covariance;
}

/* The sites. */

/* Which of `count` sorted things is the i-th of `kept`: half are the best, and half are spread. */
static int thinned(int i, int kept, int count) {
    int half = kept / 2;
    return i < half ? i : half + (int)((long)(i - half) * (count - half) / (kept - half));
}

static bool is_level(double a_ms, double b_ms) {
    return a_ms == b_ms || (isnan(a_ms) && isnan(b_ms));
}

static void score_by_rank(Site *sites, int count, double bad_share) {
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && is_level(sites[end].time_ms, sites[first].time_ms))
            end++;
        double score = normal_quantile((first + end) / (2.0 * count));
        for (int i = first; i < end; i++)
            sites[i].score = score > 0 ? bad_share * score : score;
    }
}

static void choose_sites(Model *model) {
    const Evidence *evidence = &model->evidence;
    int kept = evidence->n_measured < MOST_MEASURED ? evidence->n_measured : MOST_MEASURED;
    int n_awaited = evidence->n_awaited < MOST_AWAITED ? evidence->n_awaited : MOST_AWAITED;
    model->n_measured = kept;
    model->n_sites = kept + n_awaited;
    model->n_lanes = (model->n_sites + LANES - 1) / LANES;
    model->sites = arena_array(&model->arena, Site, model->n_sites);
    for (int i = 0; i < kept; i++) {
        const Measured *measured = &evidence->measured[thinned(i, kept, evidence->n_measured)];
        model->sites[i] = (Site){measured->point, measured->time_ms};
    }
    for (int i = 0; i < n_awaited; i++)
        model->sites[kept + i].point = evidence->awaited[evidence->n_awaited - 1 - i];
    for (Site *site = model->sites; site < model->sites + model->n_sites; site++)
        find_trends(model, site->point, site->trends);
    score_by_rank(model->sites, kept, evidence->n_guides > 0 ? 1 : bad_score_share);
}

/* The algebra over some sites, under the present weights. Matrices are lower triangles. */
typedef struct System {
    Arena arena;
    const Site *sites;
    int count, n_measured;
    float *distances; /* for each pair, along each axis */
    double *likeness, *whitening, *coefficients;
} System;

static void system_init(System *system, const Model *model, const Site *sites, int count,
                        int n_measured) {
    *system = (System){.sites = sites, .count = count, .n_measured = n_measured};
    long n_pairs = triangle(count);
    system->likeness = arena_array(&system->arena, double, n_pairs);
    system->whitening = arena_array(&system->arena, double, n_pairs);
    system->coefficients = arena_array(&system->arena, double, count);
    float *next = system->distances = arena_array(&system->arena, float, n_pairs * model->n_axes);
    for (int i = 0; i < count; i++)
        for (int j = 0; j <= i; j++)
            for (int axis = 0; axis < model->n_axes; axis++)
                *next++ = axis_distance(&model->evidence.axes->items[axis], sites[i].point[axis],
                                        sites[j].point[axis]);
}

static void system_done(System *system) {
    arena_done(&system->arena);
}

static void system_solve(System *system, const Model *model) {
    const Site *sites = system->sites;
    double *weights = arena_array(&system->arena, double, model->n_axes + 1);
    for (int axis = 0; axis <= model->n_axes; axis++)
        weights[axis] = weight_of(model, axis);
    for (long i = 0, pair = 0; i < system->count; i++) {
        for (int j = 0; j <= i; j++, pair++) {
            double distance = 0;
            for (int axis = 0; axis < model->n_axes; axis++)
                distance += weights[axis] * system->distances[pair * model->n_axes + axis];
            system->likeness[pair] = exp(-distance);
            system->whitening[pair] = system->likeness[pair] +
                                      (i == j ? weights[model->n_axes] : 0) +
                                      trend_covariance(model, sites[i].trends, sites[j].trends);
        }
    }
    matrix_whiten(system->whitening, system->count);
    for (int i = 0; i < system->n_measured; i++)
        system->coefficients[i] = sites[i].score - prior_score(model, sites[i].trends);
    matrix_solve(system->whitening, system->n_measured, system->coefficients);
}

/* Fitting: which axes matter, and how noisy the times are. */

/* Of the likelihood's logarithm, by each fitted value (Rasmussen and Williams, equation 5.9). */
static void find_gradient(const System *system, const Model *model, double *ret_gradient) {
    int count = system->count, n_axes = model->n_axes;
    CLEANUP(freep) double *inverse = matrix_inverse(system->whitening, count);
    memset(ret_gradient, 0, (n_axes + 1) * sizeof(double));
    for (long i = 0, pair = 0; i < count; i++) {
        for (int j = 0; j <= i; j++, pair++) {
            double surprise = system->coefficients[i] * system->coefficients[j] - inverse[pair];
            for (int axis = 0; axis < n_axes; axis++)
                ret_gradient[axis] -=
                    surprise * system->likeness[pair] * system->distances[pair * n_axes + axis];
            ret_gradient[n_axes] += i == j ? surprise / 2 : 0;
        }
    }
    for (int axis = 0; axis <= n_axes; axis++)
        ret_gradient[axis] *= weight_of(model, axis);
}

/* Few trials say little, so a normal prior holds each value near the usual one. Each moves by a
 * step of its own, which halves when its gradient turns. */
static void fit(Model *model) {
    int count = model->n_measured < MOST_FITTED ? model->n_measured : MOST_FITTED;
    int n_values = model->n_axes + 1;
    Site *sites = arena_array(&model->arena, Site, count);
    for (int i = 0; i < count; i++)
        sites[i] = model->sites[thinned(i, count, model->n_measured)];
    CLEANUP(system_done) System system;
    system_init(&system, model, sites, count, count);
    double *gradient = arena_array(&system.arena, double, n_values);
    double *steps = arena_array(&system.arena, double, n_values);
    for (int round = 0; round < FITTING_STEPS; round++) {
        system_solve(&system, model);
        find_gradient(&system, model, gradient);
        for (int i = 0; i < n_values; i++) {
            double slope = gradient[i] - model->fitted[i] / (fitting_spread * fitting_spread);
            if (round == 0)
                steps[i] = copysign(first_step, slope);
            else if (slope * steps[i] < 0)
                steps[i] /= -2;
            model->fitted[i] += steps[i];
        }
    }
}

static Lanes *new_lanes(Model *model, int rows) {
    return arena_array(&model->arena, Lanes, (size_t)rows * model->n_lanes);
}

static void condition(Model *model) {
    CLEANUP(system_done) System system;
    system_init(&system, model, model->sites, model->n_sites, model->n_measured);
    system_solve(&system, model);
    model->covariances = new_lanes(model, 1);
    model->coefficients = new_lanes(model, 1);
    model->whitening = new_lanes(model, model->n_sites);
    for (int trend = 0; trend < model->n_trends; trend++)
        model->trend_values[trend] = new_lanes(model, 1);
    for (int i = 0; i < model->n_sites; i++) {
        model->coefficients[i / LANES][i % LANES] = (float)system.coefficients[i];
        for (int trend = 0; trend < model->n_trends; trend++)
            model->trend_values[trend][i / LANES][i % LANES] = (float)model->sites[i].trends[trend];
        for (int j = 0; j <= i; j++)
            model->whitening[i * model->n_lanes + j / LANES][j % LANES] =
                (float)system.whitening[triangle(i) + j];
    }
}

Model *model_new(const Evidence *evidence) {
    Model *model = xmalloc(sizeof *model);
    *model = (Model){.evidence = *evidence, .n_axes = evidence->axes->count};
    model->usual = arena_array(&model->arena, double, model->n_axes + 1);
    model->fitted = arena_array(&model->arena, double, model->n_axes + 1);
    model->likeness = arena_alloc(&model->arena, model->n_axes * sizeof *model->likeness);
    set_usual_weights(model);
    choose_sites(model);
    set_trends(model);
    fit(model);
    condition(model);
    /* The best time may be lucky, so it is the best prediction that counts. */
    model->best_score = INFINITY;
    for (int i = 0; i < model->n_sites; i++)
        model->best_score = fmin(model->best_score, model_score(model, model->sites[i].point));
    return model;
}

void model_free(Model *model) {
    if (!model)
        return;
    arena_done(&model->arena);
    free(model);
}

/* Predictions. */

static const Lanes *likeness_of(Model *model, int axis, int index) {
    __typeof__(model->likeness) rows = &model->likeness[axis];
    while (rows->count <= index)
        vec_push(&model->arena, rows, NULL);
    if (rows->items[index])
        return rows->items[index];
    Lanes *row = rows->items[index] = new_lanes(model, 1);
    float weight = (float)weight_of(model, axis);
    for (int i = 0; i < model->n_sites; i++)
        row[i / LANES][i % LANES] =
            expf(-weight * axis_distance(&model->evidence.axes->items[axis], index,
                                         model->sites[i].point[axis]));
    return row;
}

static double dot(const Lanes *a, const Lanes *b, int count) {
    Lanes sum = {0};
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

/* Gives the score, and leaves the point's covariance with each site in the model. */
static double predict(Model *model, const int *point, double *ret_variance) {
    Lanes *covariances = model->covariances;
    int n_lanes = model->n_lanes;
    double trends[MOST_TRENDS];
    find_trends(model, point, trends);
    for (int i = 0; i < n_lanes; i++)
        covariances[i] = (Lanes){0} + 1;
    for (int axis = 0; axis < model->n_axes; axis++) {
        const Lanes *likeness = likeness_of(model, axis, point[axis]);
        for (int i = 0; i < n_lanes; i++)
            covariances[i] *= likeness[i];
    }
    for (int trend = 0; trend < model->n_trends; trend++) {
        float factor = (float)(model->trends[trend].variance * trends[trend]);
        for (int i = 0; i < n_lanes; i++)
            covariances[i] += factor * model->trend_values[trend][i];
    }
    *ret_variance = 1 + trend_covariance(model, trends, trends);
    return prior_score(model, trends) + dot(covariances, model->coefficients, n_lanes);
}

double model_score(Model *model, const int *point) {
    double variance;
    return predict(model, point, &variance);
}

static double expected_improvement(const Model *model, double lead, double variance) {
    double deviation = model->boldness * sqrt(fmax(variance, 1e-6)), z = lead / deviation;
    return deviation * (z * erfc(-z * M_SQRT1_2) / 2 + exp(-z * z / 2) / sqrt(2 * M_PI));
}

/* Each site takes from the variance, and so from the promise. */
double model_promise(Model *model, const int *point, double wanted) {
    double variance, lead = model->best_score - predict(model, point, &variance);
    for (int i = 0; i < model->n_sites; i++) {
        if (i % ROWS_BETWEEN_LOOKS == 1 && expected_improvement(model, lead, variance) < wanted)
            break;
        double part =
            dot(model->whitening + (long)i * model->n_lanes, model->covariances, i / LANES + 1);
        variance -= part * part;
    }
    return expected_improvement(model, lead, variance);
}

/* Beyond the best, times are taken to go on with scores as they do among the best quarter. */
double model_gain(const Model *model, double promise) {
    const Site *best = model->sites, *other = model->sites + model->n_measured / 4;
    if (isnan(other->time_ms))
        return 1;
    if (other->time_ms == best->time_ms)
        return 0;
    return promise * log(other->time_ms / best->time_ms) / (other->score - best->score);
}
