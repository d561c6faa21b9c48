/* lock.h: a lock: results as a file to commit, and the folder of artifacts that goes with it.
 *
 *     {"format": "tunerd-lock", "kernels": [...], "results": [...], "version": 1}
 *
 * A result is the API's document, less what says when and by which job it was found, so the same
 * winners give the same bytes. A kernel has what another daemon needs to check it again. The folder
 * has one file for each artifact, named by its SHA-256. */
#pragma once
#include "base/diag.h"

enum { LOCK_VERSION = 1, LOCK_MOST_BYTES = 128 << 20 };

/* Two arrays, which it owns. Zeroed, it is empty. */
typedef struct Lock {
    json_t *kernels, *results;
} Lock;

void lock_done(Lock *lock);

/* What a lock keeps of one of the API's results, and of a kernel with its source. */
json_t *lock_result(const json_t *result);
json_t *lock_kernel(const json_t *kernel);
/* A result's kernel, device, shape, types, pins, cache and workload, as text. The caller frees it.
 */
char *lock_key(const json_t *result);
/* Sorts an array of results by name and key, with smaller shapes first. */
void lock_sort(json_t *results);
/* The order of the arrays does not matter. */
void lock_print(const Lock *lock, Text *out);

/* Whether a document says that it is a lock. */
bool lock_is_marked(const json_t *document);
/* -EBADMSG if it is not a lock, is of a later version, or is damaged. On success each result has a
 * key of its own, a kernel in the lock, a `config` and a `time_ms`; and if it has an `artifact`,
 * that is a SHA-256, and it has a well-formed `plan`. The results are sorted. */
int lock_from_json(const json_t *document, Diag *diag, Lock *ret_lock);
/* The same from a file, which may be gzipped; messages name it. */
int lock_read(const char *path, Diag *diag, Lock *ret_lock);

/* Fills the empty `out` with an artifact from a folder; -EBADMSG if it lacks its hash. */
int artifact_read(const char *folder, const char *sha256, Diag *diag, Text *out);
