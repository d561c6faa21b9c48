/* ranges.h: the least and the most that an integer value can be, for any element of a tile. */
#pragma once
#include "compiler/ir/ir.h"

/* Both ends belong to it. */
typedef struct Range {
    int64_t low, high;
} Range;

#define ANY_RANGE ((Range){INT64_MIN, INT64_MAX})

static inline Range range_exact(int64_t value) {
    return (Range){value, value};
}

static inline bool range_is_exact(Range range) {
    return range.low == range.high;
}

Range range_hull(Range a, Range b);
/* Of an op's first result, from `ranges`, which has those of its operands by value id. Whatever
 * comes from memory, from floats, from outside or from a region may be anything. */
Range range_of_op(const IrOp *op, const Range *ranges);
