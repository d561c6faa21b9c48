/* Jobs and their trials, as clients see them. leases.c has the side of those who work on them. */
#include <errno.h>
#include <sodium/randombytes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/json.h"
#include "store/internal.h"
#include "store/keys.h"

/* Those in which the project ?1 has a stake. */
#define SELECT_JOBS                                                                             \
    "SELECT sequence, id, state, kernel, "                                                      \
    "(SELECT name FROM kernels WHERE project = ?1 AND id = kernel), device, problem, request, " \
    "priority, progress, seconds, error, created_ms, started_ms, ended_ms, "                    \
    "(SELECT language FROM kernels WHERE project = ?1 AND id = kernel), holder "                \
    "FROM jobs JOIN stakes ON job = id WHERE project = ?1 "
#define HAS_STAKE "EXISTS (SELECT 1 FROM stakes WHERE job = id AND project = ?2)"

static json_t *count_trials(Tx *tx, const char *job) {
    CLEANUP(rows_done)
    Rows rows = sql_query(tx, "SELECT status, count(*) FROM trials WHERE job = ?1 GROUP BY status",
                          ARGS(TEXT(job)));
    json_t *counts = json_object();
    while (rows_next(&rows))
        json_object_set_new(counts, row_text(&rows, 0), json_integer(row_int(&rows, 1)));
    return counts;
}

static json_t *read_job(const Rows *rows) {
    const char *id = row_text(rows, 1);
    json_auto_t *problem = row_json(rows, 6), *request = row_json(rows, 7);
    json_t *shape = json_object_get(json_object_get(request, "shape") ? request : problem, "shape");
    json_t *job =
        json_pack("{s:s, s:s, s:s, s:s, s:s, s:s, s:O?}", "id", id, "state", row_text(rows, 2),
                  "kernel", row_text(rows, 3), "name", row_text(rows, 4), "language",
                  row_text(rows, 15), "device", row_text(rows, 5), "shape", shape);
    json_t *result = result_of_job(rows->tx, id);
    json_object_set(job, "request", request);
    json_object_set_new(job, "priority", json_integer(row_int(rows, 8)));
    json_object_set_new(job, "holder", json_text(row_text(rows, 16)));
    json_object_set_new(job, "progress", row_json(rows, 9));
    json_object_set_new(job, "counts", count_trials(rows->tx, id));
    json_object_set_new(job, "seconds", row_json(rows, 10));
    json_object_set_new(job, "result", result ? result : json_null());
    json_object_set_new(job, "error", row_json(rows, 11));
    json_object_set_new(job, "created_at", row_time(rows, 12));
    json_object_set_new(job, "started_at", row_time(rows, 13));
    json_object_set_new(job, "ended_at", row_time(rows, 14));
    return job;
}

static void require_row(Tx *tx, const char *sql, const char *id) {
    if (!sql_int(tx, sql, ARGS(TEXT(id), TEXT(tx->project)), 0))
        tx_fail(tx, -ENOENT, "there is no job \"%.100s\"", id);
}

void job_require(Tx *tx, const char *id) {
    require_row(tx, "SELECT 1 FROM stakes WHERE job = ?1 AND project = ?2", id);
}

void job_lock(Tx *tx, const char *id) {
    require_row(tx, "SELECT 1 FROM jobs WHERE id = ?1 AND " HAS_STAKE SQL_FOR_UPDATE, id);
}

static json_t *find_job(Tx *tx, const char *id) {
    json_t *job =
        sql_document(tx, SELECT_JOBS "AND id = ?2", ARGS(TEXT(tx->project), TEXT(id)), read_job);
    if (!job)
        job_require(tx, id);
    return job;
}

bool job_has_ended(const json_t *job) {
    return json_is_string(json_object_get(job, "ended_at"));
}

static Digest fingerprint_of(const Submission *submission, const char *project) {
    CLEANUP(freep)
    char *request =
        json_canonical(submission->identity ? submission->identity : submission->request);
    Hasher hasher;
    hasher_init(&hasher);
    hasher_add_string(&hasher, submission->key.kernel);
    hasher_add_string(&hasher, submission->key.device);
    hasher_add_string(&hasher, request);
    hasher_add_string(&hasher, submission->may_replace ? "" : project);
    return hasher_finish(&hasher);
}

/* The job that serves a submission as things stand, or NULL. A job ends and its result appears in
 * one commit, and this looks for both in one transaction, so it never misses them both. */
static json_t *find_serving_job(Tx *tx, const Submission *submission, const Digest *fingerprint,
                                const Stake *stake) {
    json_auto_t *result = result_answering(tx, submission);
    if (result)
        return find_job(tx, json_get_string(result, "job", ""));
    return sql_document(
        tx,
        SELECT_JOBS "AND fingerprint = ?2 AND ended_ms IS NULL AND waits = 1 "
                    "AND urgency >= ?3 AND most_ms >= ?4",
        ARGS(TEXT(tx->project), TEXT(fingerprint->hex), INT(stake->urgency), INT(stake->most_ms)),
        read_job);
}

/* The same job, if other projects have had it done and its result still answers; or NULL. */
static json_t *adopt_job(Tx *tx, const Submission *submission, const Digest *fingerprint) {
    json_auto_t *found = NULL;
    if (submission->may_replace)
        found = sql_document(tx,
                             "SELECT id FROM jobs WHERE sequence = (SELECT max(sequence) FROM jobs "
                             "WHERE fingerprint = ?1 AND state = 'done') AND NOT " HAS_STAKE,
                             ARGS(TEXT(fingerprint->hex), TEXT(tx->project)), read_first_text);
    const char *id = json_string_value(found);
    if (!id || !result_adopt(tx, id, submission))
        return NULL;
    stake_take(tx, id, &(Stake){.waits = false});
    stakes_weigh(tx, id);
    return find_job(tx, id);
}

int64_t job_next_turn(Tx *tx, const char *device) {
    return 1 + sql_int(tx,
                       "SELECT max(turn) FROM jobs "
                       "WHERE device = ?1 AND ended_ms IS NULL AND external = 0",
                       ARGS(TEXT(device)), 0);
}

static bool knows_environment(Tx *tx, const Submission *submission) {
    const ResultKey *key = &submission->key;
    return !submission->environment ||
           sql_int(tx,
                   "SELECT environment = ?3 FROM environments "
                   "WHERE kernel = ?1 AND device = ?2 AND project = ?4",
                   ARGS(TEXT(key->kernel), TEXT(key->device), TEXT(submission->environment),
                        TEXT(tx->project)),
                   0);
}

static void note_environment(Tx *tx, const Submission *submission) {
    const ResultKey *key = &submission->key;
    if (knows_environment(tx, submission))
        return;
    sql_run(tx,
            "INSERT INTO environments (kernel, device, environment, project) "
            "VALUES (?1, ?2, ?3, ?4) ON CONFLICT (project, kernel, device) "
            "DO UPDATE SET environment = ?3",
            ARGS(TEXT(key->kernel), TEXT(key->device), TEXT(submission->environment),
                 TEXT(tx->project)));
    tx_announce(tx, CHANGE_RESULTS, key->kernel, 0);
}

/* Asking again for a job that it waits for costs a project nothing. */
static void check_quotas(Tx *tx, const Allowance *allowance, const Submission *submission,
                         const Digest *fingerprint) {
    if ((allowance->queued_jobs == NO_LIMIT && allowance->device_ms == NO_LIMIT) ||
        sql_int(tx,
                "SELECT 1 FROM jobs JOIN stakes ON job = id "
                "WHERE fingerprint = ?1 AND ended_ms IS NULL AND project = ?2 AND waits = 1",
                ARGS(TEXT(fingerprint->hex), TEXT(tx->project)), 0))
        return;
    if (!submission->environment)
        quota_require_time(tx, allowance);
    quota_require_job(tx, allowance);
}

JobId job_new_id(void) {
    unsigned long long random;
    JobId id;
    randombytes_buf(&random, sizeof random);
    snprintf(id.text, sizeof id.text, "%016llx", random);
    return id;
}

/* Begins the job, or joins the equal one in flight. */
static json_t *queue_job(Tx *tx, const Submission *submission, const Digest *fingerprint,
                         const Stake *stake) {
    const ResultKey *key = &submission->key;
    JobId fresh = job_new_id();
    json_auto_t *id = sql_document(
        tx,
        "INSERT INTO jobs (kernel, device, problem, owner, id, request, priority, fingerprint, "
        "external, turn, state, created_ms) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, 'queued', " SQL_NOW ") "
        "ON CONFLICT (fingerprint) WHERE ended_ms IS NULL DO UPDATE SET priority = "
        "CASE WHEN jobs.priority > ?7 THEN jobs.priority ELSE ?7 END RETURNING id",
        ARGS(KEY(tx, key), TEXT(fresh.text), JSON(submission->request), INT(stake->urgency),
             TEXT(fingerprint->hex), INT(submission->environment != NULL),
             INT(job_next_turn(tx, key->device))),
        read_first_text);
    if (!id)
        return NULL;
    stake_take(tx, json_string_value(id), stake);
    if (!submission->environment && streq(json_string_value(id), fresh.text))
        idler_call(tx, key->device);
    else
        tx_announce(tx, CHANGE_QUEUED, json_string_value(id), 0);
    return find_job(tx, json_string_value(id));
}

static json_t *provide_job(Tx *tx, const Allowance *allowance, const Submission *submission,
                           const Digest *fingerprint, const Stake *stake) {
    json_t *job = find_serving_job(tx, submission, fingerprint, stake)
                      ?: adopt_job(tx, submission, fingerprint);
    if (job)
        return job;
    check_quotas(tx, allowance, submission, fingerprint);
    if (submission->attachment) {
        Digest blob = blob_add(tx, submission->attachment, strlen(submission->attachment));
        blob_grant(tx, blob.hex);
    }
    blobs_require_named(tx, submission->request);
    return queue_job(tx, submission, fingerprint, stake);
}

int store_submit(Store *store, const Submission *submission, Diag *diag, json_t **ret_job,
                 bool *ret_cached) {
    const Allowance *allowance = &store->allowance;
    const KernelRecord *kernel = submission->kernel;
    Digest fingerprint = fingerprint_of(submission, store_project(store));
    Stake stake = {!submission->is_background, MIN(submission->priority, allowance->top_priority),
                   allowance->device_ms};
    Tx tx = tx_begin(&store->reader, diag);
    json_auto_t *job = find_serving_job(&tx, submission, &fingerprint, &stake);
    bool has_kernel = !kernel || (job ? kernel_has_name : kernel_is_newest)(&tx, kernel);
    bool must_write = !job || !has_kernel || !knows_environment(&tx, submission);
    int r = tx_end(&tx);
    if (r == 0 && must_write) {
        tx = tx_begin(&store->writer, diag);
        key_require_fit(&tx, &submission->key);
        ledger_limit(&tx, allowance);
        if (!has_kernel && job)
            kernel_make_newest(&tx, kernel->name, kernel->id);
        else if (!has_kernel)
            kernel_put(&tx, kernel);
        note_environment(&tx, submission);
        json_decref(job);
        job = provide_job(&tx, allowance, submission, &fingerprint, &stake);
        r = tx_end(&tx);
    }
    if (r < 0)
        return r;
    *ret_cached = job_has_ended(job);
    *ret_job = TAKE(job);
    return 0;
}

int store_get_job(Store *store, const char *id, Diag *diag, json_t **ret_job) {
    Tx tx = tx_begin(&store->reader, diag);
    return tx_end_with(&tx, find_job(&tx, id), ret_job);
}

int store_list_jobs(Store *store, const char *state, Page page, Diag *diag, json_t **ret_list) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *list = sql_page(
        &tx, SELECT_JOBS "AND place < ?2 AND (?3 IS NULL OR state = ?3) ORDER BY place DESC",
        ARGS(TEXT(tx.project), INT(page.after ? page.after : INT64_MAX), TEXT(state)), page.limit,
        read_job);
    return tx_end_with(&tx, list, ret_list);
}

int store_cancel(Store *store, const char *id, Diag *diag, json_t **ret_job) {
    Tx tx = tx_begin(&store->row_writer, diag);
    job_lock(&tx, id);
    if (!stake_withdraw(&tx, id) &&
        sql_count(&tx,
                  "UPDATE jobs SET state = 'cancelled', ended_ms = " SQL_NOW
                  " WHERE id = ?1 AND ended_ms IS NULL",
                  ARGS(TEXT(id)))) {
        stakes_weigh(&tx, id);
        tx_announce(&tx, CHANGE_ENDED, id, 0);
    }
    return tx_end_with(&tx, find_job(&tx, id), ret_job);
}

void job_put_trial(Tx *tx, const char *job, int64_t number, const json_t *trial) {
    sql_run(tx, "DELETE FROM trials WHERE job = ?1 AND number = ?2", ARGS(TEXT(job), INT(number)));
    sql_run(
        tx, "INSERT INTO trials (job, number, status, document) VALUES (?1, ?2, ?3, ?4)",
        ARGS(TEXT(job), INT(number), TEXT(json_get_string(trial, "status", NULL)), JSON(trial)));
}

void job_put_progress(Tx *tx, const char *job, const json_t *progress) {
    sql_run(tx, "UPDATE jobs SET progress = ?2 WHERE id = ?1", ARGS(TEXT(job), JSON(progress)));
}

void job_end(Tx *tx, const char *job, const Ending *ending) {
    if (ending->result)
        result_add(tx, job, ending);
    sql_run(tx,
            "UPDATE jobs SET state = ?2, error = ?3, seconds = ?4, ended_ms = " SQL_NOW
            " WHERE id = ?1",
            ARGS(TEXT(job), TEXT(ending->result ? "done" : "failed"), JSON(ending->error),
                 JSON(ending->seconds)));
    stakes_weigh(tx, job);
    tx_announce(tx, CHANGE_ENDED, job, 0);
}

static json_t *read_trial(const Rows *rows) {
    json_t *trial = row_json(rows, 2);
    json_object_set_new(trial, "number", json_integer(row_int(rows, 1)));
    return trial;
}

int store_list_trials(Store *store, const char *id, Page page, Diag *diag, json_t **ret_list) {
    Tx tx = tx_begin(&store->reader, diag);
    job_require(&tx, id);
    json_t *list = sql_page(&tx,
                            "SELECT number + 1, number, document FROM trials "
                            "WHERE job = ?1 AND number >= ?2 ORDER BY number",
                            ARGS(TEXT(id), INT(page.after)), page.limit, read_trial);
    return tx_end_with(&tx, list, ret_list);
}

int store_follow_trials(Store *store, const char *id, int64_t *cursor, int limit, Diag *diag,
                        json_t **ret_trials) {
    Tx tx = tx_begin(&store->reader, diag);
    job_require(&tx, id);
    Rows rows = sql_query(&tx,
                          "SELECT sequence, number, document FROM trials "
                          "WHERE job = ?1 AND sequence > ?2 ORDER BY sequence LIMIT ?3",
                          ARGS(TEXT(id), INT(*cursor), INT(limit)));
    json_t *trials = json_array();
    int64_t last = *cursor;
    while (rows_next(&rows)) {
        last = row_int(&rows, 0);
        json_array_append_new(trials, read_trial(&rows));
    }
    rows_done(&rows);
    int r = tx_end_with(&tx, trials, ret_trials);
    if (r == 0)
        *cursor = last;
    return r;
}
