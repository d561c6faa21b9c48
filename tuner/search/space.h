/* space.h: the configurations that a search may try.
 * A point has one index for each choice. The space is never listed: a Walk goes depth first and
 * tests each condition as soon as its last name has a value, so it skips whole regions at once. */
#pragma once
#include "base/formula.h"

/* What the integers of a choice stand for, and so which of them may perform alike. */
typedef enum Scale {
    SCALE_WHOLE,   /* themselves */
    SCALE_ORDERED, /* other numbers, in the same order */
    SCALE_LABEL,   /* things that have no order, such as strings */
} Scale;

typedef struct Space {
    Arena *arena;
    Choices choices; /* a fixed one has only its fixed value */
    const Conditions *conditions;
    int *depths;     /* for each condition, how many choices must be made before it can be tested */
    Bindings values; /* the choices under test, then the fixed names */

    /* The caller may set these after space_make(). */
    const Scale *scales; /* one for each choice; NULL if all are whole */
    /* NULL, or the only points that there are, one after another, distinct and the default first.
     * Conditions are then not looked at. */
    const int *points;
    int n_points;
} Space;

/* `fixed` holds the shape and the pins. The space borrows `conditions`, and lives in `arena`. */
Space space_make(Arena *arena, const Choices *choices, const Conditions *conditions,
                 const Bindings *fixed);
/* How many points there are, legal or not. */
double space_size(const Space *space);
Bindings space_config(const Space *space, Arena *arena, const int *point);
/* False if the configuration has a value that the space lacks. */
bool space_locate(const Space *space, const Bindings *config, int *ret_point);
/* -EINVAL, naming the condition, unless the point is legal. */
int space_check(Space *space, const int *point, Diag *diag);

/* Visits every legal point once, the last choice changing fastest. Each choice begins at its index
 * in `start` and wraps around. */
typedef struct Walk {
    int *start, *offset;
    int *point; /* where it is */
    int depth;
    bool begun;
} Walk;

typedef enum WalkStep { WALK_FOUND, WALK_ENDED, WALK_TIRED } WalkStep;

/* A walk that starts at the first values. */
Walk walk_make(const Space *space);
/* Begins again, from whatever `start` now holds. */
void walk_restart(Walk *walk);
/* Each value tried takes one from *effort. A tired walk can go on. */
WalkStep walk_next(Space *space, Walk *walk, int64_t *effort);
