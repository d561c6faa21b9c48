#include "store/losses.h"

#include "store/internal.h"
#include "store/migrations.h"

const char loss_tables[] =
    "CREATE TABLE attempts ( -- no row stands for a first attempt that has begun\n"
    "  job TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,\n"
    "  stage INTEGER NOT NULL, -- of the last: 0 handed back, 1 held, 2 begun\n"
    "  trials INTEGER NOT NULL DEFAULT 0, -- how many the job had when that took it\n"
    "  lost_in_a_row INTEGER NOT NULL DEFAULT 0,\n"
    "  lost_in_all INTEGER NOT NULL DEFAULT 0\n"
    ") STRICT;\n";

typedef enum Stage { STAGE_HANDED_BACK, STAGE_HELD, STAGE_BEGUN } Stage;

static void set_stage(Tx *tx, const Lease *lease, Stage stage) {
    sql_run(tx,
            "INSERT INTO attempts (job, stage) VALUES (?1, ?2) "
            "ON CONFLICT (job) DO UPDATE SET stage = ?2",
            ARGS(TEXT(lease->job.text), INT(stage)));
}

void attempt_hand_back(Tx *tx, const Lease *lease) {
    set_stage(tx, lease, STAGE_HANDED_BACK);
}

static Losses losses_by_now(Tx *tx, const char *job, int64_t trials) {
    CLEANUP(rows_done)
    Rows rows = sql_query(
        tx, "SELECT stage, trials, lost_in_a_row, lost_in_all FROM attempts WHERE job = ?1",
        ARGS(TEXT(job)));
    if (!rows_next(&rows))
        return (Losses){1, 1, true};
    int64_t stage = row_int(&rows, 0);
    int earlier = trials > row_int(&rows, 1) ? 0 : (int)row_int(&rows, 2);
    int lost = stage == STAGE_BEGUN;
    return (Losses){earlier + lost, (int)row_int(&rows, 3) + lost, stage != STAGE_HANDED_BACK};
}

int store_count_losses(Store *store, const Lease *lease, Diag *diag, Losses *ret_losses) {
    if (lease->token == 1) {
        *ret_losses = (Losses){0};
        return 0;
    }
    const char *job = lease->job.text;
    Tx tx = begin_fenced(&store->row_writer, lease, diag);
    int64_t trials = sql_int(&tx, "SELECT count(*) FROM trials WHERE job = ?1", ARGS(TEXT(job)), 0);
    Losses losses = losses_by_now(&tx, job, trials);
    set_stage(&tx, lease, STAGE_HELD);
    sql_run(&tx,
            "UPDATE attempts SET trials = ?2, lost_in_a_row = ?3, lost_in_all = ?4 WHERE job = ?1",
            ARGS(TEXT(job), INT(trials), INT(losses.in_a_row), INT(losses.in_all)));
    int r = tx_end(&tx);
    if (r == 0)
        *ret_losses = losses;
    return r;
}

int store_begin_attempt(Store *store, const Lease *lease, Diag *diag) {
    if (lease->token == 1)
        return 0;
    Tx tx = begin_fenced(&store->row_writer, lease, diag);
    set_stage(&tx, lease, STAGE_BEGUN);
    return tx_end(&tx);
}
