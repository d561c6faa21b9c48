/* verify.h: checks the rules that ir.h states. A failure is a fault of ours, never the user's. */
#pragma once
#include "compiler/ir/ir.h"

/* -EPROTO, with the op and the rule that it breaks. */
int ir_verify(const IrKernel *kernel, Diag *diag);
