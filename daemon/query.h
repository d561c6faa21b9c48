/* query.h: a lookup as a query string gives it. A query is an object of UTF-8 strings. */
#pragma once
#include "base/diag.h"

/* As a key of POST /v1/best, but with text for every value in `shape`, `types` and `pin`. */
int query_read_lookup(const json_t *query, Diag *diag, json_t **ret_lookup);

enum { MOST_BLANKS = 16 };

/* A whole number in `shape`. The name lies in the query, and has no NUL after it. */
typedef struct Blank {
    const char *name;
    size_t name_bytes;
    int64_t number;
} Blank;

/* Appends a text that is equal for queries that differ only in those numbers, and gives how many
 * there are. Any past MOST_BLANKS, or not plainly written, stay in the text. */
int query_blank(const json_t *query, Text *out, Blank *ret_blanks);
/* Turns the parameter "M=512,N=64" into {"M": "512", "N": "64"}. */
int query_read_pairs(const char *parameter, const char *text, Diag *diag, json_t *pairs);
