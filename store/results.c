#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "store/families.h"
#include "store/neighbours.h"

#define RESULT_COLUMNS                                                         \
    "revision, document, job, promoted = 1 AND replaced IS NULL, created_ms, " \
    "(SELECT environment FROM environments "                                   \
    "WHERE project = r.project AND kernel = r.kernel AND device = r.device)"
#define SELECT_RESULTS "SELECT " RESULT_COLUMNS " FROM results r "
/* The result with the key that was current as of the revision ?5. */
#define CURRENT_AS_OF \
    "WHERE " SQL_HAS_KEY "AND revision <= ?5 AND promoted = 1 ORDER BY revision DESC LIMIT 1"

int store_get_revision(Store *store, Diag *diag, int64_t *ret_revision) {
    Tx tx = tx_begin(&store->reader, diag);
    int64_t revision = sql_int(&tx, "SELECT newest FROM revision", NULL, 0);
    int r = tx_end(&tx);
    if (r == 0)
        *ret_revision = revision;
    return r;
}

int64_t revision_take(Tx *tx) {
    return sql_int(tx, "UPDATE revision SET newest = newest + 1 RETURNING newest", NULL, 0);
}

static json_t *read_result(const Rows *rows) {
    json_t *result = row_json(rows, 1);
    const char *environment = row_text(rows, 5);
    json_object_update_new(result, json_pack("{s:I, s:s?, s:b, s:o}", "revision",
                                             (json_int_t)row_int(rows, 0), "job", row_text(rows, 2),
                                             "current", (int)row_int(rows, 3), "created_at",
                                             row_time(rows, 4)));
    if (environment)
        json_object_set_new(
            result, "stale",
            json_boolean(!streq(environment, json_get_string(result, "environment", ""))));
    return result;
}

json_t *result_of_job(Tx *tx, const char *job) {
    return sql_document(tx, SELECT_RESULTS "WHERE job = ?1 AND project = ?2",
                        ARGS(TEXT(job), TEXT(tx->project)), read_result);
}

json_t *result_of_revision(Tx *tx, int64_t revision) {
    return sql_document(tx, SELECT_RESULTS "WHERE revision = ?1", ARGS(INT(revision)), read_result);
}

static json_t *result_as_of(Tx *tx, const ResultKey *key, int64_t as_of) {
    return sql_document(tx, SELECT_RESULTS CURRENT_AS_OF, ARGS(KEY(tx, key), INT(as_of)),
                        read_result);
}

/* A result that was not allowed to replace the current one still answers requests like its own.
 * The current one comes first, and then the newest. */
json_t *result_answering(Tx *tx, const Submission *submission) {
    CLEANUP(rows_done)
    Rows rows =
        sql_query(tx,
                  SELECT_RESULTS "WHERE " SQL_HAS_KEY
                                 "AND revision >= (SELECT revision FROM results " CURRENT_AS_OF
                                 ") ORDER BY promoted DESC, revision DESC",
                  ARGS(KEY(tx, &submission->key), INT(REVISION_NEWEST)));
    while (rows_next(&rows)) {
        json_auto_t *result = read_result(&rows);
        if (submission->is_answered_by(submission->context, result))
            return TAKE(result);
    }
    return NULL;
}

static json_t *read_key(const Rows *rows) {
    return json_pack("[s, s, o, s]", row_text(rows, 0), row_text(rows, 1), row_json(rows, 2),
                     row_text(rows, 3));
}

/* Only as long as it takes to tell the results of one family apart. */
static Digest terms_of(const json_t *result) {
    json_auto_t *terms =
        json_pack("[O?, O?, O?]", json_object_get(result, "config"),
                  json_object_get(result, "plan"), json_object_get(result, "require"));
    CLEANUP(freep) char *text = json_canonical(terms);
    Digest digest = hash_bytes(text, strlen(text));
    digest.hex[16] = '\0';
    return digest;
}

/* `artifact` names a blob that the store has, or is NULL; the ending's own is not looked at. */
static void add_under_key(Tx *tx, const ResultKey *key, const char *job, const Ending *ending,
                          const char *artifact) {
    json_auto_t *current = result_as_of(tx, key, REVISION_NEWEST);
    bool promoted =
        !current || !ending->may_replace || ending->may_replace(ending->result, current);
    int64_t revision = revision_take(tx);
    if (promoted && current)
        sql_run(tx, "UPDATE results SET replaced = ?2 WHERE revision = ?1",
                ARGS(INT(json_get_int(current, "revision", 0)), INT(revision)));
    sql_run(tx, "DELETE FROM misses WHERE " SQL_HAS_KEY, ARGS(KEY(tx, key)));
    tx_announce(tx, CHANGE_RESULTS, key->kernel, revision);

    CLEANUP(place_done) Place place = place_of(key->problem);
    sql_run(tx,
            "INSERT INTO families (kernel, device, traits, project) VALUES (?1, ?2, ?3, ?4) "
            "ON CONFLICT DO NOTHING",
            ARGS(TEXT(key->kernel), TEXT(key->device), JSON(place.traits), TEXT(tx->project)));
    Digest terms = terms_of(ending->result);
    if (artifact)
        blob_grant(tx, artifact);
    sql_run(tx,
            "INSERT INTO results (kernel, device, problem, project, revision, promoted, family, "
            "point, size, terms, job, artifact, document, created_ms) "
            "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, " SQL_NOW ")",
            ARGS(KEY(tx, key), INT(revision), INT(promoted), INT(family_find(tx, key, &place)),
                 BYTES(place.point, place.rank * sizeof(double)), REAL(place.size), TEXT(terms.hex),
                 TEXT(job), TEXT(artifact), JSON(ending->result)));
}

void result_add(Tx *tx, const char *job, const Ending *ending) {
    json_auto_t *keys = sql_array(tx,
                                  "SELECT kernel, device, problem, project FROM jobs "
                                  "JOIN stakes ON job = id WHERE id = ?1 ORDER BY project",
                                  ARGS(TEXT(job)), read_key);
    Digest artifact = {0};
    if (ending->artifact)
        artifact = blob_add(tx, ending->artifact, ending->artifact_bytes);
    const char *own = tx->project;
    for (size_t i = 0; i < json_array_size(keys); i++) {
        ResultKey key;
        if (json_unpack(json_array_get(keys, i), "[s, s, o, s]", &key.kernel, &key.device,
                        &key.problem, &tx->project) == 0)
            add_under_key(tx, &key, job, ending, ending->artifact ? artifact.hex : NULL);
    }
    tx->project = own;
}

static json_t *read_original(const Rows *rows) {
    return json_pack("{s:o, s:s?}", "result", row_json(rows, 0), "artifact", row_text(rows, 1));
}

bool result_adopt(Tx *tx, const char *job, const Submission *submission) {
    json_auto_t *original =
        sql_document(tx, "SELECT document, artifact FROM results WHERE job = ?1 LIMIT 1",
                     ARGS(TEXT(job)), read_original);
    const json_t *result = json_object_get(original, "result");
    if (!result || !submission->is_answered_by(submission->context, result))
        return false;
    add_under_key(tx, &submission->key, job,
                  &(Ending){result, .may_replace = submission->may_replace},
                  json_get_string(original, "artifact", NULL));
    return true;
}

int store_get_result(Store *store, const ResultKey *key, int64_t as_of, Diag *diag,
                     json_t **ret_result) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *result = result_as_of(&tx, key, as_of);
    if (!result)
        tx_fail(&tx, -ENOENT, "there is no such result");
    return tx_end_with(&tx, result, ret_result);
}

static json_t *read_environment(const Rows *rows) {
    return json_string(row_text(rows, 0));
}

int store_follow_family(Store *store, const ResultKey *key, int64_t after, int limit, Diag *diag,
                        json_t **ret_news) {
    CLEANUP(place_done) Place place = place_of(key->problem);
    Tx tx = tx_begin(&store->reader, diag);
    json_t *items = json_array();
    Rows rows = sql_query(&tx,
                          "SELECT " RESULT_COLUMNS ", problem, terms FROM results r "
                          "WHERE family = ?1 AND promoted = 1 AND replaced IS NULL "
                          "AND revision > ?2 ORDER BY revision LIMIT ?3",
                          ARGS(INT(family_find(&tx, key, &place)), INT(after), INT(limit)));
    while (rows_next(&rows))
        json_array_append_new(items,
                              json_pack("{s:o, s:s, s:o}", "problem", row_json(&rows, 6), "terms",
                                        row_text(&rows, 7), "result", read_result(&rows)));
    rows_done(&rows);
    json_t *environment = sql_document(
        &tx,
        "SELECT environment FROM environments WHERE kernel = ?1 AND device = ?2 AND project = ?3",
        ARGS(TEXT(key->kernel), TEXT(key->device), TEXT(tx.project)), read_environment);
    json_t *news = json_pack("{s:I, s:o?, s:o}", "revision",
                             (json_int_t)sql_int(&tx, "SELECT newest FROM revision", NULL, 0),
                             "environment", environment, "items", items);
    return tx_end_with(&tx, news, ret_news);
}

int store_list_results(Store *store, const ResultFilter *filter, Page page, Diag *diag,
                       json_t **ret_list) {
    static const char same_key[] = "(kernel, device, problem) IN (SELECT kernel, device, problem "
                                   "FROM results WHERE revision = ?9 AND project = ?2)";
    const char *order = filter->newest_first ? "DESC" : "ASC";
    int64_t after = filter->newest_first && page.after == 0 ? INT64_MAX : page.after;
    /* Clauses that can use the index are left out, not made optional. A problem is canonical JSON,
     * so it holds its shape's text. */
    CLEANUP(freep)
    char *sql =
        xformat(SELECT_RESULTS "WHERE revision IN (SELECT revision FROM results WHERE %s "
                               "%s AND project = ?2 AND (?7 IS NULL OR device IN (?7, ?5)) "
                               "AND revision %s ?4 "
                               "AND (?3 = 1 OR (promoted = 1 AND replaced IS NULL)) %s "
                               "ORDER BY revision %s LIMIT ?6 + 1) ORDER BY revision %s",
                filter->kernel ? "kernel = " SQL_KERNEL_NAMED " AND" : "",
                filter->history_of ? same_key : "?9 = 0", filter->newest_first ? "<" : ">",
                filter->shape ? "AND replace(problem, '\"shape\":' || ?8, '') <> problem" : "",
                order, order);
    Tx tx = tx_begin(&store->reader, diag);
    json_t *list =
        sql_page(&tx, sql,
                 ARGS(TEXT(filter->kernel), TEXT(tx.project), INT(filter->history), INT(after),
                      TEXT(filter->label), INT(page.limit), TEXT(filter->device),
                      filter->shape ? JSON(filter->shape) : TEXT(NULL), INT(filter->history_of)),
                 page.limit, read_result);
    return tx_end_with(&tx, list, ret_list);
}
