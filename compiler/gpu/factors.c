#include "compiler/gpu/factors.h"

static bool is_f8(ElemType elem) {
    return elem_is_float(elem) && elem_bytes(elem) == 1;
}

static void allow(FactorTypes *types, ElemType left, ElemType right) {
    types->pairs[types->count][0] = left;
    types->pairs[types->count++][1] = right;
}

/* The narrowest type of 16 bits or more that holds all the values of two narrow floats. */
static ElemType holding_both(ElemType a, ElemType b) {
    if (is_f8(a))
        return is_f8(b) ? ELEM_F16 : b;
    return is_f8(b) || a == b ? a : ELEM_TF32;
}

FactorTypes factors_allowed(const IrHints *hints, const IrOp *dot) {
    FactorTypes types = {0};
    ElemType sums = ir_result(dot)->type.elem, elems[2];
    for (int i = 0; i < 2; i++) {
        ElemType elem = ir_operand(dot, i)->type.elem;
        elems[i] = elem == ELEM_F32 ? ir_f32_factors(hints) : elem;
    }
    if (sums == ELEM_F64) {
        allow(&types, sums, sums);
    } else if (sums == ELEM_I32 && elem_is_integer(elems[0]) && elem_is_integer(elems[1])) {
        allow(&types, elems[0], elems[1]);
    } else if (sums == ELEM_F32 && elem_is_narrow_float(elems[0]) &&
               elem_is_narrow_float(elems[1])) {
        if (is_f8(elems[0]) && is_f8(elems[1]))
            allow(&types, elems[0], elems[1]);
        ElemType common = holding_both(elems[0], elems[1]);
        allow(&types, common, common);
        if (common == ELEM_TF32)
            allow(&types, ELEM_F32, ELEM_F32);
    }
    return types;
}
