/* expression.c: expressions, and the expansion of fns. */
#include <inttypes.h>

#include "compiler/front/builtins.h"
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

/* `left && right` or `left || right`, where the right side runs only if the left leaves it open. */
static Value lower_short_circuit(Lowering *l, Operator op, Value left, const Expr *right) {
    IrBuilder *b = &l->b;
    bool is_or = op.kind == FORMULA_EITHER;
    IrValue *condition = operator_truth(l, left).ir;
    IrBlock *open = ir_block_new(b), *decided = ir_block_new(b), *outer = ir_enter(b, open);
    IrValue *answer = value_force(l, operator_truth(l, lower_operand(l, right)));
    b->pos = op.pos;
    if (answer) {
        ir_terminate(b, OP_YIELD, &answer, 1);
        ir_enter(b, decided);
        answer = ir_broadcast(b, ir_const(b, ELEM_BOOL, (Scalar){is_or}), answer->type);
        ir_terminate(b, OP_YIELD, &answer, 1);
    }
    ir_enter(b, outer);
    if (!answer)
        return (Value){0};
    return value_ready(
        ir_result(ir_if(b, condition, is_or ? decided : open, is_or ? open : decided)));
}

static Value lower_logic(Lowering *l, Operator op, Value left, const Expr *right) {
    bool is_scalar = left.kind != VALUE_BROKEN && !value_is_tile(left);
    if (is_scalar && calls_have_effects(l->syntax, right))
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

/* A tensor or a view, named or not, is a view that the fn can assign. Any other name is shared with
 * the fn, and anything else is worked out once, here. */
static Symbol *lower_argument(Lowering *l, const Expr *argument) {
    Symbol *shared = argument->kind == EXPR_NAME ? scope_find(l, argument) : NULL;
    if (shared && shared->value.kind != VALUE_VIEW)
        return shared;
    Value value = lower_expression(l, argument);
    l->b.pos = expr_start(argument);
    if (value.kind == VALUE_VIEW)
        return scope_new_symbol(l, value, NULL);
    return scope_new_symbol(l, value_read(l, value), "a parameter that was given a value");
}

static Value expand_function(Lowering *l, const Expr *call, const Definition *function) {
    int count = call->operands.count, wanted = function->parameters.count;
    Symbol **arguments = arena_array(l->arena, Symbol *, count);
    for (int i = 0; i < count; i++)
        arguments[i] = lower_argument(l, call->operands.items[i]);
    l->b.pos = call->pos;
    if (count != wanted)
        return lower_fail(l, "fn '%s' takes %d argument%s, not %d", call->name, wanted,
                          wanted == 1 ? "" : "s", count);

    ScopeMark mark = scope_open(l);
    const Expr *outermost = l->call;
    l->call = outermost ? outermost : call;
    for (int i = 0; i < count; i++)
        scope_bind(l, function->parameters.items[i].name, arguments[i]);
    Value result = {VALUE_NONE};
    if (function->value)
        result = lower_expression(l, function->value);
    else
        lower_function_body(l, function);
    l->call = outermost;
    scope_close(l, mark);
    return result;
}

static Value lower_subscripted(Lowering *l, const Expr *index) {
    const View *view = view_of_index(l, index);
    if (!view)
        return (Value){0};
    return view->is_element ? value_ready(view_load(l, view))
                            : (Value){VALUE_VIEW, view->elem, .view = view};
}

Value lower_expression(Lowering *l, const Expr *expr) {
    l->b.pos = expr->pos;
    if (!lower_spend(l, 0))
        return (Value){0};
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
    case EXPR_CALL: {
        const Definition *function = names_get(&l->syntax->program->function_names, expr->name);
        return function ? expand_function(l, expr, function) : builtin_call(l, expr);
    }
    default:
        return lower_subscripted(l, expr);
    }
}
