#include "compiler/ir/ranges.h"

#include <sys/param.h>

typedef __int128 Wide;

Range range_hull(Range a, Range b) {
    return (Range){MIN(a.low, b.low), MAX(a.high, b.high)};
}

static Range narrow(Wide low, Wide high) {
    return low < INT64_MIN || high > INT64_MAX ? ANY_RANGE : (Range){(int64_t)low, (int64_t)high};
}

/* For an op that is monotonic in each operand, so that its extremes lie at the corners. */
static Range over_corners(Opcode code, Range a, Range b) {
    Wide low = 0, high = 0;
    for (int corner = 0; corner < 4; corner++) {
        Wide x = corner & 1 ? a.high : a.low, y = corner & 2 ? b.high : b.low;
        Wide z = code == OP_MUL   ? x * y
                 : code == OP_DIV ? x / y
                 : code == OP_SHL ? x * ((Wide)1 << y)
                                  : x >> y;
        low = corner == 0 || z < low ? z : low;
        high = corner == 0 || z > high ? z : high;
    }
    return narrow(low, high);
}

static Range remainder_of(Range a, Range b) {
    if (a.low < 0 || b.low <= 0)
        return ANY_RANGE;
    if (range_is_exact(b) && a.low / b.low == a.high / b.low)
        return (Range){a.low % b.low, a.high % b.low};
    return (Range){0, MIN(a.high, b.high - 1)};
}

static Range bitwise(Opcode code, Range a, Range b) {
    if (range_is_exact(a) && range_is_exact(b))
        return range_exact(code == OP_AND  ? a.low & b.low
                           : code == OP_OR ? a.low | b.low
                                           : a.low ^ b.low);
    if (code != OP_AND)
        return a.low >= 0 && b.low >= 0 ? narrow(0, (Wide)a.high + b.high) : ANY_RANGE;
    return a.low < 0 && b.low < 0
               ? ANY_RANGE
               : (Range){0, MIN(a.low < 0 ? INT64_MAX : a.high, b.low < 0 ? INT64_MAX : b.high)};
}

static Range comparison(Opcode code, Range a, Range b) {
    if (code == OP_LT)
        return (Range){a.high < b.low, a.low < b.high};
    if (code == OP_LE)
        return (Range){a.high <= b.low, a.low <= b.high};
    bool must_equal = range_is_exact(a) && range_is_exact(b) && a.low == b.low;
    bool may_equal = a.low <= b.high && b.low <= a.high;
    return code == OP_EQ ? (Range){must_equal, may_equal} : (Range){!may_equal, !must_equal};
}

static Range binary(Opcode code, Range a, Range b, int bits) {
    switch (code) {
    case OP_ADD:
        return narrow((Wide)a.low + b.low, (Wide)a.high + b.high);
    case OP_SUB:
        return narrow((Wide)a.low - b.high, (Wide)a.high - b.low);
    case OP_MUL:
        return over_corners(code, a, b);
    case OP_DIV:
        return b.low > 0 ? over_corners(code, a, b) : ANY_RANGE;
    case OP_SHL:
    case OP_SHR:
        return b.low >= 0 && b.high < bits ? over_corners(code, a, b) : ANY_RANGE;
    case OP_REM:
        return remainder_of(a, b);
    case OP_MIN:
        return (Range){MIN(a.low, b.low), MIN(a.high, b.high)};
    case OP_MAX:
        return (Range){MAX(a.low, b.low), MAX(a.high, b.high)};
    case OP_AND:
    case OP_OR:
    case OP_XOR:
        return bitwise(code, a, b);
    default:
        return op_info[code].traits & TRAIT_COMPARES ? comparison(code, a, b) : ANY_RANGE;
    }
}

static Range unwrapped(const IrOp *op, const Range *ranges) {
    const IrType *type = &ir_result(op)->type;
    Range in[3] = {ANY_RANGE, ANY_RANGE, ANY_RANGE};
    for (int i = 0; i < op->operands.count && i < 3; i++) {
        ElemType elem = ir_operand(op, i)->type.elem;
        in[i] = ranges[ir_operand(op, i)->id];
        if (elem_is_float(elem) || (elem == ELEM_U64 && in[i].low < 0))
            return ANY_RANGE;
    }
    switch (op->code) {
    case OP_CONST:
        return range_exact(op->attr.constant.i);
    case OP_IOTA:
        return (Range){0, type->extents[op->attr.axis] - 1};
    case OP_CONVERT:
    case OP_ASSUME:
    case OP_BROADCAST:
    case OP_RESHAPE:
    case OP_PERMUTE:
        return in[0];
    case OP_NEG:
        return binary(OP_SUB, range_exact(0), in[0], 0);
    case OP_NOT:
        return binary(OP_SUB, range_exact(type->elem == ELEM_BOOL ? 1 : -1), in[0], 0);
    case OP_SELECT:
        return range_is_exact(in[0]) ? in[in[0].low ? 1 : 2] : range_hull(in[1], in[2]);
    default:
        return ir_has(op, TRAIT_ELEMENTWISE) && op->operands.count == 2
                   ? binary(op->code, in[0], in[1], 8 * (int)elem_bytes(type->elem))
                   : ANY_RANGE;
    }
}

static Range range_of_type(ElemType elem) {
    int bits = elem == ELEM_BOOL ? 1 : 8 * (int)elem_bytes(elem);
    if (bits == 64)
        return ANY_RANGE;
    int64_t count = INT64_C(1) << bits;
    return elem_is_signed(elem) ? (Range){-count / 2, count / 2 - 1} : (Range){0, count - 1};
}

Range range_of_op(const IrOp *op, const Range *ranges) {
    ElemType elem = ir_result(op)->type.elem;
    if (elem_is_float(elem))
        return ANY_RANGE;
    Range range = unwrapped(op, ranges), all = range_of_type(elem);
    return range.low >= all.low && range.high <= all.high ? range : all;
}
