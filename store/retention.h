/* retention.h: dropping what is old and no longer needed.
 *
 * Kept for ever: kernels, results and their jobs, artifacts, tokens and the audit trail; the trials
 * of a current result; and each blob that a job which is kept, or an imported result, names. */
#pragma once
#include "store/store.h"

/* In days; 0 is for ever. */
typedef struct Retention {
    int trial_days; /* since the job ended. A job that gave no result goes with its trials. */
    int blob_days;  /* since the blob was last sent */
} Retention;

typedef struct Pruned {
    int64_t jobs, trials, blobs, blob_bytes;
} Pruned;

/* Says yes to one caller on one node, and to none after it for so many seconds. */
int store_claim_pruning(Store *store, double seconds, Diag *diag, bool *ret_is_due);
/* Works for all projects, in many short transactions, and adds what it drops to `pruned` as it
 * goes. It also drops what interrupted uploads have left. */
int store_prune(Store *store, Retention retention, Patience patience, Diag *diag, Pruned *pruned);
