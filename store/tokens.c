#include "store/tokens.h"

#include <errno.h>

#include "store/internal.h"

#define SELECT_TOKENS                                                                         \
    "SELECT sequence, id, name, role, project, top_priority, queued_jobs, device_ms, bytes, " \
    "created_ms, expires_ms, revoked_ms, coalesce(expires_ms <= " SQL_NOW ", 1 = 0), hash "   \
    "FROM tokens "

static Allowance read_allowance(const Rows *rows) {
    return (Allowance){row_int(rows, 5), row_int(rows, 6), row_int(rows, 7), row_int(rows, 8)};
}

static json_t *read_token(const Rows *rows) {
    const char *state = !row_is_null(rows, 11) ? "revoked"
                        : row_int(rows, 12)    ? "expired"
                                               : "active";
    json_t *token =
        json_pack("{s:s, s:s, s:s, s:s, s:s}", "id", row_text(rows, 1), "name", row_text(rows, 2),
                  "role", row_text(rows, 3), "project", row_text(rows, 4), "state", state);
    json_object_update_new(token, allowance_to_json(read_allowance(rows)));
    json_object_set_new(token, "created_at", row_time(rows, 9));
    json_object_set_new(token, "expires_at", row_time(rows, 10));
    json_object_set_new(token, "revoked_at", row_time(rows, 11));
    return token;
}

static int end_with_token(Tx *tx, const char *id, json_t **ret_token) {
    json_t *token = sql_document(tx, SELECT_TOKENS "WHERE id = ?1", ARGS(TEXT(id)), read_token);
    if (!token)
        tx_fail(tx, -ENOENT, "there is no token with that id; `tunectl token list` has the ids");
    tx_announce(tx, CHANGE_ACCESS, id, 0);
    return tx_end_with(tx, token, ret_token);
}

int store_add_token(Store *store, const Token *token, int64_t lifetime_ms, Diag *diag,
                    json_t **ret_token) {
    const Allowance *allowance = &token->allowance;
    Tx tx = tx_begin(&store->writer, diag);
    sql_run(
        &tx,
        "INSERT INTO tokens (id, hash, name, role, project, top_priority, queued_jobs, "
        "device_ms, bytes, created_ms, expires_ms) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, " SQL_NOW ", nullif(?10, ?11) + " SQL_NOW ")",
        ARGS(TEXT(token->id), TEXT(token->hash), TEXT(token->name), TEXT(token->role),
             TEXT(token->project), INT(allowance->top_priority), INT(allowance->queued_jobs),
             INT(allowance->device_ms), INT(allowance->bytes), INT(lifetime_ms), INT(NO_LIMIT)));
    return end_with_token(&tx, token->id, ret_token);
}

int store_revoke_token(Store *store, const char *id, Diag *diag, json_t **ret_token) {
    Tx tx = tx_begin(&store->writer, diag);
    sql_run(&tx, "UPDATE tokens SET revoked_ms = " SQL_NOW " WHERE id = ?1 AND revoked_ms IS NULL",
            ARGS(TEXT(id)));
    return end_with_token(&tx, id, ret_token);
}

int store_list_tokens(Store *store, Page page, Diag *diag, json_t **ret_list) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *list = sql_page(&tx, SELECT_TOKENS "WHERE sequence > ?1 ORDER BY sequence",
                            ARGS(INT(page.after)), page.limit, read_token);
    return tx_end_with(&tx, list, ret_list);
}

int store_has_tokens(Store *store, Diag *diag, bool *ret_has_any) {
    Tx tx = tx_begin(&store->reader, diag);
    bool has_any = sql_int(&tx, "SELECT 1 FROM tokens LIMIT 1", NULL, 0);
    int r = tx_end(&tx);
    if (r == 0)
        *ret_has_any = has_any;
    return r;
}

int store_load_tokens(Store *store, Arena *arena, Diag *diag, Tokens *ret_tokens) {
    Tokens tokens = {0};
    Tx tx = tx_begin(&store->reader, diag);
    Rows rows = sql_query(&tx, SELECT_TOKENS "WHERE revoked_ms IS NULL", NULL);
    while (rows_next(&rows))
        vec_push(arena, &tokens,
                 (Token){.id = arena_strdup(arena, row_text(&rows, 1)),
                         .hash = arena_strdup(arena, row_text(&rows, 13)),
                         .name = arena_strdup(arena, row_text(&rows, 2)),
                         .role = arena_strdup(arena, row_text(&rows, 3)),
                         .project = arena_strdup(arena, row_text(&rows, 4)),
                         .allowance = read_allowance(&rows),
                         .expires_ms = row_is_null(&rows, 10) ? NO_LIMIT : row_int(&rows, 10)});
    rows_done(&rows);
    int r = tx_end(&tx);
    if (r == 0)
        *ret_tokens = tokens;
    return r;
}

int store_add_deed(Store *store, const Deed *deed, Diag *diag) {
    Tx tx = tx_begin(&store->row_writer, diag);
    sql_run(&tx,
            "INSERT INTO audit (token, name, project, address, action, subject, detail, at_ms) "
            "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, " SQL_NOW ")",
            ARGS(TEXT(deed->token), TEXT(deed->name), TEXT(deed->project), TEXT(deed->address),
                 TEXT(deed->action), TEXT(deed->subject), TEXT(deed->detail)));
    return tx_end(&tx);
}

static json_t *read_deed(const Rows *rows) {
    return json_pack("{s:o, s:s, s:s, s:s, s:s, s:s, s:s?, s:s?}", "at", row_time(rows, 1), "token",
                     row_text(rows, 2), "name", row_text(rows, 3), "project", row_text(rows, 4),
                     "address", row_text(rows, 5), "action", row_text(rows, 6), "subject",
                     row_text(rows, 7), "detail", row_text(rows, 8));
}

int store_list_deeds(Store *store, const Deed *filter, Page page, Diag *diag, json_t **ret_list) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *list = sql_page(
        &tx,
        "SELECT sequence, at_ms, token, name, project, address, action, subject, detail FROM audit "
        "WHERE sequence < ?1 AND (?2 IS NULL OR token = ?2) AND (?3 IS NULL OR project = ?3) "
        "AND (?4 IS NULL OR subject = ?4) ORDER BY sequence DESC",
        ARGS(INT(page.after ? page.after : INT64_MAX), TEXT(filter->token), TEXT(filter->project),
             TEXT(filter->subject)),
        page.limit, read_deed);
    return tx_end_with(&tx, list, ret_list);
}
