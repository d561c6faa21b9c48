/* csv.h: results as a table for a spreadsheet, in the CSV of RFC 4180. */
#pragma once
#include "base/diag.h"

/* A row for each result of an array, and a column such as `shape.M` or `config.TILE` for each name
 * that any of them has. Text that a spreadsheet would take for a formula gets a ' before it. */
void csv_write(const json_t *results, Text *out);
