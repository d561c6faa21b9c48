/* view.c: subscripts, and reading and writing the parts that they pick. */
#include <inttypes.h>

#include "compiler/front/lower.h"
#include "compiler/ir/affine.h"

/* Any run-time number serves for an open extent. */
static IrValue *tile_extent(Lowering *l, const Symbol *tile, int axis) {
    int64_t extent = tile->value.ir->type.extents[axis];
    return extent == EXTENT_OPEN ? ir_grid_dim(&l->b, 0) : ir_index(&l->b, extent);
}

static const View *whole_view(Lowering *l, View view) {
    IrBuilder *b = &l->b;
    for (int axis = 0; axis < view.rank; axis++) {
        IrValue *extent =
            view.tile ? tile_extent(l, view.tile, axis) : ir_extent(b, view.tensor, axis);
        view.axes[axis] = (ViewAxis){.extent = extent, .origin = ir_index(b, 0), .length = extent};
    }
    return arena_copy(l->arena, &view, sizeof view);
}

const View *view_of_tensor(Lowering *l, int tensor) {
    const Param *param = &l->b.kernel->plan.params.items[tensor];
    return whole_view(l, (View){.tensor = tensor, .elem = param->type, .rank = param->rank});
}

const View *view_of_expr(Lowering *l, const Expr *expr) {
    Value value = lower_expression(l, expr);
    if (value.kind == VALUE_VIEW)
        return value.view;
    l->b.pos = expr_start(expr);
    IrValue *tile = value_force(l, value);
    if (tile && tile->type.rank == 0)
        lower_fail(l, "only a tensor or a tile can be indexed, not %s", value_describe(l, value));
    if (!tile || tile->type.rank == 0)
        return NULL;
    Symbol *symbol = expr->kind == EXPR_NAME && value.kind == VALUE_READY
                         ? scope_find(l, expr)
                         : scope_new_symbol(l, value_ready(tile), "a computed value");
    return whole_view(l, (View){.tile = symbol, .elem = tile->type.elem, .rank = tile->type.rank});
}

/* For `i : min(i + 8, N)` and `i :+ min(8, N - i)`; otherwise NULL. `limit` is the second part. */
static const char *advise_on_min(Lowering *l, const Expr *subscript, IrValue *start,
                                 const IrValue *limit) {
    const Expr *first = subscript->operands.items[0];
    for (int i = 0; i < 2 && ir_is(limit, OP_MIN); i++) {
        IrValue *side = ir_operand(limit->op, i);
        int64_t length;
        if (ir_constant_int(subscript->kind == EXPR_SPAN ? side : distance_between(l, start, side),
                            &length))
            return arena_format(l->arena,
                                "; write '%s :+ %" PRId64
                                "', since past an edge a read gives 0 and a write is dropped",
                                first && first->kind == EXPR_NAME ? first->name : "start", length);
    }
    return NULL;
}

/* A subscript's origin and length, counted within an axis of `whole` elements. */
static ViewAxis lower_subscript(Lowering *l, const Expr *subscript, IrValue *whole) {
    IrBuilder *b = &l->b;
    ViewAxis part = {.pos = expr_start(subscript)};
    if (subscript->kind != EXPR_SPAN && subscript->kind != EXPR_RANGE) {
        part.origin = lower_index(l, subscript, "an index");
        part.length = ir_index(b, 1);
        return part;
    }
    const Expr *first = subscript->operands.items[0], *second = subscript->operands.items[1];
    IrValue *start = first ? lower_integer(l, first, "a slice's start") : ir_index(b, 0);
    IrValue *other = !second                        ? whole
                     : subscript->kind == EXPR_SPAN ? lower_integer(l, second, "a slice's length")
                                                    : lower_integer(l, second, "a slice's end");
    part.origin = start ? ir_convert(b, start, ELEM_I64) : ir_index(b, 0);
    part.length = !start || !other               ? ir_index(b, 1)
                  : subscript->kind == EXPR_SPAN ? ir_convert(b, other, ELEM_I64)
                                                 : distance_between(l, start, other);
    part.advice = start && other && second ? advise_on_min(l, subscript, start, other) : NULL;
    return part;
}

/* Tightens a bound, and keeps it within the source. */
static IrValue *tighten(Lowering *l, Opcode code, IrValue *bound, IrValue *limit, IrValue *extent) {
    IrBuilder *b = &l->b;
    limit = ir_binary(b, OP_MIN, ir_binary(b, OP_MAX, limit, ir_index(b, 0)), extent);
    return bound ? ir_binary(b, code, bound, limit) : limit;
}

bool view_axis_is_whole(const ViewAxis *axis) {
    return ir_is_zero(axis->origin) && axis->length == axis->extent;
}

/* An axis limits a part of it on each side where the part may stick out, and the source does not
 * end there anyway. */
static void limit_part(Lowering *l, ViewAxis *axis, ViewAxis part) {
    IrBuilder *b = &l->b;
    IrValue *extent = axis->extent;
    int64_t start, spare;
    bool starts_inside = ir_constant_int(part.origin, &start) && start >= 0;
    if (!starts_inside && !ir_is_zero(axis->origin))
        axis->low = tighten(l, OP_MAX, axis->low, axis->origin, extent);

    IrValue *end = ir_binary(b, OP_ADD, axis->origin, axis->length);
    IrValue *part_end = ir_binary(b, OP_ADD, part.origin, part.length);
    bool ends_inside = affine_difference(axis->length, part_end, &spare) && spare >= 0;
    if (!ends_inside && !(affine_difference(end, extent, &spare) && spare >= 0))
        axis->high = tighten(l, OP_MIN, axis->high, end, extent);
}

static void narrow(Lowering *l, ViewAxis *axis, ViewAxis part) {
    if (!view_axis_is_whole(axis))
        limit_part(l, axis, part);
    axis->origin = ir_binary(&l->b, OP_ADD, axis->origin, part.origin);
    axis->length = part.length;
    axis->pos = part.pos;
    axis->advice = part.advice;
}

const Subscript *view_add_subscript(Lowering *l, const View *view, int axis, IrValue *start) {
    const Subscript *earlier = view->subscripts;
    if (ir_is(start, OP_CONST) || start->type.rank > 0)
        return earlier;
    const ViewAxis *indexed = &view->axes[axis];
    Subscript added = {start, indexed->length, indexed->extent,
                       !view_axis_is_whole(indexed) || (earlier && earlier->nested), earlier};
    return arena_copy(l->arena, &added, sizeof added);
}

const View *view_of_index(Lowering *l, const Expr *index) {
    const View *base = view_of_expr(l, index->operands.items[0]);
    int count = index->operands.count - 1;
    if (base && count > base->rank) {
        l->b.pos = expr_start(index->operands.items[1 + base->rank]);
        lower_fail(l, "there are %d subscripts for a %s of rank %d", count,
                   base->tile ? "tile" : "tensor", base->rank);
        base = NULL;
    }
    View *view = base ? arena_copy(l->arena, base, sizeof *base) : NULL;
    int n_points = 0;
    for (int i = 0; i < count; i++) {
        const Expr *subscript = index->operands.items[1 + i];
        ViewAxis part =
            lower_subscript(l, subscript, view ? view->axes[i].length : ir_index(&l->b, 1));
        n_points += subscript->kind != EXPR_SPAN && subscript->kind != EXPR_RANGE;
        if (!view)
            continue;
        view->subscripts = view_add_subscript(l, view, i, part.origin);
        narrow(l, &view->axes[i], part);
    }
    if (view)
        view->is_element = n_points == view->rank;
    l->b.pos = index->pos;
    return view;
}

int64_t view_extent(Lowering *l, const View *view, int axis) {
    const ViewAxis *part = &view->axes[axis];
    SourcePos pos = l->b.pos;
    if (part->pos.line > 0)
        l->b.pos = part->pos;
    int64_t extent = lower_extent(l, part->length, "a slice's length", part->advice);
    l->b.pos = pos;
    return extent;
}

IrType view_type(Lowering *l, const View *view) {
    IrType type = {.elem = view->elem, .rank = view->is_element ? 0 : view->rank};
    for (int axis = 0; axis < type.rank; axis++)
        type.extents[axis] = view_extent(l, view, axis);
    return value_limit_size(l, type);
}

IrWindow view_window(const View *view) {
    IrWindow window = {.rank = view->rank};
    for (int axis = 0; axis < view->rank; axis++) {
        window.origin[axis] = view->axes[axis].origin;
        window.low[axis] = view->axes[axis].low;
        window.high[axis] = view->axes[axis].high;
    }
    return window;
}

IrValue *view_load(Lowering *l, const View *view) {
    IrType type = view_type(l, view);
    int first_op = l->b.kernel->n_ops;
    IrValue *part;
    if (view->tile) {
        part = ir_extract(&l->b, view->tile->value.ir, view_window(view), type);
    } else {
        Footprint *footprint = &l->attempt->footprint;
        footprint->read[view->tensor] = true;
        footprint->loads_in_loop |= l->n_for_loops > 0 && !view->is_element;
        part = ir_load(&l->b, view->tensor, view_window(view), type);
    }
    grid_attach(l, first_op, view->subscripts);
    return part;
}

void view_store(Lowering *l, const View *view, Value value) {
    IrValue *part = value_assignable(l, value, view_type(l, view));
    int first_op = l->b.kernel->n_ops;
    Symbol *tile = view->tile;
    if (!tile) {
        l->attempt->footprint.written[view->tensor] = true;
        ir_store(&l->b, view->tensor, view_window(view), part);
    } else if (tile->fixed_as) {
        lower_fail(l, "this tile is %s and cannot be changed; 'var' makes a copy that can",
                   tile->fixed_as);
    } else {
        tile->value.ir = ir_insert(&l->b, tile->value.ir, view_window(view), part);
    }
    grid_attach(l, first_op, view->subscripts);
}
