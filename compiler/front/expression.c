/* expression.c: expressions. */
#include <inttypes.h>

#include "compiler/front/lower.h"

Value lower_operand(Lowering *l, const Expr *expr) {
    Value value = lower_expression(l, expr);
    l->b.pos = expr_start(expr);
    return value_read(l, value);
}

IrValue *lower_integer(Lowering *l, const Expr *expr, const char *what) {
    Value value = lower_operand(l, expr);
    if (value.kind == VALUE_BROKEN)
        return NULL;
    if (elem_is_integer(value.elem) && !value_is_tile(value))
        return value_force(l, value);
    bool could_gather = value_is_tile(value) && streq(what, "an index");
    lower_fail(
        l, "%s must be an integer scalar, not %s%s", what, value_describe(l, value),
        value_scalar_advice(l, value, could_gather ? "; gather(table, indices) takes a tile" : ""));
    return NULL;
}

IrValue *lower_index(Lowering *l, const Expr *expr, const char *what) {
    IrValue *value = lower_integer(l, expr, what);
    return value ? ir_convert(&l->b, value, ELEM_I64) : ir_index(&l->b, 0);
}

bool lower_constant_expr(Lowering *l, const Expr *expr, const char *what, int64_t *ret_constant) {
    IrValue *value = lower_integer(l, expr, what);
    return value && lower_constant(l, ir_convert(&l->b, value, ELEM_I64), what, NULL, ret_constant);
}

int64_t lower_extent(Lowering *l, IrValue *length, const char *what, const char *advice) {
    int64_t extent;
    if (!lower_constant(l, length, what, advice, &extent))
        return l->attempt->open ? EXTENT_OPEN : 1;
    if (extent < 1)
        lower_misfit(l, FAULT_SHAPE, (Evidence){extent}, "%s must be positive, not %" PRId64, what,
                     extent);
    return extent < 1 ? 1 : extent;
}

static Value refuse_context(Lowering *l, const char *field) {
    static const char *const per_thread[] = {"thread", "warp", "lane"};
    static const char *const fields[] = {"block.x",  "block.y", "block.z", "blocks.x", "blocks.y",
                                         "blocks.z", "threads", "warps",   "lanes"};
    for (size_t i = 0; i < COUNT_OF(per_thread); i++)
        if (streq(field, per_thread[i]) ||
            starts_with(field, arena_format(l->arena, "%s.", per_thread[i])))
            return lower_fail(l, "ctx.%s " PER_THREAD_ADVICE, per_thread[i]);
    Suggestion close = {.typed = field};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        suggestion_offer(&close, fields[i]);
    if (close.best)
        return lower_fail(l, "there is no ctx.%s; did you mean 'ctx.%s'?", field, close.best);
    return lower_fail(l,
                      "there is no ctx.%s; ctx has block.x/y/z, blocks.x/y/z, threads, warps and "
                      "lanes",
                      field);
}

static Value lower_context(Lowering *l, const char *field) {
    static const char *const block[] = {"block.x", "block.y", "block.z"};
    static const char *const blocks[] = {"blocks.x", "blocks.y", "blocks.z"};
    IrBuilder *b = &l->b;
    for (int axis = 0; axis < 3; axis++) {
        if (streq(field, block[axis])) {
            l->reads_block_index = true;
            return value_ready(ir_block_id(b, axis));
        }
        if (streq(field, blocks[axis]))
            return value_ready(ir_grid_dim(b, axis));
    }
    int threads = b->kernel->hints.threads, lanes = l->attempt->how.warp_lanes;
    l->attempt->follows_launch |= l->syntax->overrides.count > 0;
    if (streq(field, "threads"))
        return value_ready(ir_index(b, threads));
    if (!streq(field, "lanes") && !streq(field, "warps"))
        return refuse_context(l, field);
    l->attempt->follows_launch = true;
    return value_ready(ir_index(b, streq(field, "lanes") ? lanes : (threads + lanes - 1) / lanes));
}

static Value lower_unary(Lowering *l, const Expr *expr) {
    Value x = lower_operand(l, expr->operands.items[0]);
    l->b.pos = expr->pos;
    if (*expr->name == '!')
        x = operator_truth(l, x);
    return operator_unary(l, *expr->name == '-' ? OP_NEG : OP_NOT, expr->name, x);
}

static Value lower_logic(Lowering *l, Operator op, Value left, const Expr *right) {
    bool is_scalar = left.kind != VALUE_BROKEN && !value_is_tile(left);
    if (is_scalar && !l->in_combiner && calls_have_effects(l->syntax, right))
        return lower_short_circuit(l, op, left, right);
    Value other = lower_operand(l, right);
    l->b.pos = op.pos;
    Value result = operator_binary(l, op.kind, left, other);
    if (result.kind == VALUE_BROKEN || value_is_tile(result))
        return result;
    /* A constant that decides makes the whole a constant, which can then rule out a branch. */
    Value sides[] = {operator_truth(l, left), operator_truth(l, other)};
    int64_t known;
    for (int i = 0; i < 2; i++)
        if (ir_constant_int(sides[i].ir, &known) && known == (op.kind == FORMULA_EITHER))
            return sides[i];
    return result;
}

static Value lower_chain(Lowering *l, const Expr *chain) {
    Value left = lower_operand(l, chain->operands.items[0]);
    for (int i = 0; i < chain->operators.count; i++) {
        Operator op = chain->operators.items[i];
        const Expr *next = chain->operands.items[i + 1];
        if (op.kind == FORMULA_EITHER || op.kind == FORMULA_BOTH) {
            left = lower_logic(l, op, left, next);
            continue;
        }
        Value right = lower_operand(l, next);
        l->b.pos = op.pos;
        left = operator_binary(l, op.kind, left, right);
    }
    return left;
}

static Value lower_subscripted(Lowering *l, const Expr *index) {
    const View *view = view_of_index(l, index);
    if (!view)
        return (Value){0};
    return view->is_element ? value_ready(view_load(l, view))
                            : (Value){VALUE_VIEW, view->elem, .view = view};
}

static Value lower_by_kind(Lowering *l, const Expr *expr) {
    switch (expr->kind) {
    case EXPR_NUMBER:
        return value_literal(expr->elem, expr->value);
    case EXPR_BOOL:
        return value_ready(ir_const(&l->b, ELEM_BOOL, expr->value));
    case EXPR_NAME: {
        const Symbol *symbol = scope_find(l, expr);
        return symbol ? symbol->value : (Value){0};
    }
    case EXPR_CONTEXT:
        return lower_context(l, expr->name);
    case EXPR_UNARY:
        return lower_unary(l, expr);
    case EXPR_CHAIN:
        return lower_chain(l, expr);
    case EXPR_CALL:
        return lower_call(l, expr);
    case EXPR_BLOCK:
        return lower_value_block(l, &expr->block);
    case EXPR_STRING:
        return lower_fail(l, "a string can only be the text of print or assert");
    case EXPR_LIST:
        return lower_fail(l, "a list can only fill a const tile, or be the 'same' of assume");
    case EXPR_OPTION:
        return (Value){0}; /* of a call that has been refused */
    default:
        return lower_subscripted(l, expr);
    }
}

Value lower_expression(Lowering *l, const Expr *expr) {
    l->b.pos = expr->pos;
    if (!lower_step(l))
        return (Value){0};
    l->depth += expr_depth(expr);
    Value value = lower_by_kind(l, expr);
    l->depth -= expr_depth(expr);
    return value;
}
