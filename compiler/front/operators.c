/* operators.c: which type mixed operands compute in, and the unary and binary operators. */
#include "compiler/front/lower.h"
#include "compiler/ir/evaluate.h"

static const Opcode opcodes[] = {
    [FORMULA_MIN] = OP_MIN,  [FORMULA_MAX] = OP_MAX, [FORMULA_EITHER] = OP_OR,
    [FORMULA_BOTH] = OP_AND, [FORMULA_EQ] = OP_EQ,   [FORMULA_NE] = OP_NE,
    [FORMULA_LT] = OP_LT,    [FORMULA_LE] = OP_LE,   [FORMULA_GT] = OP_LT,
    [FORMULA_GE] = OP_LE,    [FORMULA_OR] = OP_OR,   [FORMULA_XOR] = OP_XOR,
    [FORMULA_AND] = OP_AND,  [FORMULA_SHL] = OP_SHL, [FORMULA_SHR] = OP_SHR,
    [FORMULA_ADD] = OP_ADD,  [FORMULA_SUB] = OP_SUB, [FORMULA_MUL] = OP_MUL,
    [FORMULA_DIV] = OP_DIV,  [FORMULA_REM] = OP_REM,
};

static bool takes(Opcode code, ElemType elem) {
    unsigned kind = elem == ELEM_BOOL     ? TRAIT_ON_BOOL
                    : elem_is_float(elem) ? TRAIT_ON_FLOAT
                                          : TRAIT_ON_INT;
    return op_info[code].traits & kind;
}

/* False for i64 with u64. */
static bool promote(ElemType a, ElemType b, ElemType *ret_elem) {
    if (a == b || a == ELEM_BOOL || b == ELEM_BOOL) {
        *ret_elem = a == ELEM_BOOL ? b : a;
    } else if (elem_is_float(a) != elem_is_float(b)) {
        *ret_elem = elem_is_float(a) ? a : b;
    } else if (elem_bytes(a) != elem_bytes(b)) {
        *ret_elem = elem_bytes(a) > elem_bytes(b) ? a : b;
    } else if (elem_is_float(a)) {
        *ret_elem = ELEM_F32;
    } else {
        *ret_elem = elem_bytes(a) == 1 ? ELEM_I16 : elem_bytes(a) == 2 ? ELEM_I32 : ELEM_I64;
        return elem_bytes(a) < 8;
    }
    return true;
}

static ElemType type_with_literal(Value literal, Value other) {
    if (literal.elem == ELEM_F64)
        return elem_is_float(other.elem) ? other.elem : ELEM_F32;
    return other.elem == ELEM_BOOL ? literal.elem : other.elem;
}

/* Two literals compute in the type that they are held in. */
static bool common_type(Lowering *l, Value a, Value b, ElemType *ret_elem) {
    if (a.kind == VALUE_BROKEN || b.kind == VALUE_BROKEN)
        return false;
    if (a.kind == VALUE_LITERAL && b.kind == VALUE_LITERAL) {
        *ret_elem = a.elem == ELEM_I64 || b.elem == ELEM_F64 ? b.elem : a.elem;
    } else if (a.kind == VALUE_LITERAL || b.kind == VALUE_LITERAL) {
        *ret_elem = a.kind == VALUE_LITERAL ? type_with_literal(a, b) : type_with_literal(b, a);
    } else if (elem_is_integer(a.elem) && elem_is_integer(b.elem) &&
               value_is_tile(a) != value_is_tile(b)) {
        *ret_elem = value_is_tile(a) ? a.elem : b.elem;
    } else if (!promote(a.elem, b.elem, ret_elem)) {
        lower_fail(l, "no type holds both i64 and u64; convert one of them");
        return false;
    }
    return true;
}

bool operands_type(Lowering *l, Value a, Value b, ElemType *ret_elem) {
    if (!common_type(l, a, b, ret_elem))
        return false;
    if (a.kind == VALUE_LITERAL && b.kind == VALUE_LITERAL && *ret_elem == ELEM_F64)
        *ret_elem = ELEM_F32;
    return true;
}

bool operands_unify(Lowering *l, Value *a, Value *b) {
    ElemType elem;
    if (!operands_type(l, *a, *b, &elem))
        return false;
    *a = value_convert(l, *a, elem);
    *b = value_convert(l, *b, elem);
    return true;
}

Value operator_truth(Lowering *l, Value x) {
    return value_convert(l, x, ELEM_BOOL);
}

Value operator_unary(Lowering *l, Opcode code, const char *spelling, Value x) {
    if (x.kind == VALUE_BROKEN)
        return x;
    if (!takes(code, x.elem))
        return lower_fail(l, "'%s' cannot be applied to %s", spelling, value_describe(l, x));
    if (x.kind != VALUE_LITERAL)
        return value_apply(l, code, x.elem, &x, 1);
    ElemType elem = code == OP_NEG && x.elem == ELEM_U64 ? ELEM_I64 : x.elem;
    return value_literal(elem, ir_evaluate(code, elem, elem, &x.literal));
}

/* Both are converted to `elem`. Literals give a literal, unless they are compared. */
static Value apply_binary(Lowering *l, Opcode code, ElemType elem, Value a, Value b) {
    ElemType result = op_info[code].traits & TRAIT_COMPARES ? ELEM_BOOL : elem;
    if (a.kind == VALUE_LITERAL && b.kind == VALUE_LITERAL && result != ELEM_BOOL) {
        Scalar numbers[] = {scalar_convert(a.literal, a.elem, elem),
                            scalar_convert(b.literal, b.elem, elem)};
        return value_literal(elem, ir_evaluate(code, elem, elem, numbers));
    }
    Value operands[2];
    operands[0] = value_convert(l, a, elem);
    operands[1] = value_convert(l, b, elem);
    return value_apply(l, code, result, operands, 2);
}

typedef struct Interval {
    __int128 low, high;
} Interval;

static __int128 widen(Scalar number, ElemType elem) {
    return elem_is_signed(elem) ? (__int128)number.i : (__int128)number.u;
}

static Interval type_interval(ElemType elem) {
    return (Interval){widen(scalar_lowest(elem), elem), widen(scalar_highest(elem), elem)};
}

static bool always_fits(Value x, ElemType elem) {
    Interval own = type_interval(x.elem), room = type_interval(elem);
    if (x.kind == VALUE_LITERAL || (x.kind == VALUE_READY && ir_is(x.ir, OP_CONST)))
        own.low = own.high =
            widen(x.kind == VALUE_LITERAL ? x.literal : x.ir->op->attr.constant, x.elem);
    return own.low >= room.low && own.high <= room.high;
}

static Value lies_within(Lowering *l, Value x, ElemType elem) {
    Interval own = type_interval(x.elem), room = type_interval(elem);
    Value low = value_literal(x.elem, (Scalar){own.low > room.low ? own.low : room.low});
    Value high = value_literal(x.elem, (Scalar){own.high < room.high ? own.high : room.high});
    Value above = apply_binary(l, OP_LE, x.elem, low, x);
    Value below = apply_binary(l, OP_LE, x.elem, x, high);
    return apply_binary(l, OP_AND, ELEM_BOOL, above, below);
}

/* Integers compare exactly, yet a tile is not widened for a scalar's sake. An operand that `elem`
 * cannot hold is on one side of every value of `elem`, so it compares with any of them as with 0.
 */
static Value compare_integers(Lowering *l, Opcode code, ElemType elem, Value a, Value b) {
    Value wrapped = apply_binary(l, code, elem, a, b);
    bool a_fits = always_fits(a, elem);
    if (a_fits && always_fits(b, elem))
        return wrapped;
    Value wide = a_fits ? b : a, zero = value_literal(ELEM_I64, (Scalar){0});
    Value choices[] = {lies_within(l, wide, elem), wrapped, {0}};
    choices[2] = apply_binary(l, code, wide.elem, a_fits ? zero : wide, a_fits ? wide : zero);
    return value_apply(l, OP_SELECT, ELEM_BOOL, choices, 3);
}

Value operator_binary(Lowering *l, FormulaKind kind, Value a, Value b) {
    Opcode code = opcodes[kind];
    if (kind == FORMULA_EITHER || kind == FORMULA_BOTH) {
        a = operator_truth(l, a);
        b = operator_truth(l, b);
    }
    ElemType elem;
    if (!common_type(l, a, b, &elem))
        return (Value){0};
    if (elem == ELEM_BOOL && (code == OP_ADD || code == OP_MUL))
        code = code == OP_ADD ? OP_OR : OP_AND; /* as in NumPy */
    if (!takes(code, elem))
        return lower_fail(l, "'%s' cannot be applied to %s and %s", formula_operator(kind),
                          value_describe(l, a), value_describe(l, b));
    bool swaps = kind == FORMULA_GT || kind == FORMULA_GE;
    Value left = swaps ? b : a, right = swaps ? a : b;
    if (op_info[code].traits & TRAIT_COMPARES && elem_is_integer(elem))
        return compare_integers(l, code, elem, left, right);
    return apply_binary(l, code, elem, left, right);
}
