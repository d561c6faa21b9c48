/* family.h: the current results of one family (store/place.h), in memory. It is not thread-safe,
 * but calls that take it as const may run together.
 *
 * A result is kept as the text that is sent, compressed with the family's first as a dictionary.
 * They differ in little, so one of several kilobytes takes a few hundred bytes. */
#pragma once
#include "daemon/index/printout.h"
#include "daemon/index/tree.h"
#include "store/place.h"
#include "store/store.h"

/* Zeroed but for the tree's rank, it is empty. */
typedef struct Family {
    Tree tree;
    Arena arena;
    Text dictionary;
    struct Member **buckets; /* one for each result, by the hash of its numbers */
    size_t count, room;      /* of buckets; the room is a power of two */
    size_t bytes;
    int64_t newest; /* the revision of the last result */
} Family;

/* Adds a result, or replaces the one at its place. It removes `match`, `stale` and `current` from
 * the document, since they depend on the question. */
void family_put(Family *family, const json_t *problem, const char *terms, json_t *result);
void family_done(Family *family);

/* These give NULL if there is none. Of a place they read the rank, numbers, point and size. */
json_t *family_get(const Family *family, const Place *place);
json_t *family_get_nearest(const Family *family, const Place *place, ResultJudge *is_legal,
                           const void *context);
/* The answer to a lookup that finds the result at the place exact, fresh and current, if it was
 * measured on just that shape and, unless `environment` is NULL, under that one. */
bool family_print(const Family *family, const Place *place, const char *environment,
                  Printout *ret_printout);
