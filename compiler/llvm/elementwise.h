/* elementwise.h: the IR's element-wise ops as LLVM instructions, on any number of lanes. */
#pragma once
#include "compiler/llvm/emitter.h"

/* Gives what ir_evaluate() gives, within the language's bound for maths. All operands have the same
 * lanes. `from` is the type of the last operand and `to` that of the result. The builder may end in
 * a new basic block. */
LLVMValueRef emit_elementwise(Emitter *e, Opcode code, ElemType from, ElemType to,
                              const LLVMValueRef *operands);
/* OP_CONVERT. */
LLVMValueRef emit_convert(Emitter *e, LLVMValueRef value, ElemType from, ElemType to);
/* a * b + c in f32, f64 or an integer type, fused where the target can. */
LLVMValueRef emit_multiply_add(Emitter *e, ElemType elem, LLVMValueRef a, LLVMValueRef b,
                               LLVMValueRef c);
