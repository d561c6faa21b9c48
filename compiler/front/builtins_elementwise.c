/* builtins_elementwise.c: conversions, maths, selection and indices. */
#include <inttypes.h>

#include "compiler/front/builtins.h"

static Value lower_conversion(Lowering *l, const Call *call) {
    ElemType elem = call->builtin->variant;
    Value x = call->args[0];
    if (call->count == call->expr->operands.count)
        return value_convert(l, x, elem);
    if (elem == ELEM_BOOL)
        return lower_fail(l, "bool(x) is x != 0, which neither rounds nor saturates");
    IrAttributes attr = {
        .rounding =
            option_number(call, OPTION_ROUND, elem_is_float(elem) ? ROUNDING_RINT : ROUNDING_TRUNC),
        .saturate = (int)option_number(call, OPTION_SATURATE, false)};
    if (x.kind == VALUE_LITERAL)
        x = value_convert(l, x, x.elem);
    return value_apply_with(l, OP_ROUND_TO, elem, &x, 1, attr);
}

/* A literal takes the size of the type. */
static Value lower_bitcast(Lowering *l, const Call *call) {
    static const ElemType integers[] = {
        [1] = ELEM_U8, [2] = ELEM_U16, [4] = ELEM_U32, [8] = ELEM_U64};
    Value x = call->args[0];
    ElemType elem = call->args[1].elem;
    int bytes = elem_bytes(elem);
    if (x.kind == VALUE_LITERAL)
        x = value_convert(l, x,
                          x.elem != ELEM_F64 ? integers[bytes]
                          : bytes == 8       ? ELEM_F64
                                             : ELEM_F32);
    if (x.elem == ELEM_BOOL || elem == ELEM_BOOL)
        return lower_fail(l, "bitcast takes and gives numbers; u8(x) and bool(x) convert");
    if (elem_bytes(x.elem) != bytes)
        return lower_fail(l, "bitcast keeps the size, but %s has %d bits and %s has %d",
                          elem_name(x.elem), 8 * elem_bytes(x.elem), elem_name(elem), 8 * bytes);
    return value_apply(l, OP_BITCAST, elem, &x, 1);
}

/* Integers, bools and literals become f32. */
static Value as_float(Lowering *l, Value x) {
    return x.kind != VALUE_LITERAL && elem_is_float(x.elem) ? x : value_convert(l, x, ELEM_F32);
}

static IrAttributes direction_of(const Call *call) {
    return (IrAttributes){.rounding = option_number(call, OPTION_DIRECTION, ROUNDING_RINT)};
}

static Value lower_maths(Lowering *l, const Call *call) {
    Value x = as_float(l, call->args[0]);
    return value_apply_with(l, call->builtin->variant, x.elem, &x, 1, direction_of(call));
}

/* In the type that the operands which are floats come to, or else in f32. */
static Value lower_fma(Lowering *l, const Call *call) {
    Value widest = value_literal(ELEM_F64, (Scalar){0}), operands[3];
    for (int i = 0; i < 3; i++) {
        Value x = call->args[i];
        ElemType elem;
        if (x.kind != VALUE_LITERAL && elem_is_float(x.elem) && operands_type(l, widest, x, &elem))
            widest = value_ready(ir_const(&l->b, elem, (Scalar){0}));
    }
    ElemType elem = value_typed(l, widest).elem;
    for (int i = 0; i < 3; i++)
        operands[i] = value_convert(l, call->args[i], elem);
    return value_apply_with(l, OP_FMA, elem, operands, 3, direction_of(call));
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

static Value clamp(Lowering *l, Value x, int64_t low, int64_t high) {
    if (elem_is_signed(x.elem))
        x = operator_binary(l, FORMULA_MAX, x, value_literal(ELEM_I64, (Scalar){low}));
    return operator_binary(l, FORMULA_MIN, x, value_literal(ELEM_I64, (Scalar){high}));
}

/* One more than a / b where the remainder has the sign of b. With no comparison, literals give a
 * literal and the grid's inference can follow it. */
static Value lower_ceil_div(Lowering *l, const Call *call) {
    for (int i = 0; i < 2; i++)
        if (!elem_is_integer(call->args[i].elem))
            return builtin_refuse(l, call, i, "an integer");
    Value a = call->args[0], b = call->args[1];
    if ((a.kind != VALUE_LITERAL || b.kind != VALUE_LITERAL) && !operands_unify(l, &a, &b))
        return (Value){0};
    Value rest = operator_binary(l, FORMULA_REM, a, b);
    Value excess = clamp(l, operator_binary(l, FORMULA_MUL, rest, clamp(l, b, -1, 1)), 0, 1);
    return operator_binary(l, FORMULA_ADD, operator_binary(l, FORMULA_DIV, a, b), excess);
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

#define AS_CONVERSION(id, name, ...) \
    {name, "e", "x", lower_conversion, ELEM_##id, TAKES(ROUND) | TAKES(SATURATE)},

const Builtin elementwise_builtins[] = {
    {"exp", "e", "x", lower_maths, OP_EXP},
    {"log", "e", "x", lower_maths, OP_LOG},
    {"sqrt", "e", "x", lower_maths, OP_SQRT, TAKES(DIRECTION)},
    {"rsqrt", "e", "x", lower_maths, OP_RSQRT},
    {"tanh", "e", "x", lower_maths, OP_TANH},
    {"sin", "e", "x", lower_maths, OP_SIN},
    {"cos", "e", "x", lower_maths, OP_COS},
    {"exp2", "e", "x", lower_maths, OP_EXP2},
    {"log2", "e", "x", lower_maths, OP_LOG2},
    {"tan", "e", "x", lower_maths, OP_TAN},
    {"sinh", "e", "x", lower_maths, OP_SINH},
    {"cosh", "e", "x", lower_maths, OP_COSH},
    {"fma", "eee", "a, b, c", lower_fma, 0, TAKES(DIRECTION)},
    {"ceil_div", "ee", "a, b", lower_ceil_div},
    {"bitcast", "ey", "x, T", lower_bitcast},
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
