/* place.h: where a problem lies among its like, and which of two results is nearer.
 *
 * A problem is its *traits*, which must be equal, and a *point*: log2(1 + n) for each number in its
 * shape. The results of one kernel, class and traits are a *family*. The distance between two
 * points is the sum of their differences, and the *size* of one is the sum of its coordinates. */
#pragma once
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Place {
    json_t *traits;
    int rank;
    const char **names; /* of the numbers, sorted; they lie in the problem */
    int64_t *numbers;   /* for a real, its bits */
    double *point;
    double size;
} Place;

Place place_of(const json_t *problem);
void place_done(Place *place);
double place_coordinate(double number);

/* A search that finds nothing legal gives up after so many results or variants, so that it cannot
 * hold up other reads for long. */
enum { MOST_NEIGHBOURS = 100000, MOST_VERDICTS = 1024 };

/* Distances that differ by less are a tie. It allows for the rounding in a sum of logarithms. */
#define DISTANCE_TOLERANCE 1e-12

typedef struct Neighbour {
    int64_t revision;
    double distance, size;
} Neighbour;

/* A tie goes to the larger, and then to the older. */
bool neighbour_is_closer(Neighbour a, Neighbour b);
