/* sqlite.h: the driver for a store in a file, which one daemon has to itself. */
#pragma once
#include "store/driver.h"

/* Opens the file, or creates it if it `writes`; else it may be write-protected. Errors are those of
 * store_open(). */
int sqlite_open(const char *path, bool writes, Diag *diag, Database **ret_database);
/* The same for a file that is only written, may be unlinked at once, and is rubbish after a
 * failure. */
int sqlite_open_scratch(const char *path, Diag *diag, Database **ret_database);
