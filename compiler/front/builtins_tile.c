/* builtins_tile.c: reductions, scans, rearrangements and matrix products. */
#include <inttypes.h>
#include <math.h>

#include "compiler/front/builtins.h"

static IrType matrix_type(ElemType elem, int64_t rows, int64_t columns) {
    return (IrType){elem, 2, {rows, columns}};
}

/* An argument with its leading axes of extent 1 taken off. A tile of rank 1 is one row. */
static IrValue *matrix_argument(Lowering *l, const Call *call, int argument) {
    IrValue *tile = call->args[argument].ir;
    const IrType *type = &tile->type;
    IrType matrix = matrix_type(type->elem, type->rank > 1 ? type->extents[type->rank - 2] : 1,
                                type->extents[type->rank - 1]);
    IrType leading = *type;
    leading.rank = type->rank > 2 ? type->rank - 2 : 0;
    if (!extents_clash(ir_elements(&leading), 1))
        return ir_reshape(&l->b, tile, matrix);
    lower_misfit(l, FAULT_SHAPE, (Evidence){ir_elements(&leading)},
                 "%s wants a matrix, but %s has a leading axis whose extent is not 1",
                 call->builtin->name, value_describe(l, call->args[argument]));
    return ir_zero(&l->b, matrix);
}

static bool is_vector(const Call *call, int argument) {
    return call->args[argument].ir->type.rank == 1;
}

/* One result for each row, in the rank of the argument if that is 1. */
static Value per_row(Lowering *l, const Call *call, IrValue *column) {
    IrType single = {.rank = 1, .extents = {1}};
    return value_ready(is_vector(call, 0) ? ir_reshape(&l->b, column, single) : column);
}

static IrValue *transposed(Lowering *l, IrValue *matrix) {
    return ir_permute(&l->b, matrix, (int[]){1, 0});
}

/* Narrow floats are summed in f32, and integers in 64 bits as NumPy has it. */
static IrValue *widen_for_sum(Lowering *l, IrValue *x) {
    ElemType elem = x->type.elem;
    if (elem_bytes(elem) == 8)
        return x;
    return ir_convert(&l->b, x, elem_is_float(elem) ? ELEM_F32 : ELEM_I64);
}

static IrValue *reduce_rows(Lowering *l, IrValue *matrix, Opcode code, Scalar identity) {
    ElemType elem = matrix->type.elem;
    IrValue *start = ir_const(&l->b, elem, identity);
    return ir_reduce(&l->b, matrix, 1, start, ir_combiner(&l->b, code, elem));
}

/* NaN loses to every number, so it is the identity. */
static IrValue *row_maxima(Lowering *l, IrValue *matrix) {
    ElemType elem = matrix->type.elem;
    return reduce_rows(l, matrix, OP_MAX,
                       elem_is_float(elem) ? (Scalar){.f = NAN} : scalar_lowest(elem));
}

static Value lower_rowsum(Lowering *l, const Call *call) {
    IrValue *matrix = widen_for_sum(l, matrix_argument(l, call, 0));
    return per_row(l, call, reduce_rows(l, matrix, OP_ADD, (Scalar){0}));
}

static Value lower_rowmax(Lowering *l, const Call *call) {
    return per_row(l, call, row_maxima(l, matrix_argument(l, call, 0)));
}

/* The least column that holds the maximum. A row of NaNs has none, and gives 0. */
static Value lower_rowargmax(Lowering *l, const Call *call) {
    IrBuilder *b = &l->b;
    IrValue *matrix = matrix_argument(l, call, 0);
    IrValue *maxima = ir_broadcast(b, row_maxima(l, matrix), matrix->type);
    IrValue *is_maximum = ir_binary(b, OP_EQ, matrix, maxima);
    Scalar past = scalar_highest(ELEM_I32);
    IrValue *none = ir_const(b, ELEM_I32, past), *zero = ir_const(b, ELEM_I32, (Scalar){0});
    IrValue *columns = ir_select(b, is_maximum, ir_iota(b, matrix->type, 1), none);
    IrValue *first = reduce_rows(l, columns, OP_MIN, past);
    return per_row(l, call, ir_select(b, ir_binary(b, OP_EQ, first, none), zero, first));
}

static Value lower_cumsum(Lowering *l, const Call *call) {
    IrBuilder *b = &l->b;
    IrValue *tile = call->args[0].ir;
    tile = widen_for_sum(l, is_vector(call, 0) ? tile : matrix_argument(l, call, 0));
    IrValue *zero = ir_const(b, tile->type.elem, (Scalar){0});
    return value_ready(ir_scan(b, tile, 0, false, zero, ir_combiner(b, OP_ADD, tile->type.elem)));
}

/* As in NumPy, a vector stands for every row of a square. */
static Value lower_tril(Lowering *l, const Call *call) {
    IrBuilder *b = &l->b;
    IrValue *matrix = matrix_argument(l, call, 0);
    if (is_vector(call, 0)) {
        int64_t side = matrix->type.extents[1];
        matrix = ir_broadcast(b, matrix,
                              value_limit_size(l, matrix_type(matrix->type.elem, side, side)));
    }
    IrValue *row = ir_iota(b, matrix->type, 0), *column = ir_iota(b, matrix->type, 1);
    IrValue *kept = ir_binary(b, OP_LE, column, row);
    return value_ready(ir_select(b, kept, matrix, ir_zero(b, matrix->type)));
}

static Value lower_transpose(Lowering *l, const Call *call) {
    return is_vector(call, 0) ? call->args[0]
                              : value_ready(transposed(l, matrix_argument(l, call, 0)));
}

static Value lower_flat(Lowering *l, const Call *call) {
    IrValue *tile = call->args[0].ir;
    IrType row = matrix_type(tile->type.elem, 1, ir_elements(&tile->type));
    return value_ready(ir_reshape(&l->b, tile, row));
}

static ElemType product_type(ElemType a, ElemType b) {
    if (elem_is_float(a) || elem_is_float(b))
        return a == ELEM_F64 || b == ELEM_F64 ? ELEM_F64 : ELEM_F32;
    bool is_wide = elem_bytes(a) == 8 || elem_bytes(b) == 8 || a == ELEM_U32 || b == ELEM_U32;
    return is_wide ? ELEM_I64 : ELEM_I32;
}

/* The variant is true for dot_t. As in NumPy, a vector is a row on the left and a column on the
 * right, and the product lacks the axis that this adds. */
static Value lower_dot(Lowering *l, const Call *call) {
    IrValue *x = matrix_argument(l, call, 0);
    IrValue *y = matrix_argument(l, call, 1);
    if (call->builtin->variant || is_vector(call, 1))
        y = transposed(l, y);
    Evidence inner = {x->type.extents[1], y->type.extents[0]};
    if (extents_clash(inner.found, inner.wanted))
        lower_misfit(l, FAULT_SHAPE, inner,
                     "%s cannot multiply %s by %s: the inner extents are %" PRId64 " and %" PRId64,
                     call->builtin->name, value_describe(l, call->args[0]),
                     value_describe(l, call->args[1]), inner.found, inner.wanted);
    ElemType elem = product_type(x->type.elem, y->type.elem);
    IrType type = value_limit_size(l, matrix_type(elem, x->type.extents[0], y->type.extents[1]));
    IrType kept = {0};
    for (int axis = 0; axis < 2; axis++)
        if (!is_vector(call, axis))
            kept.extents[kept.rank++] = type.extents[axis];
    return value_ready(ir_reshape(&l->b, ir_dot(&l->b, x, y, ir_zero(&l->b, type)), kept));
}

const Builtin tile_builtins[] = {
    {"rowsum", "t", "t", lower_rowsum},       {"rowmax", "t", "t", lower_rowmax},
    {"rowargmax", "t", "t", lower_rowargmax}, {"cumsum", "t", "t", lower_cumsum},
    {"tril", "t", "t", lower_tril},           {"transpose", "t", "t", lower_transpose},
    {"flat", "t", "t", lower_flat},           {"dot", "tt", "a, b", lower_dot, false},
    {"dot_t", "tt", "a, b", lower_dot, true}, {0},
};
