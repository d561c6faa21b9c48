/* convert.h: a tile in another layout. */
#pragma once
#include "compiler/gpu/gen.h"

/* Renames registers if each thread keeps its elements, and else goes through shared memory. */
Tile convert_layout(Gpu *g, const Tile *tile, const Layout *to);
/* Always through shared memory, and only from each element's owner. */
Tile convert_from_owners(Gpu *g, const Tile *tile, const Layout *to);
