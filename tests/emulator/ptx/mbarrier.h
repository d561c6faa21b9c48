/* mbarrier.h: the barriers in shared memory that count both arrivals and bytes. */
#pragma once
#include "tests/emulator/ptx/async.h"

/* A copy into shared memory. It lands only once a thread would otherwise wait for its barrier. */
typedef struct Delivery {
    Operation *operation;
    uint32_t bytes;
    void (*land)(Warp *warp, const struct Delivery *delivery);
} Delivery;

/* Ties a delivery, which lasts as long as the block, to the barrier that an operand names. */
void mbarrier_expect(Warp *warp, const Instruction *instruction, int operand, Delivery *delivery);
