/* losses.h: how often a job's holder has vanished while it worked on the job.
 *
 * A node that dies writes nothing, so the next holder does the counting. Each but the first calls
 * store_count_losses(), and then store_begin_attempt() before it reads anything of the job. An
 * attempt is lost if it was begun, and neither ended the job nor handed it back. For a job's first
 * lease, which counts as begun, neither call costs a statement. */
#pragma once
#include "store/store.h"

typedef struct Losses {
    int in_a_row; /* since the job last gained a trial */
    int in_all;
    bool was_dropped; /* the last holder, begun or not, did not hand it back */
} Losses;

/* A second call under one lease counts nothing twice. */
int store_count_losses(Store *store, const Lease *lease, Diag *diag, Losses *ret_losses);
int store_begin_attempt(Store *store, const Lease *lease, Diag *diag);
