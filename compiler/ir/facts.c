#include "compiler/ir/facts.h"

#include <sys/param.h>

#include "compiler/ir/affine.h"

/* Constants past this are not reasoned about, so that no sum or product here overflows. */
#define LARGEST (INT64_C(1) << 30)

/* A value that is at least `least`, is a multiple of `step`, and is below a limit: the dimension
 * `below_dim` if that is not -1, else `below`. */
typedef struct Range {
    int64_t least, step, below;
    int below_dim;
} Range;

static int64_t gcd(int64_t a, int64_t b) {
    return b == 0 ? a : gcd(b, a % b);
}

static bool small_constant(const IrValue *value, int64_t *ret_value) {
    return ir_constant_int(value, ret_value) && *ret_value >= 0 && *ret_value <= LARGEST;
}

static int dim_of(const IrValue *value) {
    return ir_is(value, OP_PARAM) ? value->op->attr.param : -1;
}

/* Whether an assumption `dim % n == 0` has an n that `step` and `least` allow. */
static bool dim_is_aligned(const IrKernel *kernel, int dim, int64_t step, int64_t least) {
    vec_each (condition, &kernel->plan.assumptions) {
        const Formula *holds = condition->holds, *rem = holds->left;
        if (holds->kind == FORMULA_EQ && holds->right->kind == FORMULA_INT &&
            holds->right->value == 0 && rem->kind == FORMULA_REM &&
            rem->left->kind == FORMULA_NAME && rem->right->kind == FORMULA_INT &&
            params_find(&kernel->plan.params, rem->left->name) == dim && rem->right->value > 0 &&
            gcd(rem->right->value, step) >= least)
            return true;
    }
    return least <= 1;
}

/* The range of factor * block_id, given the grid's extent. */
static bool block_range(const IrKernel *kernel, const Formula *grid, int64_t factor,
                        Range *ret_range) {
    *ret_range = (Range){.step = factor, .below_dim = -1};
    if (grid->kind == FORMULA_INT && grid->value >= 1 && grid->value <= LARGEST) {
        ret_range->below = (grid->value - 1) * factor + 1;
        return true;
    }
    bool divides = grid->kind == FORMULA_CEIL_DIV || grid->kind == FORMULA_DIV;
    if (divides && grid->right->kind == FORMULA_INT && grid->right->value == factor)
        grid = grid->left;
    else if (factor != 1)
        return false;
    if (grid->kind == FORMULA_NAME)
        ret_range->below_dim = params_find(&kernel->plan.params, grid->name);
    return ret_range->below_dim >= 0;
}

static bool loop_range(const IrOp *loop, int64_t factor, Range *ret_range) {
    int64_t low, high, step;
    if (!small_constant(ir_operand(loop, 0), &low) || !small_constant(ir_operand(loop, 2), &step) ||
        step == 0)
        return false;
    *ret_range = (Range){.least = low * factor, .step = gcd(step, low) * factor, .below_dim = -1};
    if (small_constant(ir_operand(loop, 1), &high) && high > low) {
        ret_range->below = (low + (high - low - 1) / step * step) * factor + 1;
        return true;
    }
    ret_range->below_dim = dim_of(ir_operand(loop, 1));
    return factor == 1 && ret_range->below_dim >= 0;
}

static bool term_range(const IrKernel *kernel, const AffineTerm *term, Range *ret_range) {
    const IrValue *value = term->value;
    const IrOp *owner = value->block->owner;
    if (term->factor < 1 || term->factor > LARGEST)
        return false;
    if (ir_is(value, OP_BLOCK_ID))
        return block_range(kernel, kernel->plan.grid[value->op->attr.axis], term->factor,
                           ret_range);
    bool is_index = !value->op && value->index == 0 && owner && owner->code == OP_FOR;
    return is_index && loop_range(owner, term->factor, ret_range);
}

/* Whether the source has promised that x >= bound + margin, or that x + margin <= bound. */
static bool is_promised(const IrValue *x, Promise promise, const IrValue *bound, int64_t margin) {
    for (; x->op; x = ir_operand(x->op, 0)) {
        const IrOp *op = x->op;
        if (op->code == OP_CONVERT && elem_is_signed(ir_operand(op, 0)->type.elem) &&
            x->type.elem == ELEM_I64)
            continue;
        int64_t gap;
        if (op->code != OP_ASSUME)
            return false;
        const IrValue *limit = ir_operand(op, 1);
        bool is_exact = limit->type.elem == ELEM_I64 || ir_is(limit, OP_CONST);
        if (op->attr.promise == promise && is_exact && affine_difference(limit, bound, &gap) &&
            gap >= -LARGEST && gap <= LARGEST &&
            (promise == PROMISE_AT_LEAST ? gap : -gap) >= margin)
            return true;
    }
    return false;
}

bool facts_axis_inside(const IrKernel *kernel, const IrOp *op, int axis) {
    IrWindow window = ir_window(op);
    const IrType *part = ir_part_type(op);
    /* The source promises nothing of the journal, whose bounds are what limits printing. */
    if (kernel->hints.unchecked && !ir_has(op, TRAIT_PURE) &&
        !streq(kernel->plan.params.items[op->attr.param].name, JOURNAL_PARAM))
        return true;
    if (is_promised(window.origin[axis], PROMISE_AT_LEAST, window.low[axis], 0) &&
        is_promised(window.origin[axis], PROMISE_AT_MOST, window.high[axis],
                    part->rank ? part->extents[axis] : 1))
        return true;
    Affine origin = affine_of(window.origin[axis]);
    int64_t low, high;
    if (!small_constant(window.low[axis], &low) || origin.constant > LARGEST ||
        origin.constant < -LARGEST)
        return false;

    /* One term may be bounded by a dimension; the others add constant amounts to both ends. */
    int64_t first = origin.constant, end = first + (part->rank ? part->extents[axis] : 1);
    Range open = {.below_dim = -1};
    for (int i = 0; i < origin.n_terms; i++) {
        Range range;
        if (!term_range(kernel, &origin.terms[i], &range) || range.below > LARGEST ||
            range.least > LARGEST || (range.below_dim >= 0 && open.below_dim >= 0))
            return false;
        first += range.least;
        if (range.below_dim >= 0)
            open = range;
        else
            end += range.below - 1;
    }
    if (first < low)
        return false;
    if (open.below_dim < 0)
        return ir_constant_int(window.high[axis], &high) && end <= high;
    return dim_of(window.high[axis]) == open.below_dim &&
           dim_is_aligned(kernel, open.below_dim, open.step, end);
}

enum { MOST_ALIGNMENT = 256, DEEPEST_ALIGNMENT_SEARCH = 8 };

static int constant_alignment(int64_t value) {
    uint64_t bits = (uint64_t)value | MOST_ALIGNMENT;
    return (int)(bits & -bits);
}

static int dim_alignment(const IrKernel *kernel, int dim) {
    int alignment = 1;
    while (alignment < MOST_ALIGNMENT && dim_is_aligned(kernel, dim, 2 * alignment, 2 * alignment))
        alignment *= 2;
    return alignment;
}

/* A power of two divides a sum or a product even when that wraps. */
static int alignment_of(const IrKernel *kernel, const IrValue *value, int depth) {
    int64_t constant;
    const IrOp *op = value->op, *owner = value->block->owner;
    if (ir_constant_int(value, &constant))
        return constant_alignment(constant);
    if (ir_is(value, OP_PARAM))
        return dim_alignment(kernel, op->attr.param);
    if (depth == 0)
        return 1;
    if (!op && value->index == 0 && owner->code == OP_FOR) {
        int low = alignment_of(kernel, ir_operand(owner, 0), depth - 1);
        int step = alignment_of(kernel, ir_operand(owner, 2), depth - 1);
        return MIN(low, step);
    }
    if (op && op->code == OP_CONVERT && elem_is_integer(ir_operand(op, 0)->type.elem))
        return alignment_of(kernel, ir_operand(op, 0), depth - 1);
    if (!op || !ir_has(op, TRAIT_ELEMENTWISE) || op->operands.count != 2)
        return 1;
    int x = alignment_of(kernel, ir_operand(op, 0), depth - 1);
    int y = alignment_of(kernel, ir_operand(op, 1), depth - 1);
    if (op->code == OP_ASSUME)
        return op->attr.promise == PROMISE_MULTIPLE_OF ? MAX(x, y) : x;
    if (op->code == OP_MUL)
        return MIN(x * y, MOST_ALIGNMENT);
    bool keeps =
        op->code == OP_ADD || op->code == OP_SUB || op->code == OP_MIN || op->code == OP_MAX;
    return keeps ? MIN(x, y) : 1;
}

int facts_formula_alignment(const IrKernel *kernel, const Formula *formula) {
    if (formula->kind == FORMULA_INT)
        return constant_alignment(formula->value);
    if (formula->kind == FORMULA_NAME)
        return dim_alignment(kernel, params_find(&kernel->plan.params, formula->name));
    int x = facts_formula_alignment(kernel, formula->left),
        y = facts_formula_alignment(kernel, formula->right);
    if (formula->kind == FORMULA_MUL)
        return MIN(x * y, MOST_ALIGNMENT);
    return formula->kind == FORMULA_ADD || formula->kind == FORMULA_SUB ? MIN(x, y) : 1;
}

int facts_row_alignment(const IrKernel *kernel, int tensor) {
    const Param *param = &kernel->plan.params.items[tensor];
    int last = param->rank - 1, alignment = MOST_ALIGNMENT;
    if (!param->strides[0])
        return last > 0 ? facts_formula_alignment(kernel, param->extents[last]) : alignment;
    for (int axis = 0; axis < last; axis++) {
        int stride = facts_formula_alignment(kernel, param->strides[axis]);
        alignment = MIN(alignment, stride);
    }
    return param_has_dense_rows(param) ? alignment : 1;
}

int facts_window_alignment(const IrKernel *kernel, const IrOp *op) {
    IrWindow window = ir_window(op);
    int last = window.rank - 1;
    int alignment = facts_row_alignment(kernel, op->attr.param);
    const IrValue *edges[] = {window.origin[last], window.low[last], window.high[last]};
    for (int i = 0; i < (facts_axis_inside(kernel, op, last) ? 1 : 3); i++) {
        int edge = facts_alignment(kernel, edges[i]);
        alignment = MIN(alignment, edge);
    }
    return alignment;
}

int facts_alignment(const IrKernel *kernel, const IrValue *value) {
    return alignment_of(kernel, value, DEEPEST_ALIGNMENT_SEARCH);
}

bool facts_axis_whole(const IrKernel *kernel, const IrOp *op, int axis) {
    IrWindow window = ir_window(op);
    const Params *params = &kernel->plan.params;
    const Formula *extent = params->items[op->attr.param].extents[axis];
    int64_t high;
    if (!ir_is_zero(window.low[axis]))
        return false;
    if (extent->kind == FORMULA_NAME)
        return dim_of(window.high[axis]) == params_find(params, extent->name);
    return extent->kind == FORMULA_INT && ir_constant_int(window.high[axis], &high) &&
           high == extent->value;
}

static bool not_negative(const IrKernel *kernel, const IrValue *value, int depth) {
    int64_t constant;
    const IrOp *op = value->op;
    if (ir_constant_int(value, &constant))
        return constant >= 0;
    if (!op || depth == 0)
        return false;
    if (op->code == OP_PARAM)
        return kernel->plan.params.items[op->attr.param].kind == PARAM_DIM;
    if (op->operands.count != 2)
        return op->code == OP_BLOCK_ID || op->code == OP_GRID_DIM;
    bool x = not_negative(kernel, ir_operand(op, 0), depth - 1);
    bool y = not_negative(kernel, ir_operand(op, 1), depth - 1);
    switch (op->code) {
    case OP_ADD:
    case OP_MUL:
    case OP_DIV:
    case OP_MIN:
        return x && y;
    case OP_MAX:
    case OP_AND:
        return x || y;
    case OP_ASSUME:
        return x || (y && op->attr.promise == PROMISE_AT_LEAST);
    default:
        return x && (op->code == OP_REM || op->code == OP_SHR);
    }
}

bool facts_not_negative(const IrKernel *kernel, const IrValue *value) {
    return not_negative(kernel, value, DEEPEST_ALIGNMENT_SEARCH);
}
