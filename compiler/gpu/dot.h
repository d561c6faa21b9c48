/* dot.h: matrix products, on the matrix units or with FMA, and the stages that they read. */
#pragma once
#include "compiler/gpu/gen.h"

void gpu_dot(Gpu *g, const IrOp *op);
/* Fills the stages of a value that are filled where it is defined, unless they are rings. */
void gpu_fill_early_stages(Gpu *g, const IrValue *value);
/* Writes the root, from its registers, to the buffer in use. It does not report the access. */
void gpu_relay_stage(Gpu *g, const Stage *stage);
