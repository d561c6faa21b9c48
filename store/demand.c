#include "store/demand.h"

#include <errno.h>

#include "store/internal.h"
#include "store/keys.h"

/* Among equals the oldest go, or a full table would never let a new key rise. */
static void drop_excess(Tx *tx, const char *project) {
    int64_t count =
        sql_int(tx, "SELECT count(*) FROM misses WHERE project = ?1", ARGS(TEXT(project)), 0);
    if (count > MOST_MISSES)
        sql_run(tx,
                "DELETE FROM misses WHERE id IN "
                "(SELECT id FROM misses WHERE project = ?1 ORDER BY count, last_ms, id LIMIT ?2)",
                ARGS(TEXT(project), INT(count - MOST_MISSES)));
}

int store_add_misses(Store *store, const Miss *misses, int count, Diag *diag) {
    Tx tx = tx_begin(&store->writer, diag);
    json_auto_t *projects = json_object();
    for (const Miss *miss = misses; miss < misses + count; miss++) {
        /* No job could answer it. */
        if (!key_fits(&miss->key))
            continue;
        tx.project = miss->project ? miss->project : store_project(store);
        json_object_set_new(projects, tx.project, json_true());
        sql_run(
            &tx,
            "INSERT INTO misses (kernel, device, problem, project, stale, count, shape, "
            "first_ms, last_ms) SELECT ?1, ?2, ?3, ?4, nullif(?5, 0), ?6, ?7, " SQL_NOW ", " SQL_NOW
            " WHERE NOT EXISTS (SELECT 1 FROM results WHERE " SQL_HAS_KEY
            "AND revision > ?5 AND promoted = 1) ON CONFLICT (project, kernel, device, problem) "
            "DO UPDATE SET count = misses.count + ?6, last_ms = excluded.last_ms",
            ARGS(KEY(&tx, &miss->key), INT(miss->stale), INT(miss->count), JSON(miss->shape)));
    }
    const char *project;
    const json_t *present;
    json_object_foreach (projects, project, present)
        drop_excess(&tx, project);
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
        "SELECT ?5, kernel, (SELECT name FROM kernels WHERE project = ?2 AND id = kernel), "
        "device, problem, count, stale, first_ms, last_ms, job, refusal FROM misses "
        "WHERE project = ?2 AND (?1 IS NULL OR kernel = " SQL_KERNEL_NAMED
        ") AND (?7 IS NULL OR device IN (?7, ?3)) "
        "ORDER BY count DESC, id LIMIT ?6 + 1 OFFSET ?4",
        ARGS(TEXT(filter->kernel), TEXT(tx.project), TEXT(filter->label), INT(page.after),
             INT(page.after < MOST_MISSES ? page.after + page.limit : 0), INT(page.limit),
             TEXT(filter->device)),
        page.limit, read_miss);
    return tx_end_with(&tx, list, ret_list);
}

static json_t *read_next_miss(const Rows *rows) {
    return json_pack("{s:I, s:s, s:o, s:o, s:o, s:s}", "id", (json_int_t)row_int(rows, 0), "kernel",
                     row_text(rows, 1), "shape", row_json(rows, 2), "problem", row_json(rows, 3),
                     "request", row_json(rows, 4), "project", row_text(rows, 5));
}

int store_next_miss(Store *store, const char *device, Diag *diag, json_t **ret_miss) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *miss =
        sql_document(&tx,
                     "SELECT id, kernel, shape, problem, (SELECT request FROM jobs WHERE id = "
                     "(SELECT job FROM results WHERE revision = stale)), project FROM misses m "
                     "WHERE device = ?1 AND job IS NULL AND refusal IS NULL "
                     "AND (SELECT language FROM kernels WHERE project = m.project AND id = kernel) "
                     "!= 'external' "
                     "AND NOT EXISTS (SELECT 1 FROM jobs JOIN stakes ON stakes.job = jobs.id "
                     "WHERE project = m.project AND device = ?1 AND ended_ms IS NULL "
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
