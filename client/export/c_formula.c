#include "client/export/c_formula.h"

#include <inttypes.h>

#include "base/plan.h"
#include "client/export/c_names.h"

#define DIVISIBLE "b != 0 && (a != INT64_MIN || b != -1)"

/* A helper gives `value` if `safe` holds, and `safe` may leave a result in `r`. */
static const struct {
    const char *name, *safe, *value;
} helper_info[FORMULA_INT] = {
    [FORMULA_ADD] = {"add", "!__builtin_add_overflow(a, b, &r)", "r"},
    [FORMULA_SUB] = {"sub", "!__builtin_sub_overflow(a, b, &r)", "r"},
    [FORMULA_MUL] = {"mul", "!__builtin_mul_overflow(a, b, &r)", "r"},
    [FORMULA_SHL] = {"shl", "b >= 0 && b < 63 && !__builtin_mul_overflow(a, INT64_C(1) << b, &r)",
                     "r"},
    [FORMULA_SHR] = {"shr", "b >= 0 && b < 64", "a >> b"},
    [FORMULA_DIV] = {"div", DIVISIBLE, "a / b"},
    [FORMULA_REM] = {"rem", DIVISIBLE, "a % b"},
    [FORMULA_CEIL_DIV] = {"ceil_div", DIVISIBLE, "a / b + (a % b != 0 && (a < 0) == (b < 0))"},
    [FORMULA_MIN] = {"min", NULL, "a < b ? a : b"},
    [FORMULA_MAX] = {"max", NULL, "a > b ? a : b"},
};

void c_write_integer(int64_t value, Text *out) {
    if (value == INT64_MIN)
        text_puts(out, "INT64_MIN");
    else
        text_printf(out, "%" PRId64, value);
}

static bool is_operator(const Formula *formula) {
    return formula->kind != FORMULA_INT && formula->kind != FORMULA_NAME;
}

static bool is_infix(const Formula *formula) {
    if (formula->kind == FORMULA_DIV || formula->kind == FORMULA_REM)
        return formula->right->kind == FORMULA_INT && formula->right->value > 0;
    return is_operator(formula) && !helper_info[formula->kind].name;
}

static void write_operand(const Formula *formula, HelperSet *helpers, Text *out) {
    text_puts(out, is_infix(formula) ? "(" : "");
    c_formula_write(formula, helpers, out);
    text_puts(out, is_infix(formula) ? ")" : "");
}

void c_formula_write_condition(const Formula *formula, HelperSet *helpers, Text *out) {
    if (formula->kind >= FORMULA_EQ && formula->kind <= FORMULA_GE) {
        c_formula_write(formula, helpers, out);
        return;
    }
    write_operand(formula, helpers, out);
    text_puts(out, formula->kind == FORMULA_BOTH || formula->kind == FORMULA_EITHER ? "" : " != 0");
}

void c_formula_write(const Formula *formula, HelperSet *helpers, Text *out) {
    FormulaKind kind = formula->kind;
    if (kind == FORMULA_INT) {
        c_write_integer(formula->value, out);
    } else if (kind == FORMULA_NAME && streq(formula->name, PLAN_UNITS)) {
        text_puts(out, "units");
    } else if (kind == FORMULA_NAME) {
        text_printf(out, "shape->" C_ARGUMENT_PREFIX "%s", formula->name);
    } else if (is_infix(formula)) {
        bool logical = kind == FORMULA_BOTH || kind == FORMULA_EITHER;
        (logical ? c_formula_write_condition : write_operand)(formula->left, helpers, out);
        text_printf(out, " %s ", formula_operator(kind));
        (logical ? c_formula_write_condition : write_operand)(formula->right, helpers, out);
    } else {
        *helpers |= 1u << kind;
        text_printf(out, "tunerd_%s(%s", helper_info[kind].name,
                    helper_info[kind].safe ? "&ok, " : "");
        c_formula_write(formula->left, helpers, out);
        text_puts(out, ", ");
        c_formula_write(formula->right, helpers, out);
        text_puts(out, ")");
    }
}

void c_formula_write_helpers(HelperSet helpers, Text *out) {
    for (FormulaKind kind = 0; kind < COUNT_OF(helper_info); kind++) {
        if (!(helpers >> kind & 1))
            continue;
        const char *safe = helper_info[kind].safe, *value = helper_info[kind].value;
        text_printf(out, "static int64_t tunerd_%s(%sint64_t a, int64_t b) {\n",
                    helper_info[kind].name, safe ? "bool *ok, " : "");
        if (safe)
            text_printf(out,
                        "%s    if (%s)\n        return %s;\n    *ok = false;\n    return 0;\n}\n\n",
                        streq(value, "r") ? "    int64_t r;\n" : "", safe, value);
        else
            text_printf(out, "    return %s;\n}\n\n", value);
    }
}
