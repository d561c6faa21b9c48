/* reuse.h: which blocks read the same parts of tensors, as far as that bears on their order. */
#pragma once
#include "compiler/ir/ir.h"

/* Whether some load in a loop follows the block's x but not its y, and another its y but not its x,
 * as the factors of a matrix product do. */
bool reuse_is_two_way(const IrKernel *kernel);
