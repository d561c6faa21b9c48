#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "store/internal.h"
#include "store/keys.h"

/* The first kernel of a name has always had it, so only a later one takes a revision. */
static void give_name(Tx *tx, const char *name, const char *id) {
    int64_t has_it = sql_int(tx,
                             "SELECT kernel = ?2 FROM names WHERE project = ?3 AND name = ?1 "
                             "ORDER BY revision DESC LIMIT 1",
                             ARGS(TEXT(name), TEXT(id), TEXT(tx->project)), -1);
    if (has_it > 0)
        return;
    int64_t revision = has_it ? 0 : revision_take(tx);
    sql_run(tx, "INSERT INTO names (name, kernel, revision, project) VALUES (?1, ?2, ?3, ?4)",
            ARGS(TEXT(name), TEXT(id), INT(revision), TEXT(tx->project)));
    tx_announce(tx, CHANGE_NAME, name, revision);
}

void kernel_make_newest(Tx *tx, const char *name, const char *id) {
    sql_run(
        tx,
        "UPDATE kernels SET recency = (SELECT max(recency) + 1 FROM kernels WHERE project = ?2) "
        "WHERE project = ?2 AND id = ?3 AND id <> " SQL_KERNEL_NAMED,
        ARGS(TEXT(name), TEXT(tx->project), TEXT(id)));
    give_name(tx, name, id);
}

static json_t *document_to_keep(Tx *tx, const KernelRecord *kernel) {
    json_t *kept =
        kernel->merge
            ? sql_document(tx, "SELECT document FROM kernels WHERE project = ?1 AND id = ?2",
                           ARGS(TEXT(tx->project), TEXT(kernel->id)), read_first_column)
            : NULL;
    if (!kept)
        return json_incref((json_t *)kernel->document);
    kernel->merge(kept, kernel->document);
    return kept;
}

void kernel_write(Tx *tx, const KernelRecord *kernel) {
    if (strlen(kernel->name) > LONGEST_KEY)
        tx_fail(tx, -EINVAL, "a kernel's name takes at most %d bytes", LONGEST_KEY);
    json_auto_t *merged = document_to_keep(tx, kernel);
    CLEANUP(freep) char *document = json_canonical(merged);
    int64_t bytes = (int64_t)(strlen(kernel->source) + strlen(document));
    ledger_note(tx, tx->project,
                bytes - sql_int(tx, "SELECT bytes FROM kernels WHERE project = ?1 AND id = ?2",
                                ARGS(TEXT(tx->project), TEXT(kernel->id)), 0));
    sql_run(tx,
            "INSERT INTO kernels (id, name, language, source, document, project, bytes, recency, "
            "created_ms) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, "
            "(SELECT coalesce(max(recency), 0) + 1 FROM kernels WHERE project = ?6), " SQL_NOW ") "
            "ON CONFLICT (project, id) DO UPDATE SET source = excluded.source, bytes = ?7, "
            "document = excluded.document, recency = excluded.recency",
            ARGS(TEXT(kernel->id), TEXT(kernel->name), TEXT(kernel->language), TEXT(kernel->source),
                 TEXT(document), TEXT(tx->project), INT(bytes)));
    tx_announce(tx, CHANGE_RESULTS, kernel->id, 0);
}

bool kernel_has_name(Tx *tx, const KernelRecord *kernel) {
    return sql_int(tx, "SELECT ?3 = " SQL_KERNEL_NAMED,
                   ARGS(TEXT(kernel->name), TEXT(tx->project), TEXT(kernel->id)), 0);
}

bool kernel_is_newest(Tx *tx, const KernelRecord *kernel) {
    json_auto_t *document = document_to_keep(tx, kernel);
    return sql_int(tx,
                   "SELECT id = ?2 AND source = ?3 AND document = ?4 FROM kernels WHERE name = ?1 "
                   "AND project = ?5 ORDER BY recency DESC LIMIT 1",
                   ARGS(TEXT(kernel->name), TEXT(kernel->id), TEXT(kernel->source), JSON(document),
                        TEXT(tx->project)),
                   0);
}

/* One id has many spellings. A new job's is kept, so that its messages have its lines. */
void kernel_put(Tx *tx, const KernelRecord *kernel) {
    kernel_write(tx, kernel);
    give_name(tx, kernel->name, kernel->id);
}

int store_put_kernel(Store *store, const KernelRecord *kernel, Diag *diag) {
    Tx tx = tx_begin(&store->reader, diag);
    bool is_newest = kernel_is_newest(&tx, kernel);
    int r = tx_end(&tx);
    if (r < 0 || is_newest)
        return r;
    tx = tx_begin(&store->writer, diag);
    ledger_limit(&tx, &store->allowance);
    kernel_put(&tx, kernel);
    return tx_end(&tx);
}

static void fail_for_lack(Tx *tx, const char *id_or_name) {
    tx_fail(tx, -ENOENT, "there is no kernel \"%.100s\"", id_or_name);
}

int store_name_kernel(Store *store, const char *id_or_name, int64_t as_of, Diag *diag,
                      Digest *ret_id) {
    Tx tx = tx_begin(&store->reader, diag);
    Rows rows =
        sql_query(&tx,
                  "SELECT coalesce((SELECT id FROM kernels WHERE project = ?3 AND id = ?1), "
                  "(SELECT kernel FROM names WHERE project = ?3 AND name = ?1 "
                  "AND revision <= ?2 ORDER BY revision DESC LIMIT 1))",
                  ARGS(TEXT(id_or_name), INT(as_of), TEXT(tx.project)));
    Digest id = {0};
    if (rows_next(&rows) && row_text(&rows, 0))
        snprintf(id.hex, sizeof id.hex, "%s", row_text(&rows, 0));
    else
        fail_for_lack(&tx, id_or_name);
    rows_done(&rows);
    int r = tx_end(&tx);
    if (r == 0)
        *ret_id = id;
    return r;
}

static json_t *read_kernel(const Rows *rows) {
    return row_json(rows, 1);
}

static json_t *read_kernel_with_source(const Rows *rows) {
    json_t *kernel = read_kernel(rows);
    json_object_set_new(kernel, "source", json_string(row_text(rows, 0)));
    return kernel;
}

int store_get_kernel(Store *store, const char *id_or_name, Diag *diag, json_t **ret_kernel) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *kernel = sql_document(
        &tx, "SELECT source, document FROM kernels WHERE project = ?2 AND id = " SQL_KERNEL_NAMED,
        ARGS(TEXT(id_or_name), TEXT(tx.project)), read_kernel_with_source);
    if (!kernel)
        fail_for_lack(&tx, id_or_name);
    return tx_end_with(&tx, kernel, ret_kernel);
}

int store_list_kernels(Store *store, Page page, Diag *diag, json_t **ret_list) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *list = sql_page(
        &tx,
        "SELECT recency, document FROM kernels WHERE project = ?2 AND recency < ?1 "
        "ORDER BY 1 DESC",
        ARGS(INT(page.after ? page.after : INT64_MAX), TEXT(tx.project)), page.limit, read_kernel);
    return tx_end_with(&tx, list, ret_list);
}
