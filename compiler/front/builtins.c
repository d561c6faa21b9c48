/* builtins.c: finds a built-in and works out its arguments. */
#include "compiler/front/builtins.h"

#include <string.h>

static const Builtin *const tables[] = {elementwise_builtins, tile_builtins, memory_builtins};

static const Builtin *find_builtin(const char *name) {
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Builtin *builtin = tables[i]; builtin->name; builtin++)
            if (streq(builtin->name, name))
                return builtin;
    return NULL;
}

bool builtin_exists(const char *name) {
    return find_builtin(name);
}

bool builtin_has_effects(const char *name) {
    const Builtin *builtin = find_builtin(name);
    return builtin && builtin->has_effects;
}

Value builtin_refuse(Lowering *l, const Call *call, int argument, const char *wanted) {
    Value value = call->args[argument];
    const char *found =
        value.kind != VALUE_VIEW
            ? value_describe(l, value)
            : arena_format(l->arena, "a rank-%d %s of %s", value.view->rank,
                           value.view->tile ? "tile" : "tensor", elem_name(value.elem));
    bool wants_scalar = call->builtin->signature[argument] == 's';
    l->b.pos = expr_start(call->expr->operands.items[argument]);
    return lower_fail(l, "argument %d of %s(%s) must be %s, not %s%s", argument + 1,
                      call->builtin->name, call->builtin->usage, wanted, found,
                      wants_scalar ? value_scalar_advice(l, value, "") : "");
}

static Value lower_argument(Lowering *l, Call *call, int i) {
    const Expr *expr = call->expr->operands.items[i];
    char kind = call->builtin->signature[i];
    if (kind == 'v') {
        const View *view = view_of_expr(l, expr);
        return view ? (Value){VALUE_VIEW, view->elem, .view = view} : (Value){0};
    }
    if (kind == 'c') {
        int64_t constant = 0;
        bool known = lower_constant_expr(l, expr, "an axis", &constant);
        return known || l->must_repeat ? value_literal(ELEM_I64, (Scalar){constant}) : (Value){0};
    }
    Value value = call->args[i] = lower_operand(l, expr);
    if (value.kind == VALUE_BROKEN || kind == 'e')
        return value;
    if (value_is_tile(value) != (kind == 't'))
        return builtin_refuse(l, call, i, kind == 't' ? "a tile" : "a scalar");
    return kind == 't' ? value_ready(value_force(l, value)) : value;
}

static void refuse_unknown(Lowering *l, const char *name) {
    if (!lower_can_fail(l))
        return;
    if (starts_with(name, "shfl")) {
        lower_fail(l, "%s " PER_THREAD_ADVICE, name);
        return;
    }
    Suggestion close = {.typed = name};
    const Definitions *functions = &l->syntax->program->functions;
    for (int i = 0; i < functions->count && i < MOST_SUGGESTED; i++)
        suggestion_offer(&close, functions->items[i]->name);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Builtin *builtin = tables[i]; builtin->name; builtin++)
            suggestion_offer(&close, builtin->name);
    bool is_value = names_get(&l->names, name);
    lower_fail(l, "unknown function '%s'%s", name,
               is_value ? "; the value of that name is indexed with [...]"
                        : faults_hint(&l->attempt->faults, &close));
}

Value builtin_call(Lowering *l, const Expr *expr) {
    ElemType elem;
    bool converts = kernel_find_type(l->attempt->kernel, expr->name, &elem);
    const Builtin *builtin = find_builtin(converts ? elem_name(elem) : expr->name);
    int count = expr->operands.count, wanted = builtin ? (int)strlen(builtin->signature) : 0;
    if (!builtin || count != wanted) {
        if (builtin)
            lower_fail(l, "%s(%s) takes %d argument%s, not %d", builtin->name, builtin->usage,
                       wanted, wanted == 1 ? "" : "s", count);
        else
            refuse_unknown(l, expr->name);
        vec_each (argument, &expr->operands)
            lower_expression(l, *argument);
        return (Value){0};
    }
    Call call = {.builtin = builtin, .expr = expr};
    bool sound = true;
    for (int i = 0; i < count; i++) {
        call.args[i] = lower_argument(l, &call, i);
        sound &= call.args[i].kind != VALUE_BROKEN;
    }
    l->b.pos = expr->pos;
    l->epoch += builtin->has_effects;
    return sound ? builtin->lower(l, &call) : (Value){0};
}
