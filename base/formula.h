/* formula.h: integer expressions over names, for what is decided before a launch: grids, tensor
 * extents, scratch sizes and conditions.
 * As JSON a formula is a number, a name, or [operator, left, right]: ["ceil_div", "M", 64].
 * A condition holds when it is not 0. Unary operators are spelled with binary ones: !x is x == 0.
 * Formulas are immutable, so they can share parts. */
#pragma once
#include "base/bindings.h"

/* id, spelling, precedence as the tile language has it (0 for a call) */
#define FORMULA_OPERATORS(X)   \
    X(CEIL_DIV, "ceil_div", 0) \
    X(MIN, "min", 0)           \
    X(MAX, "max", 0)           \
    X(EITHER, "||", 1)         \
    X(BOTH, "&&", 2)           \
    X(EQ, "==", 3)             \
    X(NE, "!=", 3)             \
    X(LT, "<", 4)              \
    X(LE, "<=", 4)             \
    X(GT, ">", 4)              \
    X(GE, ">=", 4)             \
    X(OR, "|", 5)              \
    X(XOR, "^", 6)             \
    X(AND, "&", 7)             \
    X(SHL, "<<", 8)            \
    X(SHR, ">>", 8)            \
    X(ADD, "+", 9)             \
    X(SUB, "-", 9)             \
    X(MUL, "*", 10)            \
    X(DIV, "/", 10)            \
    X(REM, "%", 10)

#define AS_ENUM(id, ...) FORMULA_##id,
typedef enum FormulaKind {
    FORMULA_OPERATORS(AS_ENUM) FORMULA_INT,
    FORMULA_NAME,
} FormulaKind;
#undef AS_ENUM

typedef struct Formula {
    FormulaKind kind;
    int64_t value;                      /* FORMULA_INT */
    const char *name;                   /* FORMULA_NAME */
    const struct Formula *left, *right; /* operators */
} Formula;

const Formula *formula_int(Arena *arena, int64_t value);
const Formula *formula_name(Arena *arena, const char *name);
/* Folds constants, and leaves out a step that changes nothing, such as a division by 1. */
const Formula *formula_apply(Arena *arena, FormulaKind kind, const Formula *left,
                             const Formula *right);
/* A copy in which the names that `values` has are replaced. */
const Formula *formula_substitute(Arena *arena, const Formula *formula, const Bindings *values);

/* -ENOENT for a name that `values` lacks; -ERANGE for overflow or a division by zero.
 * && and || do not look at their right side when the left decides. */
int formula_evaluate(const Formula *formula, const Bindings *values, int64_t *ret_value);
bool formula_mentions(const Formula *formula, const char *name);
bool formula_equal(const Formula *a, const Formula *b);

/* The spelling of an operator. */
const char *formula_operator(FormulaKind kind);
/* Writes the formula as the tile language would. */
void formula_print(const Formula *formula, Text *out);
json_t *formula_to_json(const Formula *formula);
/* NULL if the JSON is not a formula. */
const Formula *formula_from_json(Arena *arena, const json_t *json);

typedef struct Condition {
    const Formula *holds;
    const char *why; /* where it comes from, for messages: "@aligned(M = TILE_M)" */
} Condition;

typedef VEC(Condition) Conditions;

/* -EINVAL, naming the condition and the values, unless every condition holds. */
int conditions_check(const Conditions *conditions, const Bindings *values, Diag *diag);
