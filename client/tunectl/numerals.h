/* numerals.h: the cells of a table, whose writer may have had any locale. */
#pragma once
#include "base/diag.h"

/* A copy in which no-break and thin spaces are plain ones, byte-order marks and zero-width spaces
 * are gone, and no space is at either end. */
const char *cell_trim(Arena *arena, const char *cell);

/* Reads a whole number: 200, 200.0, 200,0, 2e2, 1 024, 1,048,576 or 1.024,00. "1.024" could be a
 * fraction, and so could "1,024" unless `has_decimal_point` says that commas do not mark one.
 * -EINVAL comes with the end of a sentence that starts with the text. */
int numeral_read(const char *text, bool has_decimal_point, Diag *diag, int64_t *ret_value);
