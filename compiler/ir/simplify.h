/* simplify.h: the clean-up that every kernel gets, whatever its target. */
#pragma once
#include "compiler/ir/ir.h"

/* Rebuilds the kernel's body. Values that a loop or an `if` passes on unchanged, code that nothing
 * needs and branches on constants go, so a front end may carry every variable through everything.
 * `x + dot(a, b, 0)` becomes `dot(a, b, x)`. Sets `read` and `written` on the tensors. */
void ir_simplify(IrKernel *kernel);
