/* scope.c: names in scope. A fn's body sees its caller's names, so one stack serves both. */
#include "compiler/front/builtins.h"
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

Symbol *scope_find(Lowering *l, const Expr *name) {
    Symbol *symbol = names_get(&l->names, name->name);
    l->b.pos = name->pos;
    if (symbol || !lower_can_fail(l))
        return symbol;
    Suggestion close = {.typed = name->name};
    for (int i = 1; i <= l->entries.count && i <= MOST_SUGGESTED; i++)
        suggestion_offer(&close, l->entries.items[l->entries.count - i].name);
    bool is_callable =
        builtin_exists(name->name) || names_get(&l->syntax->program->function_names, name->name);
    const char *hint = is_callable && !close.best ? "; the function of that name must be called"
                                                  : faults_hint(&l->attempt->faults, &close);
    lower_fail(l, "unknown name '%s'%s", name->name, hint);
    return NULL;
}
