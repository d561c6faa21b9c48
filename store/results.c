#include <errno.h>

#include "store/internal.h"

/* The revision that is current under the key of the row `r`. */
#define CURRENT_REVISION                                                                    \
    "(SELECT max(revision) FROM results WHERE kernel = r.kernel AND device = r.device AND " \
    "problem = r.problem AND promoted)"
#define SELECT_RESULTS \
    "SELECT revision, document, job, revision = " CURRENT_REVISION ", created_ms FROM results r "
#define WITH_KEY "WHERE kernel = ?1 AND device = ?2 AND problem = ?3 "
#define ONLY_CURRENT "AND promoted ORDER BY revision DESC LIMIT 1"
#define KEY_ARGS(key) ARGS(TEXT((key)->kernel), TEXT((key)->device), JSON((key)->problem))

static json_t *read_result(const Rows *rows) {
    json_t *result = row_json(rows, 1);
    json_object_update_new(result, json_pack("{s:I, s:s?, s:b, s:o}", "revision",
                                             (json_int_t)row_int(rows, 0), "job", row_text(rows, 2),
                                             "current", (int)row_int(rows, 3), "created_at",
                                             row_time(rows, 4)));
    return result;
}

json_t *result_of_job(Tx *tx, const char *job) {
    return sql_document(tx, SELECT_RESULTS "WHERE job = ?1", ARGS(TEXT(job)), read_result);
}

/* A result that was not allowed to replace the current one still answers requests like its own.
 * The current one comes first, and then the newest. */
json_t *result_answering(Tx *tx, const Submission *submission) {
    CLEANUP(rows_done)
    Rows rows = sql_query(tx,
                          SELECT_RESULTS WITH_KEY "AND revision >= " CURRENT_REVISION
                                                  " ORDER BY promoted DESC, revision DESC",
                          KEY_ARGS(&submission->key));
    while (rows_next(&rows)) {
        json_auto_t *result = read_result(&rows);
        if (submission->is_answered_by(submission->context, result))
            return TAKE(result);
    }
    return NULL;
}

void result_add(Tx *tx, const char *job, const Ending *ending) {
    json_auto_t *current = sql_document(
        tx,
        SELECT_RESULTS "WHERE (kernel, device, problem) = "
                       "(SELECT kernel, device, problem FROM jobs WHERE id = ?1) " ONLY_CURRENT,
        ARGS(TEXT(job)), read_result);
    bool promoted = !current || ending->may_replace(ending->result, current);
    Digest artifact = blob_add(tx, ending->artifact, ending->artifact_bytes);
    sql_run(tx,
            "INSERT INTO results (kernel, device, problem, job, promoted, artifact, document, "
            "created_ms) SELECT kernel, device, problem, id, ?2, ?3, ?4, " SQL_NOW
            " FROM jobs WHERE id = ?1",
            ARGS(TEXT(job), INT(promoted), TEXT(artifact.hex), JSON(ending->result)));
}

int store_get_result(Store *store, const ResultKey *key, Diag *diag, json_t **ret_result) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *result =
        sql_document(&tx, SELECT_RESULTS WITH_KEY ONLY_CURRENT, KEY_ARGS(key), read_result);
    if (!result)
        tx_fail(&tx, -ENOENT, "there is no such result");
    return tx_end_with(&tx, result, ret_result);
}

int store_list_results(Store *store, const ResultFilter *filter, Page page, Diag *diag,
                       json_t **ret_list) {
    /* The kernel's clause is left out, not made optional, so that it can use the index. */
    CLEANUP(freep)
    char *sql =
        xformat(SELECT_RESULTS "WHERE %s (?2 IS NULL OR device = ?2) AND revision > ?4 "
                               "AND (?3 OR revision = " CURRENT_REVISION ") ORDER BY revision",
                filter->kernel ? "kernel = " SQL_KERNEL_NAMED " AND" : "");
    Tx tx = tx_begin(&store->reader, diag);
    json_t *list = sql_page(
        &tx, sql,
        ARGS(TEXT(filter->kernel), TEXT(filter->device), INT(filter->history), INT(page.after)),
        page.limit, read_result);
    return tx_end_with(&tx, list, ret_list);
}
