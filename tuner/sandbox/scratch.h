/* scratch.h: the one folder in which a worker may write. The daemon makes it in $TMPDIR, and holds
 * a lock on it, by which a later daemon tells the folders of one that was killed. */
#pragma once
#include "base/diag.h"

#define SCRATCH_PREFIX "tunerd-scratch-"

/* Zeroed, there is none. */
typedef struct Scratch {
    char *path; /* with no link in it */
    int fd;
} Scratch;

int scratch_make(Scratch *scratch, Diag *diag);
/* Removes it, whatever was put there. No process may still be at work in it. */
void scratch_done(Scratch *scratch);
/* Removes this user's scratch folders that no daemon holds. */
void scratch_sweep(void);
