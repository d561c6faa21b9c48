/* c_formula.h: formulas as C expressions that agree with formula_evaluate(), overflow included.
 * An expression reads names from `shape->` and PLAN_UNITS from `units`, and calls small helpers for
 * the steps that can fail. Those clear the variable `ok` and give 0. */
#pragma once
#include "base/formula.h"

/* Which helpers the expressions so far call: a bit per FormulaKind. */
typedef uint32_t HelperSet;

void c_formula_write(const Formula *formula, HelperSet *helpers, Text *out);
/* The same, as an operand of &&. */
void c_formula_write_condition(const Formula *formula, HelperSet *helpers, Text *out);
void c_formula_write_helpers(HelperSet helpers, Text *out);
void c_write_integer(int64_t value, Text *out);
