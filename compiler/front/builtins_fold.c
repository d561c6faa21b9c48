/* builtins_fold.c: reductions and scans. */
#include <math.h>

#include "compiler/front/builtins.h"
#include "compiler/ir/fold.h"

typedef enum Fold {
    FOLD_SUM,
    FOLD_PROD,
    FOLD_MIN,
    FOLD_MAX,
    FOLD_MEAN,
    FOLD_ALL,
    FOLD_ANY,
    FOLD_XOR
} Fold;

static const Opcode fold_codes[] = {
    [FOLD_SUM] = OP_ADD,  [FOLD_PROD] = OP_MUL, [FOLD_MIN] = OP_MIN, [FOLD_MAX] = OP_MAX,
    [FOLD_MEAN] = OP_ADD, [FOLD_ALL] = OP_AND,  [FOLD_ANY] = OP_OR,  [FOLD_XOR] = OP_XOR,
};

/* Narrow floats are summed in f32, and integers in 64 bits as NumPy has it. */
static ElemType working_type(Fold fold, ElemType elem) {
    if (fold == FOLD_ALL || fold == FOLD_ANY)
        return ELEM_BOOL;
    if (elem_bytes(elem) == 8 || (fold_codes[fold] != OP_ADD && fold != FOLD_PROD))
        return elem;
    return elem_is_float(elem) ? ELEM_F32 : ELEM_I64;
}

/* NaN loses to every number, so it is the identity of min and max. */
static IrValue *identity_of(IrBuilder *b, Fold fold, ElemType elem) {
    if (fold != FOLD_MIN && fold != FOLD_MAX)
        return ir_convert(b, ir_index(b, fold == FOLD_PROD || fold == FOLD_ALL), elem);
    if (elem_is_float(elem))
        return ir_const(b, elem, (Scalar){.f = NAN});
    return ir_const(b, elem, fold == FOLD_MIN ? scalar_highest(elem) : scalar_lowest(elem));
}

static IrValue *reduce_axis(IrBuilder *b, Fold fold, IrValue *tile, int axis) {
    ElemType elem = working_type(fold, tile->type.elem);
    tile = ir_convert(b, tile, elem);
    IrValue *identity = identity_of(b, fold, elem);
    return ir_reduce(b, tile, axis, identity, ir_combiner(b, fold_codes[fold], elem));
}

static IrValue *running_sums(IrBuilder *b, IrValue *tile, int axis, bool reverse) {
    ElemType elem = working_type(FOLD_SUM, tile->type.elem);
    tile = ir_convert(b, tile, elem);
    IrValue *zero = identity_of(b, FOLD_SUM, elem);
    return ir_scan(b, tile, axis, reverse, zero, ir_combiner(b, OP_ADD, elem));
}

/* Rows and columns. */

/* One result for each row, in the rank of the argument if that is 1. */
static Value per_row(Lowering *l, const Call *call, IrValue *column) {
    IrType single = {.rank = 1, .extents = {1}};
    return value_ready(call->args[0].ir->type.rank == 1 ? ir_reshape(&l->b, column, single)
                                                        : column);
}

static Value lower_row_fold(Lowering *l, const Call *call) {
    return per_row(l, call,
                   reduce_axis(&l->b, call->builtin->variant, matrix_argument(l, call, 0), 1));
}

/* The least column that holds the maximum. A row of NaNs has none, and gives 0. */
static Value lower_rowargmax(Lowering *l, const Call *call) {
    IrBuilder *b = &l->b;
    IrValue *matrix = matrix_argument(l, call, 0);
    IrValue *maxima = ir_broadcast(b, reduce_axis(b, FOLD_MAX, matrix, 1), matrix->type);
    IrValue *is_maximum = ir_binary(b, OP_EQ, matrix, maxima);
    IrValue *none = identity_of(b, FOLD_MIN, ELEM_I32), *zero = ir_const(b, ELEM_I32, (Scalar){0});
    IrValue *columns = ir_select(b, is_maximum, ir_iota(b, matrix->type, 1), none);
    IrValue *first = reduce_axis(b, FOLD_MIN, columns, 1);
    return per_row(l, call, ir_select(b, ir_binary(b, OP_EQ, first, none), zero, first));
}

static Value lower_cumsum(Lowering *l, const Call *call) {
    IrValue *tile = call->args[0].ir;
    tile = tile->type.rank == 1 ? tile : matrix_argument(l, call, 0);
    return value_ready(running_sums(&l->b, tile, 0, false));
}

/* Any axes. */

/* A bit for each axis that the arguments after the first name; for all if there are none. */
static unsigned named_axes(Lowering *l, const Call *call) {
    int rank = call->args[0].ir->type.rank;
    unsigned axes = call->count > 1 ? 0 : (1u << rank) - 1;
    for (int i = 1; i < call->count; i++) {
        int axis = builtin_axis_argument(l, call, i, rank);
        if (axes & 1u << axis) {
            builtin_point_at(l, call, i);
            lower_misfit(l, FAULT_SHAPE, (Evidence){axis}, "axis %d is named twice", axis);
        }
        axes |= 1u << axis;
    }
    l->b.pos = call->expr->pos;
    return axes;
}

/* Takes away the axes that have been reduced, unless the call keeps them. */
static IrValue *drop_axes(Lowering *l, const Call *call, IrValue *reduced, unsigned axes) {
    IrType rest = {0};
    for (int axis = 0; axis < reduced->type.rank; axis++)
        if (!(axes & 1u << axis) || option_number(call, OPTION_KEEP, false))
            rest.extents[rest.rank++] = reduced->type.extents[axis];
    return ir_reshape(&l->b, reduced, rest);
}

static Value lower_reduction(Lowering *l, const Call *call) {
    IrBuilder *b = &l->b;
    Fold fold = call->builtin->variant;
    IrValue *tile = call->args[0].ir;
    if (fold == FOLD_XOR && elem_is_float(tile->type.elem))
        return builtin_refuse(l, call, 0, "a tile of integers or bools");
    unsigned axes = named_axes(l, call);
    int64_t count = 1;
    tile = ir_convert(b, tile, working_type(fold, tile->type.elem));
    for (int axis = 0; axis < tile->type.rank; axis++) {
        if (axes & 1u << axis && tile->type.extents[axis] != 1) {
            count *= tile->type.extents[axis];
            tile = reduce_axis(b, fold, tile, axis);
        }
    }
    Value result = value_ready(drop_axes(l, call, tile, axes));
    if (fold != FOLD_MEAN)
        return result;
    return operator_binary(l, FORMULA_DIV, result,
                           value_literal(ELEM_F64, (Scalar){.f = (double)count}));
}

static Value lower_scan_sum(Lowering *l, const Call *call) {
    IrValue *tile = call->args[0].ir;
    int axis = builtin_axis_argument(l, call, 1, tile->type.rank);
    return value_ready(running_sums(&l->b, tile, axis, option_number(call, OPTION_REVERSE, false)));
}

/* Any fn. */

enum { MOST_COMBINER_OPS = 2000 }; /* a fold may build them some thirty times */

static bool only_computes(const IrBlock *region) {
    vec_each (op, &region->ops) {
        /* A constant is only here if the kernel has returned already. */
        bool is_leaf = ir_has(*op, TRAIT_PURE) && (*op)->operands.count == 0;
        if ((!is_leaf && !ir_has(*op, TRAIT_ELEMENTWISE)) || ir_result(*op)->type.rank > 0)
            return false;
    }
    return true;
}

/* The region that applies the call's last argument to two elements. NULL after a fault. */
static IrBlock *build_combiner(Lowering *l, const Call *call, ElemType elem) {
    IrBuilder *b = &l->b;
    Value function = call->args[3];
    IrValues before = variables_save(l, l->variables.count);
    IrBlock *region = ir_block_new(b), *outer = ir_enter(b, region);
    Value elements[2];
    for (int i = 0; i < 2; i++)
        elements[i] = value_ready(ir_block_arg(b, region, ir_scalar_type(elem)));
    bool was_in_combiner = l->in_combiner;
    l->in_combiner = true;
    builtin_point_at(l, call, 3);
    Value combined = value_read(l, function_apply(l, function, elements, 2));
    combined = value_convert(l, combined, elem);
    l->in_combiner = was_in_combiner;
    if (combined.kind != VALUE_BROKEN &&
        (value_is_tile(combined) || !only_computes(region) || variables_differ(l, &before)))
        combined =
            lower_fail(l,
                       "'%s' must only compute one scalar from two: the fn of %s has no tiles, "
                       "tensors, loops or effects, and `if` only as a value",
                       function.function, call->builtin->name);
    else if (combined.kind != VALUE_BROKEN && region->ops.count > MOST_COMBINER_OPS)
        combined = lower_fail(l, "the fn of %s has at most %d operations", call->builtin->name,
                              MOST_COMBINER_OPS);
    if (combined.kind != VALUE_BROKEN)
        ir_terminate(b, OP_YIELD, &combined.ir, 1);
    ir_enter(b, outer);
    variables_restore(l, &before);
    b->pos = call->expr->pos;
    return combined.kind != VALUE_BROKEN ? region : NULL;
}

/* The variant is the op. */
static Value lower_general_fold(Lowering *l, const Call *call) {
    IrBuilder *b = &l->b;
    IrValue *tile = call->args[0].ir;
    ElemType elem = elem_is_narrow_float(tile->type.elem) ? ELEM_F32 : tile->type.elem;
    int axis = builtin_axis_argument(l, call, 1, tile->type.rank);
    tile = ir_convert(b, tile, elem);
    IrValue *init = value_convert(l, call->args[2], elem).ir;
    IrBlock *combiner = build_combiner(l, call, elem);
    if (!combiner)
        return (Value){0};
    if (call->builtin->variant == OP_SCAN)
        return value_ready(ir_scan_from(b, tile, axis, option_number(call, OPTION_REVERSE, false),
                                        init, combiner));
    return value_ready(
        drop_axes(l, call, ir_reduce_from(b, tile, axis, init, combiner), 1u << axis));
}

#define REDUCTION(name, fold) {name, "tc*", "t, axis...", lower_reduction, fold, TAKES(KEEP)}

const Builtin fold_builtins[] = {
    {"rowsum", "t", "t", lower_row_fold, FOLD_SUM},
    {"rowmax", "t", "t", lower_row_fold, FOLD_MAX},
    {"rowargmax", "t", "t", lower_rowargmax},
    {"cumsum", "t", "t", lower_cumsum},
    REDUCTION("reduce_sum", FOLD_SUM),
    REDUCTION("reduce_prod", FOLD_PROD),
    REDUCTION("reduce_min", FOLD_MIN),
    REDUCTION("reduce_max", FOLD_MAX),
    REDUCTION("reduce_mean", FOLD_MEAN),
    REDUCTION("reduce_all", FOLD_ALL),
    REDUCTION("reduce_any", FOLD_ANY),
    REDUCTION("reduce_xor", FOLD_XOR),
    {"reduce", "tcsf", "t, axis, init, f", lower_general_fold, OP_REDUCE, TAKES(KEEP)},
    {"scan_sum", "tc", "t, axis", lower_scan_sum, 0, TAKES(REVERSE)},
    {"scan", "tcsf", "t, axis, init, f", lower_general_fold, OP_SCAN, TAKES(REVERSE)},
    {0},
};
