/* part.h: what each part of the self-check is given. A part runs in a process of its own. */
#pragma once
#include "base/diag.h"

typedef struct Part {
    const char *bundle;  /* the folder that holds bin/ and share/ */
    const char *scratch; /* an empty folder, which goes when the part has ended */
    /* As the user named them, or NULL. Only these are tried on an emulated GPU. */
    const char *cublas, *rocblas, *python;
    const char *backend; /* NULL for the first that has a GPU */
    double seconds;
    int64_t deadline_ns; /* when those are up, and it is killed */
} Part;

/* A part gives 0, a negative errno, or this if all is right but slower than its target. */
enum { PART_MISSED_TARGET = 1 };
