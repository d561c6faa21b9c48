/* outlets.h: stores that leave through TMA, while the warp goes on to its next block.
 *
 * Each warp writes a box of its own part into one of its two buffers, and sends it off. So no warp
 * waits for another. Nothing waits for the data to reach the tensor either, so such a store must be
 * the tensor's only write and come after all its reads, in a kernel that signals no other block. */
#pragma once
#include "compiler/gpu/nvidia/hopper/state.h"

void outlets_plan(Hopper *h);
/* Takes their buffers, for the whole kernel. */
void outlets_allocate(Hopper *h);
void outlet_store(Hopper *h, const Outlet *outlet);
/* Before a consumer ends: shared memory must outlast the copies that read it. */
void outlets_drain(Hopper *h);
