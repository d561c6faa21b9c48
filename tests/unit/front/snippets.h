/* snippets.h: checks on a few statements, inside a kernel that the test need not spell out.
 * Everything up to a '$' goes before the kernel, on its first line. */
#pragma once
#include "tests/unit/front/harness.h"

/* Runs statements beside x = 1..8 (f32), m = 1..12 (i32, 3 x 4) and n = 3. `wanted` is what they
 * leave in y, 12 of f64, less its trailing zeros. */
void gives(const char *statements, const char *wanted);
/* The same for `y[0] = expression`. */
void is(const char *expression, const char *wanted);
/* Beside t: tensor<i8>[2], h: tensor<f16>[2, 2], b: bf16 and N: i64. */
void has_type(const char *expression, const char *wanted);

/* `wanted` is every fault, as "LINE:COLUMN: message". */
void source_says(const char *source, const char *wanted);
/* The statements start on line 2, beside x: tensor<f32>[N], m: tensor<i32>[3, 4] and count: i32. */
void says(const char *statements, const char *wanted);
