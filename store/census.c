#include "store/census.h"

#include "base/json.h"
#include "store/internal.h"

json_t *census_row(const char *device, int64_t queued, int64_t running, double oldest_seconds) {
    return json_pack("{s:o, s:I, s:I, s:I, s:f}", "device", json_text(device), "jobs",
                     (json_int_t)queued + running, "queued", (json_int_t)queued, "running",
                     (json_int_t)running, "oldest_seconds", oldest_seconds);
}

int store_take_census(Store *store, Diag *diag, json_t **ret_rows) {
    json_t *census = json_array();
    Tx tx = tx_begin(&store->reader, diag);
    Rows rows =
        sql_query(&tx,
                  "SELECT CASE WHEN external = 1 THEN 'external' ELSE device END, "
                  "count(*) FILTER (WHERE state = 'queued'), "
                  "count(*) FILTER (WHERE state = 'running'), "
                  "coalesce(" SQL_NOW " - min(created_ms) FILTER (WHERE state = 'queued'), 0) "
                  "FROM jobs WHERE ended_ms IS NULL GROUP BY 1 ORDER BY 1",
                  NULL);
    while (rows_next(&rows))
        json_array_append_new(census,
                              census_row(row_text(&rows, 0), row_int(&rows, 1), row_int(&rows, 2),
                                         (double)row_int(&rows, 3) / 1e3));
    rows_done(&rows);
    return tx_end_with(&tx, census, ret_rows);
}
