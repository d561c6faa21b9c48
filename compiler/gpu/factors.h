/* factors.h: the types in which a matrix unit may multiply a dot's factors. */
#pragma once
#include "compiler/ir/ir.h"

typedef struct FactorTypes {
    int count;
    ElemType pairs[3][2];
} FactorTypes;

/* The fastest first. Only an f32 loses anything, and that as @tensorcore allows: every other change
 * of type is exact. */
FactorTypes factors_allowed(const IrHints *hints, const IrOp *dot);
