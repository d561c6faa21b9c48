/* evaluate.h: what each element-wise op means for one element. */
#pragma once
#include "compiler/ir/ir.h"

/* `from` is the type of the last operand and `to` that of the result. */
Scalar ir_evaluate(Opcode code, ElemType from, ElemType to, const Scalar *operands);
