#include "tuner/search/points.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/rng.h"

void points_done(Points *points) {
    free(points->indices);
    free(points->slots);
}

/* The slot that has the point, or the free one where it belongs. */
static int *find_slot(const Points *points, const int *point) {
    Rng hash = {0};
    for (int i = 0; i < points->width; i++)
        hash.state = hash.state * 0x100000001b3 + point[i];
    for (uint64_t at = rng_next(&hash);; at++) {
        int *slot = &points->slots[at & (points->n_slots - 1)];
        if (!*slot || memcmp(points_at(points, *slot - 1), point, points->width * sizeof(int)) == 0)
            return slot;
    }
}

int points_find(const Points *points, const int *point) {
    return points->count > 0 ? *find_slot(points, point) - 1 : -1;
}

static void grow(Points *points) {
    points->n_slots = points->n_slots ? 2 * points->n_slots : 64;
    points->indices =
        xrealloc(points->indices, ((size_t)points->n_slots / 2 * points->width + 1) * sizeof(int));
    free(points->slots);
    points->slots = xcalloc(points->n_slots, sizeof(int));
    for (int place = 0; place < points->count; place++)
        *find_slot(points, points_at(points, place)) = place + 1;
}

int points_add(Points *points, const int *point) {
    if (2 * points->count == points->n_slots)
        grow(points);
    int *slot = find_slot(points, point);
    if (!*slot) {
        memcpy(points->indices + (long)points->count * points->width, point,
               points->width * sizeof(int));
        *slot = ++points->count;
    }
    return *slot - 1;
}
