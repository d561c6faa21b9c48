#include "store/handouts.h"

#include <errno.h>
#include <math.h>

#include "base/json.h"
#include "store/internal.h"

static HandoutState read_state(Tx *tx, const char *job) {
    CLEANUP(rows_done)
    Rows rows =
        sql_query(tx,
                  "SELECT external, ended_ms IS NOT NULL, " SQL_NOW " - started_ms, "
                  "(SELECT max(number) + 1 FROM handouts WHERE job = ?1), "
                  "(SELECT count(*) FROM handouts WHERE job = ?1 AND expires_ms IS NOT NULL), "
                  "(SELECT min(expires_ms) FROM handouts WHERE job = ?1 AND expires_ms IS NOT "
                  "NULL) - " SQL_NOW " FROM jobs WHERE id = ?1 "
                  "AND EXISTS (SELECT 1 FROM stakes WHERE job = ?1 AND project = ?2)",
                  ARGS(TEXT(job), TEXT(tx->project)));
    if (!rows_next(&rows)) {
        job_require(tx, job);
        return (HandoutState){0};
    }
    if (!row_int(&rows, 0))
        tx_fail(tx, -EINVAL,
                "the daemon measures job %s itself; ask and tell are for jobs whose language is "
                "\"external\"",
                job);
    int out = (int)row_int(&rows, 4);
    return (HandoutState){.has_ended = row_int(&rows, 1),
                          .handed = (int)row_int(&rows, 3),
                          .out = out,
                          .due_seconds = out ? row_real(&rows, 5) / 1000 : INFINITY,
                          .used_seconds = row_real(&rows, 2) / 1000};
}

int store_get_handout_state(Store *store, const char *job, Diag *diag, HandoutState *ret_state) {
    Tx tx = tx_begin(&store->reader, diag);
    HandoutState state = read_state(&tx, job);
    int r = tx_end(&tx);
    if (r == 0)
        *ret_state = state;
    return r;
}

int store_list_handouts(Store *store, const char *job, Diag *diag, json_t **ret_configs) {
    Tx tx = tx_begin(&store->reader, diag);
    read_state(&tx, job);
    json_t *configs = sql_array(&tx, "SELECT config FROM handouts WHERE job = ?1 ORDER BY number",
                                ARGS(TEXT(job)), read_first_column);
    return tx_end_with(&tx, configs, ret_configs);
}

/* Begins a write that fails unless the job is in flight, and has had so many handouts. */
static Tx begin_in_step(const Gate *gate, const char *job, int handed, Diag *diag) {
    Tx tx = tx_begin(gate, diag);
    job_lock(&tx, job);
    HandoutState state = read_state(&tx, job);
    if (state.has_ended || state.handed != handed)
        tx_fail(&tx, -ESTALE, "job %s has moved on", job);
    return tx;
}

static json_t *read_progress(Tx *tx, const char *job) {
    json_auto_t *progress = sql_document(tx, "SELECT progress FROM jobs WHERE id = ?1",
                                         ARGS(TEXT(job)), read_first_column);
    if (json_is_object(progress))
        return TAKE(progress);
    return json_pack("{s:s, s:i, s:i, s:n}", "phase", "searching", "trials", 0, "planned", 0,
                     "best_ms");
}

/* At least 1, so that a handout outlasts its own transaction, and far from any overflow. */
static int64_t to_milliseconds(double seconds) {
    return (int64_t)fmin(ceil(seconds * 1000), 1e15);
}

static int64_t bytes_of(const json_t *document) {
    return (int64_t)json_dumpb(document, NULL, 0, JSON_COMPACT);
}

int store_hand_out(Store *store, const char *job, int first, const json_t *configs, double seconds,
                   int planned, Diag *diag) {
    Tx tx = begin_in_step(&store->row_writer, job, first, diag);
    ledger_limit(&tx, &store->allowance);
    stake_add_weight(&tx, job, bytes_of(configs));
    for (size_t i = 0; i < json_array_size(configs); i++)
        sql_run(&tx,
                "INSERT INTO handouts (job, number, config, times, expires_ms) "
                "VALUES (?1, ?2, ?3, 1, ?4 + " SQL_NOW ")",
                ARGS(TEXT(job), INT(first + i), JSON(json_array_get(configs, i)),
                     INT(to_milliseconds(seconds))));
    json_auto_t *progress = read_progress(&tx, job);
    json_object_set_new(progress, "planned", json_integer(planned));
    sql_run(&tx,
            "UPDATE jobs SET state = 'running', progress = ?2, "
            "started_ms = coalesce(started_ms, " SQL_NOW ") WHERE id = ?1",
            ARGS(TEXT(job), JSON(progress)));
    tx_announce(&tx, CHANGE_PROGRESSED, job, 0);
    return tx_end(&tx);
}

/* Keeps the answer, unless the trial has one. */
static bool settle(Tx *tx, const char *job, const json_t *answer, json_t *progress) {
    int64_t number = json_get_int(answer, "number", -1);
    json_auto_t *config =
        sql_document(tx,
                     "UPDATE handouts SET expires_ms = NULL "
                     "WHERE job = ?1 AND number = ?2 AND expires_ms IS NOT NULL RETURNING config",
                     ARGS(TEXT(job), INT(number)), read_first_column);
    if (!config)
        return false;
    json_auto_t *trial = json_pack("{s:O, s:{}}", "config", config, "schedule");
    json_object_update(trial, (json_t *)answer);
    json_object_del(trial, "number");
    job_put_trial(tx, job, number, trial);
    stake_add_weight(tx, job, bytes_of(trial));

    double best_ms = fmin(json_get_number(progress, "best_ms", INFINITY),
                          json_get_number(trial, "time_ms", INFINITY));
    json_object_set_new(progress, "best_ms", json_finite(best_ms));
    json_object_set_new(progress, "trials", json_integer(json_get_int(progress, "trials", 0) + 1));
    return true;
}

static int settle_all(Tx *tx, const char *job, const json_t *answers) {
    json_auto_t *progress = read_progress(tx, job);
    int kept = 0;
    for (size_t i = 0; i < json_array_size(answers); i++)
        kept += settle(tx, job, json_array_get(answers, i), progress);
    if (kept > 0) {
        job_put_progress(tx, job, progress);
        tx_announce(tx, CHANGE_PROGRESSED, job, 0);
    }
    return kept;
}

int store_tell(Store *store, const char *job, const json_t *trials, Diag *diag, int *ret_kept) {
    Tx tx = tx_begin(&store->row_writer, diag);
    job_lock(&tx, job);
    HandoutState state = read_state(&tx, job);
    for (size_t i = 0; i < json_array_size(trials); i++) {
        int64_t number = json_get_int(json_array_get(trials, i), "number", -1);
        if (number < 0 || number >= state.handed)
            tx_fail(&tx, -EINVAL, "unknown trial %lld: job %s has handed out no trial with that id",
                    (long long)number, job);
    }
    int kept = state.has_ended ? 0 : settle_all(&tx, job, trials);
    int r = tx_end(&tx);
    if (r == 0)
        *ret_kept = kept;
    return r;
}

#define EXPIRED "FROM handouts WHERE job = ?1 AND expires_ms <= " SQL_NOW " "

static json_t *read_timeout(const Rows *rows) {
    return json_pack("{s:I, s:s, s:n, s:o}", "number", (json_int_t)row_int(rows, 0), "status",
                     "timeout", "time_ms", "reason",
                     json_sprintf("it was handed out %lld times, and no client told its time",
                                  (long long)row_int(rows, 1)));
}

static json_t *read_handout(const Rows *rows) {
    return json_pack("{s:I, s:o}", "id", (json_int_t)row_int(rows, 0), "config", row_json(rows, 1));
}

int store_hand_out_again(Store *store, const char *job, int most, int most_times, double seconds,
                         Diag *diag, json_t **ret_trials) {
    Tx tx = tx_begin(&store->row_writer, diag);
    job_lock(&tx, job);
    if (read_state(&tx, job).has_ended)
        return tx_end_with(&tx, json_array(), ret_trials);
    json_auto_t *lost =
        sql_array(&tx, "SELECT number, times " EXPIRED "AND times >= ?2 ORDER BY number",
                  ARGS(TEXT(job), INT(most_times)), read_timeout);
    settle_all(&tx, job, lost);

    json_t *trials = sql_array(&tx, "SELECT number, config " EXPIRED "ORDER BY number LIMIT ?2",
                               ARGS(TEXT(job), INT(most)), read_handout);
    for (size_t i = 0; i < json_array_size(trials); i++)
        sql_run(&tx,
                "UPDATE handouts SET times = times + 1, expires_ms = ?3 + " SQL_NOW
                " WHERE job = ?1 AND number = ?2",
                ARGS(TEXT(job), INT(json_get_int(json_array_get(trials, i), "id", -1)),
                     INT(to_milliseconds(seconds))));
    return tx_end_with(&tx, trials, ret_trials);
}

int store_conclude(Store *store, const char *job, int handed, const Ending *ending, Diag *diag) {
    Tx tx = begin_in_step(&store->writer, job, handed, diag);
    job_end(&tx, job, ending);
    return tx_end(&tx);
}
