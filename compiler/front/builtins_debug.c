/* builtins_debug.c: what a kernel says of its values: print, assert and assume. */
#include <inttypes.h>
#include <string.h>

#include "compiler/front/builtins.h"

enum { MOST_PRINTED = 32, MOST_MESSAGES = 1024 };

static bool has_room_for_message(Lowering *l) {
    if (l->b.kernel->plan.messages.count < MOST_MESSAGES)
        return true;
    lower_fail(l, "a kernel has at most %d calls of print and assert", MOST_MESSAGES);
    return false;
}

/* Whether only a launch knows its size, and nothing but the tensor bounds it. */
static bool is_unsized_window(const View *view) {
    bool is_unsized = false;
    for (const ViewAxis *axis = view->axes; axis < view->axes + view->rank; axis++) {
        if (axis->low || axis->high)
            return false;
        is_unsized |= !ir_is(axis->length, OP_CONST) || view_axis_is_whole(axis);
    }
    return is_unsized && !view->tile;
}

/* A tensor is shown where it lies, so that printing it specialises no dimension. */
static bool show(Lowering *l, Value value, IrShown *shown) {
    if (value.kind != VALUE_VIEW || !is_unsized_window(value.view)) {
        shown->value = value_force(l, value);
        return shown->value;
    }
    shown->tensor = value.view->tensor;
    l->attempt->footprint.read[shown->tensor] = true;
    for (int axis = 0; axis < value.view->rank; axis++) {
        shown->origin[axis] = value.view->axes[axis].origin;
        shown->extents[axis] = value.view->axes[axis].length;
    }
    return true;
}

static Value lower_print(Lowering *l, const Call *call) {
    char *text = arena_strdup(l->arena, call->expr->operands.items[0]->name);
    size_t length = strlen(text);
    if (length > 0 && text[length - 1] == '\n')
        text[length - 1] = '\0';
    int n_holes = journal_count_holes(text), n_items = call->count - 1;
    builtin_point_at(l, call, 0);
    if (n_holes < 0)
        return lower_fail(l,
                          "in the text of print, '{}' shows a value, and '{{' and '}}' are braces");
    if (n_holes != n_items)
        return lower_fail(l, "the text of print has %d '{}', but %d value%s it", n_holes, n_items,
                          n_items == 1 ? " follows" : "s follow");
    if (n_items > MOST_PRINTED)
        return lower_fail(l, "print shows at most %d values", MOST_PRINTED);
    if (!has_room_for_message(l))
        return (Value){0};
    IrShown *items = arena_array(l->arena, IrShown, n_items);
    for (int i = 0; i < n_items; i++) {
        builtin_point_at(l, call, 1 + i);
        if (!show(l, call->args[1 + i], &items[i]))
            return (Value){0};
    }
    l->b.pos = call->expr->pos;
    ir_report_print(&l->b, text, items, n_items);
    return (Value){VALUE_NONE};
}

static Value lower_assert(Lowering *l, const Call *call) {
    IrValue *condition = value_force(l, operator_truth(l, call->args[0]));
    if (!condition || !has_room_for_message(l))
        return (Value){0};
    ir_report_assert(&l->b, condition, call->expr->operands.items[1]->name);
    return (Value){VALUE_NONE};
}

static Value promise(Lowering *l, Value x, Promise kind, Value bound) {
    return value_apply_with(l, OP_ASSUME, x.elem, (Value[]){x, bound}, 2,
                            (IrAttributes){.promise = kind});
}

static Value promise_multiple(Lowering *l, Value x, const Option *option) {
    int64_t multiple = option->value.literal.i;
    if (multiple >= 1 && (uint64_t)multiple <= scalar_highest(x.elem).u)
        return promise(l, x, PROMISE_MULTIPLE_OF, value_convert(l, option->value, x.elem));
    lower_misfit(l, FAULT_SHAPE, (Evidence){multiple},
                 "'multiple_of' must be positive and fit in %s, not %" PRId64, elem_name(x.elem),
                 multiple);
    return x;
}

/* A bound that the type cannot hold becomes the nearest that it can. */
static Value promise_bound(Lowering *l, Value x, Promise kind, Value bound) {
    if (!elem_is_integer(bound.elem) || value_is_tile(bound))
        return lower_fail(l, "'%s' takes an integer scalar, not %s", promise_names[kind],
                          value_describe(l, bound));
    IrValue *limit = ir_convert_rounded(&l->b, value_force(l, bound), x.elem, ROUNDING_TRUNC, true);
    return promise(l, x, kind, value_ready(limit));
}

static Value promise_same(Lowering *l, Value x, const Expr *list) {
    IrValue *tile = value_force(l, x);
    if (!tile)
        return (Value){0};
    if (tile->type.rank == 0 || list->operands.count != tile->type.rank)
        return lower_fail(l, "'same' takes one extent for each axis of a tile, but has %d for %s",
                          list->operands.count, value_describe(l, value_ready(tile)));
    int64_t box[MAX_RANK];
    for (int axis = 0; axis < tile->type.rank; axis++) {
        IrValue *length = lower_integer(l, list->operands.items[axis], "an extent of 'same'");
        if (!length)
            return (Value){0};
        box[axis] =
            lower_extent(l, ir_convert(&l->b, length, ELEM_I64), "an extent of 'same'", NULL);
    }
    return value_ready(ir_assume_same(&l->b, tile, box));
}

static Value lower_assume(Lowering *l, const Call *call) {
    Value x = value_typed(l, call->args[0]);
    if (call->count == call->expr->operands.count)
        return lower_fail(l, "assume needs a promise: multiple_of, at_least, at_most or same");
    l->attempt->footprint.unsafe |= UNSAFE_ASSUME;
    for (OptionId id = OPTION_MULTIPLE_OF; id <= OPTION_SAME && x.kind != VALUE_BROKEN; id++) {
        const Option *option = &call->options[id];
        if (!option->expr)
            continue;
        if (id != OPTION_SAME && !elem_is_integer(x.elem))
            return builtin_refuse(l, call, 0, "an integer or a tile of them");
        l->b.pos = expr_start(option->expr);
        if (id == OPTION_MULTIPLE_OF)
            x = promise_multiple(l, x, option);
        else if (id == OPTION_SAME)
            x = promise_same(l, x, option->expr);
        else
            x = promise_bound(l, x, id == OPTION_AT_LEAST ? PROMISE_AT_LEAST : PROMISE_AT_MOST,
                              option->value);
    }
    return x;
}

const Builtin debug_builtins[] = {
    {"print", "qr*", "\"text\", value...", lower_print, .has_effects = true},
    {"assert", "eq", "condition, \"why\"", lower_assert, .has_effects = true},
    {"assume", "e", "x", lower_assume, 0,
     TAKES(MULTIPLE_OF) | TAKES(AT_LEAST) | TAKES(AT_MOST) | TAKES(SAME)},
    {0},
};
