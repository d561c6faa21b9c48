#include "tuner/search/explain.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/json.h"

enum { MOST_REASONS_PER_STATUS = 5, FITTING_ROUNDS = 100 };

/* A value's effect is judged as if it had this many more trials in which it had none. */
static const double doubt_trials = 0.02;

/* Reasons. */

/* Reasons are of one kind if they differ only in their numbers. */
static bool is_same_kind(const char *a, const char *b) {
    for (;; a++, b++) {
        while (*a && !isalpha((unsigned char)*a))
            a++;
        while (*b && !isalpha((unsigned char)*b))
            b++;
        if (*a != *b || !*a)
            return *a == *b;
    }
}

/* Past a few kinds, the last group of the status takes the rest. */
void reasons_add(json_t *reasons, const char *status, const char *reason, int64_t count) {
    size_t i, n_kinds = 0;
    json_t *group;
    json_array_foreach (reasons, i, group) {
        if (streq(json_get_string(group, "status", ""), status) &&
            (++n_kinds == MOST_REASONS_PER_STATUS ||
             is_same_kind(json_get_string(group, "reason", ""), reason))) {
            json_object_set_new(group, "count",
                                json_integer(json_get_int(group, "count", 0) + count));
            return;
        }
    }
    json_array_append_new(reasons, json_pack("{s:s, s:I, s:o}", "status", status, "count",
                                             (json_int_t)count, "reason", json_text(reason)));
}

json_t *explain_reasons(const json_t *trials) {
    json_t *reasons = json_array(), *trial;
    size_t i;
    json_array_foreach (trials, i, trial) {
        const char *status = json_get_string(trial, "status", "ok");
        if (!streq(status, "ok"))
            reasons_add(reasons, status, json_get_string(trial, "reason", ""), 1);
    }
    return reasons;
}

/* The curve. */

/* NAN unless the trial has a time. */
static double time_of(const json_t *trial) {
    return streq(json_get_string(trial, "status", ""), "ok")
               ? json_get_number(trial, "time_ms", NAN)
               : NAN;
}

static json_t *explain_curve(const json_t *trials) {
    json_t *curve = json_array(), *trial;
    double best_ms = INFINITY;
    size_t i;
    json_array_foreach (trials, i, trial) {
        if (time_of(trial) < best_ms) {
            best_ms = time_of(trial);
            json_array_append_new(
                curve, json_pack("{s:I, s:f}", "trial", (json_int_t)i + 1, "best_ms", best_ms));
        }
    }
    return curve;
}

/* Parameters. The logarithm of a time is fitted as a sum of one effect for each parameter's value.
 * A search changes many at once, so plain means would credit each with the others' effects. */

typedef struct Level {
    double effect, sum;
    int n_trials;
} Level;

typedef struct Parameter {
    const char *name, *kind;
    VEC(Level) levels;
    int *level_of; /* for each timed trial */
    double variance;
} Parameter;

typedef struct Fit {
    Arena arena;
    VEC(const json_t *) trials; /* those with a time */
    double *residuals;
    VEC(Parameter) parameters;
} Fit;

static json_t *value_in(const json_t *trial, const Parameter *parameter) {
    json_t *value = json_object_get(json_object_get(trial, parameter->kind), parameter->name);
    return value ? value : json_null();
}

static void add_parameter(Fit *fit, const char *kind, const char *name) {
    Parameter parameter = {name, kind,
                           .level_of = arena_array(&fit->arena, int, fit->trials.count)};
    parameter.levels.items = arena_array(&fit->arena, Level, fit->trials.count);
    json_auto_t *places = json_object();
    for (int i = 0; i < fit->trials.count; i++) {
        CLEANUP(freep) char *value = json_canonical(value_in(fit->trials.items[i], &parameter));
        int level = (int)json_get_int(places, value, parameter.levels.count);
        json_object_set_new(places, value, json_integer(level));
        parameter.levels.count += level == parameter.levels.count;
        parameter.levels.items[parameter.level_of[i] = level].n_trials++;
    }
    if (parameter.levels.count > 1)
        vec_push(&fit->arena, &fit->parameters, parameter);
}

static void add_parameters(Fit *fit, const char *kind) {
    json_auto_t *seen = json_object();
    vec_each (trial, &fit->trials) {
        const char *name;
        json_t *value;
        json_object_foreach (json_object_get(*trial, kind), name, value) {
            if (!json_object_get(seen, name))
                add_parameter(fit, kind, name);
            json_object_set(seen, name, value);
        }
    }
}

/* Gives the parameter what the others leave unexplained. */
static void refit(Fit *fit, Parameter *parameter) {
    int count = fit->trials.count;
    Level *levels = parameter->levels.items;
    double mean = 0, centre = 0;
    for (int i = 0; i < count; i++)
        mean += (fit->residuals[i] += levels[parameter->level_of[i]].effect) / count;
    for (int i = 0; i < count; i++)
        levels[parameter->level_of[i]].sum += fit->residuals[i] - mean;
    vec_each (level, &parameter->levels) {
        *level = (Level){level->sum / (level->n_trials + doubt_trials), 0, level->n_trials};
        centre += level->effect / parameter->levels.count;
    }
    for (int i = 0; i < count; i++)
        fit->residuals[i] -= levels[parameter->level_of[i]].effect;
    /* Every value counts alike, since a search tries the good ones more often. */
    parameter->variance = 0;
    vec_each (level, &parameter->levels)
        parameter->variance += pow(level->effect - centre, 2) / parameter->levels.count;
}

static int by_variance(const void *a, const void *b) {
    double x = ((const Parameter *)a)->variance, y = ((const Parameter *)b)->variance;
    return (x < y) - (x > y);
}

static json_t *parameter_to_json(const Parameter *parameter, const json_t *fastest, double total) {
    double least = INFINITY, most = -INFINITY;
    vec_each (level, &parameter->levels) {
        least = fmin(least, level->effect);
        most = fmax(most, level->effect);
    }
    return json_pack("{s:s, s:s, s:f, s:O, s:o}", "name", parameter->name, "kind", parameter->kind,
                     "share", total > 1e-12 ? parameter->variance / total : 0, "best",
                     value_in(fastest, parameter), "slowdown", json_finite(exp(most - least)));
}

static json_t *explain_parameters(Fit *fit) {
    const json_t *fastest = NULL;
    fit->residuals = arena_array(&fit->arena, double, fit->trials.count);
    for (int i = 0; i < fit->trials.count; i++) {
        const json_t *trial = fit->trials.items[i];
        fit->residuals[i] = log(time_of(trial));
        fastest = fastest && time_of(fastest) <= time_of(trial) ? fastest : trial;
    }
    add_parameters(fit, "config");
    add_parameters(fit, "schedule");
    for (int round = 0; round < FITTING_ROUNDS; round++)
        vec_each (parameter, &fit->parameters)
            refit(fit, parameter);

    double total = 0;
    vec_each (parameter, &fit->parameters)
        total += parameter->variance;
    if (fit->parameters.count > 0)
        qsort(fit->parameters.items, fit->parameters.count, sizeof(Parameter), by_variance);
    json_t *list = json_array();
    vec_each (parameter, &fit->parameters)
        json_array_append_new(list, parameter_to_json(parameter, fastest, total));
    return list;
}

json_t *explain_trials(const json_t *trials) {
    Fit fit = {0};
    size_t i;
    json_t *trial;
    json_array_foreach (trials, i, trial)
        if (time_of(trial) > 0)
            vec_push(&fit.arena, &fit.trials, trial);
    json_t *explanation = json_pack("{s:o, s:o, s:o}", "curve", explain_curve(trials), "parameters",
                                    explain_parameters(&fit), "reasons", explain_reasons(trials));
    arena_done(&fit.arena);
    return explanation;
}
