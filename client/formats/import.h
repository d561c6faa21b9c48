/* import.h: from a file of results to the body of POST /v1/imports. It needs no daemon.
 * A Kernel Tuner cache, a T4 file and a lock are told apart by what they hold. */
#pragma once
#include "base/diag.h"

typedef struct ImportOptions {
    const char *path; /* the kernel is named for it, if nothing else names it */
    /* Each may be NULL, and otherwise stands in place of what another tuner's file says. */
    const char *name, *device;
    const json_t *shape;
} ImportOptions;

/* Zeroed, it is empty. */
typedef struct Import {
    Arena arena;
    const char *format; /* "kernel-tuner", "t4" or "lock" */
    Text body;          /* lines of JSON; empty if the file has no result yet */
    VEC(const char *) warnings;
} Import;

/* Reads a descriptor to its end, in memory that does not grow with another tuner's file.
 * -EBADMSG for a file that is torn, damaged or of another kind; -EINVAL if every measurement in it
 * failed; -E2BIG past a limit; or the errno of reading. */
int import_read(Import *import, int fd, const ImportOptions *options, Diag *diag);
void import_done(Import *import);
