/* producer.h: the producer's program: what it foresees of one block, and the copies on the way.
 *
 * It starts copies in the order of the kernel's loads, and the consumers take them in that order.
 * So a slot that it waits for is freed without any copy that it has yet to start. */
#pragma once
#include "compiler/gpu/nvidia/hopper/state.h"

void producer_emit_block(Gpu *g);
