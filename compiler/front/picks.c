/* picks.c: gathers, scatters and atomics, as indices and masks in the source's coordinates. */
#include "compiler/front/lower.h"

Picks picks_all(Lowering *l, const View *view) {
    IrType shape = view_type(l, view);
    return (Picks){PICK_ALL, view, .shape = shape, shape};
}

Picks picks_in_row(const View *view, IrValue *indices) {
    IrType shape = ir_with_elem(indices->type, view->elem);
    return (Picks){PICK_IN_ROW, view, view->rank - 1, indices, shape, shape};
}

/* As NumPy's take(): the axes of the indices stand in place of `axis`. */
Picks picks_slices(Lowering *l, const View *view, int axis, IrValue *indices) {
    IrType compact = {view->elem, view->rank}, shape = {view->elem};
    for (int i = 0; i < view->rank; i++) {
        compact.extents[i] = i == axis ? ir_elements(&indices->type) : view_extent(l, view, i);
        for (int part = 0; i == axis && part < indices->type.rank; part++)
            shape.extents[shape.rank++] = indices->type.extents[part];
        if (i != axis)
            shape.extents[shape.rank++] = compact.extents[i];
    }
    if (ir_elements(&shape) > IR_MAX_TILE_ELEMENTS) {
        shape = value_limit_size(l, shape);
        compact = value_limit_size(l, compact);
    }
    return (Picks){PICK_SLICES, view, axis, indices, shape, compact};
}

/* mask && x CODE y, where a NULL mask is true. */
static IrValue *also(IrBuilder *b, IrValue *mask, Opcode code, IrValue *x, IrValue *y) {
    IrValue *holds = ir_binary(b, code, x, y);
    return mask ? ir_binary(b, OP_AND, mask, holds) : holds;
}

static IrValue *also_let_through(IrBuilder *b, IrValue *mask, const ViewAxis *axis,
                                 IrValue *index) {
    if (axis->low)
        mask = also(b, mask, OP_LE, axis->low, index);
    return axis->high ? also(b, mask, OP_LT, index, axis->high) : mask;
}

IrValue *picks_spread(Lowering *l, const Picks *picks, IrValue *per_index) {
    IrBuilder *b = &l->b;
    if (picks->kind == PICK_IN_ROW)
        return per_index;
    IrType line = picks->compact;
    for (int axis = 0; axis < line.rank; axis++)
        line.extents[axis] = axis == picks->axis ? line.extents[axis] : 1;
    return ir_broadcast(b, ir_reshape(b, per_index, line), picks->compact);
}

static IrIndexed elements_of(Lowering *l, const Picks *picks, IrValue *mask) {
    IrBuilder *b = &l->b;
    const View *view = picks->view;
    IrWindow window = view_window(view);
    if (picks->kind == PICK_ALL)
        return ir_window_elements(b, view->tensor, window, picks->compact, mask);

    IrIndexed at = {.rank = view->rank, .mask = mask};
    if (picks->kind == PICK_SLICES) {
        window.low[picks->axis] = window.high[picks->axis] = NULL;
        at = ir_window_elements(b, view->tensor, window, picks->compact, mask);
    }
    for (int axis = 0; picks->kind == PICK_IN_ROW && axis < picks->axis; axis++) {
        at.index[axis] = window.origin[axis];
        at.mask = also_let_through(b, at.mask, &view->axes[axis], at.index[axis]);
    }
    const ViewAxis *picked = &view->axes[picks->axis];
    IrValue *indices = picks_spread(l, picks, picks->indices);
    if (!ir_is_zero(picked->origin))
        at.mask = also(b, at.mask, OP_LE, ir_index(b, 0), indices);
    if (!view_axis_is_whole(picked))
        at.mask = also(b, at.mask, OP_LT, indices, picked->length);
    at.index[picks->axis] = ir_binary(b, OP_ADD, picked->origin, indices);
    at.mask = also_let_through(b, at.mask, picked, at.index[picks->axis]);
    return at;
}

static IrValue *compacted(IrBuilder *b, const Picks *picks, IrValue *value) {
    return value && value->type.rank > 0 ? ir_reshape(b, value, picks->compact) : value;
}

/* Tiles of indices hide the subscripts of a slice from the grid's inference. */
static const Subscript *subscripts_of(Lowering *l, const Picks *picks) {
    const Subscript *subscripts = picks->view->subscripts;
    if (picks->indices)
        subscripts = view_add_subscript(l, picks->view, picks->axis, picks->indices);
    if (!subscripts || picks->kind == PICK_IN_ROW)
        return subscripts;
    Subscript *hidden = arena_copy(l->arena, subscripts, sizeof *subscripts);
    hidden->nested = true;
    return hidden;
}

IrValue *picks_access(Lowering *l, const Picks *picks, Opcode code, IrValue *const *values,
                      IrValue *mask, IrAttributes attr) {
    IrBuilder *b = &l->b;
    Footprint *footprint = &l->attempt->footprint;
    attr.param = picks->view->tensor;
    footprint->read[attr.param] |= (op_info[code].traits & TRAIT_READS) != 0;
    footprint->written[attr.param] |= (op_info[code].traits & TRAIT_WRITES) != 0;

    IrValue *leading[2];
    for (int i = 0; i < op_info[code].n_leading; i++)
        leading[i] = compacted(b, picks, values[i]);
    IrIndexed at = elements_of(l, picks, compacted(b, picks, mask));
    int first_op = b->kernel->n_ops;
    IrValue *result = ir_indexed_op(b, code, leading, at, attr);
    grid_attach(l, first_op, subscripts_of(l, picks));
    return result ? ir_reshape(b, result, picks->shape) : NULL;
}

/* Where a tile's view lies within the tile: what reading a tile of `true` through it gives. */
static IrValue *tile_coverage(Lowering *l, const View *view) {
    IrBuilder *b = &l->b;
    IrValue *all =
        ir_broadcast(b, ir_const(b, ELEM_BOOL, (Scalar){true}), view->tile->value.ir->type);
    return ir_extract(b, all, view_window(view), view_type(l, view));
}

/* Takes from a tile in the view's shape, and gives 0 outside it. */
static IrValue *take_from(Lowering *l, const Picks *picks, IrValue *tile) {
    IrBuilder *b = &l->b;
    if (picks->kind == PICK_ALL)
        return tile;
    IrValue *place = picks_spread(l, picks, picks->indices);
    if (picks->kind == PICK_SLICES) {
        IrValue *indices = place, *extent = ir_index(b, tile->type.extents[picks->axis]);
        IrValue *inside =
            also(b, also(b, NULL, OP_LE, ir_index(b, 0), indices), OP_LT, indices, extent);
        place = ir_index(b, 0);
        for (int axis = 0; axis < tile->type.rank; axis++) {
            IrValue *own = ir_convert(b, ir_iota(b, picks->compact, axis), ELEM_I64);
            place = ir_binary(b, OP_MUL, place, ir_index(b, tile->type.extents[axis]));
            place = ir_binary(b, OP_ADD, place, axis == picks->axis ? indices : own);
        }
        place = ir_select(b, inside, place, ir_index(b, -1));
    }
    IrType row = {.rank = 1, .extents = {ir_elements(&tile->type)}};
    return ir_reshape(b, ir_take(b, ir_reshape(b, tile, row), place), picks->shape);
}

static IrValue *read_tile(Lowering *l, const Picks *picks, IrValue *pad, IrValue *mask) {
    IrBuilder *b = &l->b;
    IrValue *taken = take_from(l, picks, view_load(l, picks->view));
    if (!ir_is_zero(pad)) {
        IrValue *inside = take_from(l, picks, tile_coverage(l, picks->view));
        mask = mask ? ir_binary(b, OP_AND, mask, inside) : inside;
    }
    return mask ? ir_select(b, mask, taken, pad) : taken;
}

IrValue *picks_read(Lowering *l, const Picks *picks, IrValue *pad, IrValue *mask) {
    const View *view = picks->view;
    if (view->tile)
        return read_tile(l, picks, pad, mask);
    /* Another block may be writing what the mask leaves out. */
    if (picks->kind != PICK_ALL || (mask && l->attempt->kernel->params.items[view->tensor].written))
        return picks_access(l, picks, OP_GATHER, &pad, mask, (IrAttributes){0});

    Footprint *footprint = &l->attempt->footprint;
    footprint->read[view->tensor] = true;
    footprint->loads_in_loop |= l->n_for_loops > 0 && !view->is_element;
    int first_op = l->b.kernel->n_ops;
    IrValue *part = ir_load_padded(&l->b, view->tensor, view_window(view), picks->shape, pad, mask);
    grid_attach(l, first_op,
                mask && l->b.kernel->hints.unchecked ? subscripts_of(l, picks) : view->subscripts);
    return part;
}
