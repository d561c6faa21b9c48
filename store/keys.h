/* keys.h: how long a key may be.
 *
 * PostgreSQL cannot index a row of over 2,704 bytes. A file has the same limit, so that any store
 * can be moved; and it is checked before a job begins, since its result could not be kept. */
#pragma once
#include "store/sql.h"

/* Of a class with a problem, or of a kernel's name. The rest is for the project and the id. */
enum { LONGEST_KEY = 2400 };

bool key_fits(const ResultKey *key);
/* Fails the transaction with -EINVAL unless it fits. */
void key_require_fit(Tx *tx, const ResultKey *key);
