/* function.c: calls of fns, which are expanded, and of whatever was passed by name. */
#include "compiler/front/builtins.h"

enum { MOST_CALLEES = 256 };

const Definition *function_find(const Lowering *l, const char *name) {
    const Definition *own =
        l->prelude_call ? NULL : names_get(&l->syntax->program->function_names, name);
    return own ? own : names_get(&prelude()->function_names, name);
}

static const char *passed_function(const Lowering *l, const char *name) {
    const Symbol *symbol = l->prelude_call ? NULL : names_get(&l->names, name);
    return symbol && symbol->value.kind == VALUE_FUNCTION ? symbol->value.function : NULL;
}

Value function_named(const Lowering *l, const char *name) {
    const char *passed = passed_function(l, name);
    if (!passed && !function_find(l, name) && !builtin_find(l, name))
        return (Value){0};
    return (Value){VALUE_FUNCTION, .function = passed ? passed : name};
}

/* A tensor or a view, named or not, is a view that the fn can assign. Any other name is shared with
 * the fn, and anything else is worked out once, here. */
static Symbol *lower_argument(Lowering *l, const Expr *argument) {
    bool is_name = argument->kind == EXPR_NAME;
    Value value =
        is_name && !scope_has(l, argument->name) ? function_named(l, argument->name) : (Value){0};
    if (value.kind == VALUE_FUNCTION)
        return scope_new_symbol(l, value, "a function");
    Symbol *shared = is_name ? scope_find(l, argument) : NULL;
    if (shared && shared->value.kind != VALUE_VIEW)
        return shared;
    value = lower_expression(l, argument);
    l->b.pos = expr_start(argument);
    if (value.kind == VALUE_VIEW)
        return scope_new_symbol(l, value, NULL);
    return scope_new_symbol(l, value_read(l, value), "a parameter that was given a value");
}

static Value expand(Lowering *l, const Definition *function, Symbol *const *arguments) {
    ScopeMark mark = scope_open(l);
    for (int i = 0; i < function->parameters.count; i++)
        scope_bind(l, function->parameters.items[i].name, arguments[i]);
    Value result = {VALUE_NONE};
    if (function->value)
        result = lower_expression(l, function->value);
    else
        lower_function_body(l, function);
    scope_close(l, mark);
    return result;
}

/* Replaces the arguments by what they hold now. False if one is broken. */
static bool read_arguments(Lowering *l, const Expr *call, Symbol **arguments) {
    bool sound = true;
    for (int i = 0; i < call->operands.count; i++) {
        l->b.pos = expr_start(call->operands.items[i]);
        Value value = value_read(l, arguments[i]->value);
        arguments[i] = scope_new_symbol(l, value, "a parameter that is passed by value");
        sound &= value.kind != VALUE_BROKEN;
    }
    l->b.pos = call->pos;
    return sound;
}

static void move_to(IrOp *op, void *pos) {
    op->pos = *(const SourcePos *)pos;
}

static Value expand_prelude(Lowering *l, const Expr *call, const Definition *function,
                            Symbol **arguments) {
    if (!read_arguments(l, call, arguments))
        return (Value){0};
    const Expr *outermost = l->prelude_call;
    int n_before = l->b.block->ops.count;
    l->prelude_call = outermost ? outermost : call;
    Value result = expand(l, function, arguments);
    l->prelude_call = outermost;
    l->b.pos = call->pos;

    IrBlock added = *l->b.block;
    if (added.ops.count > n_before) {
        added.ops.items += n_before;
        added.ops.count -= n_before;
        ir_walk(&added, move_to, &l->b.pos);
    }
    return result;
}

/* A literal takes the type of the first argument of its own kind, if there is one. */
static Value typed_among(Lowering *l, Value value, Symbol *const *arguments, int count) {
    for (int i = 0; i < count && value.kind == VALUE_LITERAL; i++) {
        Value other = arguments[i]->value;
        if (other.kind != VALUE_LITERAL &&
            (elem_is_float(value.elem) ? elem_is_float(other.elem) : elem_is_integer(other.elem)))
            return value_convert(l, value, other.elem);
    }
    return value_typed(l, value);
}

/* For a fn with @intrinsic or @inline(never). Its expansion is what it means, on every target. */
static Value expand_callee(Lowering *l, const Expr *call, const Definition *function,
                           Symbol **arguments) {
    int count = call->operands.count;
    if (!read_arguments(l, call, arguments))
        return (Value){0};
    Value operands[IR_MOST_INPUTS];
    for (int i = 0; i < count; i++) {
        operands[i] = arguments[i]->value = typed_among(l, arguments[i]->value, arguments, count);
        if (function->callee->never_inline && value_is_tile(operands[i])) {
            l->b.pos = expr_start(call->operands.items[i]);
            return lower_fail(l, "fn '%s' has @inline(never), so it takes scalars, not %s",
                              function->name, value_describe(l, operands[i]));
        }
    }
    for (Platform platform = 0; platform < PLATFORM_COUNT; platform++)
        if (function->callee->intrinsics[platform])
            l->attempt->footprint.unsafe |= UNSAFE_INTRINSIC;
    Value expansion = expand(l, function, arguments);
    l->b.pos = call->pos;
    operands[count] = value_typed(l, value_read(l, expansion));
    if (operands[count].kind == VALUE_BROKEN)
        return (Value){0};
    if (l->b.kernel->callees.count > MOST_CALLEES)
        return lower_fail(l, "a kernel calls at most %d fns with @intrinsic or @inline(never)",
                          MOST_CALLEES);
    return value_call(l, function->callee, operands, count + 1);
}

static Value call_function(Lowering *l, const Expr *call, const Definition *function) {
    int count = expr_count_arguments(call), wanted = function->parameters.count;
    Symbol **arguments = arena_array(l->arena, Symbol *, count);
    for (int i = 0; i < count; i++)
        arguments[i] = lower_argument(l, call->operands.items[i]);
    if (count < call->operands.count) {
        l->b.pos = call->operands.items[count]->pos;
        return lower_fail(l, "fn '%s' takes no options; its arguments go by position", call->name);
    }
    l->b.pos = call->pos;
    if (count != wanted)
        return lower_fail(l, "fn '%s' takes %d argument%s, not %d", call->name, wanted,
                          wanted == 1 ? "" : "s", count);
    if (function == names_get(&prelude()->function_names, call->name))
        return expand_prelude(l, call, function, arguments);

    if (l->n_unsurveyed > 0)
        uses_add(&l->attempt->footprint.used, l->attempt->faults.arena, function);
    const Expr *outermost = l->call;
    l->call = outermost ? outermost : call;
    Value result = function->callee ? expand_callee(l, call, function, arguments)
                                    : expand(l, function, arguments);
    l->call = outermost;
    return result;
}

static Value call_by_name(Lowering *l, const Expr *call) {
    const Definition *function = function_find(l, call->name);
    return function ? call_function(l, call, function) : builtin_call(l, call);
}

static Value call_passed(Lowering *l, const Expr *call, const char *name) {
    Expr *renamed = arena_copy(l->arena, call, sizeof *call);
    renamed->name = name;
    l->n_unsurveyed++;
    l->depth += LEVEL;
    Value result = call_by_name(l, renamed);
    l->depth -= LEVEL;
    l->n_unsurveyed--;
    return result;
}

Value lower_call(Lowering *l, const Expr *call) {
    const char *passed = passed_function(l, call->name);
    return passed ? call_passed(l, call, passed) : call_by_name(l, call);
}

/* The arguments get names that no source can have. */
Value function_apply(Lowering *l, Value function, const Value *arguments, int count) {
    Expr call = {.kind = EXPR_CALL, .pos = l->b.pos};
    ScopeMark mark = scope_open(l);
    for (int i = 0; i < count; i++) {
        Expr *name = arena_new(l->arena, Expr);
        *name = (Expr){EXPR_NAME, call.pos, .name = arena_format(l->arena, "argument %d", i + 1)};
        scope_bind(l, name->name, scope_new_symbol(l, arguments[i], "an element"));
        vec_push(l->arena, &call.operands, name);
    }
    Value result = call_passed(l, &call, function.function);
    scope_close(l, mark);
    l->b.pos = call.pos;
    return result;
}
