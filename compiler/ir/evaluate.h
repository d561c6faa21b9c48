/* evaluate.h: what each element-wise op means for one element. */
#pragma once
#include "compiler/ir/ir.h"

/* `from` is the type of the last operand and `to` that of the result. The op has no
 * TRAIT_SPECIAL, and rounds to nearest. */
Scalar ir_evaluate(Opcode code, ElemType from, ElemType to, const Scalar *operands);
/* The same for an op with attributes, which is not OP_CALL. A promise is not checked. */
Scalar ir_evaluate_with(const IrKernel *kernel, Opcode code, const IrAttributes *attr,
                        ElemType from, ElemType to, const Scalar *operands);
