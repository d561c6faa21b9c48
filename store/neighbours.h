/* neighbours.h: the results whose shapes are closest to a given one.
 *
 * The distance between two points (place.h) is at least the difference of their sizes. An ordinary
 * index on size therefore serves a search: walk outwards from the size asked for, and stop where
 * size alone is further off than the best so far.
 *
 * For M=8,N=8 (size 6.3), having met M=4,N=16 (size 6.4, distance 1.8), only sizes from 4.5 to 8.1
 * are left to look at. */
#pragma once
#include "store/internal.h"
#include "store/place.h"

/* 0 if there is no result in the key's family. */
int64_t family_find(Tx *tx, const ResultKey *key, const Place *place);

typedef struct NeighbourQuery {
    int64_t family, as_of;
    const Place *place;
    ResultJudge *is_legal; /* NULL accepts all */
    const void *context;
} NeighbourQuery;

/* Gives how many it has found, the closest first. A family of other dimensions is ordered by size
 * alone. */
int neighbours_find(Tx *tx, const NeighbourQuery *query, int most, Neighbour *ret_neighbours);
