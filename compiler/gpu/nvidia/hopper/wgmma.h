/* wgmma.h: dots on Hopper's warp-group instruction, which reads shared memory by itself. */
#pragma once
#include "compiler/gpu/nvidia/hopper/state.h"

/* As Vendor has it. A dot too small for wgmma gets mma.sync. */
const MatrixUnit *wgmma_matrix_unit(const UnitRequest *request);
/* Whether a dot is on wgmma. */
bool wgmma_serves(const Gpu *g, const IrOp *op);
/* Waits for a dot that stays in flight. The registers of `sums` are variables. This must come
 * before the path of no trips joins: ptxas takes that for a use, and then keeps nothing in flight.
 */
void wgmma_finish(Gpu *g, const Tile *sums);
/* Keeps LLVM from moving what follows a loop above that join, where 16-bit results could not pair.
 */
void wgmma_shield(Gpu *g, const IrValue *sums);
/* Lets wgmma and TMA see what this thread has written to shared memory. */
void wgmma_publish(Emitter *e);
