/* Lookups: one key in a query, or many in a body. */
#include <errno.h>

#include "base/json.h"
#include "daemon/lookup.h"
#include "daemon/query.h"
#include "daemon/routes/routes.h"

enum { MOST_KEYS = 1000 };

int read_match(Exchange *exchange, bool *ret_takes_nearest) {
    const char *match = NULL;
    int r =
        exchange_choice(exchange, "match", (const char *const[]){"exact", "nearest", NULL}, &match);
    *ret_takes_nearest = match && streq(match, "nearest");
    return r;
}

/* A revision that is yet to come would promise an answer that can still change. */
static int settle_revision(Exchange *exchange, int64_t *ret_revision) {
    const json_t *member = json_get_given(exchange->body, "as_of");
    const char *text = member ? json_string_value(member) : exchange_query(exchange, "as_of");
    int64_t newest, asked = json_integer_value(member);
    bool is_given = member || text;
    bool is_whole = json_is_integer(member) || (text && parse_int64(text, &asked));
    int r = index_get_revision(exchange->service->index, exchange->caller.store,
                               is_whole && asked >= 0 ? asked : REVISION_NEWEST, &exchange->diag,
                               &newest);
    if (r < 0)
        return r;
    if (is_given && (!is_whole || asked < 0 || asked > newest))
        return diag_fail(&exchange->diag, -EINVAL,
                         "\"as_of\" must be a revision from 0 to %lld, which is the store's newest",
                         (long long)newest);
    *ret_revision = is_given ? asked : newest;
    return 0;
}

static int answer(Exchange *exchange, const json_t *lookup, int64_t as_of, bool takes_nearest,
                  json_t **ret_result) {
    return lookup_answer(exchange->service, exchange->caller.store, lookup,
                         exchange->body ? NULL : &exchange->query, as_of, takes_nearest,
                         &exchange->diag, ret_result);
}

int get_best_at_once(Exchange *exchange) {
    Printout printout;
    return lookup_print(exchange->service, exchange->caller.store, &exchange->query, &printout)
               ? exchange_reply_tagged(exchange, printout)
               : 0;
}

int get_best(Exchange *exchange) {
    json_auto_t *lookup = NULL, *result = NULL;
    int64_t as_of = REVISION_NEWEST;
    bool takes_nearest;
    int r = read_match(exchange, &takes_nearest);
    if (r == 0 && exchange_query(exchange, "as_of"))
        r = settle_revision(exchange, &as_of);
    if (r < 0 || (r = query_read_lookup(&exchange->query, &exchange->diag, &lookup)) < 0)
        return r;
    r = answer(exchange, lookup, as_of, takes_nearest, &result);
    if (r == -ESRCH || r == -ENOENT)
        return exchange_refuse(exchange, r == -ESRCH ? PROBLEM_UNKNOWN_KERNEL : PROBLEM_CACHE_MISS);
    if (r < 0)
        return r;
    Text text = {0};
    document_print(result, &text);
    return exchange_reply_tagged(exchange, printout_of(text));
}

/* Leaves *takes_nearest alone if the object has no `match`. */
static int read_match_member(const json_t *object, Diag *diag, bool *takes_nearest) {
    const char *match = json_get_string(object, "match", "");
    if (!json_get_given(object, "match"))
        return 0;
    if (!streq(match, "exact") && !streq(match, "nearest"))
        return diag_fail(diag, -EINVAL, "\"match\" must be \"exact\" or \"nearest\"");
    *takes_nearest = streq(match, "nearest");
    return 0;
}

static int answer_key(Exchange *exchange, const json_t *key, int64_t revision, bool takes_nearest,
                      json_t *items) {
    static const char *const members[] = {"kernel", "device",   "shape",       "types", "pin",
                                          "cache",  "workload", "environment", "match", NULL};
    Diag *diag = &exchange->diag;
    json_t *result = NULL;
    int r = json_check_keys(key, "a key", members, diag);
    if (r == 0 && (r = read_match_member(key, diag, &takes_nearest)) == 0)
        r = answer(exchange, key, revision, takes_nearest, &result);
    if (r < 0 && r != -ESRCH && r != -ENOENT)
        return diag_fail(diag, r, "keys[%zu]: %s", json_array_size(items), diag_message(diag));
    json_array_append_new(items, result ? result : json_null());
    diag_done(diag);
    return 0;
}

int post_best(Exchange *exchange) {
    static const char *const members[] = {"keys", "match", "as_of", NULL};
    const json_t *body = exchange->body, *keys = json_object_get(body, "keys");
    Diag *diag = &exchange->diag;
    bool takes_nearest;
    int64_t revision;
    int r = json_check_keys(body, "a batch of lookups", members, diag);
    if (r < 0 || (r = read_match(exchange, &takes_nearest)) < 0 ||
        (r = read_match_member(body, diag, &takes_nearest)) < 0 ||
        (r = settle_revision(exchange, &revision)) < 0)
        return r;
    if (!json_is_array(keys) || json_array_size(keys) > MOST_KEYS)
        return diag_fail(diag, -EINVAL, "\"keys\" must be an array of at most %d lookups",
                         MOST_KEYS);

    json_auto_t *items = json_array();
    Host host = exchange_host(exchange);
    for (size_t i = 0; r == 0 && i < json_array_size(keys); i++)
        r = i % 64 == 63 && host.should_stop(exchange)
                ? -ECANCELED
                : answer_key(exchange, json_array_get(keys, i), revision, takes_nearest, items);
    if (r < 0)
        return r;
    return exchange_reply_json(
        exchange, MHD_HTTP_OK,
        json_pack("{s:I, s:O, s:n}", "revision", (json_int_t)revision, "items", items, "next"));
}
