/* scope.c: names in scope. A fn's body sees its caller's names, so one stack serves both. */
#include <math.h>

#include "compiler/front/lower.h"

ScopeMark scope_open(const Lowering *l) {
    return (ScopeMark){l->entries.count, l->variables.count};
}

void scope_close(Lowering *l, ScopeMark mark) {
    while (l->entries.count > mark.n_entries) {
        const ScopeEntry *entry = &l->entries.items[--l->entries.count];
        *entry->slot = entry->shadowed;
    }
    l->variables.count = mark.n_variables;
}

Symbol *scope_new_symbol(Lowering *l, Value value, const char *fixed_as) {
    Symbol *symbol = arena_new(l->arena, Symbol);
    *symbol = (Symbol){value, fixed_as};
    if (!fixed_as && value.kind == VALUE_READY)
        vec_push(l->arena, &l->variables, symbol);
    return symbol;
}

void scope_bind(Lowering *l, const char *name, Symbol *symbol) {
    void **slot = names_slot(&l->names, l->arena, name);
    vec_push(l->arena, &l->entries, {name, slot, *slot});
    *slot = symbol;
}

static bool is_special_float(const char *name) {
    return streq(name, "inf") || streq(name, "nan");
}

bool scope_has(const Lowering *l, const char *name) {
    return names_get(&l->names, name) || names_get(&l->syntax->program->const_names, name) ||
           is_special_float(name);
}

static void refuse_name(Lowering *l, const char *name) {
    const Definitions *consts = &l->syntax->program->consts;
    Suggestion close = {.typed = name};
    for (int i = 1; i <= l->entries.count && i <= MOST_SUGGESTED; i++) {
        const char *known = l->entries.items[l->entries.count - i].name;
        if (names_get(&l->names, known))
            suggestion_offer(&close, known);
    }
    for (int i = 0; i < consts->count && i < MOST_SUGGESTED; i++)
        suggestion_offer(&close, consts->items[i]->name);
    bool is_callable = function_named(l, name).kind == VALUE_FUNCTION;
    const char *hint = is_callable && !close.best ? "; the function of that name must be called"
                                                  : faults_hint(&l->attempt->faults, &close);
    lower_fail(l, "unknown name '%s'%s", name, hint);
}

Symbol *scope_find(Lowering *l, const Expr *name) {
    Symbol *symbol = names_get(&l->names, name->name);
    l->b.pos = name->pos;
    if (symbol)
        return symbol;
    const Definition *constant = names_get(&l->syntax->program->const_names, name->name);
    if (constant)
        return scope_new_symbol(l, constant_value(l, constant), "a const");
    if (is_special_float(name->name)) {
        Scalar number = {.f = streq(name->name, "inf") ? INFINITY : NAN};
        return scope_new_symbol(l, value_literal(ELEM_F64, number), "a number");
    }
    if (lower_can_fail(l))
        refuse_name(l, name->name);
    return NULL;
}
