/* Views, and what a project uses. stakes.c has its part in jobs. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "store/internal.h"

#define SQL_TODAY "(" SQL_NOW " / 86400000)"

/* Views. */

static Store view_of(const Store *store, const char *project, Allowance allowance) {
    Database *database = store->database;
    return (Store){database,
                   {database, TX_READ, project},
                   {database, TX_WRITE, project},
                   {database, TX_WRITE_ROWS, project},
                   allowance,
                   store->views};
}

void views_init(Store *store) {
    store->views = xmalloc(sizeof *store->views);
    *store->views = (Views){PTHREAD_MUTEX_INITIALIZER};
    *store = view_of(store, DEFAULT_PROJECT, UNLIMITED);
}

void views_free(Views *views) {
    if (views)
        arena_done(&views->arena);
    free(views);
}

Store *store_view(Store *store, const char *project, Allowance allowance) {
    Views *views = store->views;
    Store *found = NULL;
    pthread_mutex_lock(&views->lock);
    vec_each (view, &views->all)
        if (streq(store_project(*view), project) &&
            memcmp(&(*view)->allowance, &allowance, sizeof allowance) == 0)
            found = *view;
    if (!found) {
        found = arena_new(&views->arena, Store);
        *found = view_of(store, arena_strdup(&views->arena, project), allowance);
        vec_push(&views->arena, &views->all, found);
    }
    pthread_mutex_unlock(&views->lock);
    return found;
}

const char *store_project(const Store *store) {
    return store->reader.project;
}

Allowance store_allowance(const Store *store) {
    return store->allowance;
}

static json_t *limit_to_json(int64_t limit) {
    return limit == NO_LIMIT ? json_null() : json_integer(limit);
}

json_t *allowance_to_json(Allowance allowance) {
    return json_pack("{s:o, s:{s:o, s:o, s:o}}", "top_priority",
                     limit_to_json(allowance.top_priority), "quotas", "queued_jobs",
                     limit_to_json(allowance.queued_jobs), "device_seconds",
                     allowance.device_ms == NO_LIMIT ? json_null()
                                                     : json_real((double)allowance.device_ms / 1e3),
                     "bytes", limit_to_json(allowance.bytes));
}

/* Usage. */

static int64_t queued_jobs_of(Tx *tx, const char *project) {
    return sql_int(tx,
                   "SELECT count(*) FROM jobs WHERE ended_ms IS NULL AND EXISTS "
                   "(SELECT 1 FROM stakes WHERE job = id AND project = ?1 AND waits = 1)",
                   ARGS(TEXT(project)), 0);
}

int64_t device_ms_of(Tx *tx, const char *project) {
    return sql_int(tx, "SELECT used_ms FROM device_time WHERE project = ?1 AND day = " SQL_TODAY,
                   ARGS(TEXT(project)), 0);
}

static json_t *usage_of(Tx *tx, const char *project) {
    return json_pack("{s:I, s:f, s:I}", "queued_jobs", (json_int_t)queued_jobs_of(tx, project),
                     "device_seconds", (double)device_ms_of(tx, project) / 1e3, "bytes",
                     (json_int_t)ledger_read(tx, project));
}

int store_get_usage(Store *store, Diag *diag, json_t **ret_usage) {
    Tx tx = tx_begin(&store->reader, diag);
    return tx_end_with(&tx, usage_of(&tx, tx.project), ret_usage);
}

static json_t *read_project(const Rows *rows) {
    const char *name = row_text(rows, 1);
    return json_pack("{s:s, s:o}", "name", name, "usage", usage_of(rows->tx, name));
}

int store_list_projects(Store *store, Page page, Diag *diag, json_t **ret_list) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *list = sql_page(
        &tx,
        "SELECT place, project FROM (SELECT row_number() OVER (ORDER BY project) AS place, "
        "project FROM (SELECT project FROM tokens UNION SELECT project FROM kernels) known) "
        "numbered WHERE place > ?1 ORDER BY place",
        ARGS(INT(page.after)), page.limit, read_project);
    return tx_end_with(&tx, list, ret_list);
}

/* Quotas. */

void quota_require_job(Tx *tx, const Allowance *allowance) {
    if (allowance->queued_jobs == NO_LIMIT)
        return;
    tx_lock(tx, arena_format(&tx->arena, "jobs of %s", tx->project));
    int64_t used = queued_jobs_of(tx, tx->project);
    if (used >= allowance->queued_jobs)
        tx_fail(tx, -EUSERS,
                "the project %s has %lld jobs queued or running, and the token's quota is %lld",
                tx->project, (long long)used, (long long)allowance->queued_jobs);
}

void quota_require_time(Tx *tx, const Allowance *allowance) {
    int64_t used_ms = allowance->device_ms == NO_LIMIT ? 0 : device_ms_of(tx, tx->project);
    if (used_ms >= allowance->device_ms)
        tx_fail(
            tx, -ETIME,
            "the project %s has used %g device-seconds today (UTC), and the token's quota is %g",
            tx->project, (double)used_ms / 1e3, (double)allowance->device_ms / 1e3);
}

int store_check_device_time(Store *store, Diag *diag) {
    if (store->allowance.device_ms == NO_LIMIT)
        return 0;
    Tx tx = tx_begin(&store->reader, diag);
    quota_require_time(&tx, &store->allowance);
    return tx_end(&tx);
}

void device_time_add(Tx *tx, const char *project, double seconds) {
    sql_run(tx,
            "INSERT INTO device_time (project, day, used_ms) VALUES (?1, " SQL_TODAY ", ?2) "
            "ON CONFLICT (project, day) DO UPDATE SET used_ms = device_time.used_ms + ?2",
            ARGS(TEXT(project), INT(ceil(seconds * 1e3))));
}

int fail_for_device_time(Diag *diag) {
    return diag_fail(diag, -ETIME, "the quota of device-seconds for today (UTC) is used up");
}

int store_charge(Store *store, double seconds, Diag *diag) {
    Tx tx = tx_begin(&store->row_writer, diag);
    device_time_add(&tx, tx.project, seconds);
    bool has_more = device_ms_of(&tx, tx.project) < store->allowance.device_ms;
    return tx_end(&tx) ?: has_more ? 0 : fail_for_device_time(diag);
}
