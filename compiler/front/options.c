/* options.c: the keyword options of built-ins. */
#include "compiler/front/builtins.h"

typedef enum OptionKind { KIND_MODE, KIND_FLAG, KIND_CONSTANT, KIND_OPERAND, KIND_LIST } OptionKind;

typedef struct OptionRule {
    const char *name;
    OptionKind kind;
    const char *const *modes;
    int n_modes;
} OptionRule;

static const char *const orders[] = {
    [ORDER_NONE] = "weak",       [ORDER_RELAXED] = "relaxed", [ORDER_ACQUIRE] = "acquire",
    [ORDER_RELEASE] = "release", [ORDER_ACQ_REL] = "acq_rel",
};
static const char *const scopes[] = {
    [SCOPE_BLOCK] = "block", [SCOPE_DEVICE] = "device", [SCOPE_SYSTEM] = "system"};

static const OptionRule rules[OPTION_COUNT] = {
    [OPTION_ROUND] = {"round", KIND_MODE, rounding_names, ROUNDING_COUNT},
    [OPTION_DIRECTION] = {"round", KIND_MODE, rounding_names, ROUNDING_TRUNC + 1},
    [OPTION_SATURATE] = {"saturate", KIND_FLAG},
    [OPTION_KEEP] = {"keep", KIND_FLAG},
    [OPTION_REVERSE] = {"reverse", KIND_FLAG},
    [OPTION_AXIS] = {"axis", KIND_CONSTANT},
    [OPTION_PAD] = {"pad", KIND_OPERAND},
    [OPTION_MASK] = {"mask", KIND_OPERAND},
    [OPTION_ORDER] = {"order", KIND_MODE, orders, COUNT_OF(orders)},
    [OPTION_SCOPE] = {"scope", KIND_MODE, scopes, COUNT_OF(scopes)},
    [OPTION_MULTIPLE_OF] = {"multiple_of", KIND_CONSTANT},
    [OPTION_AT_LEAST] = {"at_least", KIND_OPERAND},
    [OPTION_AT_MOST] = {"at_most", KIND_OPERAND},
    [OPTION_SAME] = {"same", KIND_LIST},
};

/* A mode is a bare word, whatever value may have that name. */
static Value lower_mode(Lowering *l, const OptionRule *rule, const Expr *expr) {
    const char *word = expr->kind == EXPR_NAME ? expr->name : "";
    CLEANUP(text_done) Text modes = {0};
    for (int mode = 0; mode < rule->n_modes; mode++) {
        if (streq(word, rule->modes[mode]))
            return value_literal(ELEM_I64, (Scalar){mode});
        const char *separator = mode == 0 ? "" : mode < rule->n_modes - 1 ? ", " : " or ";
        text_printf(&modes, "%s%s", separator, rule->modes[mode]);
    }
    return lower_fail(l, "'%s' takes one of the words %s", rule->name, text_string(&modes));
}

static Value lower_flag(Lowering *l, const OptionRule *rule, const Expr *expr) {
    Value value = lower_operand(l, expr);
    if (value.kind == VALUE_BROKEN)
        return value;
    if (value.elem != ELEM_BOOL || value_is_tile(value))
        return lower_fail(l, "'%s' takes true or false, not %s", rule->name,
                          value_describe(l, value));
    int64_t flag = 0;
    const char *what = arena_format(l->arena, "'%s'", rule->name);
    bool known = lower_constant(l, ir_convert(&l->b, value.ir, ELEM_I64), what, NULL, &flag);
    return known || l->must_repeat ? value_literal(ELEM_I64, (Scalar){flag}) : (Value){0};
}

static Value lower_option(Lowering *l, const OptionRule *rule, const Expr *expr) {
    l->b.pos = expr_start(expr);
    switch (rule->kind) {
    case KIND_MODE:
        return lower_mode(l, rule, expr);
    case KIND_FLAG:
        return lower_flag(l, rule, expr);
    case KIND_CONSTANT:
        return builtin_constant(l, expr, arena_format(l->arena, "'%s'", rule->name));
    case KIND_OPERAND:
        return lower_operand(l, expr);
    default:
        return expr->kind == EXPR_LIST
                   ? (Value){VALUE_NONE}
                   : lower_fail(l, "'%s' takes a list, such as [2, 4]", rule->name);
    }
}

/* OPTION_COUNT, with a fault, if the built-in has none of that name. */
static OptionId find_option(Lowering *l, const Builtin *builtin, const char *name) {
    CLEANUP(text_done) Text known = {0};
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if (!(builtin->options & 1u << id))
            continue;
        if (streq(rules[id].name, name))
            return id;
        text_printf(&known, "%s%s", known.length ? ", " : "", rules[id].name);
    }
    if (known.length > 0)
        lower_fail(l, "%s has no option '%s'; it has %s", builtin->name, name, known.data);
    else
        lower_fail(l, "%s(%s) takes no options", builtin->name, builtin->usage);
    return OPTION_COUNT;
}

bool options_lower(Lowering *l, Call *call) {
    static const Option none[OPTION_COUNT];
    call->options = none;
    if (call->count == call->expr->operands.count)
        return true;
    Option *options = arena_array(l->arena, Option, OPTION_COUNT);
    call->options = options;
    bool sound = true;
    for (int i = call->count; i < call->expr->operands.count; i++) {
        const Expr *given = call->expr->operands.items[i], *expr = given->operands.items[0];
        l->b.pos = given->pos;
        OptionId id = find_option(l, call->builtin, given->name);
        Value value = {0};
        if (id < OPTION_COUNT && call->options[id].expr)
            lower_fail(l, "'%s' is given twice", given->name);
        else if (id < OPTION_COUNT)
            options[id] = (Option){expr, value = lower_option(l, &rules[id], expr)};
        sound &= value.kind != VALUE_BROKEN;
    }
    return sound;
}
