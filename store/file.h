/* file.h: what is decided about the store's file before SQLite sees it. */
#pragma once
#include "base/diag.h"

/* Opens the file, or creates it if it `writes`, checks by its header that we may use it, and keeps
 * other daemons off it. Gives a descriptor that holds the claim, or a negative errno as for
 * store_open(). Close it only after SQLite has closed the file: closing any descriptor of a file
 * drops all the POSIX locks that the process has on it. */
int store_file_claim(const char *path, bool writes, Diag *diag);
