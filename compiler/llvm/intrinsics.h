/* intrinsics.h: the LLVM intrinsics that a source names with @intrinsic. */
#pragma once
#include "compiler/llvm/emitter.h"

Platform platform_of(const Target *target);

/* -EINVAL, with a note at each name, unless every intrinsic that the kernel calls on any platform
 * exists, belongs to that platform, is pure and has the signature of its calls. If there is a
 * target, LLVM must also be able to compile the ones for it, which a child process finds out. */
int intrinsics_check(const IrKernel *kernel, const Target *target, Diag *diag);
/* An OP_CALL that has passed the check, on any number of lanes. */
LLVMValueRef intrinsic_call(Emitter *e, const char *name, const IrOp *call,
                            const LLVMValueRef *operands);
