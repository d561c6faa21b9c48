/* ring.h: a feed's slots, and the mbarriers that pass them between the producer and the consumers.
 *
 * A slot's *full* barrier completes when the producer has arrived and the bytes that it announced
 * have landed. Its *empty* barrier completes when each consumer warp has arrived. Both sides count
 * slots alike, and flip the phase that they wait for at each turn of the ring. */
#pragma once
#include "compiler/gpu/nvidia/hopper/state.h"

/* Takes every ring's memory, for the whole kernel. */
void rings_allocate(Hopper *h);
/* For one thread, before a barrier that all pass. */
void rings_init(Hopper *h);

/* The producer's side: waits for the slot to be empty, and announces its bytes. */
void ring_reserve(Hopper *h, const Feed *feed);
LLVMValueRef ring_full_barrier(Hopper *h, const Feed *feed);
LLVMValueRef ring_buffer(Hopper *h, const Feed *feed, const FedLoad *load);
void ring_advance(Hopper *h, const Feed *feed);

/* The consumers' side: waits for the slot to be full, and points the feed's stages at it. */
void ring_acquire(Hopper *h, const Feed *feed);
/* Frees the slot, or if the feed lags the one before it, and goes on to the next. */
void ring_release(Hopper *h, const Feed *feed);
/* Frees the slot that a feed which lags still holds. */
void ring_release_held(Hopper *h, const Feed *feed);
