/* Working on a job. Expiry only lets another taker in: what keeps the old holder out is the token.
 * So a holder that was merely slow, and was not replaced, carries on. */
#include <errno.h>
#include <stdio.h>

#include "base/json.h"
#include "store/internal.h"

/* Begins a write that fails unless the lease is the job's newest. */
static Tx begin_fenced(Store *store, const Lease *lease, Diag *diag) {
    Tx tx = tx_begin(&store->writer, diag);
    if (!sql_int(&tx, "SELECT 1 FROM leases WHERE job = ?1 AND token = ?2",
                 ARGS(TEXT(lease->job.text), INT(lease->token)), 0))
        tx_fail(&tx, -ESTALE, "job %s was cancelled or taken over", lease->job.text);
    return tx;
}

static int end_and_announce(Store *store, Tx *tx, const Lease *lease, JobChange change) {
    int r = tx_end(tx);
    if (r == 0)
        store_announce(store, lease->job.text, change);
    return r;
}

static Lease next_in_turn(Tx *tx, const char *device) {
    CLEANUP(rows_done)
    Rows rows =
        sql_query(tx,
                  "SELECT id, last_token + 1 FROM jobs WHERE device = ?1 AND ended_ms IS NULL AND "
                  "NOT EXISTS (SELECT 1 FROM leases WHERE job = id AND expires_ms > " SQL_NOW ") "
                  "ORDER BY priority DESC, sequence LIMIT 1",
                  ARGS(TEXT(device)));
    Lease lease = {0};
    if (rows_next(&rows)) {
        snprintf(lease.job.text, sizeof lease.job.text, "%s", row_text(&rows, 0));
        lease.token = row_int(&rows, 1);
    } else {
        tx_fail(tx, -ENOENT, "no job waits for %s", device);
    }
    return lease;
}

int store_lease(Store *store, const char *device, const char *holder, double seconds, Diag *diag,
                Lease *ret_lease) {
    /* With nothing to do, a device has no need of the write lock. */
    Tx tx = tx_begin(&store->reader, diag);
    next_in_turn(&tx, device);
    int r = tx_end(&tx);
    if (r < 0)
        return r;

    tx = tx_begin(&store->writer, diag);
    Lease lease = next_in_turn(&tx, device);
    sql_run(&tx,
            "UPDATE jobs SET state = 'running', last_token = ?2, "
            "started_ms = coalesce(started_ms, " SQL_NOW ") WHERE id = ?1",
            ARGS(TEXT(lease.job.text), INT(lease.token)));
    sql_run(&tx,
            "REPLACE INTO leases (job, token, holder, expires_ms) "
            "VALUES (?1, ?2, ?3, ?4 + " SQL_NOW ")",
            ARGS(TEXT(lease.job.text), INT(lease.token), TEXT(holder), INT(seconds * 1000)));
    r = end_and_announce(store, &tx, &lease, CHANGE_PROGRESSED);
    if (r == 0)
        *ret_lease = lease;
    return r;
}

int store_renew(Store *store, const Lease *lease, double seconds, Diag *diag) {
    Tx tx = begin_fenced(store, lease, diag);
    sql_run(&tx, "UPDATE leases SET expires_ms = ?2 + " SQL_NOW " WHERE job = ?1",
            ARGS(TEXT(lease->job.text), INT(seconds * 1000)));
    return tx_end(&tx);
}

static void drop_lease(Tx *tx, const Lease *lease) {
    sql_run(tx, "DELETE FROM leases WHERE job = ?1", ARGS(TEXT(lease->job.text)));
}

int store_release(Store *store, const Lease *lease, Diag *diag) {
    Tx tx = begin_fenced(store, lease, diag);
    drop_lease(&tx, lease);
    sql_run(&tx, "UPDATE jobs SET state = 'queued' WHERE id = ?1", ARGS(TEXT(lease->job.text)));
    return end_and_announce(store, &tx, lease, CHANGE_QUEUED);
}

void leases_void(Tx *tx) {
    sql_script(tx, "UPDATE jobs SET state = 'queued' WHERE id IN (SELECT job FROM leases);"
                   "DELETE FROM leases");
}

int store_record_trial(Store *store, const Lease *lease, int number, const json_t *trial,
                       Diag *diag) {
    Tx tx = begin_fenced(store, lease, diag);
    sql_run(&tx, "REPLACE INTO trials (job, number, status, document) VALUES (?1, ?2, ?3, ?4)",
            ARGS(TEXT(lease->job.text), INT(number), TEXT(json_get_string(trial, "status", NULL)),
                 JSON(trial)));
    return end_and_announce(store, &tx, lease, CHANGE_PROGRESSED);
}

int store_record_progress(Store *store, const Lease *lease, const json_t *progress, Diag *diag) {
    Tx tx = begin_fenced(store, lease, diag);
    sql_run(&tx, "UPDATE jobs SET progress = ?2 WHERE id = ?1",
            ARGS(TEXT(lease->job.text), JSON(progress)));
    return end_and_announce(store, &tx, lease, CHANGE_PROGRESSED);
}

int store_finish(Store *store, const Lease *lease, const Ending *ending, Diag *diag) {
    Tx tx = begin_fenced(store, lease, diag);
    drop_lease(&tx, lease);
    if (ending->result)
        result_add(&tx, lease->job.text, ending);
    sql_run(&tx,
            "UPDATE jobs SET state = ?2, error = ?3, seconds = ?4, ended_ms = " SQL_NOW
            " WHERE id = ?1",
            ARGS(TEXT(lease->job.text), TEXT(ending->result ? "done" : "failed"),
                 JSON(ending->error), JSON(ending->seconds)));
    return end_and_announce(store, &tx, lease, CHANGE_ENDED);
}
