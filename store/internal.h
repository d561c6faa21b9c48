/* internal.h: what the store's files share. Functions that take a Tx report errors through it. */
#pragma once
#include "store/sql.h"

struct Store {
    char *path; /* absolute */
    int claim;  /* see store_file_claim() */
    Connection writer, reader;
    StoreObserver *observer;
    void *observer_context;
};

/* The id of the kernel that the parameter ?1 names: by id, or else as the newest of that name. */
#define SQL_KERNEL_NAMED                                \
    "coalesce((SELECT id FROM kernels WHERE id = ?1), " \
    "(SELECT id FROM kernels WHERE name = ?1 ORDER BY recency DESC LIMIT 1))"

void store_announce(const Store *store, const char *job, JobChange change);

/* Each gives a result's document, or NULL. */
json_t *result_of_job(Tx *tx, const char *job);
json_t *result_answering(Tx *tx, const Submission *submission);
/* Keeps the result and the artifact with which a job ends. */
void result_add(Tx *tx, const char *job, const Ending *ending);

Digest blob_add(Tx *tx, const void *bytes, size_t length);
/* Drops the pieces of blobs whose writing was cut short. No blob may be being written. */
void blobs_sweep(Tx *tx);
/* Queues every running job again. No lease may be in use. */
void leases_void(Tx *tx);
