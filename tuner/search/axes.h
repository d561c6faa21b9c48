/* axes.h: the author's choices and the compiler's knobs, as the axes of one space.
 *
 * A point has an index for each choice and then one for each knob. Which knobs there are depends
 * on the configuration, so an axis is added when a configuration first shows it. Index 0 of a knob
 * is its default, whatever value that is, and so a point stays valid as axes are added. */
#pragma once
#include "tuner/search/points.h"
#include "tuner/search/search.h"

enum { MOST_KNOBS = 32 };

typedef struct Axis {
    Choice choice;
    Scale scale;
    float *places;      /* of each value among the sorted ones, from 0 to 1 */
    bool has_odd_sizes; /* some of its values are powers of two, and some are not */
} Axis;

typedef struct Axes {
    Arena arena;
    const Space *space;
    const SearchOptions *options;
    int n_choices, count;
    int width; /* of a point, with room for knobs to come */
    Axis *items;

    Points configs;     /* whose knobs are known */
    VEC(Choices) knobs; /* of each of those */
} Axes;

/* It borrows both. */
void axes_init(Axes *axes, const Space *space, const SearchOptions *options);
void axes_done(Axes *axes);

/* Adds the knobs that matter under the point's configuration. */
void axes_learn(Axes *axes, const int *point);
/* Sets knobs to their default where the point's configuration lacks them or their value, and gives
 * whether that changed anything. */
bool axes_settle(Axes *axes, int *point);
/* How many knobs are not at their default. */
int axes_count_turned(const Axes *axes, const int *point);

Candidate axes_candidate(const Axes *axes, Arena *arena, const int *point);
/* False if the space lacks the configuration. */
bool axes_locate(Axes *axes, const Candidate *candidate, int *ret_point);
/* The point that is most like a candidate of another space. */
void axes_approach(Axes *axes, const Candidate *candidate, int *ret_point);

/* How unlike two of its values are, as a sum over its features: their places, whether they are
 * equal, and whether they are powers of two. */
float axis_distance(const Axis *axis, int a, int b);
int axis_count_features(const Axis *axis);
