/* query.h: the parameters of a query string, and the lookup that they ask for. */
#pragma once
#include "base/diag.h"

enum { MOST_QUERY_NAMES = 11 };

/* It owns nothing, so that reading one allocates nothing. */
typedef struct Query {
    const char *const *names;             /* those that it may have, NULL-terminated */
    const char *values[MOST_QUERY_NAMES]; /* of each name: UTF-8 text, or NULL */
} Query;

/* -ENOENT, with no message, for a name that it may not have. A NUL follows the value. */
int query_add(Query *query, const char *name, const char *value, size_t value_bytes, Diag *diag);
/* NULL if it is absent or empty. */
const char *query_get(const Query *query, const char *name);

/* As a key of POST /v1/best, but with text for every value in `shape`, `types` and `pin`. */
int query_read_lookup(const Query *query, Diag *diag, json_t **ret_lookup);

enum { MOST_BLANKS = 16 };

/* A whole number in `shape`. The name lies in the query, and has no NUL after it. */
typedef struct Blank {
    const char *name;
    size_t name_bytes;
    int64_t number;
} Blank;

/* Appends a text that is equal for queries that differ only in those numbers, and gives how many
 * there are. Any past MOST_BLANKS, or not plainly written, stay in the text. */
int query_blank(const Query *query, Text *out, Blank *ret_blanks);
/* Turns the parameter "M=512,N=64" into {"M": "512", "N": "64"}. */
int query_read_pairs(const char *parameter, const char *text, Diag *diag, json_t *pairs);
