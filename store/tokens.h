/* tokens.h: tokens, and the audit trail of what was done with them. Any view will do for these.
 *
 * A token's document is {id, name, role, project, top_priority, quotas, created_at, expires_at,
 * revoked_at, state}, where `state` is active, expired or revoked. The store never sees a secret,
 * only its hash, and keeps a token's row for good. */
#pragma once
#include "store/projects.h"

typedef struct Token {
    const char *id, *hash, *name, *role, *project;
    Allowance allowance;
    int64_t expires_ms; /* since 1970, or NO_LIMIT */
} Token;

/* It expires `lifetime_ms` from now, unless that is NO_LIMIT; `expires_ms` is not read. */
int store_add_token(Store *store, const Token *token, int64_t lifetime_ms, Diag *diag,
                    json_t **ret_token);
/* -ENOENT. Revoking a token again changes nothing. */
int store_revoke_token(Store *store, const char *id, Diag *diag, json_t **ret_token);
/* Oldest first. */
int store_list_tokens(Store *store, Page page, Diag *diag, json_t **ret_list);
/* Whether a token was ever made. */
int store_has_tokens(Store *store, Diag *diag, bool *ret_has_any);

typedef VEC(Token) Tokens;

/* Those that are not revoked, in the arena. */
int store_load_tokens(Store *store, Arena *arena, Diag *diag, Tokens *ret_tokens);

/* An entry of the audit trail. Its document also has `at`. */
typedef struct Deed {
    const char *token, *name, *project, *address; /* who */
    const char *action;                           /* "DELETE /v1/jobs/{id}" */
    const char *subject, *detail;                 /* may be NULL */
} Deed;

int store_add_deed(Store *store, const Deed *deed, Diag *diag);
/* Newest first. The filter's `token`, `project` and `subject` count, unless they are NULL. */
int store_list_deeds(Store *store, const Deed *filter, Page page, Diag *diag, json_t **ret_list);
