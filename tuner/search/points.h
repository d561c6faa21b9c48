/* points.h: distinct points of one width, in the order in which they were added. */
#pragma once
#include <stdbool.h>

/* With `width` set and the rest zeroed, it is empty. */
typedef struct Points {
    int width, count;
    int *indices;
    int *slots; /* a hash table of places plus 1, at most half full */
    int n_slots;
} Points;

void points_done(Points *points);
/* Its place, or -1. */
int points_find(const Points *points, const int *point);
/* Gives its place, whether or not it is new. */
int points_add(Points *points, const int *point);

/* An add may move it. */
static inline const int *points_at(const Points *points, int place) {
    return points->indices + (long)place * points->width;
}
