/* ahead.h: keeps the memory busy while a block makes its passes over its tiles.
 *
 * A softmax reads a row, computes on it and writes it, and the memory would idle during most of
 * that. So the passes of a region ask for what it loads next: in the next trip of its loop, or else
 * in the next block. The busiest pass also asks for what a later one stores.
 *
 * A core has few requests of its own under way, and its L2 adds some for each page that is being
 * read in order. A large tile is therefore cut into `fetch_ahead` *runs*, which advance together,
 * and each run into as many *slices*. A lighter pass fetches one slice, and the busiest the rest.
 */
#pragma once
#include "compiler/cpu/gen.h"

/* Chooses what is fetched while this op is written, which for most is nothing. */
void ahead_aim(Gen *g, const IrOp *op);
/* For the op's loops to call at each point. */
void ahead_fetch(Gen *g, const Point *at);
