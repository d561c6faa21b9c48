#include "compiler/ir/evaluate.h"

#include <fenv.h>
#include <math.h>

static Scalar truth(bool value) {
    return (Scalar){.u = value};
}

/* Computing in double and rounding once more is exact for + - * / and sqrt, because a double has
 * more than twice the bits of the narrower floats. */
static double float_result(Opcode code, double x, double y) {
    switch (code) {
    case OP_ADD:
        return x + y;
    case OP_SUB:
        return x - y;
    case OP_MUL:
        return x * y;
    case OP_DIV:
        return x / y;
    case OP_REM:
        return fmod(x, y);
    case OP_MIN:
        return isnan(x) || y < x ? y : x;
    case OP_MAX:
        return isnan(x) || y > x ? y : x;
    case OP_NEG:
        return -x;
    case OP_ABS:
        return fabs(x);
    case OP_FLOOR:
        return floor(x);
    case OP_CEIL:
        return ceil(x);
    case OP_ROUND:
        return nearbyint(x);
    case OP_SQRT:
        return sqrt(x);
    case OP_RSQRT:
        return 1 / sqrt(x);
    case OP_EXP:
        return exp(x);
    case OP_LOG:
        return log(x);
    case OP_TANH:
        return tanh(x);
    case OP_SIN:
        return sin(x);
    case OP_COS:
        return cos(x);
    case OP_EXP2:
        return exp2(x);
    case OP_LOG2:
        return log2(x);
    case OP_TAN:
        return tan(x);
    case OP_SINH:
        return sinh(x);
    case OP_COSH:
        return cosh(x);
    default:
        return pow(x, y);
    }
}

static bool less(ElemType type, Scalar x, Scalar y) {
    return elem_is_float(type) ? x.f < y.f : elem_is_signed(type) ? x.i < y.i : x.u < y.u;
}

static bool equal(ElemType type, Scalar x, Scalar y) {
    return elem_is_float(type) ? x.f == y.f : x.u == y.u;
}

static uint64_t divide(Opcode code, ElemType type, Scalar x, Scalar y) {
    if (y.u == 0)
        return 0;
    if (!elem_is_signed(type))
        return code == OP_DIV ? x.u / y.u : x.u % y.u;
    if (y.i == -1)
        return code == OP_DIV ? -x.u : 0;
    return code == OP_DIV ? x.i / y.i : x.i % y.i;
}

/* The low bits are right; the caller wraps. */
static uint64_t integer_result(Opcode code, ElemType type, Scalar x, Scalar y) {
    uint64_t shift = y.u & (8 * elem_bytes(type) - 1);
    switch (code) {
    case OP_ADD:
        return x.u + y.u;
    case OP_SUB:
        return x.u - y.u;
    case OP_MUL:
        return x.u * y.u;
    case OP_DIV:
    case OP_REM:
        return divide(code, type, x, y);
    case OP_MIN:
        return less(type, y, x) ? y.u : x.u;
    case OP_MAX:
        return less(type, x, y) ? y.u : x.u;
    case OP_NEG:
        return -x.u;
    case OP_ABS:
        return elem_is_signed(type) && x.i < 0 ? -x.u : x.u;
    case OP_AND:
        return x.u & y.u;
    case OP_OR:
        return x.u | y.u;
    case OP_XOR:
        return x.u ^ y.u;
    case OP_NOT:
        return type == ELEM_BOOL ? !x.u : ~x.u;
    case OP_SHL:
        return x.u << shift;
    default:
        return elem_is_signed(type) ? (uint64_t)(x.i >> shift) : x.u >> shift;
    }
}

Scalar ir_evaluate(Opcode code, ElemType from, ElemType to, const Scalar *operands) {
    Scalar x = operands[0], y = op_info[code].n_leading > 1 ? operands[1] : x;
    uint64_t bits;
    switch (code) {
    case OP_SELECT:
        return x.u ? y : operands[2];
    case OP_CONVERT:
        return scalar_convert(x, from, to);
    case OP_FMA:
        x.f = to == ELEM_F64 ? fma(x.f, y.f, operands[2].f)
                             : fmaf((float)x.f, (float)y.f, (float)operands[2].f);
        return scalar_convert(x, ELEM_F64, to);
    case OP_BITCAST:
        scalar_store(&bits, 0, from, x);
        return scalar_load(&bits, 0, to);
    case OP_EQ:
        return truth(equal(from, x, y));
    case OP_NE:
        return truth(!equal(from, x, y));
    case OP_LT:
        return truth(less(from, x, y));
    case OP_LE:
        return truth(less(from, x, y) || equal(from, x, y));
    default:
        break;
    }
    if (!elem_is_float(from))
        return scalar_convert((Scalar){.u = integer_result(code, from, x, y)}, ELEM_U64, to);
    double exact = float_result(code, x.f, y.f);
    return scalar_convert((Scalar){.f = to == ELEM_F64 ? exact : (float)exact}, ELEM_F64, to);
}

/* OP_FMA or OP_SQRT in f64, by the processor's own rounding mode. `volatile` keeps the arithmetic
 * between the two changes of mode. */
static double directed_result(Opcode code, Rounding rounding, const Scalar *operands) {
    static const int modes[] = {[ROUNDING_FLOOR] = FE_DOWNWARD,
                                [ROUNDING_CEIL] = FE_UPWARD,
                                [ROUNDING_TRUNC] = FE_TOWARDZERO};
    volatile double x = operands[0].f;
    fesetround(modes[rounding]);
    x = code == OP_FMA ? fma(x, operands[1].f, operands[2].f) : sqrt(x);
    fesetround(FE_TONEAREST);
    return x;
}

Scalar ir_evaluate_with(const IrKernel *kernel, Opcode code, const IrAttributes *attr,
                        ElemType from, ElemType to, const Scalar *operands) {
    if (code == OP_ASSUME)
        return operands[0];
    if (code == OP_ROUND_TO)
        return scalar_round(operands[0], from, to, attr->rounding, attr->saturate);
    if (code == OP_LOOKUP) {
        const IrTable *table = &kernel->tables.items[attr->entry];
        bool inside = operands[0].u < (uint64_t)table->count;
        return inside ? scalar_load(table->data, operands[0].i, to) : (Scalar){0};
    }
    if (attr->rounding == ROUNDING_RINT)
        return ir_evaluate(code, from, to, operands);
    /* Two roundings in one direction are as good as one. */
    Scalar wide = {.f = directed_result(code, attr->rounding, operands)};
    return scalar_round(wide, ELEM_F64, to, attr->rounding, false);
}
