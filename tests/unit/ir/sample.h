/* sample.h: a kernel to build IR into: k(x: tensor<f32>[N], y: tensor<f32>[N], flag: bool). */
#pragma once
#include "compiler/ir/build.h"

enum { X, Y, FLAG, N };

extern Arena arena;
extern Diag diag;
extern IrKernel *kernel;
extern IrBuilder *b;

void sample_start(void);
void sample_end(void);

IrValue *sample_load(IrValue *origin, int64_t extent);
void sample_store(IrValue *origin, IrValue *part);
/* Simplifies and verifies the kernel, and gives its body as text. */
const char *sample_simplified(void);
