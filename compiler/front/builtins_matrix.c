/* builtins_matrix.c: what is done to whole matrices, and their products. */
#include <inttypes.h>

#include "compiler/front/builtins.h"

static IrType matrix_type(ElemType elem, int64_t rows, int64_t columns) {
    return (IrType){elem, 2, {rows, columns}};
}

IrValue *matrix_argument(Lowering *l, const Call *call, int argument) {
    IrValue *tile = call->args[argument].ir;
    const IrType *type = &tile->type;
    IrType matrix = matrix_type(type->elem, type->rank > 1 ? type->extents[type->rank - 2] : 1,
                                type->extents[type->rank - 1]);
    IrType leading = *type;
    leading.rank = type->rank > 2 ? type->rank - 2 : 0;
    if (!extents_clash(ir_elements(&leading), 1))
        return ir_reshape(&l->b, tile, matrix);
    lower_misfit(l, FAULT_SHAPE, (Evidence){ir_elements(&leading)},
                 "%s wants a matrix, but %s has a leading axis whose extent is not 1%s",
                 call->builtin->name, value_describe(l, call->args[argument]),
                 starts_with(call->builtin->name, "dot") ? "; mma(a, b, 0) multiplies batches"
                                                         : "");
    return ir_zero(&l->b, matrix);
}

static bool is_vector(const Call *call, int argument) {
    return call->args[argument].ir->type.rank == 1;
}

static IrValue *transposed(Lowering *l, IrValue *matrix) {
    return ir_permute(&l->b, matrix, (int[]){1, 0});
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

static void check_inner_extents(Lowering *l, const Call *call, int64_t left, int64_t right) {
    if (extents_clash(left, right))
        lower_misfit(l, FAULT_SHAPE, (Evidence){left, right},
                     "%s cannot multiply %s by %s: the inner extents are %" PRId64 " and %" PRId64,
                     call->builtin->name, value_describe(l, call->args[0]),
                     value_describe(l, call->args[1]), left, right);
}

/* The variant is true for dot_t. As in NumPy, a vector is a row on the left and a column on the
 * right, and the product lacks the axis that this adds. */
static Value lower_dot(Lowering *l, const Call *call) {
    IrValue *x = matrix_argument(l, call, 0);
    IrValue *y = matrix_argument(l, call, 1);
    if (call->builtin->variant || is_vector(call, 1))
        y = transposed(l, y);
    check_inner_extents(l, call, x->type.extents[1], y->type.extents[0]);
    ElemType elem = product_type(x->type.elem, y->type.elem);
    IrType type = value_limit_size(l, matrix_type(elem, x->type.extents[0], y->type.extents[1]));
    IrType kept = {0};
    for (int axis = 0; axis < 2; axis++)
        if (!is_vector(call, axis))
            kept.extents[kept.rank++] = type.extents[axis];
    return value_ready(ir_reshape(&l->b, ir_dot(&l->b, x, y, ir_zero(&l->b, type)), kept));
}

/* The axes before a tile's last two. */
static IrType batch_of(const IrType *type) {
    IrType batch = {type->elem, type->rank - 2};
    for (int axis = 0; axis < batch.rank; axis++)
        batch.extents[axis] = type->extents[axis];
    return batch;
}

static IrType with_matrix(IrType batch, int64_t rows, int64_t columns) {
    batch.extents[batch.rank++] = rows;
    batch.extents[batch.rank++] = columns;
    return batch;
}

/* A tile as one matrix if that is all it has, and else as [n, rows, columns] for the batch. */
static IrValue *as_stack(Lowering *l, IrValue *tile, IrType batch) {
    IrType own = batch_of(&tile->type);
    int64_t rows = tile->type.extents[own.rank], columns = tile->type.extents[own.rank + 1];
    if (ir_elements(&own) == 1)
        return ir_reshape(&l->b, tile, matrix_type(own.elem, rows, columns));
    IrType whole = value_limit_size(l, with_matrix(batch, rows, columns));
    return ir_reshape(&l->b, value_fit(l, value_ready(tile), whole, "broadcast to"),
                      (IrType){.rank = 3, .extents = {ir_elements(&batch), rows, columns}});
}

static IrWindow layer_window(IrBuilder *b, IrValue *index) {
    return (IrWindow){.rank = 3, .origin = {index, ir_index(b, 0), ir_index(b, 0)}};
}

static IrValue *layer_of(IrBuilder *b, IrValue *stack, IrValue *index) {
    IrType layer = stack->type;
    if (layer.rank == 2)
        return stack;
    layer.extents[0] = 1;
    return ir_reshape(b, ir_extract(b, stack, layer_window(b, index), layer),
                      matrix_type(layer.elem, layer.extents[1], layer.extents[2]));
}

/* One product for each layer of `sums`, in a loop, so that the code does not grow with them. */
static IrValue *multiply_stacks(IrBuilder *b, IrValue *x, IrValue *y, IrValue *sums) {
    if (sums->type.rank == 2)
        return ir_dot(b, x, y, sums);
    IrType layer = sums->type;
    layer.extents[0] = 1;
    IrBlock *body = ir_block_new(b), *outer = ir_enter(b, body);
    IrValue *index = ir_block_arg(b, body, ir_scalar_type(ELEM_I64));
    IrValue *so_far = ir_block_arg(b, body, sums->type);
    IrValue *left = layer_of(b, x, index), *right = layer_of(b, y, index);
    IrValue *product = ir_reshape(b, ir_dot(b, left, right, layer_of(b, so_far, index)), layer);
    IrValue *next = ir_insert(b, so_far, layer_window(b, index), product);
    ir_terminate(b, OP_CONTINUE, &next, 1);
    ir_enter(b, outer);
    IrValue *zero = ir_index(b, 0), *count = ir_index(b, sums->type.extents[0]);
    return ir_result(ir_for(b, zero, count, ir_index(b, 1), &sums, 1, body));
}

/* The shape of a @ b, as NumPy's matmul has it. */
static IrType product_shape(Lowering *l, const Call *call) {
    const IrType *x = &call->args[0].ir->type, *y = &call->args[1].ir->type;
    Value batches[] = {value_ready(ir_zero(&l->b, batch_of(x))),
                       value_ready(ir_zero(&l->b, batch_of(y)))};
    check_inner_extents(l, call, x->extents[x->rank - 1], y->extents[y->rank - 2]);
    IrType shape = with_matrix(value_join_shapes(l, batches, 2), x->extents[x->rank - 2],
                               y->extents[y->rank - 1]);
    return value_limit_size(l, ir_with_elem(shape, product_type(x->elem, y->elem)));
}

/* c + a @ b, in the type of that sum. */
static Value lower_mma(Lowering *l, const Call *call) {
    IrBuilder *b = &l->b;
    for (int i = 0; i < 2; i++)
        if (is_vector(call, i))
            return builtin_refuse(l, call, i, "a matrix or a batch of them");
    IrType shape = product_shape(l, call), batch = batch_of(&shape);
    IrValue *zeros = ir_zero(b, shape);
    ElemType elem;
    if (!operands_type(l, value_ready(zeros), call->args[2], &elem))
        return (Value){0};
    builtin_point_at(l, call, 2);
    IrValue *start =
        value_fit(l, value_convert(l, call->args[2], elem), shape, "added to a product of");
    b->pos = call->expr->pos;

    IrValue *x = as_stack(l, call->args[0].ir, batch), *y = as_stack(l, call->args[1].ir, batch);
    IrValue *sums = as_stack(l, elem == shape.elem ? start : zeros, batch);
    Value product = value_ready(ir_reshape(b, multiply_stacks(b, x, y, sums), shape));
    return elem == shape.elem ? product
                              : operator_binary(l, FORMULA_ADD, value_ready(start), product);
}

const Builtin matrix_builtins[] = {
    {"tril", "t", "t", lower_tril},
    {"transpose", "t", "t", lower_transpose},
    {"flat", "t", "t", lower_flat},
    {"dot", "tt", "a, b", lower_dot, false},
    {"dot_t", "tt", "a, b", lower_dot, true},
    {"mma", "tte", "a, b, c", lower_mma},
    {0},
};
