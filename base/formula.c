#include "base/formula.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#define AS_INFO(id, ...) [FORMULA_##id] = {__VA_ARGS__},
static const struct {
    const char *spelling;
    int precedence;
} operators[] = {FORMULA_OPERATORS(AS_INFO)};

static const Formula *make(Arena *arena, Formula formula) {
    return arena_copy(arena, &formula, sizeof formula);
}

const Formula *formula_int(Arena *arena, int64_t value) {
    return make(arena, (Formula){.kind = FORMULA_INT, .value = value});
}

const Formula *formula_name(Arena *arena, const char *name) {
    return make(arena, (Formula){.kind = FORMULA_NAME, .name = arena_strdup(arena, name)});
}

static bool divide(FormulaKind kind, int64_t a, int64_t b, int64_t *ret) {
    if (b == 0 || (a == INT64_MIN && b == -1))
        return false;
    bool rounds_up = kind == FORMULA_CEIL_DIV && a % b != 0 && (a < 0) == (b < 0);
    *ret = kind == FORMULA_REM ? a % b : a / b + rounds_up;
    return true;
}

/* The operators that cannot fail. */
static int64_t combine(FormulaKind kind, int64_t a, int64_t b) {
    switch (kind) {
    case FORMULA_MIN:
        return MIN(a, b);
    case FORMULA_MAX:
        return MAX(a, b);
    case FORMULA_EITHER:
        return a || b;
    case FORMULA_BOTH:
        return a && b;
    case FORMULA_EQ:
        return a == b;
    case FORMULA_NE:
        return a != b;
    case FORMULA_LT:
        return a < b;
    case FORMULA_LE:
        return a <= b;
    case FORMULA_GT:
        return a > b;
    case FORMULA_GE:
        return a >= b;
    case FORMULA_OR:
        return a | b;
    case FORMULA_XOR:
        return a ^ b;
    default:
        return a & b;
    }
}

static bool compute(FormulaKind kind, int64_t a, int64_t b, int64_t *ret) {
    switch (kind) {
    case FORMULA_ADD:
        return !__builtin_add_overflow(a, b, ret);
    case FORMULA_SUB:
        return !__builtin_sub_overflow(a, b, ret);
    case FORMULA_MUL:
        return !__builtin_mul_overflow(a, b, ret);
    case FORMULA_SHL:
        return b >= 0 && b < 63 && !__builtin_mul_overflow(a, INT64_C(1) << b, ret);
    case FORMULA_SHR:
        *ret = a >> (b & 63);
        return b >= 0 && b < 64;
    case FORMULA_DIV:
    case FORMULA_REM:
    case FORMULA_CEIL_DIV:
        return divide(kind, a, b, ret);
    default:
        *ret = combine(kind, a, b);
        return true;
    }
}

static bool is_int(const Formula *formula, int64_t value) {
    return formula->kind == FORMULA_INT && formula->value == value;
}

const Formula *formula_apply(Arena *arena, FormulaKind kind, const Formula *left,
                             const Formula *right) {
    int64_t value;
    if (left->kind == FORMULA_INT && right->kind == FORMULA_INT &&
        compute(kind, left->value, right->value, &value))
        return formula_int(arena, value);
    bool scales = kind == FORMULA_MUL || kind == FORMULA_DIV || kind == FORMULA_CEIL_DIV;
    bool shifts = kind == FORMULA_ADD || kind == FORMULA_SUB;
    bool picks = kind == FORMULA_MIN || kind == FORMULA_MAX;
    if ((scales && is_int(right, 1)) || (shifts && is_int(right, 0)) ||
        (picks && formula_equal(left, right)))
        return left;
    if ((kind == FORMULA_MUL && is_int(left, 1)) || (kind == FORMULA_ADD && is_int(left, 0)))
        return right;
    return make(arena, (Formula){.kind = kind, .left = left, .right = right});
}

const Formula *formula_substitute(Arena *arena, const Formula *formula, const Bindings *values) {
    if (formula->kind == FORMULA_INT)
        return formula_int(arena, formula->value);
    if (formula->kind == FORMULA_NAME) {
        const Binding *binding = bindings_find(values, formula->name);
        return binding ? formula_int(arena, binding->value) : formula_name(arena, formula->name);
    }
    return formula_apply(arena, formula->kind, formula_substitute(arena, formula->left, values),
                         formula_substitute(arena, formula->right, values));
}

int formula_evaluate(const Formula *formula, const Bindings *values, int64_t *ret_value) {
    if (formula->kind == FORMULA_INT) {
        *ret_value = formula->value;
        return 0;
    }
    if (formula->kind == FORMULA_NAME) {
        const Binding *binding = bindings_find(values, formula->name);
        if (!binding)
            return -ENOENT;
        *ret_value = binding->value;
        return 0;
    }
    int64_t left, right = 0, value;
    int r = formula_evaluate(formula->left, values, &left);
    if (r < 0)
        return r;
    bool decided = formula->kind == (left ? FORMULA_EITHER : FORMULA_BOTH);
    if (!decided && (r = formula_evaluate(formula->right, values, &right)) < 0)
        return r;
    if (!compute(formula->kind, left, right, &value))
        return -ERANGE;
    *ret_value = value;
    return 0;
}

bool formula_mentions(const Formula *formula, const char *name) {
    if (formula->kind == FORMULA_NAME)
        return streq(formula->name, name);
    return formula->kind != FORMULA_INT &&
           (formula_mentions(formula->left, name) || formula_mentions(formula->right, name));
}

bool formula_equal(const Formula *a, const Formula *b) {
    if (a->kind != b->kind)
        return false;
    if (a->kind == FORMULA_INT)
        return a->value == b->value;
    if (a->kind == FORMULA_NAME)
        return streq(a->name, b->name);
    return formula_equal(a->left, b->left) && formula_equal(a->right, b->right);
}

const char *formula_operator(FormulaKind kind) {
    return operators[kind].spelling;
}

static void print_within(const Formula *formula, int outer_precedence, Text *out) {
    if (formula->kind == FORMULA_INT) {
        text_printf(out, "%" PRId64, formula->value);
        return;
    }
    if (formula->kind == FORMULA_NAME) {
        text_puts(out, formula->name);
        return;
    }
    const char *spelling = formula_operator(formula->kind);
    int precedence = operators[formula->kind].precedence;
    bool is_call = precedence == 0, bracketed = is_call || precedence < outer_precedence;
    text_printf(out, "%s%s", is_call ? spelling : "", bracketed ? "(" : "");
    print_within(formula->left, precedence, out);
    text_printf(out, "%s%s ", is_call ? "" : " ", is_call ? "," : spelling);
    print_within(formula->right, precedence + 1, out);
    text_puts(out, bracketed ? ")" : "");
}

void formula_print(const Formula *formula, Text *out) {
    print_within(formula, 0, out);
}

json_t *formula_to_json(const Formula *formula) {
    if (formula->kind == FORMULA_INT)
        return json_integer(formula->value);
    if (formula->kind == FORMULA_NAME)
        return json_string(formula->name);
    return json_pack("[s, o, o]", formula_operator(formula->kind), formula_to_json(formula->left),
                     formula_to_json(formula->right));
}

const Formula *formula_from_json(Arena *arena, const json_t *json) {
    if (json_is_integer(json))
        return formula_int(arena, json_integer_value(json));
    if (json_is_string(json))
        return formula_name(arena, json_string_value(json));
    const char *spelling = json_string_value(json_array_get(json, 0));
    if (!spelling || json_array_size(json) != 3)
        return NULL;
    const Formula *left = formula_from_json(arena, json_array_get(json, 1));
    const Formula *right = formula_from_json(arena, json_array_get(json, 2));
    for (FormulaKind kind = 0; left && right && kind < COUNT_OF(operators); kind++)
        if (streq(spelling, formula_operator(kind)))
            return formula_apply(arena, kind, left, right);
    return NULL;
}

int conditions_check(const Conditions *conditions, const Bindings *values, Diag *diag) {
    vec_each (condition, conditions) {
        int64_t holds;
        if (formula_evaluate(condition->holds, values, &holds) == 0 && holds)
            continue;
        CLEANUP(text_done) Text seen = {0};
        vec_each (binding, values)
            if (formula_mentions(condition->holds, binding->name))
                text_printf(&seen, "%s %s=%" PRId64, seen.length ? "," : " for", binding->name,
                            binding->value);
        return diag_fail(diag, -EINVAL, "%s does not hold%s", condition->why, text_string(&seen));
    }
    return 0;
}
