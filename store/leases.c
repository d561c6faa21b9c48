/* Working on a job. Expiry only lets another taker in: what keeps the old holder out is the token.
 * So a holder that was merely slow, and was not replaced, carries on. */
#include <errno.h>
#include <stdio.h>

#include "store/internal.h"

/* The lease is part of the job's row, so one lock settles a race with a new taker or a cancel. */
/* Begins a write that fails with -ESTALE unless the lease is the job's newest. */
static Tx begin_fenced(const Gate *gate, const Lease *lease, Diag *diag) {
    Tx tx = tx_begin(gate, diag);
    if (!sql_int(&tx,
                 "SELECT 1 FROM jobs WHERE id = ?1 AND last_token = ?2 AND state = 'running' "
                 "AND external = 0" SQL_FOR_UPDATE,
                 ARGS(TEXT(lease->job.text), INT(lease->token)), 0))
        tx_fail(&tx, -ESTALE, "job %s was cancelled or taken over", lease->job.text);
    return tx;
}

static int end_announcing(Tx *tx, const Lease *lease, ChangeKind kind) {
    tx_announce(tx, kind, lease->job.text, 0);
    return tx_end(tx);
}

#define SELECT_WAITING                                                                             \
    "SELECT id, last_token + 1, priority, overtaken FROM jobs WHERE device = ?1 "                  \
    "AND ended_ms IS NULL AND external = 0 AND expires_ms <= " SQL_NOW " AND (?2 = 0 OR 'tile' = " \
    "(SELECT language FROM kernels WHERE project = owner AND id = jobs.kernel)) "
#define MOST_URGENT SELECT_WAITING "ORDER BY priority DESC, turn LIMIT 1"
#define OLDEST SELECT_WAITING "ORDER BY turn LIMIT 1"

typedef struct Waiting {
    Lease lease; /* that it would get */
    int priority, overtaken;
} Waiting;

static Waiting first_waiting(Tx *tx, const char *sql, const Taker *taker) {
    CLEANUP(rows_done)
    Rows rows = sql_query(tx, sql, ARGS(TEXT(taker->device), INT(taker->leaves_foreign)));
    if (!rows_next(&rows)) {
        tx_fail(tx, -ENOENT, "no job waits for %s", taker->device);
        return (Waiting){0};
    }
    Waiting job = {{.token = row_int(&rows, 1)}, (int)row_int(&rows, 2), (int)row_int(&rows, 3)};
    snprintf(job.lease.job.text, sizeof job.lease.job.text, "%s", row_text(&rows, 0));
    return job;
}

/* Counting turns, and not time, makes no assumption about the scale of priorities or of jobs. */
static Lease next_in_turn(Tx *tx, const Taker *taker) {
    Waiting urgent = first_waiting(tx, MOST_URGENT SQL_SKIP_LOCKED, taker);
    Waiting oldest = first_waiting(tx, OLDEST SQL_SKIP_LOCKED, taker);
    idler_drop(tx, taker->holder);
    if (streq(urgent.lease.job.text, oldest.lease.job.text))
        return urgent.lease;
    /* Other takers pass over both meanwhile, so one is called to the job that is left. */
    idler_call(tx, taker->device);
    bool is_due = oldest.overtaken >= MOST_OVERTAKINGS || oldest.priority >= urgent.priority;
    if (is_due)
        return oldest.lease;
    sql_run(tx, "UPDATE jobs SET overtaken = overtaken + 1 WHERE id = ?1",
            ARGS(TEXT(oldest.lease.job.text)));
    return urgent.lease;
}

/* On a server it goes by the connection that heartbeats keep open, so an idle node needs no other.
 */
int store_peek(Store *store, const Taker *taker, Diag *diag, int *ret_priority) {
    Tx tx = tx_begin(store_is_shared(store) ? &store->row_writer : &store->reader, diag);
    Waiting job = first_waiting(&tx, MOST_URGENT, taker);
    int r = tx_end(&tx);
    if (r == 0)
        *ret_priority = job.priority;
    return r;
}

bool queue_has_job(Tx *tx, const char *device) {
    return sql_int(tx, "SELECT 1 FROM (" OLDEST ") waiting", ARGS(TEXT(device), INT(false)), 0);
}

int store_lease(Store *store, const Taker *taker, double seconds, Diag *diag, Lease *ret_lease) {
    /* With nothing to do, a device has no need of the write lock. */
    int r = store_peek(store, taker, diag, &(int){0});
    if (r < 0)
        return r;

    Tx tx = tx_begin(&store->row_writer, diag);
    Lease lease = next_in_turn(&tx, taker);
    sql_run(&tx,
            "UPDATE jobs SET state = 'running', last_token = ?2, holder = ?3, overtaken = 0, "
            "expires_ms = ?4 + " SQL_NOW ", started_ms = coalesce(started_ms, " SQL_NOW
            ") WHERE id = ?1",
            ARGS(TEXT(lease.job.text), INT(lease.token), TEXT(taker->holder), INT(seconds * 1000)));
    r = end_announcing(&tx, &lease, CHANGE_PROGRESSED);
    if (r == 0)
        *ret_lease = lease;
    return r;
}

int store_check_lease(Store *store, const Lease *lease, Diag *diag) {
    Tx tx = begin_fenced(&store->row_writer, lease, diag);
    return tx_end(&tx);
}

int store_renew(Store *store, const Lease *lease, double seconds, Diag *diag) {
    Tx tx = begin_fenced(&store->row_writer, lease, diag);
    sql_run(&tx, "UPDATE jobs SET expires_ms = ?2 + " SQL_NOW " WHERE id = ?1",
            ARGS(TEXT(lease->job.text), INT(seconds * 1000)));
    return tx_end(&tx);
}

#define QUEUE_AGAIN "UPDATE jobs SET state = 'queued', expires_ms = 0"

static int give_up(Store *store, const Lease *lease, const char *sql, Diag *diag) {
    Tx tx = begin_fenced(&store->row_writer, lease, diag);
    json_auto_t *device = sql_document(&tx, sql, ARGS(TEXT(lease->job.text)), read_first_text);
    if (device)
        idler_call(&tx, json_string_value(device));
    return end_announcing(&tx, lease, CHANGE_QUEUED);
}

int store_release(Store *store, const Lease *lease, Diag *diag) {
    return give_up(store, lease, QUEUE_AGAIN " WHERE id = ?1 RETURNING device", diag);
}

int store_yield(Store *store, const Lease *lease, Diag *diag) {
    return give_up(store, lease,
                   QUEUE_AGAIN ", turn = 1 + (SELECT max(turn) FROM jobs other "
                               "WHERE device = jobs.device AND ended_ms IS NULL AND external = 0) "
                               "WHERE id = ?1 RETURNING device",
                   diag);
}

void leases_void_held(Tx *tx, const char *holder) {
    json_auto_t *ids =
        sql_array(tx, QUEUE_AGAIN " WHERE holder = ?1 AND state = 'running' RETURNING id",
                  ARGS(TEXT(holder)), read_first_text);
    for (size_t i = 0; i < json_array_size(ids); i++)
        tx_announce(tx, CHANGE_QUEUED, json_string_value(json_array_get(ids, i)), 0);
}

void leases_void(Tx *tx) {
    sql_run(tx, QUEUE_AGAIN " WHERE ended_ms IS NULL AND external = 0 AND state = 'running'", NULL);
}

int store_record_trial(Store *store, const Lease *lease, int number, const json_t *trial,
                       Diag *diag) {
    Tx tx = begin_fenced(&store->row_writer, lease, diag);
    job_put_trial(&tx, lease->job.text, number, trial);
    return end_announcing(&tx, lease, CHANGE_MEASURED);
}

int store_record_progress(Store *store, const Lease *lease, const json_t *progress, Diag *diag) {
    Tx tx = begin_fenced(&store->row_writer, lease, diag);
    job_put_progress(&tx, lease->job.text, progress);
    return end_announcing(&tx, lease, CHANGE_MEASURED);
}

int store_finish(Store *store, const Lease *lease, const Ending *ending, Diag *diag) {
    Tx tx = begin_fenced(&store->writer, lease, diag);
    job_end(&tx, lease->job.text, ending);
    return tx_end(&tx);
}
