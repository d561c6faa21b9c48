#include "compiler/ir/compose.h"

#include <sys/param.h>

IrValue *ir_fma(IrBuilder *b, IrValue *x, IrValue *y, IrValue *z, Rounding rounding) {
    return ir_elementwise(b, OP_FMA, x->type.elem, (IrValue *[]){x, y, z}, 3,
                          (IrAttributes){.rounding = rounding});
}

IrValue *ir_sqrt(IrBuilder *b, IrValue *x, Rounding rounding) {
    return ir_elementwise(b, OP_SQRT, x->type.elem, &x, 1, (IrAttributes){.rounding = rounding});
}

static IrValue *float_like(IrBuilder *b, const IrValue *like, double value) {
    return ir_const(b, like->type.elem, (Scalar){.f = value});
}

/* A float that, once truncated, is `x` rounded to a whole number. Every step is exact. */
static IrValue *whole_number(IrBuilder *b, IrValue *x, Rounding rounding) {
    static const Opcode codes[] = {
        [ROUNDING_RINT] = OP_ROUND, [ROUNDING_FLOOR] = OP_FLOOR, [ROUNDING_CEIL] = OP_CEIL};
    if (rounding == ROUNDING_TRUNC)
        return x;
    if (elem_is_narrow_float(x->type.elem))
        x = ir_convert(b, x, ELEM_F32);
    if (rounding < ROUNDING_TRUNC)
        return ir_unary(b, codes[rounding], x);
    IrValue *half = float_like(b, x, 0.5), *below = ir_unary(b, OP_FLOOR, x);
    if (rounding == ROUNDING_ODD) {
        IrValue *pairs = ir_unary(b, OP_FLOOR, ir_binary(b, OP_MUL, below, half));
        IrValue *odd =
            ir_binary(b, OP_ADD, ir_binary(b, OP_ADD, pairs, pairs), float_like(b, x, 1));
        return ir_select(b, ir_binary(b, OP_EQ, below, x), x, odd);
    }
    IrValue *even = ir_unary(b, OP_ROUND, x);
    IrValue *is_tie = ir_binary(b, OP_EQ, ir_unary(b, OP_ABS, ir_binary(b, OP_SUB, x, even)), half);
    IrValue *is_negative = ir_binary(b, OP_LT, x, float_like(b, x, 0));
    return ir_select(b, is_tie, ir_select(b, is_negative, below, ir_binary(b, OP_ADD, x, half)),
                     even);
}

/* Clamps an integer to the range of another integer type. */
static IrValue *clamp(IrBuilder *b, IrValue *x, ElemType to) {
    ElemType from = x->type.elem;
    if (scalar_lowest(to).i > scalar_lowest(from).i)
        x = ir_binary(b, OP_MAX, x, ir_const(b, from, scalar_lowest(to)));
    if (scalar_highest(to).u < scalar_highest(from).u)
        x = ir_binary(b, OP_MIN, x, ir_const(b, from, scalar_highest(to)));
    return x;
}

IrValue *ir_convert_rounded(IrBuilder *b, IrValue *x, ElemType elem, Rounding rounding,
                            bool saturate) {
    ElemType from = x->type.elem;
    if (elem_is_float(elem) && (saturate || (rounding != ROUNDING_RINT && from != elem)))
        return ir_elementwise(b, OP_ROUND_TO, elem, &x, 1,
                              (IrAttributes){.rounding = rounding, .saturate = saturate});
    if (elem_is_integer(elem) && elem_is_float(from))
        x = whole_number(b, x, rounding);
    else if (elem_is_integer(elem) && saturate)
        x = clamp(b, x, elem);
    return ir_convert(b, x, elem);
}

IrValue *ir_assume(IrBuilder *b, IrValue *x, Promise promise, IrValue *bound) {
    return ir_elementwise(b, OP_ASSUME, x->type.elem, (IrValue *[]){x, bound}, 2,
                          (IrAttributes){.promise = promise});
}

IrValue *ir_assume_same(IrBuilder *b, IrValue *x, const int64_t *box) {
    IrAttributes attr = {.promise = PROMISE_SAME};
    for (int axis = 0; axis < x->type.rank; axis++)
        attr.axes[axis] = (int)MIN(box[axis], x->type.extents[axis]);
    return ir_elementwise(b, OP_ASSUME, x->type.elem, (IrValue *[]){x, x}, 2, attr);
}

static IrType row_of(int64_t count) {
    return (IrType){.rank = 1, .extents = {count}};
}

/* Each element's i64 index along an axis. */
static IrValue *positions(IrBuilder *b, IrType shape, int axis) {
    return shape.rank ? ir_convert(b, ir_iota(b, shape, axis), ELEM_I64) : ir_index(b, 0);
}

IrValue *ir_table(IrBuilder *b, const char *name, IrType type, const Scalar *elements) {
    IrKernel *kernel = b->kernel;
    int64_t count = ir_elements(&type);
    int entry = 0;
    while (entry < kernel->tables.count && !streq(kernel->tables.items[entry].name, name))
        entry++;
    if (entry == kernel->tables.count) {
        void *data = arena_alloc(kernel->arena, count * elem_bytes(type.elem));
        for (int64_t i = 0; i < count; i++)
            scalar_store(data, i, type.elem, elements[i]);
        vec_push(kernel->arena, &kernel->tables,
                 (IrTable){arena_strdup(kernel->arena, name), type.elem, count, data});
    }
    IrValue *index = positions(b, row_of(count), 0);
    return ir_reshape(
        b, ir_elementwise(b, OP_LOOKUP, type.elem, &index, 1, (IrAttributes){.entry = entry}),
        type);
}

IrValue *ir_call(IrBuilder *b, const IrCallee *callee, IrValue *const *args, int n_args,
                 IrValue *expansion) {
    IrKernel *kernel = b->kernel;
    int entry = 0;
    while (entry < kernel->callees.count && !streq(kernel->callees.items[entry].name, callee->name))
        entry++;
    if (entry == kernel->callees.count) {
        IrCallee copy = *callee;
        copy.name = arena_strdup(kernel->arena, copy.name);
        for (Platform platform = 0; platform < PLATFORM_COUNT; platform++)
            if (copy.intrinsics[platform])
                copy.intrinsics[platform] = arena_strdup(kernel->arena, copy.intrinsics[platform]);
        vec_push(kernel->arena, &kernel->callees, copy);
    }
    IrValue *operands[IR_MOST_INPUTS] = {0};
    for (int i = 0; i <= n_args; i++)
        operands[i] = i < n_args ? args[i] : expansion;
    return ir_elementwise(b, OP_CALL, expansion->type.elem, operands, n_args + 1,
                          (IrAttributes){.entry = entry});
}

/* Adds the extents to `operands`, and gives the first elements. */
static IrValue *show_tensor(IrBuilder *b, const IrShown *shown, IrValues *operands) {
    const Param *tensor = &b->kernel->plan.params.items[shown->tensor];
    IrValue *extents[MAX_RANK] = {0}, *rest = positions(b, row_of(JOURNAL_MOST_SHOWN), 0);
    for (int axis = 0; axis < tensor->rank; axis++) {
        extents[axis] = shown->extents[axis]
                            ? ir_binary(b, OP_MAX, shown->extents[axis], ir_index(b, 0))
                            : ir_extent(b, shown->tensor, axis);
        vec_push(b->kernel->arena, operands, extents[axis]);
    }
    IrIndexed at = {.rank = tensor->rank};
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        at.index[axis] = ir_binary(b, OP_REM, rest, extents[axis]);
        if (shown->origin[axis])
            at.index[axis] = ir_binary(b, OP_ADD, at.index[axis], shown->origin[axis]);
        rest = ir_binary(b, OP_DIV, rest, extents[axis]);
    }
    IrValue *zero = ir_const(b, tensor->type, (Scalar){0});
    return ir_indexed_op(b, OP_GATHER, &zero, at, (IrAttributes){.param = shown->tensor});
}

static IrValue *show_value(IrBuilder *b, IrValue *value, IrValues *operands) {
    int64_t count = ir_elements(&value->type);
    if (value->type.rank == 0)
        return value;
    for (int axis = 0; axis < value->type.rank; axis++)
        vec_push(b->kernel->arena, operands, ir_index(b, value->type.extents[axis]));
    return ir_extract(b, ir_reshape(b, value, row_of(count)),
                      (IrWindow){.rank = 1, .origin = {ir_index(b, 0)}},
                      row_of(MIN(count, JOURNAL_MOST_SHOWN)));
}

static void report(IrBuilder *b, Opcode code, JournalMessage message, IrValue *const *operands,
                   int count) {
    JournalMessages *messages = &b->kernel->plan.messages;
    message.text = arena_strdup(b->kernel->arena, message.text);
    message.line = b->pos.line;
    ir_build(b, code, NULL, operands, count, (IrAttributes){.entry = messages->count});
    vec_push(b->kernel->arena, messages, message);
}

void ir_report_print(IrBuilder *b, const char *text, const IrShown *items, int n_items) {
    JournalMessage message = {.text = text};
    IrValues operands = {0};
    for (int i = 0; i < n_items; i++) {
        int first = operands.count;
        IrValue *elements = items[i].value ? show_value(b, items[i].value, &operands)
                                           : show_tensor(b, &items[i], &operands);
        vec_push(b->kernel->arena, &message.items,
                 (JournalItem){elements->type.elem, operands.count - first,
                               (int)ir_elements(&elements->type)});
        vec_push(b->kernel->arena, &operands, elements);
    }
    report(b, OP_PRINT, message, operands.items, operands.count);
}

void ir_report_assert(IrBuilder *b, IrValue *condition, const char *text) {
    IrValue *yes = ir_const(b, ELEM_BOOL, (Scalar){.u = 1});
    for (int axis = condition->type.rank - 1; axis >= 0; axis--)
        if (condition->type.extents[axis] > 1)
            condition = ir_reduce(b, condition, axis, yes, ir_combiner(b, OP_AND, ELEM_BOOL));
    condition = ir_reshape(b, condition, (IrType){0});
    report(b, OP_ASSERT, (JournalMessage){.text = text}, &condition, 1);
}

/* `mask`, which may be NULL, and whether each element lies within the window's bounds on an axis.
 * It compares positions in the tile, which have 32 bits. */
static IrValue *and_within(IrBuilder *b, IrValue *mask, IrType shape, int axis, IrValue *origin,
                           IrValue *low, IrValue *high) {
    IrValue *zero = ir_index(b, 0), *extent = ir_index(b, shape.rank ? shape.extents[axis] : 1);
    /* Further out than this nothing is inside either, and the differences could overflow. */
    origin = ir_binary(b, OP_MAX, origin, ir_unary(b, OP_NEG, extent));
    IrValue *ends[] = {low, high};
    for (int i = 0; i < 2; i++) {
        IrValue *end = ir_binary(b, OP_SUB, ir_binary(b, OP_MAX, ends[i], zero), origin);
        ends[i] =
            ir_convert(b, ir_binary(b, OP_MIN, ir_binary(b, OP_MAX, end, zero), extent), ELEM_I32);
    }
    IrValue *position = shape.rank ? ir_iota(b, shape, axis) : ir_zero(b, ir_scalar_type(ELEM_I32));
    IrValue *within = ir_binary(b, OP_AND, ir_binary(b, OP_LE, ends[0], position),
                                ir_binary(b, OP_LT, position, ends[1]));
    return mask ? ir_binary(b, OP_AND, mask, within) : within;
}

IrIndexed ir_window_elements(IrBuilder *b, int tensor, IrWindow window, IrType shape,
                             IrValue *mask) {
    IrIndexed at = {.rank = window.rank, .mask = mask};
    for (int axis = 0; axis < window.rank; axis++) {
        IrValue *origin = window.origin[axis], *extent = ir_extent(b, tensor, axis);
        IrValue *low = window.low[axis] ? window.low[axis] : ir_index(b, 0);
        IrValue *high = window.high[axis] ? window.high[axis] : extent;
        bool moves = shape.rank > 0 && shape.extents[axis] > 1;
        at.index[axis] = moves ? ir_binary(b, OP_ADD, positions(b, shape, axis), origin)
                               : ir_broadcast(b, origin, shape);
        /* The op itself keeps within the tensor. */
        if (!ir_is_zero(low) || high != extent)
            at.mask = and_within(b, at.mask, shape, axis, origin, low, high);
    }
    return at;
}

IrValue *ir_load_padded(IrBuilder *b, int tensor, IrWindow window, IrType shape, IrValue *pad,
                        IrValue *mask) {
    /* Without checks, only the mask keeps the read within the tensor. */
    if (mask && b->kernel->hints.unchecked)
        return ir_indexed_op(b, OP_GATHER, &pad, ir_window_elements(b, tensor, window, shape, mask),
                             (IrAttributes){.param = tensor});
    IrValue *loaded = ir_load(b, tensor, window, shape);
    window = ir_window(loaded->op);
    for (int axis = 0; axis < window.rank && !ir_is_zero(pad); axis++)
        if (!b->kernel->hints.unchecked)
            mask = and_within(b, mask, shape, axis, window.origin[axis], window.low[axis],
                              window.high[axis]);
    return mask ? ir_select(b, mask, loaded, pad) : loaded;
}
