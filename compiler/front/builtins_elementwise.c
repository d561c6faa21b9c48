/* builtins_elementwise.c: conversions, maths, selection and indices. */
#include <inttypes.h>

#include "compiler/front/builtins.h"

static Value lower_conversion(Lowering *l, const Call *call) {
    return value_convert(l, call->args[0], call->builtin->variant);
}

/* Integers, bools and literals become f32. */
static Value as_float(Lowering *l, Value x) {
    return x.kind != VALUE_LITERAL && elem_is_float(x.elem) ? x : value_convert(l, x, ELEM_F32);
}

static Value lower_maths(Lowering *l, const Call *call) {
    Value x = as_float(l, call->args[0]);
    return value_apply(l, call->builtin->variant, x.elem, &x, 1);
}

static Value lower_pow(Lowering *l, const Call *call) {
    Value operands[] = {call->args[0], call->args[1]};
    if (!elem_is_float(operands[0].elem) && !elem_is_float(operands[1].elem))
        operands[0] = as_float(l, operands[0]);
    if (!operands_unify(l, &operands[0], &operands[1]))
        return (Value){0};
    return value_apply(l, OP_POW, operands[0].elem, operands, 2);
}

/* These leave alone what they cannot change. */
static Value lower_exact(Lowering *l, const Call *call) {
    Opcode code = call->builtin->variant;
    Value x = call->args[0];
    bool changes = elem_is_float(x.elem) || (code == OP_ABS && elem_is_signed(x.elem));
    return changes ? operator_unary(l, code, call->builtin->name, x) : x;
}

static Value lower_extreme(Lowering *l, const Call *call) {
    return operator_binary(l, call->builtin->variant, call->args[0], call->args[1]);
}

static Value choose(Lowering *l, Value condition, Value if_true, Value if_false) {
    if (condition.kind == VALUE_BROKEN || !operands_unify(l, &if_true, &if_false))
        return (Value){0};
    Value operands[] = {operator_truth(l, condition), if_true, if_false};
    return value_apply(l, OP_SELECT, if_true.elem, operands, 3);
}

static Value lower_where(Lowering *l, const Call *call) {
    return choose(l, call->args[0], call->args[1], call->args[2]);
}

static Value lower_argsel(Lowering *l, const Call *call) {
    Value condition = operator_binary(l, FORMULA_GE, call->args[0], call->args[1]);
    return choose(l, condition, call->args[2], call->args[3]);
}

static Value lower_f16bits(Lowering *l, const Call *call) {
    if (!elem_is_integer(call->args[0].elem))
        return builtin_refuse(l, call, 0, "an integer");
    Value bits = value_convert(l, call->args[0], ELEM_U16);
    return value_apply(l, OP_BITCAST, ELEM_F16, &bits, 1);
}

static Value lower_iota(Lowering *l, const Call *call) {
    return value_iota(l, call->args[0].literal.i);
}

static Value lower_program_id(Lowering *l, const Call *call) {
    int64_t axis = call->args[0].literal.i;
    if (axis < -3 || axis >= 3) {
        lower_misfit(l, FAULT_SHAPE, (Evidence){axis},
                     "the axis of program_id must be 0, 1 or 2, not %" PRId64, axis);
        axis = 0;
    }
    l->reads_block_index = true;
    return value_ready(ir_block_id(&l->b, (int)(axis + 3) % 3));
}

#define AS_CONVERSION(id, name, ...) {name, "e", "x", lower_conversion, ELEM_##id},

const Builtin elementwise_builtins[] = {
    {"exp", "e", "x", lower_maths, OP_EXP},
    {"log", "e", "x", lower_maths, OP_LOG},
    {"sqrt", "e", "x", lower_maths, OP_SQRT},
    {"rsqrt", "e", "x", lower_maths, OP_RSQRT},
    {"tanh", "e", "x", lower_maths, OP_TANH},
    {"sin", "e", "x", lower_maths, OP_SIN},
    {"cos", "e", "x", lower_maths, OP_COS},
    {"pow", "ee", "x, y", lower_pow},
    {"abs", "e", "x", lower_exact, OP_ABS},
    {"floor", "e", "x", lower_exact, OP_FLOOR},
    {"ceil", "e", "x", lower_exact, OP_CEIL},
    {"round", "e", "x", lower_exact, OP_ROUND},
    {"min", "ee", "a, b", lower_extreme, FORMULA_MIN},
    {"max", "ee", "a, b", lower_extreme, FORMULA_MAX},
    {"tmax", "ee", "a, b", lower_extreme, FORMULA_MAX},
    {"where", "eee", "condition, a, b", lower_where},
    {"argsel", "eeee", "va, vb, ia, ib", lower_argsel},
    {"f16bits", "e", "x", lower_f16bits},
    {"iota", "c", "axis", lower_iota},
    {"program_id", "c", "axis", lower_program_id},
    ELEM_TYPES(AS_CONVERSION){0},
};
