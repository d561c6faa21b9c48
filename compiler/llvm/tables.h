/* tables.h: a kernel's `const` tables, in constant memory. */
#pragma once
#include "compiler/llvm/emitter.h"

/* OP_LOOKUP, on any number of lanes. */
LLVMValueRef table_lookup(Emitter *e, const IrKernel *kernel, int entry, LLVMValueRef index);
