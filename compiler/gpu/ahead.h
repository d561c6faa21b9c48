/* ahead.h: picks the loads that run ahead of their loop.
 *
 * In an innermost `for`, a load *runs ahead* if its window can be worked out for a later trip and
 * its tensor is never written. A direct stage then becomes a ring of `stages` buffers. Any other
 * such load is fetched into spare registers one trip early. Where there are no direct copies, its
 * stages are *relayed*: rings of one buffer fewer, filled from those registers at the top of a
 * trip. */
#pragma once
#include "compiler/gpu/staging.h"

/* Fills in the staging's `pipelines`, and makes rings of their stages. */
void ahead_plan(Arena *arena, const IrKernel *kernel, const Target *target,
                const Assignment *assignment, int stages, Staging *staging);
