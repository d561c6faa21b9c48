#include "compiler/ir/rows.h"

#include <sys/param.h>

#include "compiler/ir/axes.h"
#include "compiler/ir/facts.h"

/* Values form a graph with sharing, so a plain walk could take exponential time. */
enum { MOST_STEPS = 256, MOST_ALIGNMENT = 256 };

typedef enum Course { COURSE_LEVEL, COURSE_RISING, COURSE_UNKNOWN } Course;

/* How the elements of a tile change along an axis: not at all, or by 1 with each step. A rising one
 * starts at a multiple of `alignment`, and a level one is such a multiple. */
typedef struct Trend {
    Course course;
    int alignment;
} Trend;

static const Trend unknown = {COURSE_UNKNOWN, 1};

typedef struct Walk {
    const IrKernel *kernel; /* NULL if alignments are not wanted */
    int steps;
} Walk;

static Trend trend_of(Walk *walk, const IrValue *value, int axis);

static bool is_bare_iota(const IrValue *value) {
    while (value->op && axes_is_view(value->op))
        value = ir_operand(value->op, 0);
    return ir_is(value, OP_IOTA);
}

/* A narrower integer might wrap in the middle of a row, so only the iota itself may be widened. */
static Trend elementwise_trend(Walk *walk, const IrOp *op, int axis) {
    Trend trends[IR_MOST_INPUTS] = {unknown, unknown};
    int n_level = 0, count = op->operands.count;
    for (int i = 0; i < count; i++) {
        trends[i] = trend_of(walk, ir_operand(op, i), axis);
        n_level += trends[i].course == COURSE_LEVEL;
    }
    Trend x = trends[0], y = trends[1];
    ElemType from = ir_operand(op, 0)->type.elem, to = ir_result(op)->type.elem;
    bool is_level = n_level == count, is_wide = to == ELEM_I64;
    if (op->code == OP_ASSUME)
        return x;
    if (op->code == OP_CONVERT && is_wide && elem_is_integer(from))
        return is_level || is_bare_iota(ir_operand(op, 0)) ? x : unknown;
    if (op->code == OP_ADD && is_wide && n_level == 1 && MAX(x.course, y.course) == COURSE_RISING)
        return (Trend){COURSE_RISING, MIN(x.alignment, y.alignment)};
    if (!is_level)
        return unknown;
    int alignment = op->code == OP_ADD   ? MIN(x.alignment, y.alignment)
                    : op->code == OP_MUL ? MIN(x.alignment * y.alignment, MOST_ALIGNMENT)
                                         : 1;
    return (Trend){COURSE_LEVEL, alignment};
}

/* An axis of -1 stands for one that the value is repeated along. */
static Trend trend_of(Walk *walk, const IrValue *value, int axis) {
    const IrValue *scalar = value->type.rank == 0 ? value : ir_splat_source(value);
    if (scalar)
        return (Trend){COURSE_LEVEL, walk->kernel && elem_is_integer(scalar->type.elem)
                                         ? facts_alignment(walk->kernel, scalar)
                                         : 1};
    const IrOp *op = ++walk->steps <= MOST_STEPS ? value->op : NULL;
    Trend trend = unknown;
    if (op && op->code == OP_IOTA)
        trend = op->attr.axis == axis ? (Trend){COURSE_RISING, MOST_ALIGNMENT}
                                      : (Trend){COURSE_LEVEL, 1};
    else if (op && axes_is_view(op))
        trend = trend_of(walk, ir_operand(op, 0), axis < 0 ? -1 : axes_source(op, axis));
    else if (op && ir_has(op, TRAIT_ELEMENTWISE))
        trend = elementwise_trend(walk, op, axis);
    return axis < 0 && trend.course != COURSE_LEVEL ? (Trend){COURSE_LEVEL, 1} : trend;
}

bool rows_is_uniform(const IrValue *tile, int axis) {
    return trend_of(&(Walk){0}, tile, axis).course == COURSE_LEVEL;
}

int rows_axis(const IrKernel *kernel, const IrOp *op) {
    if (!ir_has(op, TRAIT_INDEXED) || ir_synchronises(op) ||
        !param_has_dense_rows(&kernel->plan.params.items[op->attr.param]))
        return -1;
    IrIndexed at = ir_indexed(op);
    int axis = axes_innermost(&at.mask->type);
    if (axis < 0 || trend_of(&(Walk){0}, at.index[at.rank - 1], axis).course != COURSE_RISING)
        return -1;
    for (int i = 0; i < at.rank - 1; i++)
        if (!rows_is_uniform(at.index[i], axis))
            return -1;
    return axis;
}

int rows_alignment(const IrKernel *kernel, const IrOp *op, int axis) {
    IrIndexed at = ir_indexed(op);
    const Param *tensor = &kernel->plan.params.items[op->attr.param];
    int start = trend_of(&(Walk){kernel}, at.index[at.rank - 1], axis).alignment;
    int end = facts_formula_alignment(kernel, tensor->extents[at.rank - 1]);
    int rows = facts_row_alignment(kernel, op->attr.param);
    return MIN(MIN(start, end), rows);
}

/* Whether an index rises along one axis of the tile, and along no other changes. */
static bool follows_axis(const IrValue *index, int axis) {
    for (int other = 0; other < index->type.rank; other++)
        if (index->type.extents[other] > 1 && trend_of(&(Walk){0}, index, other).course !=
                                                  (other == axis ? COURSE_RISING : COURSE_LEVEL))
            return false;
    return true;
}

bool rows_are_apart(const IrOp *op) {
    IrIndexed at = ir_indexed(op);
    for (int axis = 0; axis < at.mask->type.rank; axis++) {
        bool is_told = at.mask->type.extents[axis] == 1;
        for (int i = 0; i < at.rank && !is_told; i++)
            is_told = follows_axis(at.index[i], axis);
        if (!is_told)
            return false;
    }
    return true;
}
