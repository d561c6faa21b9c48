/* writer.h: the state of a random kernel that is being written, and its expressions.
 *
 * Results must not depend on the order of sums, on fused multiply-adds or on wider accumulators, so
 * that they can be compared exactly. Integers wrap, which is enough. Floats only ever hold whole
 * numbers, and each expression knows a bound on its own; before one could outgrow its type's
 * precision it is brought back with a remainder, which still depends on all of it. */
#pragma once
#include "base/rng.h"
#include "tests/conformance/workload.h"

typedef struct Extents {
    int rows, columns;
} Extents;

typedef struct Expr {
    const char *text;
    ElemType elem;
    double bound; /* on the magnitude of a float */
} Expr;

/* Something that can be sliced: a tensor, a view or a tile. */
typedef struct Place {
    Expr whole;
    Extents extents;
    bool is_tile, writable;
    bool unread; /* nothing has used what was last written to it */
} Place;

typedef struct Writer {
    Arena *arena;
    Rng rng;
    Text attributes, params, body, shape;
    /* Nearly all tiles are squares of one size and type, in short expressions and many statements.
     * Any of them can then take another's place, which tries how a back end reuses memory. */
    bool uniform;
    int grid[2], sizes[4];     /* tiles share a few sizes, so that they often fit one another */
    VEC(Place) places;         /* those in scope */
    VEC(const char *) indices; /* small i64 scalars in scope */
    int n_names, depth;
    int trips; /* at most how often the current statement runs; 1 outside loops */
    bool in_loop;
    double growth[ELEM_COUNT]; /* how much `+=` may have added to any float of each type */
} Writer;

#define SPELL(g, ...) arena_format((g)->arena, __VA_ARGS__)
#define ONE_OF(g, Type, ...) \
    ((Type[]){__VA_ARGS__})[between(g, 0, sizeof((Type[]){__VA_ARGS__}) / sizeof(Type) - 1)]

/* Both ends included. */
static inline int between(Writer *g, int least, int most) {
    return least + (int)rng_below(&g->rng, most - least + 1);
}

static inline bool one_in(Writer *g, int n) {
    return between(g, 1, n) == 1;
}

ElemType random_type(Writer *g);
Extents random_extents(Writer *g);
/* A small i64 scalar, and a bool one. */
const char *random_index(Writer *g);
const char *random_condition(Writer *g);
/* A slice of those extents, which mostly overlaps the place. */
Expr random_slice(Writer *g, const Place *place, Extents extents);
/* A tile of exactly that type and those extents. */
Expr random_tile(Writer *g, ElemType elem, Extents extents, int depth);

/* Up to this, a float type holds every whole number. */
double exact_limit(ElemType elem);
/* An expression that stays within `bound`, which is at least 1. */
Expr bounded(Writer *g, Expr x, double bound);

int random_size(Writer *g);
/* Where a slice starts, if it has so much room to spare. */
const char *random_origin(Writer *g, int room);
/* The best of a few: one that covers the extents, and has the type. */
Place *random_source(Writer *g, ElemType elem, Extents extents);
/* A second operand: a tile, a row, a column, an iota or a scalar. */
Expr random_partner(Writer *g, ElemType elem, Extents extents, int depth);
Expr converted(Writer *g, Expr x, ElemType to);

/* forms.c: the built-ins with options, shapes, folds and the like. They give a tile of those
 * extents, but maybe of another type, and use what `form_definitions` defines. */
Expr random_further_form(Writer *g, ElemType elem, Extents extents, int depth);
extern const char form_definitions[];
