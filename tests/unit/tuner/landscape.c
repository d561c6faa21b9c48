#include "tests/unit/tuner/landscape.h"

#include <math.h>

#include "base/rng.h"

void landscape_init(Landscape *landscape, Arena *arena) {
    Rng rng = {landscape->seed};
    Choices choices = {0};
    for (int i = 0; i < landscape->n_choices; i++) {
        Choice choice = {.name = arena_format(arena, "P%d", i)};
        for (int power = 0; power < landscape->n_values; power++)
            vec_push(arena, &choice.values, 1 << power);
        vec_push(arena, &choices, choice);
        landscape->best[i] = (int)rng_below(&rng, landscape->n_values);
    }
    landscape->space = space_make(arena, &choices, arena_new(arena, Conditions), &(Bindings){0});
}

Choices landscape_knobs(void *context, Arena *arena, const Bindings *config) {
    const Landscape *landscape = context;
    (void)config;
    Choices knobs = {0};
    for (int i = 0; i < landscape->n_knobs; i++) {
        Choice knob = {.name = arena_format(arena, "K%d", i)};
        for (int value = 0; value < 3; value++)
            vec_push(arena, &knob.values, value);
        vec_push(arena, &knobs, knob);
    }
    return knobs;
}

/* How far a choice is from its best value, from -1 to 1. */
static double offset(const Landscape *landscape, const Candidate *candidate, int choice) {
    return (log2((double)candidate->config.items[choice].value) - landscape->best[choice]) /
           landscape->n_values;
}

double landscape_time(const Landscape *landscape, const Candidate *candidate) {
    /* The cliff is on the side of the last choice that has more room. */
    int last = landscape->n_choices - 1;
    double side = 2 * landscape->best[last] < landscape->n_values ? 1 : -1;
    if (landscape->has_cliffs && side * offset(landscape, candidate, last) > 0.2)
        return NAN;
    double loss = 0;
    for (int i = 0; i < landscape->n_choices; i++) {
        double own = offset(landscape, candidate, i);
        double shared = own + (i < last ? offset(landscape, candidate, i + 1) : 0);
        loss += (fabs(own) + shared * shared) / (1 + i * i / 2.0);
    }
    loss += landscape->n_knobs > 0 && bindings_get(&candidate->schedule, "K0", 0) != 2 ? 0.15 : 0;
    vec_each (knob, &candidate->schedule)
        loss += streq(knob->name, "K0") ? 0 : 0.04 * (double)knob->value;
    return exp(loss);
}

double landscape_measure(const Landscape *landscape, const Candidate *candidate, int number) {
    Rng rng = {landscape->seed * 7919 + number};
    return landscape_time(landscape, candidate) * (1 + landscape->noise * (2 * rng_unit(&rng) - 1));
}
