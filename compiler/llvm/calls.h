/* calls.h: a `fn` with @inline(never), as a function of the module. */
#pragma once
#include "compiler/llvm/scalars.h"

/* An OP_CALL on scalars. The function is the element-wise ops between the arguments and the
 * expansion; whatever else those use is passed to it too. Calls with the same ops share it. */
LLVMValueRef emit_scalar_call(const Scalars *s, const IrOp *call);
