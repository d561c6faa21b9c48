/* Tokens, projects and the audit trail. */
#include "store/tokens.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/json.h"
#include "daemon/kernel.h"
#include "daemon/routes/routes.h"

static const double most_seconds = 100 * 365.25 * 86400, most_bytes = 0x1p62;

/* A member that is absent or null is NO_LIMIT. */
static int read_whole(const json_t *object, const char *key, double least, double most, Diag *diag,
                      int64_t *ret_value) {
    double value = json_get_number(object, key, NAN);
    if (json_get_given(object, key) && !(value == trunc(value) && value >= least && value <= most))
        return diag_fail(diag, -EINVAL, "\"%s\" must be a whole number from %.0f to %.0f", key,
                         least, most);
    *ret_value = isnan(value) ? NO_LIMIT : (int64_t)value;
    return 0;
}

static int read_seconds(const json_t *object, const char *key, double least, Diag *diag,
                        int64_t *ret_ms) {
    double value = json_get_number(object, key, NAN);
    if (json_get_given(object, key) && !(value >= least && value <= most_seconds))
        return diag_fail(diag, -EINVAL, "\"%s\" must be a number of seconds from %g to %.0f", key,
                         least, most_seconds);
    *ret_ms = isnan(value) ? NO_LIMIT : llround(value * 1e3);
    return 0;
}

static int read_allowance(const json_t *body, Diag *diag, Allowance *allowance) {
    static const char *const members[] = {"queued_jobs", "device_seconds", "bytes", NULL};
    const json_t *quotas = json_get_given(body, "quotas");
    int r = quotas ? json_check_keys(quotas, "quotas", members, diag) : 0;
    if (r < 0 ||
        (r = read_whole(body, "top_priority", -INT_MAX, INT_MAX, diag, &allowance->top_priority)) <
            0 ||
        (r = read_whole(quotas, "queued_jobs", 0, INT_MAX, diag, &allowance->queued_jobs)) < 0 ||
        (r = read_whole(quotas, "bytes", 0, most_bytes, diag, &allowance->bytes)) < 0)
        return r;
    return read_seconds(quotas, "device_seconds", 0, diag, &allowance->device_ms);
}

static int read_token(Exchange *exchange, Token *token) {
    static const char *const members[] = {"name",         "role",   "project", "expires_in",
                                          "top_priority", "quotas", NULL};
    const json_t *body = exchange->body;
    Diag *diag = &exchange->diag;
    const char *project = NULL;
    int r = json_check_keys(body, "a token", members, diag);
    if (r < 0 || (r = member_string(body, "project", diag, &project)) < 0)
        return r;
    token->name = json_get_string(body, "name", "");
    if (!*token->name || strlen(token->name) > MOST_NAME_BYTES)
        return diag_fail(diag, -EINVAL, "a token needs a \"name\", of at most %d bytes",
                         MOST_NAME_BYTES);
    Role role = role_named(json_get_string(body, "role", ""));
    if (role == ROLE_NONE)
        return diag_fail(diag, -EINVAL, "a token needs a \"role\": read, tune, native or admin");
    token->role = role_names[role];
    r = project_name_read(&exchange->arena, project ? project : exchange->caller.project, diag,
                          &token->project);
    return r < 0 ? r : read_allowance(body, diag, &token->allowance);
}

static int reply_with_token(Exchange *exchange, unsigned status, json_t *token) {
    /* If this fails, the keyring goes on trying by itself. */
    keyring_reload(exchange->service->keyring, &exchange->diag);
    exchange->id = arena_strdup(&exchange->arena, json_get_string(token, "id", ""));
    exchange->audit_detail =
        arena_format(&exchange->arena, "%s: %s in %s", json_get_string(token, "name", ""),
                     json_get_string(token, "role", ""), json_get_string(token, "project", ""));
    exchange_reply_json(exchange, status, token);
    exchange_add_header(exchange, "Cache-Control", "no-store");
    return 0;
}

int post_token(Exchange *exchange) {
    Diag *diag = &exchange->diag;
    /* Or any local user could lock the daemon's owner out. */
    if (keyring_is_open(exchange->service->keyring))
        return diag_fail(diag, -EACCES,
                         "this daemon is open, and makes no tokens; start it with "
                         "TUNERD_ADMIN_TOKEN, which gives it the first");
    Minted minted = token_mint();
    Token token = {minted.id, minted.hash.hex};
    int64_t lifetime_ms;
    json_t *document;
    int r = read_token(exchange, &token);
    if (r < 0 || (r = read_seconds(exchange->body, "expires_in", 0.001, diag, &lifetime_ms)) < 0 ||
        (r = store_add_token(exchange->caller.store, &token, lifetime_ms, diag, &document)) < 0)
        return r;
    json_object_set_new(document, "token", json_string(minted.token));
    return reply_with_token(exchange, MHD_HTTP_CREATED, document);
}

int revoke_token(Exchange *exchange) {
    json_t *token;
    int r = store_revoke_token(exchange->caller.store, exchange->id, &exchange->diag, &token);
    return r < 0 ? r : reply_with_token(exchange, MHD_HTTP_OK, token);
}

static int reply_with_list(Exchange *exchange, int (*fetch)(Store *, Page, Diag *, json_t **)) {
    Page page;
    json_t *list = NULL;
    exchange->is_routine = true;
    int r = exchange_page(exchange, &page);
    if (r == 0)
        r = fetch(exchange->caller.store, page, &exchange->diag, &list);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, list);
}

int list_tokens(Exchange *exchange) {
    return reply_with_list(exchange, store_list_tokens);
}

int list_projects(Exchange *exchange) {
    return reply_with_list(exchange, store_list_projects);
}

int list_audit(Exchange *exchange) {
    Deed filter = {.token = exchange_query(exchange, "token"),
                   .project = exchange_query(exchange, "project"),
                   .subject = exchange_query(exchange, "subject")};
    Page page;
    json_t *list = NULL;
    exchange->is_routine = true;
    int r = exchange_page(exchange, &page);
    if (r == 0)
        r = store_list_deeds(exchange->caller.store, &filter, page, &exchange->diag, &list);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, list);
}

int get_caller(Exchange *exchange) {
    const Caller *caller = &exchange->caller;
    json_t *usage;
    int r = store_get_usage(caller->store, &exchange->diag, &usage);
    if (r < 0)
        return r;
    bool has_token = *caller->token;
    json_t *document = json_pack("{s:s?, s:s?, s:s, s:s}", "id", has_token ? caller->token : NULL,
                                 "name", has_token ? caller->name : NULL, "role",
                                 role_names[caller->role], "project", caller->project);
    json_object_update_new(document, allowance_to_json(store_allowance(caller->store)));
    json_object_set_new(document, "usage", usage);
    return exchange_reply_json(exchange, MHD_HTTP_OK, document);
}
