/* builtins.c: finds a built-in and works out its arguments. */
#include "compiler/front/builtins.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

static const Builtin *const tables[] = {elementwise_builtins, shape_builtins,  fold_builtins,
                                        matrix_builtins,      memory_builtins, debug_builtins};

static const Builtin *find_builtin(const char *name) {
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Builtin *builtin = tables[i]; builtin->name; builtin++)
            if (*builtin->name == *name && streq(builtin->name, name))
                return builtin;
    return NULL;
}

const Builtin *builtin_find(const Lowering *l, const char *name) {
    ElemType elem;
    bool converts = !l->prelude_call && kernel_find_type(l->attempt->kernel, name, &elem);
    return find_builtin(converts ? elem_name(elem) : name);
}

bool builtin_may_have_effects(const Expr *call) {
    const Builtin *builtin = find_builtin(call->name);
    if (!builtin)
        return !names_get(&prelude()->function_names, call->name);
    bool may_be_ordered =
        builtin->options & TAKES(ORDER) && expr_count_arguments(call) < call->operands.count;
    return builtin->has_effects || may_be_ordered;
}

static int count_letters(const Builtin *builtin) {
    return (int)strcspn(builtin->signature, "?*");
}

static char argument_kind(const Builtin *builtin, int argument) {
    int n_letters = count_letters(builtin);
    return builtin->signature[argument < n_letters ? argument : n_letters - 1];
}

void builtin_point_at(Lowering *l, const Call *call, int argument) {
    l->b.pos = expr_start(call->expr->operands.items[argument]);
}

Value builtin_refuse(Lowering *l, const Call *call, int argument, const char *wanted) {
    Value value = call->args[argument];
    const char *found =
        value.kind != VALUE_VIEW
            ? value_describe(l, value)
            : arena_format(l->arena, "a rank-%d %s of %s", value.view->rank,
                           value.view->tile ? "tile" : "tensor", elem_name(value.elem));
    bool wants_scalar = argument_kind(call->builtin, argument) == 's';
    builtin_point_at(l, call, argument);
    return lower_fail(l, "argument %d of %s(%s) must be %s, not %s%s", argument + 1,
                      call->builtin->name, call->builtin->usage, wanted, found,
                      wants_scalar ? value_scalar_advice(l, value, "") : "");
}

int builtin_axis(Lowering *l, const Expr *expr, Value axis, int rank) {
    int64_t number = axis.literal.i;
    if (number >= -rank && number < rank)
        return (int)(number < 0 ? number + rank : number);
    SourcePos pos = l->b.pos;
    l->b.pos = expr_start(expr);
    lower_misfit(l, FAULT_SHAPE, (Evidence){number, rank},
                 "there is no axis %" PRId64 " in rank %d; an axis is from %d to %d", number, rank,
                 -rank, rank - 1);
    l->b.pos = pos;
    return rank - 1;
}

int builtin_axis_argument(Lowering *l, const Call *call, int argument, int rank) {
    return builtin_axis(l, call->expr->operands.items[argument], call->args[argument], rank);
}

Value builtin_constant(Lowering *l, const Expr *expr, const char *what) {
    int64_t constant = 0;
    bool known = lower_constant_expr(l, expr, what, &constant);
    return known || l->must_repeat ? value_literal(ELEM_I64, (Scalar){constant}) : (Value){0};
}

/* An argument that is a word or a string, and is not worked out. */
static Value read_word(Lowering *l, const Call *call, int i, char kind) {
    const Expr *expr = call->expr->operands.items[i];
    const char *name = expr->kind == EXPR_NAME ? expr->name : NULL;
    builtin_point_at(l, call, i);
    ElemType elem;
    if (kind == 'q' && expr->kind == EXPR_STRING)
        return (Value){VALUE_NONE};
    if (kind == 'f' && name && function_named(l, name).kind == VALUE_FUNCTION)
        return function_named(l, name);
    if (kind == 'y' && name && kernel_find_type(l->attempt->kernel, name, &elem))
        return value_literal(elem, (Scalar){0});
    if (kind == 'y' && name)
        return lower_fail(l, "%s",
                          unknown_type_message(l->arena, l->syntax->definition, name, false));
    const char *wanted = kind == 'q'   ? "a string in double quotes"
                         : kind == 'y' ? "an element type"
                                       : "the name of a fn or a built-in";
    return lower_fail(l, "argument %d of %s(%s) must be %s", i + 1, call->builtin->name,
                      call->builtin->usage, wanted);
}

static Value lower_argument(Lowering *l, Call *call, int i) {
    const Expr *expr = call->expr->operands.items[i];
    char kind = argument_kind(call->builtin, i);
    if (strchr("fyq", kind))
        return read_word(l, call, i, kind);
    if (kind == 'v' || kind == 'p') {
        const View *view = kind == 'p' && expr->kind == EXPR_INDEX ? view_of_index(l, expr)
                                                                   : view_of_expr(l, expr);
        return view ? (Value){VALUE_VIEW, view->elem, .view = view} : (Value){0};
    }
    if (kind == 'c')
        return builtin_constant(l, expr, "an axis");
    Value value = lower_expression(l, expr);
    if (kind == 'r' && value.kind == VALUE_VIEW)
        return value;
    builtin_point_at(l, call, i);
    value = call->args[i] = value_read(l, value);
    if (value.kind == VALUE_BROKEN || kind == 'e' || kind == 'r')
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
    vec_each (function, &prelude()->functions)
        suggestion_offer(&close, (*function)->name);
    bool is_value = names_get(&l->names, name);
    lower_fail(l, "unknown function '%s'%s", name,
               is_value ? "; the value of that name is indexed with [...]"
                        : faults_hint(&l->attempt->faults, &close));
}

static bool check_count(Lowering *l, const Builtin *builtin, int count) {
    int n_letters = count_letters(builtin);
    char mark = builtin->signature[n_letters];
    int least = mark ? n_letters - 1 : n_letters, most = mark == '*' ? INT_MAX : n_letters;
    if (count >= least && count <= most)
        return true;
    const char *range = mark == '*' ? " or more"
                        : mark      ? arena_format(l->arena, " or %d", most)
                                    : "";
    lower_fail(l, "%s(%s) takes %d%s argument%s, not %d", builtin->name, builtin->usage, least,
               range, most == 1 ? "" : "s", count);
    return false;
}

Value builtin_call(Lowering *l, const Expr *expr) {
    const Builtin *builtin = builtin_find(l, expr->name);
    int count = expr_count_arguments(expr);
    if (!builtin)
        refuse_unknown(l, expr->name);
    if (!builtin || !check_count(l, builtin, count)) {
        /* What is worked out anyway may have faults of its own, but a word or a string has none. */
        vec_each (argument, &expr->operands)
            if ((*argument)->kind != EXPR_STRING &&
                ((*argument)->kind != EXPR_NAME ||
                 function_named(l, (*argument)->name).kind == VALUE_BROKEN))
                lower_expression(l, *argument);
        return (Value){0};
    }
    Call *call = &(Call){builtin, expr, arena_array(l->arena, Value, count), count};
    bool sound = true;
    for (int i = 0; i < count; i++) {
        call->args[i] = lower_argument(l, call, i);
        sound &= call->args[i].kind != VALUE_BROKEN;
    }
    sound &= options_lower(l, call);
    l->b.pos = expr->pos;
    l->epoch += builtin->has_effects;
    return sound ? builtin->lower(l, call) : (Value){0};
}
