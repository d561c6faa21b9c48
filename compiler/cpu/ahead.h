/* ahead.h: overlaps memory with arithmetic in a block that makes several passes over its tiles.
 *
 * A softmax reads a row, computes on it and writes it, and the memory would idle during the longest
 * of those. So the busiest pass of each region asks, a line at a time, for the same place in what
 * the region loads next (in the next trip of its loop, or else in the next block), and in what a
 * later pass stores. */
#pragma once
#include "compiler/cpu/gen.h"

/* Chooses what is fetched while this op is written, which for most is nothing. */
void ahead_aim(Gen *g, const IrOp *op);
/* For the op's loops to call at each point. */
void ahead_fetch(Gen *g, const Point *at);
