/* ledger.h: the bytes that each project keeps, which are those of its kernels, holdings and stakes.
 *
 * A transaction notes what it adds and drops, and the totals are changed as it commits. Their rows
 * are so locked last, and by the order of the projects, which no two writers can deadlock on. */
#pragma once
#include "store/projects.h"
#include "store/sql.h"

/* `bytes` is negative for what is dropped. */
void ledger_note(Tx *tx, const char *project, int64_t bytes);
/* Runs a statement whose rows are a project and such a number, and notes them. */
void ledger_note_rows(Tx *tx, const char *sql, const Arg *args);
/* Has the transaction fail at its end, if it takes its project past the quota. */
void ledger_limit(Tx *tx, const Allowance *allowance);

/* Neither counts what the transaction has noted. The second fails it for want of room. */
int64_t ledger_read(Tx *tx, const char *project);
void ledger_require_room(Tx *tx, const Allowance *allowance, int64_t more);
