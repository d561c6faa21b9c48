/* lookup.h: from a key to the result that is served for it. `store` is the view of the project
 * that asks. */
#pragma once
#include "daemon/query.h"
#include "daemon/service.h"

typedef struct Question {
    ResultKey key;
    const json_t *shape; /* as it was asked for, before @key */
    int64_t as_of;
    bool takes_nearest;
    /* May be NULL: a further test of a result's configuration. */
    ResultJudge *is_offered;
    const void *context;
} Question;

/* The result under the key or, if that will do, the nearest; always legal for the shape, and made
 * out for it. -ENOENT if there is none. */
int question_answer(const Service *service, Store *store, const Question *question, Diag *diag,
                    json_t **ret_result);

/* Answers a client's {kernel, device, shape, types, pin, cache, workload, environment}, and notes a
 * miss. `query` is NULL, or what query_read_lookup() made it from. -ENOENT is a miss, -ESRCH a
 * kernel that the store has never seen, and -EINVAL a wrong lookup. */
int lookup_answer(const Service *service, Store *store, const json_t *asked, const Query *query,
                  int64_t as_of, bool takes_nearest, Diag *diag, json_t **ret_result);
/* Gives the same answer as text, if it can without a wait: see index/shortcuts.h. */
bool lookup_print(const Service *service, const Store *store, const Query *query,
                  Printout *ret_printout);

/* Adds `match`, and whether it is stale: see fleet/roster.h. */
void present_result(const Service *service, json_t *result);
