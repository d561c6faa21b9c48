/* demand.h: the keys that clients have looked up, and that have no result or only a stale one.
 *
 * A miss is {kernel, name, device, shape, count, stale, first_at, last_at, job, refusal}, with the
 * other members of its problem. The next result under its key removes it. Only the MOST_MISSES with
 * the highest counts are kept for each project. */
#pragma once
#include "store/store.h"

enum { MOST_MISSES = 10000 };

typedef struct Miss {
    ResultKey key;
    const json_t *shape; /* as it was asked for */
    int64_t stale;       /* the revision of the stale result that was served, or 0 */
    int64_t count;
    const char *project; /* NULL for the view's */
} Miss;

/* Adds to the counts, except for keys that have had a newer result since. */
int store_add_misses(Store *store, const Miss *misses, int count, Diag *diag);
/* The most wanted first. It does not use the filter's `history`. */
int store_list_misses(Store *store, const ResultFilter *filter, Page page, Diag *diag,
                      json_t **ret_list);

/* The most wanted miss, of any project, that a device of the class could tune, and that has neither
 * job nor refusal, as {id, project, kernel, shape, problem, request}. `request` is the stale
 * result's, or null. -ENOENT. */
int store_next_miss(Store *store, const char *device, Diag *diag, json_t **ret_miss);
/* Notes the job that was begun for it, or else why none could be. */
int store_answer_miss(Store *store, int64_t id, const char *job, const char *refusal, Diag *diag);
