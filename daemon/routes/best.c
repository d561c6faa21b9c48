/* Lookups: one key in a query, or many in a body. */
#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "daemon/lookup.h"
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
static int settle_revision(Exchange *exchange, const json_t *as_of, int64_t *ret_revision) {
    int64_t newest, asked = json_integer_value(as_of);
    int r = store_get_revision(exchange->caller.store, &exchange->diag, &newest);
    if (r < 0)
        return r;
    bool is_whole = json_is_integer(as_of) ||
                    (json_is_string(as_of) && parse_int64(json_string_value(as_of), &asked));
    if (as_of && (!is_whole || asked < 0 || asked > newest))
        return diag_fail(&exchange->diag, -EINVAL,
                         "\"as_of\" must be a revision from 0 to %lld, which is the store's newest",
                         (long long)newest);
    *ret_revision = as_of ? asked : newest;
    return 0;
}

static char *trim(char *text) {
    text += strspn(text, " ");
    for (size_t length = strlen(text); length > 0 && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text;
}

/* Cuts off the text up to the first comma that is not between double quotes. */
static char *next_item(char **rest) {
    char *item = *rest, *end = item;
    for (bool is_quoted = false; *end && (is_quoted || *end != ','); end++)
        is_quoted ^= *end == '"';
    *rest = *end ? end + 1 : NULL;
    *end = '\0';
    return trim(item);
}

/* Turns the parameter "M=512,N=64" into the member {"M": "512", "N": "64"} of `lookup`. */
static int add_pairs(Exchange *exchange, const char *parameter, json_t *lookup) {
    const char *text = exchange_query(exchange, parameter);
    json_t *pairs = json_object();
    json_object_set_new(lookup, parameter, pairs);
    for (char *rest = text ? arena_strdup(&exchange->arena, text) : NULL; rest;) {
        char *value = next_item(&rest);
        if (!*value)
            continue;
        const char *name = trim(strsep(&value, "="));
        if (!value)
            return diag_fail(&exchange->diag, -EINVAL,
                             "\"%s\" is a list of NAME=VALUE, which \"%.100s\" is not", parameter,
                             name);
        if (json_object_get(pairs, name))
            return diag_fail(&exchange->diag, -EINVAL, "\"%s\" gives %.100s twice", parameter,
                             name);
        json_object_set_new(pairs, name, json_string(trim(value)));
    }
    return 0;
}

static int read_query(Exchange *exchange, json_t *lookup) {
    static const char *const texts[] = {"kernel", "device", "cache", "workload", "environment"};
    static const char *const lists[] = {"shape", "types", "pin"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (exchange_query(exchange, texts[i]))
            json_object_set(lookup, texts[i], json_object_get(exchange->query, texts[i]));
    int r = 0;
    for (size_t i = 0; r == 0 && i < COUNT_OF(lists); i++)
        r = add_pairs(exchange, lists[i], lookup);
    return r;
}

/* What was current as of a revision stays so as of it, and so does the answer's tag. */
static int answer(Exchange *exchange, const json_t *lookup, int64_t as_of, bool takes_nearest,
                  json_t **ret_result) {
    int r = lookup_answer(exchange->service, exchange->caller.store, lookup, !exchange->body, as_of,
                          takes_nearest, &exchange->diag, ret_result);
    if (r == 0)
        json_object_set_new(*ret_result, "current", json_true());
    return r;
}

int get_best(Exchange *exchange) {
    json_auto_t *lookup = json_object();
    json_t *result = NULL;
    int64_t as_of = REVISION_NEWEST;
    bool takes_nearest;
    int r = read_match(exchange, &takes_nearest);
    if (r == 0 && exchange_query(exchange, "as_of"))
        r = settle_revision(exchange, json_object_get(exchange->query, "as_of"), &as_of);
    if (r < 0 || (r = read_query(exchange, lookup)) < 0)
        return r;
    r = answer(exchange, lookup, as_of, takes_nearest, &result);
    if (r == -ESRCH || r == -ENOENT)
        return exchange_refuse(exchange, r == -ESRCH ? PROBLEM_UNKNOWN_KERNEL : PROBLEM_CACHE_MISS);
    return r < 0 ? r : exchange_reply_tagged(exchange, result);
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
    const json_t *as_of = json_get_given(body, "as_of");
    Diag *diag = &exchange->diag;
    bool takes_nearest;
    int64_t revision;
    if (!as_of && exchange_query(exchange, "as_of"))
        as_of = json_object_get(exchange->query, "as_of");
    int r = json_check_keys(body, "a batch of lookups", members, diag);
    if (r < 0 || (r = read_match(exchange, &takes_nearest)) < 0 ||
        (r = read_match_member(body, diag, &takes_nearest)) < 0 ||
        (r = settle_revision(exchange, as_of, &revision)) < 0)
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
