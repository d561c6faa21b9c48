/* Candidates are found by reading, which holds up nobody, and checked again as they are dropped. */
#include "store/retention.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "store/internal.h"

enum { JOBS_AT_ONCE = 1000, TRIALS_AT_ONCE = 2000, BLOBS_AT_ONCE = 1000, PAUSE_US = 1000 };

static const int64_t day_ms = 86400000;

typedef struct Pruning {
    Store *store;
    Patience patience;
    Diag *diag;
    Pruned *pruned;
} Pruning;

int store_claim_pruning(Store *store, double seconds, Diag *diag, bool *ret_is_due) {
    Tx tx = tx_begin(&store->row_writer, diag);
    bool is_due = sql_count(&tx,
                            "INSERT INTO chores (name, begun_ms) VALUES ('pruning', " SQL_NOW ") "
                            "ON CONFLICT (name) DO UPDATE SET begun_ms = excluded.begun_ms "
                            "WHERE abs(excluded.begun_ms - chores.begun_ms) >= ?1",
                            ARGS(INT(seconds * 1000)));
    int r = tx_end(&tx);
    if (r == 0)
        *ret_is_due = is_due;
    return r;
}

static Tx begin(const Pruning *pruning, const Gate *gate) {
    /* Other writers get their turn. */
    if (gate->mode != TX_READ)
        usleep(PAUSE_US);
    bool is_over = patience_is_over(pruning->patience);
    Tx tx = tx_begin(gate, pruning->diag);
    if (is_over)
        tx_fail(&tx, -ECANCELED, "pruning was stopped");
    return tx;
}

/* Jobs and trials. */

#define RESULT_OF_JOB "EXISTS (SELECT 1 FROM results WHERE job = jobs.id"
#define HAS_NO_RESULT "NOT " RESULT_OF_JOB ")"
#define HAS_NO_CURRENT_RESULT "NOT " RESULT_OF_JOB " AND promoted = 1 AND replaced IS NULL)"

static void drop_job(Tx *tx, const char *job) {
    sql_run(tx, "UPDATE misses SET job = NULL WHERE job = ?1", ARGS(TEXT(job)));
    ledger_note_rows(tx, "DELETE FROM stakes WHERE job = ?1 RETURNING project, -bytes",
                     ARGS(TEXT(job)));
    sql_run(tx, "DELETE FROM jobs WHERE id = ?1", ARGS(TEXT(job)));
}

static int prune_job(const Pruning *pruning, const char *job) {
    for (int trials = TRIALS_AT_ONCE; trials == TRIALS_AT_ONCE;) {
        Tx tx = begin(pruning, &pruning->store->writer);
        /* Another project may have adopted its result since. */
        int64_t has_no_result = sql_int(
            &tx, "SELECT " HAS_NO_RESULT " FROM jobs WHERE id = ?1 AND " HAS_NO_CURRENT_RESULT,
            ARGS(TEXT(job)), -1);
        if (has_no_result < 0)
            return tx_end(&tx);
        trials = sql_count(&tx,
                           "DELETE FROM trials WHERE sequence IN "
                           "(SELECT sequence FROM trials WHERE job = ?1 LIMIT ?2)",
                           ARGS(TEXT(job), INT(TRIALS_AT_ONCE)));
        sql_run(&tx, "DELETE FROM handouts WHERE job = ?1", ARGS(TEXT(job)));
        bool goes = has_no_result && trials < TRIALS_AT_ONCE;
        if (goes)
            drop_job(&tx, job);
        else if (trials < TRIALS_AT_ONCE)
            stakes_weigh(&tx, job);
        int r = tx_end(&tx);
        if (r < 0)
            return r;
        pruning->pruned->trials += trials;
        pruning->pruned->jobs += goes;
    }
    return 0;
}

static int prune_jobs(const Pruning *pruning, int days) {
    int r = 0;
    for (int64_t after = 0, last = 1; r == 0 && after < last; after += JOBS_AT_ONCE) {
        Tx tx = begin(pruning, &pruning->store->reader);
        last = sql_int(&tx, "SELECT max(sequence) FROM jobs", NULL, 0);
        json_auto_t *jobs = sql_array(
            &tx,
            "SELECT id FROM jobs WHERE sequence > ?1 AND sequence <= ?2 "
            "AND ended_ms < " SQL_NOW " - ?3 AND " HAS_NO_CURRENT_RESULT " AND (" HAS_NO_RESULT
            " OR EXISTS (SELECT 1 FROM trials WHERE job = jobs.id))",
            ARGS(INT(after), INT(after + JOBS_AT_ONCE), INT(days * day_ms)), read_first_text);
        r = tx_end(&tx);
        for (size_t i = 0; r == 0 && i < json_array_size(jobs); i++)
            r = prune_job(pruning, json_string_value(json_array_get(jobs, i)));
    }
    return r;
}

/* Blobs. */

#define IS_SPARE \
    "sent_ms < " SQL_NOW " - ?1 AND NOT EXISTS (SELECT 1 FROM results WHERE artifact = sha256)"

/* The query gives a cursor and a document. Takes the blobs that those name out of the set `spare`,
 * and gives the last cursor. Stored JSON has one spelling, so it need not be parsed. */
static int64_t strike_named(Tx *tx, const char *sql, int64_t after, json_t *spare) {
    static const char member[] = "\"blob\":\"";
    CLEANUP(rows_done) Rows rows = sql_stream(tx, sql, ARGS(INT(after)), JOBS_AT_ONCE);
    while (json_object_size(spare) > 0 && rows_next(&rows)) {
        after = row_int(&rows, 0);
        for (const char *at = row_text(&rows, 1); (at = strstr(at, member));) {
            at += strlen(member);
            json_object_deln(spare, at, strcspn(at, "\""));
        }
    }
    return after;
}

/* The last job and the last revision that have been looked at. */
typedef struct Seen {
    int64_t job, revision;
} Seen;

static void strike_newly_named(Tx *tx, Seen *seen, json_t *spare) {
    strike_named(tx, "SELECT revision, document FROM results WHERE imported = 1 AND revision > ?1",
                 seen->revision, spare);
    seen->revision = sql_int(tx, "SELECT newest FROM revision", NULL, 0);
    seen->job =
        strike_named(tx, "SELECT sequence, request FROM jobs WHERE sequence > ?1 ORDER BY sequence",
                     seen->job, spare);
}

static void find_spare(Tx *tx, int days, Seen *seen, json_t *spare) {
    tx_prolong(tx);
    Rows rows = sql_stream(tx, "SELECT sha256 FROM blobs WHERE " IS_SPARE, ARGS(INT(days * day_ms)),
                           BLOBS_AT_ONCE);
    while (rows_next(&rows))
        json_object_set_new(spare, row_text(&rows, 0), json_true());
    rows_done(&rows);
    strike_newly_named(tx, seen, spare);
}

/* Gives its size, or -1 if it stays. Whoever sends it again waits for its row. */
static int64_t drop_if_spare(Tx *tx, const char *sha256, int days) {
    int64_t bytes =
        sql_int(tx, "SELECT bytes FROM blobs WHERE sha256 = ?2 AND " IS_SPARE SQL_FOR_UPDATE,
                ARGS(INT(days * day_ms), TEXT(sha256)), -1);
    if (bytes < 0)
        return bytes;
    ledger_note_rows(tx, "DELETE FROM holdings WHERE sha256 = ?1 RETURNING project, -bytes",
                     ARGS(TEXT(sha256)));
    sql_run(tx, "DELETE FROM blobs WHERE sha256 = ?1", ARGS(TEXT(sha256)));
    return bytes;
}

/* Jobs and imports are added in a TX_WRITE, so none that names the blob can slip in. */
static int prune_blobs(const Pruning *pruning, int days) {
    json_auto_t *spare = json_object();
    Tx tx = begin(pruning, &pruning->store->reader);
    Seen seen = {0};
    find_spare(&tx, days, &seen, spare);
    int r = tx_end(&tx);
    while (r == 0 && json_object_size(spare) > 0) {
        tx = begin(pruning, &pruning->store->writer);
        strike_newly_named(&tx, &seen, spare);
        const char *sha256 = json_object_iter_key(json_object_iter(spare));
        int64_t bytes = drop_if_spare(&tx, sha256, days);
        r = tx_end(&tx);
        json_object_del(spare, sha256);
        if (r == 0 && bytes >= 0) {
            pruning->pruned->blobs++;
            pruning->pruned->blob_bytes += bytes;
        }
    }
    return r;
}

static int prune_pieces(const Pruning *pruning) {
    Tx tx = begin(pruning, &pruning->store->reader);
    tx_prolong(&tx);
    json_auto_t *orphans = sql_array(&tx, SQL_ORPHANS, NULL, read_first_text);
    int r = tx_end(&tx);
    for (size_t i = 0; r == 0 && i < json_array_size(orphans);) {
        tx = begin(pruning, &pruning->store->row_writer);
        i += !blob_drop_pieces(&tx, json_string_value(json_array_get(orphans, i)));
        r = tx_end(&tx);
    }
    return r;
}

int store_prune(Store *store, Retention retention, Patience patience, Diag *diag, Pruned *pruned) {
    Pruning pruning = {store, patience, diag, pruned};
    int r = retention.trial_days > 0 ? prune_jobs(&pruning, retention.trial_days) : 0;
    if (r == 0 && retention.blob_days > 0)
        r = prune_blobs(&pruning, retention.blob_days);
    return r < 0 ? r : prune_pieces(&pruning);
}
