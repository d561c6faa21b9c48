/* legal.h: finding the legal configurations of a space, however large it is.
 * These functions read and write only the choices of a point, and leave its knobs alone. */
#pragma once
#include "base/rng.h"
#include "tuner/search/points.h"
#include "tuner/search/space.h"

typedef struct Legal {
    Space *space;
    /* The default configuration, or else the first legal one. Then, if `whole`, all the others,
     * shuffled. */
    Points listed;
    bool whole;
    Walk walk;
} Legal;

/* It borrows the space. */
void legal_init(Legal *legal, Space *space, uint64_t seed);
void legal_done(Legal *legal);

/* Those below take their work from *effort, and fail when that is spent. */

/* Makes the point legal, changing as little as it can of its earlier choices. */
bool legal_repair(Legal *legal, int *point, int64_t *effort);
bool legal_draw(Legal *legal, Rng *rng, int64_t *effort, int *ret_point);
