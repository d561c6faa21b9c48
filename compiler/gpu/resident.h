/* resident.h: the tiles that @shared names, which have a *home* in shared memory and no registers.
 *
 * A resident is written there once, and each reader takes what it needs in its own layout, so a
 * slice or a `gather` costs only the elements that it reads. What a loop carries or an `if` gives
 * has one home for all of its paths. A tile that is only a dot's factor needs none, as its stage is
 * one. */
#pragma once
#include "compiler/gpu/shared.h"

/* Finds out how long each home is needed. The stages must be planned. */
void residents_plan(Gpu *g);
bool resident_is_wanted(const Gpu *g, const IrValue *value);

/* NULL for a value in registers. The elements lie at their flat indices. */
const SharedTile *resident_home(const Gpu *g, const IrValue *value);
/* Finds a home for the value, if it is to have one. For the result of a loop, give the argument
 * that stands for it in the body as `alias`. */
const SharedTile *resident_settle(Gpu *g, const IrValue *value, const IrValue *alias);

/* These report their accesses. The layouts must not be opaque. */
void resident_write(Gpu *g, const SharedTile *home, const Tile *tile);
Tile resident_read(Gpu *g, const SharedTile *home, const Layout *layout);
