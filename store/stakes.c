/* Which projects have asked for a job, which of them still wait for it, and who pays. */
#include <errno.h>

#include "base/json.h"
#include "store/internal.h"

#define OTHERS_WHO_WAIT "FROM stakes WHERE job = ?1 AND project <> ?2 AND waits = 1"

int store_view_for_job(Store *store, const char *job, Diag *diag, Store **ret_view) {
    Tx tx = tx_begin(&store->reader, diag);
    json_auto_t *owner =
        sql_document(&tx, "SELECT owner FROM jobs WHERE id = ?1", ARGS(TEXT(job)), read_first_text);
    if (!owner)
        tx_fail(&tx, -ENOENT, "there is no job \"%.100s\"", job);
    int r = tx_end(&tx);
    if (r == 0)
        *ret_view = store_view(store, json_string_value(owner), UNLIMITED);
    return r;
}

void stake_take(Tx *tx, const char *job, const Stake *stake) {
    sql_run(tx,
            "INSERT INTO stakes (job, project, place, waits, urgency, most_ms, bytes) "
            "SELECT id, ?2, sequence, ?3, ?4, ?5, 0 FROM jobs WHERE id = ?1 "
            "ON CONFLICT (job, project) DO UPDATE SET "
            "urgency = CASE WHEN stakes.waits = 1 AND stakes.urgency > ?4 THEN stakes.urgency "
            "ELSE ?4 END, "
            "most_ms = CASE WHEN stakes.waits = 1 AND stakes.most_ms > ?5 THEN stakes.most_ms "
            "ELSE ?5 END, waits = 1 WHERE ?3 = 1",
            ARGS(TEXT(job), TEXT(tx->project), INT(stake->waits), INT(stake->urgency),
                 INT(stake->most_ms)));
    ledger_note_rows(
        tx,
        "UPDATE stakes SET bytes = (SELECT octet_length(request) FROM jobs WHERE id = ?1) "
        "WHERE job = ?1 AND project = ?2 AND bytes = 0 RETURNING project, bytes",
        ARGS(TEXT(job), TEXT(tx->project)));
}

/* The last to withdraw is left as the one who pays for the job's last moments. */
bool stake_withdraw(Tx *tx, const char *job) {
    bool goes_on =
        sql_count(tx,
                  "UPDATE jobs SET priority = (SELECT max(urgency) " OTHERS_WHO_WAIT ") "
                  "WHERE id = ?1 AND ended_ms IS NULL AND EXISTS (SELECT 1 " OTHERS_WHO_WAIT ")",
                  ARGS(TEXT(job), TEXT(tx->project))) > 0;
    if (goes_on)
        sql_run(tx, "UPDATE stakes SET waits = 0 WHERE job = ?1 AND project = ?2",
                ARGS(TEXT(job), TEXT(tx->project)));
    return goes_on;
}

void stakes_weigh(Tx *tx, const char *job) {
    ledger_note_rows(tx, "SELECT project, -bytes FROM stakes WHERE job = ?1", ARGS(TEXT(job)));
    ledger_note_rows(
        tx,
        "UPDATE stakes SET bytes = (SELECT octet_length(request) FROM jobs WHERE id = ?1) + "
        "(SELECT coalesce(sum(octet_length(config)), 0) FROM handouts WHERE job = ?1) + "
        "(SELECT coalesce(sum(octet_length(document)), 0) FROM trials WHERE job = ?1) + "
        "(SELECT coalesce(sum(octet_length(document)), 0) FROM results "
        "WHERE job = ?1 AND project = stakes.project) WHERE job = ?1 RETURNING project, bytes",
        ARGS(TEXT(job)));
}

void stake_add_weight(Tx *tx, const char *job, int64_t bytes) {
    sql_run(tx, "UPDATE stakes SET bytes = bytes + ?3 WHERE job = ?1 AND project = ?2",
            ARGS(TEXT(job), TEXT(tx->project), INT(bytes)));
    ledger_note(tx, tx->project, bytes);
}

static json_t *read_payer(const Rows *rows) {
    return json_pack("{s:s, s:I}", "project", row_text(rows, 0), "most_ms",
                     (json_int_t)row_int(rows, 1));
}

int store_charge_job(Store *store, const Lease *lease, double seconds, Diag *diag) {
    Tx tx = tx_begin(seconds > 0 ? &store->row_writer : &store->reader, diag);
    if (seconds > 0 &&
        !sql_int(&tx,
                 "SELECT 1 FROM jobs WHERE id = ?1 AND last_token = ?2 AND (state = 'running' "
                 "OR (state = 'cancelled' AND expires_ms > " SQL_NOW "))" SQL_FOR_UPDATE,
                 ARGS(TEXT(lease->job.text), INT(lease->token)), 0))
        tx_fail(&tx, -ESTALE, "the lease on job %s is lost", lease->job.text);
    /* Always in one order, so that two chargers cannot lock each other out. */
    json_auto_t *payers = sql_array(
        &tx, "SELECT project, most_ms FROM stakes WHERE job = ?1 AND waits = 1 ORDER BY project",
        ARGS(TEXT(lease->job.text)), read_payer);
    size_t count = json_array_size(payers);
    bool is_affordable = count == 0;
    for (size_t i = 0; i < count; i++) {
        const char *project = json_get_string(json_array_get(payers, i), "project", "");
        int64_t most_ms = json_get_int(json_array_get(payers, i), "most_ms", 0);
        if (seconds > 0)
            device_time_add(&tx, project, seconds / (double)count);
        is_affordable |= most_ms == NO_LIMIT || device_ms_of(&tx, project) < most_ms;
    }
    int r = tx_end(&tx);
    if (r < 0 || is_affordable)
        return r;
    return fail_for_device_time(diag);
}
