/* stream.h: stores that go past the caches.
 *
 * A processor gathers such stores in a few buffers of a line each, and sends a line on at full
 * speed only if its parts come together. So vectors are cut where the output's lines are, wherever
 * its rows start, and only the two ends of a row go in smaller pieces. Those pass the caches too:
 * an ordinary store would wait for its line, and hold up all that follow it. */
#pragma once
#include "compiler/cpu/gen.h"

/* An i1: whether the schedule, the tile and the tensor's size call for streaming an OP_STORE. */
LLVMValueRef stream_is_wanted(Gen *g, const IrOp *store);
/* An i1: whether stream_write() can write such a store's tile there. */
LLVMValueRef stream_suits(Gen *g, const IrValue *value, const Memory *to);
void stream_write(Gen *g, const IrValue *value, const Memory *to);
