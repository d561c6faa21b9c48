/* print.h: IR as text. Equal kernels give equal bytes, and different kernels different ones. */
#pragma once
#include "compiler/ir/ir.h"

void ir_print(const IrKernel *kernel, Text *out);
/* Writes "f32" or "f32[64, 32]". */
void ir_print_type(const IrType *type, Text *out);
