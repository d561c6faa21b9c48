/* imports.h: the body of POST /v1/imports, checked and made ready for the store.
 *
 * It is lines of JSON. A {"result": ..., "format": ...} belongs to the {"kernel": ...} above it,
 * and a {"trial": ...} to the result above it. Nothing in it is believed: a kernel's id is worked
 * out from its source, and a result loses its artifact and whatever says that it was checked. */
#pragma once
#include "daemon/access/caller.h"
#include "store/imports.h"

enum { MOST_IMPORT_BYTES = 192 << 20 };

/* Zeroed, it is empty. */
typedef struct Imports {
    Arena arena;
    json_t *documents; /* owns those of the kernels */
    ImportedKernels kernels;
} Imports;

/* Messages name the line. -EACCES if the caller may not submit one of the kernels. */
int imports_read(Imports *imports, const Caller *caller, const char *body, size_t length,
                 Diag *diag);
void imports_done(Imports *imports);
