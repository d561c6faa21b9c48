/* widen.h: the sums of a matrix unit, arranged for wide stores.
 *
 * A lane of `mma.sync` has two neighbours in a row, and four lanes have eight: of 16-bit elements,
 * half of the 32 bytes that memory writes at once. Lanes trade words until each has 16 bytes. */
#pragma once
#include "compiler/gpu/gen.h"

/* The tile itself, if its stores fill whole sectors or cannot be made to. */
Tile widen_for_store(Gpu *g, const Tile *tile, const IrType *type);
