/* dialect.h: from the store's SQL, which SQLite takes as it is, to PostgreSQL's. Nothing is parsed:
 * the two differ by a few words, which are replaced outside of strings and comments.
 *
 *     SELECT id FROM jobs WHERE turn > ?1 LIMIT 1 SQL_SKIP_LOCKED
 *     SELECT id FROM jobs WHERE turn > $1 LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED */
#pragma once
#include "base/text.h"

/* Appends one statement. */
void dialect_translate(const char *sql, Text *out);
/* Appends the first statement of a script, which may define a table, and gives the rest. */
const char *dialect_translate_first(const char *script, Text *out);
