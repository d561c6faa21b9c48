/* internal.h: what the store's files share. Functions that take a Tx report errors through it. */
#pragma once
#include <pthread.h>

#include "store/ledger.h"

typedef struct Views {
    pthread_mutex_t lock;
    Arena arena;
    VEC(Store *) all;
} Views;

struct Store {
    Database *database;
    Gate reader, writer, row_writer; /* TX_READ, TX_WRITE and TX_WRITE_ROWS */
    Allowance allowance;
    Views *views; /* of the same database, but for the first */
};

/* Makes a zeroed Store with a database the view of the default project. */
void views_init(Store *store);
/* Accepts NULL. */
void views_free(Views *views);

static inline bool patience_is_over(Patience patience) {
    return patience.is_over && patience.is_over(patience.context);
}

/* Creates an empty file for something large, and gives its descriptor and its path. */
int scratch_create(const Store *store, Diag *diag, char **ret_path);
/* Where that is, in words. */
const char *scratch_place(const Store *store);

/* The id of the kernel that ?1 names in the project ?2: by id, or as the newest of that name. */
#define SQL_KERNEL_NAMED                                                 \
    "coalesce((SELECT id FROM kernels WHERE project = ?2 AND id = ?1), " \
    "(SELECT id FROM kernels WHERE project = ?2 AND name = ?1 ORDER BY recency DESC LIMIT 1))"

/* A ResultKey in the project of a Tx, as the parameters ?1 to ?4. */
#define SQL_HAS_KEY "kernel = ?1 AND device = ?2 AND problem = ?3 AND project = ?4 "
#define KEY(tx, key) \
    TEXT((key)->kernel), TEXT((key)->device), JSON((key)->problem), TEXT((tx)->project)

/* Adds or rewrites a kernel's row, as the newest. Only the second moves the name. */
void kernel_write(Tx *tx, const KernelRecord *kernel);
void kernel_make_newest(Tx *tx, const char *name, const char *id);
/* Both of those, and whether they would change nothing. */
void kernel_put(Tx *tx, const KernelRecord *kernel);
bool kernel_is_newest(Tx *tx, const KernelRecord *kernel);
/* Whether its name means it, in whatever spelling. */
bool kernel_has_name(Tx *tx, const KernelRecord *kernel);

JobId job_new_id(void);
/* Fails the transaction unless its project has a stake in such a job. */
void job_require(Tx *tx, const char *id);
/* The same, and keeps other writers off the job and its trials. */
void job_lock(Tx *tx, const char *id);
void job_put_trial(Tx *tx, const char *job, int64_t number, const json_t *trial);
void job_put_progress(Tx *tx, const char *job, const json_t *progress);
void job_end(Tx *tx, const char *job, const Ending *ending);
/* The turn of a job that now joins the queue of a class. */
int64_t job_next_turn(Tx *tx, const char *device);

typedef struct Stake {
    bool waits;
    int64_t urgency, most_ms;
} Stake;

/* Adds the project's stake, or raises the one that it has. */
void stake_take(Tx *tx, const char *job, const Stake *stake);
/* The project waits no more. Gives whether the job, which must be locked, goes on for another. */
bool stake_withdraw(Tx *tx, const char *job);
/* Counts the bytes that a locked job keeps, against each project with a stake in it. That reads all
 * its trials, so the second adds to the project's count while its clients measure the job. */
void stakes_weigh(Tx *tx, const char *job);
void stake_add_weight(Tx *tx, const char *job, int64_t bytes);

/* Each fails the transaction unless the project has room for one more job, or some device time. */
void quota_require_job(Tx *tx, const Allowance *allowance);
void quota_require_time(Tx *tx, const Allowance *allowance);
/* Today's. */
int64_t device_ms_of(Tx *tx, const char *project);
void device_time_add(Tx *tx, const char *project, double seconds);
int fail_for_device_time(Diag *diag);

/* Gives the next revision. Whoever takes one, as for a result, is in a TX_WRITE. */
int64_t revision_take(Tx *tx);

/* Each gives a result's document, or NULL. */
json_t *result_of_job(Tx *tx, const char *job);
json_t *result_of_revision(Tx *tx, int64_t revision);
json_t *result_answering(Tx *tx, const Submission *submission);
/* Keeps the result and the artifact with which a job ends, for each project with a stake in it. */
void result_add(Tx *tx, const char *job, const Ending *ending);
/* Gives the project a copy of the result of another's job, if that answers the submission. */
bool result_adopt(Tx *tx, const char *job, const Submission *submission);

/* Lets the project read a blob that the store has. */
void blob_grant(Tx *tx, const char *sha256);
Digest blob_add(Tx *tx, const void *bytes, size_t length);
/* Fails the transaction, a TX_WRITE, unless the project has each blob that the request names. */
void blobs_require_named(Tx *tx, const json_t *request);
/* The hashes whose pieces are no blob's: it has been dropped, or its writing is or was under way.
 */
#define SQL_ORPHANS "SELECT sha256 FROM blob_pieces EXCEPT SELECT sha256 FROM blobs"
/* Drops some of an orphan's pieces, and gives whether more may be left. */
bool blob_drop_pieces(Tx *tx, const char *sha256);
/* Drops those of all. No blob may be being written. */
void blobs_sweep(Tx *tx);
/* Queues every running job again. No lease may be in use. */
void leases_void(Tx *tx);
/* Queues the jobs of one holder again, which can then write no more to them. */
void leases_void_held(Tx *tx, const char *holder);
/* Whether a job of that class is free to lease. */
bool queue_has_job(Tx *tx, const char *device);
/* Calls an idle device to such a job. No statement after this may wait for the row of a job. */
void idler_call(Tx *tx, const char *class_slug);
void idler_drop(Tx *tx, const char *holder);
