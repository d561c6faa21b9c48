/* families.h: following the results of one family (place.h), so as to keep a copy of them. */
#pragma once
#include "store/store.h"

/* Gives {revision, environment, items: [{problem, terms, result}]}, all as of that revision: the
 * first `limit` current results of the key's family after the revision `after`, and the environment
 * that a client last stated, or null. Results with equal `terms` are legal for the same shapes. */
int store_follow_family(Store *store, const ResultKey *key, int64_t after, int limit, Diag *diag,
                        json_t **ret_news);
