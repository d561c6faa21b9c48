#include "store/demand.h"

#include <errno.h>

#include "store/internal.h"

int store_add_misses(Store *store, const Miss *misses, int count, Diag *diag) {
    Tx tx = tx_begin(&store->writer, diag);
    for (const Miss *miss = misses; miss < misses + count; miss++)
        sql_run(&tx,
                "INSERT INTO misses (kernel, device, problem, shape, stale, count, first_ms, "
                "last_ms) SELECT ?1, ?2, ?3, ?4, nullif(?5, 0), ?6, " SQL_NOW ", " SQL_NOW
                " WHERE NOT EXISTS (SELECT 1 FROM results WHERE " SQL_HAS_KEY
                "AND revision > ?5 AND promoted = 1) ON CONFLICT (kernel, device, problem) "
                "DO UPDATE SET count = misses.count + ?6, last_ms = excluded.last_ms",
                ARGS(KEY(&miss->key), JSON(miss->shape), INT(miss->stale), INT(miss->count)));
    /* Among equals the oldest go, or a full table would never let a new key rise. */
    int64_t excess = sql_int(&tx, "SELECT count(*) FROM misses", NULL, 0) - MOST_MISSES;
    if (excess > 0)
        sql_run(&tx,
                "DELETE FROM misses WHERE id IN "
                "(SELECT id FROM misses ORDER BY count, last_ms, id LIMIT ?1)",
                ARGS(INT(excess)));
    return tx_end(&tx);
}

static json_t *read_miss(const Rows *rows) {
    json_t *miss = json_pack("{s:s, s:s, s:s}", "kernel", row_text(rows, 1), "name",
                             row_text(rows, 2), "device", row_text(rows, 3));
    json_object_update_new(miss, row_json(rows, 4));
    json_object_update_new(miss,
                           json_pack("{s:I, s:b, s:o, s:o, s:s?, s:s?}", "count",
                                     (json_int_t)row_int(rows, 5), "stale", row_int(rows, 6) > 0,
                                     "first_at", row_time(rows, 7), "last_at", row_time(rows, 8),
                                     "job", row_text(rows, 9), "refusal", row_text(rows, 10)));
    return miss;
}

/* Counts keep changing, so no column can be the cursor. It is the place in the list. */
int store_list_misses(Store *store, const ResultFilter *filter, Page page, Diag *diag,
                      json_t **ret_list) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *list = sql_page(
        &tx,
        "SELECT ?5, kernel, (SELECT name FROM kernels WHERE id = kernel), device, problem, count, "
        "stale, first_ms, last_ms, job, refusal FROM misses "
        "WHERE (?1 IS NULL OR kernel = " SQL_KERNEL_NAMED
        ") AND (?2 IS NULL OR device IN (?2, ?3)) "
        "ORDER BY count DESC, id LIMIT ?6 + 1 OFFSET ?4",
        ARGS(TEXT(filter->kernel), TEXT(filter->device), TEXT(filter->label), INT(page.after),
             INT(page.after < MOST_MISSES ? page.after + page.limit : 0), INT(page.limit)),
        page.limit, read_miss);
    return tx_end_with(&tx, list, ret_list);
}

static json_t *read_next_miss(const Rows *rows) {
    return json_pack("{s:I, s:s, s:o, s:o, s:o}", "id", (json_int_t)row_int(rows, 0), "kernel",
                     row_text(rows, 1), "shape", row_json(rows, 2), "problem", row_json(rows, 3),
                     "request", row_json(rows, 4));
}

int store_next_miss(Store *store, const char *device, Diag *diag, json_t **ret_miss) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *miss =
        sql_document(&tx,
                     "SELECT id, kernel, shape, problem, (SELECT request FROM jobs WHERE id = "
                     "(SELECT job FROM results WHERE revision = stale)) FROM misses m "
                     "WHERE device = ?1 AND job IS NULL AND refusal IS NULL "
                     "AND (SELECT language FROM kernels WHERE id = kernel) != 'external' "
                     "AND NOT EXISTS (SELECT 1 FROM jobs WHERE device = ?1 AND ended_ms IS NULL "
                     "AND external = 0 AND kernel = m.kernel AND problem = m.problem) "
                     "ORDER BY count DESC, id LIMIT 1",
                     ARGS(TEXT(device)), read_next_miss);
    if (!miss)
        tx_fail(&tx, -ENOENT, "no miss waits for %s", device);
    return tx_end_with(&tx, miss, ret_miss);
}

int store_answer_miss(Store *store, int64_t id, const char *job, const char *refusal, Diag *diag) {
    Tx tx = tx_begin(&store->writer, diag);
    sql_run(&tx, "UPDATE misses SET job = ?2, refusal = ?3 WHERE id = ?1",
            ARGS(INT(id), TEXT(job), TEXT(refusal)));
    return tx_end(&tx);
}
