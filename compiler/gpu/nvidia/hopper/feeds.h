/* feeds.h: picks the loads that the producer starts.
 *
 * Such a load goes straight into the stage of a wgmma, from a tensor that the kernel never writes.
 * The producer must *foresee* it: its window, and each loop and branch around it, follow from the
 * parameters, the block's index, loop indices and scalars of such tensors. */
#pragma once
#include "compiler/gpu/nvidia/hopper/state.h"

/* Fills in `is_foreseen`, `feeds` and their maps, and `refusal`. */
void feeds_plan(Hopper *h, int stages);
