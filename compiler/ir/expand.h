/* expand.h: replaces what no back end knows by ops that they all do. */
#pragma once
#include "compiler/ir/ir.h"

/* Gives the kernel itself if there is nothing to do, and else a copy in which
 *   - `print` and `assert` write to the journal, which is now a parameter. An `assert` that is
 *     left traps, and fails only where a launch has no journal to say so in;
 *   - a call of an intrinsic has lost its expansion, and one that is inlined has become it. */
const IrKernel *ir_expand(const IrKernel *kernel, Platform platform);
