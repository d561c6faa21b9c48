/* builtins_shape.c: the same elements in another shape. */
#include <inttypes.h>

#include "compiler/front/builtins.h"

/* Reads extents from argument `first` on. If `ret_free` is given, one of them may be -1: it then
 * gets its axis, and the shape has 1 there. False after a firm fault. */
static bool read_shape(Lowering *l, const Call *call, int first, int *ret_free, IrType *ret_shape) {
    IrType shape = {0};
    if (call->count - first > MAX_RANK) {
        builtin_point_at(l, call, first + MAX_RANK);
        lower_fail(l, "a tile has at most %d extents, not %d", MAX_RANK, call->count - first);
        return false;
    }
    for (int i = first; i < call->count; i++) {
        if (!elem_is_integer(call->args[i].elem)) {
            builtin_refuse(l, call, i, "an integer");
            return false;
        }
        builtin_point_at(l, call, i);
        IrValue *length = value_convert(l, call->args[i], ELEM_I64).ir;
        int64_t number = 0;
        bool is_free =
            ret_free && *ret_free < 0 && ir_constant_int(length, &number) && number == -1;
        if (is_free)
            *ret_free = shape.rank;
        shape.extents[shape.rank++] =
            is_free ? 1 : lower_extent(l, length, "a tile's extent", NULL);
    }
    l->b.pos = call->expr->pos;
    *ret_shape = value_limit_size(l, shape);
    return true;
}

static Value lower_reshape(Lowering *l, const Call *call) {
    IrValue *x = value_force(l, call->args[0]);
    int free_axis = -1;
    IrType shape;
    if (!x || !read_shape(l, call, 1, &free_axis, &shape))
        return (Value){0};
    int64_t count = ir_elements(&x->type), given = ir_elements(&shape);
    if (free_axis >= 0 && (given == EXTENT_OPEN || count % given == 0))
        shape.extents[free_axis] = given == EXTENT_OPEN ? EXTENT_OPEN : count / given;
    if (!extents_clash(count, ir_elements(&shape)))
        return value_ready(ir_reshape(&l->b, x, shape));
    lower_misfit(l, FAULT_SHAPE, (Evidence){count, given},
                 "reshape keeps all %" PRId64
                 " elements of %s, but the extents given multiply to %" PRId64,
                 count, value_describe(l, value_ready(x)), given);
    return value_ready(ir_zero(&l->b, ir_with_elem(shape, x->type.elem)));
}

static Value lower_broadcast(Lowering *l, const Call *call) {
    IrType shape;
    if (!read_shape(l, call, 1, NULL, &shape))
        return (Value){0};
    return value_ready(value_fit(l, call->args[0], shape, "broadcast to"));
}

static Value lower_permute(Lowering *l, const Call *call) {
    IrValue *tile = call->args[0].ir;
    int rank = tile->type.rank, axes[MAX_RANK] = {0};
    if (call->count - 1 != rank) {
        lower_misfit(l, FAULT_SHAPE, (Evidence){call->count - 1, rank},
                     "permute of %s takes %d axes, not %d", value_describe(l, call->args[0]), rank,
                     call->count - 1);
        return call->args[0];
    }
    unsigned seen = 0;
    for (int i = 0; i < rank; i++) {
        axes[i] = builtin_axis_argument(l, call, 1 + i, rank);
        if (seen & 1u << axes[i]) {
            builtin_point_at(l, call, 1 + i);
            lower_misfit(l, FAULT_SHAPE, (Evidence){axes[i]},
                         "axis %d is named twice; permute takes each axis once", axes[i]);
            return call->args[0];
        }
        seen |= 1u << axes[i];
    }
    return value_ready(ir_permute(&l->b, tile, axes));
}

static bool differ_only_on(const IrType *a, const IrType *b, int axis, Evidence *ret_clash) {
    *ret_clash = (Evidence){a->rank, b->rank};
    for (int i = 0; a->rank == b->rank && i < a->rank; i++) {
        *ret_clash = (Evidence){a->extents[i], b->extents[i]};
        if (i != axis && extents_clash(a->extents[i], b->extents[i]))
            return false;
    }
    return a->rank == b->rank;
}

static Value lower_cat(Lowering *l, const Call *call) {
    IrBuilder *b = &l->b;
    Value parts[] = {call->args[0], call->args[1]};
    if (!operands_unify(l, &parts[0], &parts[1]))
        return (Value){0};
    IrType shape = parts[0].ir->type, second = parts[1].ir->type;
    int axis = builtin_axis_argument(l, call, 2, shape.rank);
    Evidence clash;
    if (!differ_only_on(&shape, &second, axis, &clash)) {
        lower_misfit(l, FAULT_SHAPE, clash,
                     "cat needs shapes that differ only on axis %d, not %s and %s", axis,
                     shape_describe(l, &shape), shape_describe(l, &second));
        return parts[0];
    }
    int64_t starts[] = {0, shape.extents[axis]};
    bool is_open = shape.extents[axis] == EXTENT_OPEN || second.extents[axis] == EXTENT_OPEN;
    shape.extents[axis] = is_open ? EXTENT_OPEN : starts[1] + second.extents[axis];
    IrValue *whole = ir_zero(b, value_limit_size(l, shape));
    for (int part = 0; part < 2; part++) {
        IrWindow window = {.rank = shape.rank};
        for (int i = 0; i < shape.rank; i++)
            window.origin[i] = ir_index(b, i == axis ? starts[part] : 0);
        whole = ir_insert(b, whole, window, parts[part].ir);
    }
    return value_ready(whole);
}

static Value lower_arange(Lowering *l, const Call *call) {
    IrType shape;
    return read_shape(l, call, 0, NULL, &shape) ? value_ready(ir_iota(&l->b, shape, 0))
                                                : (Value){0};
}

static Value lower_dim(Lowering *l, const Call *call) {
    const View *view = call->args[0].view;
    return value_ready(view->axes[builtin_axis_argument(l, call, 1, view->rank)].length);
}

const Builtin shape_builtins[] = {
    {"reshape", "es*", "t, extent...", lower_reshape},
    {"broadcast", "es*", "t, extent...", lower_broadcast},
    {"permute", "tc*", "t, axis...", lower_permute},
    {"cat", "ttc", "a, b, axis", lower_cat},
    {"arange", "s", "n", lower_arange},
    {"dim", "vc", "t, axis", lower_dim},
    {0},
};
