/* copy.h: a whole store, as of one instant, copied into a database of either kind. */
#pragma once
#include "store/store.h"

typedef struct CopyCounts {
    int64_t rows, results;
} CopyCounts;

/* Both are locations, as for store_open(). It only reads the first, and keeps its version. The
 * second is created if need be, and gets everything or nothing; -ENOTEMPTY if it holds anything. */
int store_migrate(const char *from, const char *to, Diag *diag, CopyCounts *ret_counts);

/* Gives a nameless file that holds a SQLite store, or a negative errno. Writers go on meanwhile. */
int store_back_up(Store *store, Patience patience, Diag *diag);
