/* store.h: all lasting state: kernels, jobs, leases, trials, results and blobs.
 *
 * Each call is one whole transaction, and is on disk when it returns. Any thread may call, and
 * reads never wait for writes. Nothing here shows what database lies underneath, or relies on the
 * caller's clock.
 *
 * A job moves like this, and only the holder of its newest lease can write to it:
 *
 *     submit -> queued --lease--> running --finish--> done or failed
 *                  ^---release or expiry---'          (cancel ends it at any point)
 *
 * A job that clients measure has no lease: see handouts.h. demand.h has the lookups that missed.
 * A Store shows one project's part of all this: see projects.h.
 *
 * Beside the errors that it names, any call can give -EAGAIN (another program holds the write
 * lock, or the database is away; in that case a write may have happened all the same), -EDQUOT (the
 * disk is full) or -EIO. The caller owns the JSON that a call gives. */
#pragma once
#include "base/diag.h"
#include "base/hash.h"
#include "store/changes.h"

typedef struct Store Store;

/* Opens a SQLite file or a postgresql:// URL, creating the store and bringing its schema up to date
 * as needed. In a file, it queues again the jobs that were running; -EBUSY if another daemon has
 * it. -EMEDIUMTYPE if it is not a store, or is one that only a later version can use; it is then
 * left as it was. */
int store_open(const char *location, Diag *diag, Store **ret_store);
void store_free(Store *store);
DEFINE_CLEANUP(Store *, store_free)
/* A URL may hold a password, so show the name instead. */
bool store_location_is_url(const char *location);
const char *store_name(const Store *store);
/* Whether other nodes may be using it too. */
bool store_is_shared(const Store *store);
/* Whether a read succeeds. */
int store_ping(Store *store, Diag *diag);

/* Whether an error is one of those three, which are no fault of the call. */
bool store_is_troubled(int error);

/* Adds an observer: see changes.h. */
void store_observe(Store *store, StoreObserver *observer, void *context);
/* Removes them all. Once it returns, none is being called. Accepts NULL. */
void store_unobserve(Store *store);

/* What has been asked of the database since the store was opened. */
typedef struct StoreCounts {
    int64_t transactions, statements;
} StoreCounts;

StoreCounts store_counts(const Store *store);

/* A call that may take long asks now and then, and gives -ECANCELED if told. Zeroed, it is endless.
 */
typedef struct Patience {
    bool (*is_over)(void *context);
    void *context;
} Patience;

/* Lists give {items, next}, where `next` is null or, as text, the `after` of the next page. */
typedef struct Page {
    int64_t after; /* 0 for the first page */
    int limit;
} Page;

/* Revisions count the changes to what a lookup can give: each new result, and each move of a name
 * to another kernel. What was true as of a revision stays true as of it. */

#define REVISION_NEWEST INT64_MAX

int store_get_revision(Store *store, Diag *diag, int64_t *ret_revision);

/* Kernels. */

typedef struct KernelRecord {
    const char *id, *name, *language, *source;
    const json_t *document;
    /* If set, a document that is stored already is not replaced, but brought up to date with it. */
    void (*merge)(json_t *stored, const json_t *document);
} KernelRecord;

/* Keeps the kernel, and makes it the newest of its name. Only reads if that is so already. */
int store_put_kernel(Store *store, const KernelRecord *kernel, Diag *diag);
/* The document, with `source`, of the kernel with that id or the newest of that name; -ENOENT. */
int store_get_kernel(Store *store, const char *id_or_name, Diag *diag, json_t **ret_kernel);
/* Only the id, and of the kernel that had the name then; -ENOENT. */
int store_name_kernel(Store *store, const char *id_or_name, int64_t as_of, Diag *diag,
                      Digest *ret_id);
/* Documents, newest first. */
int store_list_kernels(Store *store, Page page, Diag *diag, json_t **ret_list);

/* Results. They are only ever added, each with the next `revision`. Under one key, the `current`
 * result is the last that was allowed to replace its predecessor; the rest are history. A document
 * is what store_finish() was given, with `revision`, `job`, `current` and `created_at`; and with
 * `stale` if a submission for its kernel and device has stated an environment. */

typedef struct ResultKey {
    const char *kernel, *device; /* an id and a class */
    const json_t *problem;       /* the shape and all else that tells results apart */
} ResultKey;

/* The result that was current as of a revision; -ENOENT. */
int store_get_result(Store *store, const ResultKey *key, int64_t as_of, Diag *diag,
                     json_t **ret_result);

/* Whether a result will do. It must not call the store. */
typedef bool ResultJudge(const void *context, const json_t *result);

/* The closest such result that the judge accepts, of those whose keys differ only in the numbers of
 * `shape`; -ENOENT. The distance is the sum of |log2((a + 1) / (b + 1))|, and a tie goes to the
 * larger shape. A verdict stands for all results with the same `config`, `plan` and `require`. */
int store_get_nearest(Store *store, const ResultKey *key, int64_t as_of, ResultJudge *is_legal,
                      const void *context, Diag *diag, json_t **ret_result);

/* For a warm start: an array with the trials of up to `most` jobs that gave related results. The
 * closest comes first: the key's own; other shapes; other kernels of its name and language; other
 * classes; other types, pins and workloads. Each kind has a place before any has two. */
int store_get_history(Store *store, const ResultKey *key, int most, Diag *diag, json_t **ret_jobs);

typedef struct ResultFilter {
    const char *kernel, *device; /* an id or a name, and a class; NULL for any */
    const char *label;           /* with `device`: what else the device may be called */
    bool history;                /* also those that are not current */
    const json_t *shape;         /* the whole shape; NULL for any */
    int64_t history_of;          /* only those with the key of this revision; 0 for any */
    bool newest_first;
} ResultFilter;

/* Oldest first, unless the filter says otherwise. */
int store_list_results(Store *store, const ResultFilter *filter, Page page, Diag *diag,
                       json_t **ret_list);

/* Jobs. A document is {id, state, kernel, name, language, device, shape, request, priority,
 * holder, progress, counts, seconds, result, error, created_at, started_at, ended_at}. */

typedef struct Submission {
    ResultKey key;         /* of a stored kernel, or of `kernel`; `problem` has a member `shape` */
    const json_t *request; /* jobs in flight with the same kernel, device and request are one */
    int priority;
    /* Whether a result under the key makes a job needless. It must not call the store. */
    ResultJudge *is_answered_by;
    const void *context;
    /* Only for a job that clients measure. Results from any other environment become stale. */
    const char *environment;
    /* If set, it decides which jobs are one, in place of `request`. */
    const json_t *identity;
    /* Set only if the job would be the same whichever project asked; others may then join it, or
     * have its result, which takes the place of their current one as in an Ending. */
    bool (*may_replace)(const json_t *result, const json_t *current);
    /* The daemon's own idea: nobody waits for it, or pays for its time. */
    bool is_background;
    /* If set, it is kept as by store_put_kernel(), unless the submission is refused. One that a job
     * serves already only takes its name back. */
    const KernelRecord *kernel;
    /* If set, a text that `request` names as a blob. It is kept with a new job. */
    const char *attachment;
} Submission;

/* Gives the job that measured a result that answers the request, and sets *ret_cached; else the
 * equal job in flight, at the higher of the two priorities; else a new one. The results on offer
 * are the current one and those after it. It writes only if it must. -ENOENT if a job would need a
 * blob that the project lacks. */
int store_submit(Store *store, const Submission *submission, Diag *diag, json_t **ret_job,
                 bool *ret_cached);
/* These give -ENOENT for an unknown job. */
int store_get_job(Store *store, const char *id, Diag *diag, json_t **ret_job);
/* Ends the job and voids its lease, unless it has ended already or another project waits for it. */
int store_cancel(Store *store, const char *id, Diag *diag, json_t **ret_job);
/* By number. Each document is what store_record_trial() was given, with `number`. */
int store_list_trials(Store *store, const char *id, Page page, Diag *diag, json_t **ret_list);
/* An array of the first `limit` trials recorded or replaced after *cursor, which starts at 0 and is
 * moved past them. */
int store_follow_trials(Store *store, const char *id, int64_t *cursor, int limit, Diag *diag,
                        json_t **ret_trials);
/* Newest first. `state` may be NULL. */
int store_list_jobs(Store *store, const char *state, Page page, Diag *diag, json_t **ret_list);
bool job_has_ended(const json_t *job);

/* Leases. A call that takes one gives -ESTALE, and changes nothing, if the job has since been
 * cancelled or leased again. */

typedef struct JobId {
    char text[17];
} JobId;

typedef struct Lease {
    JobId job;
    int64_t token; /* counts the job's leases */
} Lease;

enum { MOST_OVERTAKINGS = 8 };

typedef struct Taker {
    const char *device;  /* a class */
    const char *holder;  /* see nodes.h */
    bool leaves_foreign; /* jobs in CUDA C, HIP or C are for others */
} Taker;

/* Takes a job for the taker, among those that are queued or whose lease has expired; -ENOENT if
 * there is none. It is the one with the highest priority, and the oldest among equals, unless the
 * oldest of all has been overtaken MOST_OVERTAKINGS times. */
int store_lease(Store *store, const Taker *taker, double seconds, Diag *diag, Lease *ret_lease);
/* The highest priority among those jobs; -ENOENT. */
int store_peek(Store *store, const Taker *taker, Diag *diag, int *ret_priority);
int store_check_lease(Store *store, const Lease *lease, Diag *diag);
int store_renew(Store *store, const Lease *lease, double seconds, Diag *diag);
/* These queue the job again, with its trials: in its old place, or as the newest. */
int store_release(Store *store, const Lease *lease, Diag *diag);
int store_yield(Store *store, const Lease *lease, Diag *diag);
/* Adds a trial, which has a `status`, or replaces the one with that number. */
int store_record_trial(Store *store, const Lease *lease, int number, const json_t *trial,
                       Diag *diag);
int store_record_progress(Store *store, const Lease *lease, const json_t *progress, Diag *diag);

typedef struct Ending {
    const json_t *result, *error; /* exactly one */
    const json_t *seconds;        /* may be NULL */
    /* With a result: its code if it has any, and whether it takes the place of the current one;
     * it does if `may_replace` is NULL. */
    const void *artifact;
    size_t artifact_bytes;
    bool (*may_replace)(const json_t *result, const json_t *current);
} Ending;

/* Ends the job and keeps its result and artifact, all at one instant. */
int store_finish(Store *store, const Lease *lease, const Ending *ending, Diag *diag);

/* Work per variant: a cache of documents, each perhaps with bytes. */

/* Replaces what the key had, and forgets what was written about `capacity` bytes ago or earlier. */
int store_put_variant(Store *store, const char *key, const json_t *document, const Text *bytes,
                      int64_t capacity, Diag *diag);
/* Appends the bytes, unless `bytes` is NULL; -ENOENT. */
int store_get_variant(Store *store, const char *key, Text *bytes, Diag *diag,
                      json_t **ret_document);

/* Blobs, named by their SHA-256. They pass through memory a piece at a time. A large one is written
 * in several transactions, so as not to hold up other writers, and appears with the last. */

int store_put_blob(Store *store, const void *bytes, size_t length, Diag *diag, Digest *ret_sha256);
/* Gives an empty, nameless file in which to collect a blob, or a negative errno. */
int store_open_spool(Store *store, Diag *diag);
/* Keeps the first `length` bytes of a file. */
int store_put_blob_file(Store *store, int fd, size_t length, Diag *diag, Digest *ret_sha256);
/* -ENOENT if there is no such blob. */
int store_get_blob_size(Store *store, const char *sha256, Diag *diag, int64_t *ret_bytes);
/* Reads at least one byte, and at most `capacity`, from an offset inside a blob. */
int store_read_blob(Store *store, const char *sha256, int64_t offset, void *buffer, size_t capacity,
                    Diag *diag, size_t *ret_bytes);
