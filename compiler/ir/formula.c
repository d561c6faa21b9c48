/* formula.c: the launch plan's formulas as IR. A launch has evaluated them, so none overflows. */
#include <assert.h>

#include "compiler/ir/build.h"

static IrValue *holds(IrBuilder *b, Opcode code, IrValue *x, IrValue *y) {
    return ir_convert(b, ir_binary(b, code, x, y), ELEM_I64);
}

/* A quotient was rounded down if the remainder has the divisor's sign. */
static IrValue *ceil_div(IrBuilder *b, IrValue *x, IrValue *y) {
    IrValue *zero = ir_index(b, 0), *rest = ir_binary(b, OP_REM, x, y);
    IrValue *falls_short = ir_select(b, ir_binary(b, OP_LT, y, zero), holds(b, OP_LT, rest, zero),
                                     holds(b, OP_LT, zero, rest));
    return ir_binary(b, OP_ADD, ir_binary(b, OP_DIV, x, y), falls_short);
}

IrValue *ir_formula(IrBuilder *b, const Formula *formula) {
    static const Opcode codes[] = {
        [FORMULA_MIN] = OP_MIN,  [FORMULA_MAX] = OP_MAX, [FORMULA_EITHER] = OP_OR,
        [FORMULA_BOTH] = OP_AND, [FORMULA_EQ] = OP_EQ,   [FORMULA_NE] = OP_NE,
        [FORMULA_LT] = OP_LT,    [FORMULA_LE] = OP_LE,   [FORMULA_GT] = OP_LT,
        [FORMULA_GE] = OP_LE,    [FORMULA_OR] = OP_OR,   [FORMULA_XOR] = OP_XOR,
        [FORMULA_AND] = OP_AND,  [FORMULA_SHL] = OP_SHL, [FORMULA_SHR] = OP_SHR,
        [FORMULA_ADD] = OP_ADD,  [FORMULA_SUB] = OP_SUB, [FORMULA_MUL] = OP_MUL,
        [FORMULA_DIV] = OP_DIV,  [FORMULA_REM] = OP_REM,
    };
    FormulaKind kind = formula->kind;
    if (kind == FORMULA_INT)
        return ir_index(b, formula->value);
    if (kind == FORMULA_NAME) {
        int param = params_find(&b->kernel->plan.params, formula->name);
        assert(param >= 0);
        return ir_convert(b, ir_param(b, param), ELEM_I64);
    }
    IrValue *x = ir_formula(b, formula->left), *y = ir_formula(b, formula->right);
    if (kind == FORMULA_CEIL_DIV)
        return ceil_div(b, x, y);
    if (kind == FORMULA_GT || kind == FORMULA_GE)
        return holds(b, codes[kind], y, x);
    if (kind == FORMULA_EITHER || kind == FORMULA_BOTH) {
        x = ir_convert(b, x, ELEM_BOOL);
        y = ir_convert(b, y, ELEM_BOOL);
    }
    return holds(b, codes[kind], x, y);
}
