/* internal.h: what the store's files share. Functions that take a Tx report errors through it. */
#pragma once
#include "store/sql.h"

struct Store {
    Database *database;
    Gate reader, writer, row_writer; /* TX_READ, TX_WRITE and TX_WRITE_ROWS */
};

/* The id of the kernel that the parameter ?1 names: by id, or else as the newest of that name. */
#define SQL_KERNEL_NAMED                                \
    "coalesce((SELECT id FROM kernels WHERE id = ?1), " \
    "(SELECT id FROM kernels WHERE name = ?1 ORDER BY recency DESC LIMIT 1))"

/* A ResultKey as the parameters ?1 to ?3. */
#define SQL_HAS_KEY "kernel = ?1 AND device = ?2 AND problem = ?3 "
#define KEY(key) TEXT((key)->kernel), TEXT((key)->device), JSON((key)->problem)

/* Fails the transaction unless there is such a job. */
void job_require(Tx *tx, const char *id);
/* The same, and keeps other writers off the job and its trials. */
void job_lock(Tx *tx, const char *id);
void job_put_trial(Tx *tx, const char *job, int64_t number, const json_t *trial);
void job_put_progress(Tx *tx, const char *job, const json_t *progress);
void job_end(Tx *tx, const char *job, const Ending *ending);
/* The turn of a job that now joins the queue of a class. */
int64_t job_next_turn(Tx *tx, const char *device);

/* Gives the next revision. Whoever takes one, as for a result, is in a TX_WRITE. */
int64_t revision_take(Tx *tx);

/* Each gives a result's document, or NULL. */
json_t *result_of_job(Tx *tx, const char *job);
json_t *result_of_revision(Tx *tx, int64_t revision);
json_t *result_answering(Tx *tx, const Submission *submission);
/* Keeps the result and the artifact with which a job ends. */
void result_add(Tx *tx, const char *job, const Ending *ending);

Digest blob_add(Tx *tx, const void *bytes, size_t length);
/* Drops the pieces of blobs whose writing was cut short. No blob may be being written. */
void blobs_sweep(Tx *tx);
/* Queues every running job again. No lease may be in use. */
void leases_void(Tx *tx);
