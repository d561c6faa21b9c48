/* rounding.h: conversions and arithmetic that round in a chosen direction, on any number of lanes.
 * No mode register changes: each works out on which side of the nearest value the exact one is. */
#pragma once
#include "compiler/llvm/emitter.h"

/* OP_ROUND_TO. */
LLVMValueRef emit_round_to(Emitter *e, LLVMValueRef value, ElemType from, ElemType to,
                           Rounding rounding, bool saturate);
/* OP_FMA, or OP_SQRT with a rounding that is not to nearest. */
LLVMValueRef emit_rounded_op(Emitter *e, Opcode code, ElemType elem, Rounding rounding,
                             const LLVMValueRef *operands);
