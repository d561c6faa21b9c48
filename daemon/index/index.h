/* index.h: what lookups need, kept in memory and kept right by the store's change signal.
 *
 * It answers as the store would, and asks the store only after a change. The first lookup in a
 * family loads it: a small one at once, a large one in the background while the store answers.
 * While the store is away it gives what it last knew. Any thread may call. `store` is the view of
 * the project that asks, and must last as long as the index. */
#pragma once
#include "daemon/index/printout.h"
#include "daemon/index/stamps.h"
#include "store/place.h"

typedef struct Index Index;

/* The families that were used longest ago give way once all take more than `capacity_bytes`. */
int index_new(size_t capacity_bytes, Diag *diag, Index **ret_index);
/* A StoreObserver. */
void index_notify(void *context, const Change *change);
/* A result can be read from the store before its change is announced. Call this before a client is
 * shown one, so that the client's next lookup finds it. */
void index_witness(Index *index, const json_t *result);
/* Accepts NULL. */
void index_free(Index *index);
size_t index_bytes(Index *index);

/* A revision that the store has reached. It is the newest, unless it is at least `enough`. */
int index_get_revision(Index *index, Store *store, int64_t enough, Diag *diag,
                       int64_t *ret_revision);

/* The kernel that a name or an id stands for. */
typedef struct Meaning {
    Digest id;
    json_t *external; /* the document of one that clients measure, which must not be changed */
    Stamp of_name, of_kernel;
} Meaning;

/* -ENOENT if there is no such kernel. */
int index_get_meaning(Index *index, Store *store, const char *id_or_name, int64_t as_of, Diag *diag,
                      Meaning *ret_meaning);
bool meaning_holds(const Meaning *meaning);
void meaning_done(Meaning *meaning);

/* As store_get_result(), or with a judge as store_get_nearest(), but with no `current`. */
int index_get_result(Index *index, Store *store, const ResultKey *key, int64_t as_of,
                     ResultJudge *is_legal, const void *context, Diag *diag, json_t **ret_result);

/* The caller frees it. */
char *index_name_family(const Store *store, const ResultKey *key, const Place *place);
/* As family_print(), and false too if that would need the store or a wait. With no `environment`,
 * it takes the one that a client last stated, if any did. */
bool index_print(Index *index, const char *family, const Place *place, int64_t as_of,
                 const char *environment, Printout *ret_printout);
