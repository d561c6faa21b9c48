/* neighbours.h: the results whose shapes are closest to a given one.
 *
 * A problem is its *traits*, which must be equal, and a *point*: log2(1 + n) for each number in its
 * shape. The results of one kernel, class and traits are a *family*. The distance between two
 * points is the sum of their differences, so it is at least the difference of their sums, or
 * *sizes*. An ordinary index on size therefore serves a search: walk outwards from the size asked
 * for, and stop where size alone is further off than the best so far.
 *
 * For M=8,N=8 (size 6.3), having met M=4,N=16 (size 6.4, distance 1.8), only sizes from 4.5 to 8.1
 * are left to look at. */
#pragma once
#include "store/internal.h"

typedef struct Place {
    json_t *traits;
    double *point;
    int rank;
    double size;
} Place;

Place place_of(const json_t *problem);
void place_done(Place *place);

/* 0 if there is no result in the key's family. */
int64_t family_find(Tx *tx, const ResultKey *key, const Place *place);

typedef struct Neighbour {
    int64_t revision;
    double distance, size;
} Neighbour;

typedef struct NeighbourQuery {
    int64_t family, as_of;
    const Place *place;
    ResultJudge *is_legal; /* NULL accepts all */
    const void *context;
} NeighbourQuery;

/* Gives how many it has found, the closest first. A family of other dimensions is ordered by size
 * alone. */
int neighbours_find(Tx *tx, const NeighbourQuery *query, int most, Neighbour *ret_neighbours);
