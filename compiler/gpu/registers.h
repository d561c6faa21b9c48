/* registers.h: what a thread may use of a GPU's registers, and the tiles that would be past it. */
#pragma once
#include "compiler/gpu/gen.h"

/* For each thread of a block of so many, under the kernel's @launch. */
int registers_allowed(const Gpu *g, int threads);
/* -ENOSPC for a tile that is far too large, or too large to stay where @registers wants it. */
int registers_check(const Gpu *g, Diag *diag);
