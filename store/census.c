#include "store/census.h"

#include "store/internal.h"

int store_take_census(Store *store, Diag *diag, json_t **ret_rows) {
    json_t *census = json_array();
    Tx tx = tx_begin(&store->reader, diag);
    Rows rows = sql_query(&tx,
                          "SELECT CASE WHEN external = 1 THEN 'external' ELSE device END, state, "
                          "count(*), " SQL_NOW " - min(created_ms) FROM jobs "
                          "WHERE ended_ms IS NULL GROUP BY 1, 2 ORDER BY 1, 2",
                          NULL);
    while (rows_next(&rows))
        json_array_append_new(census, json_pack("{s:s, s:s, s:I, s:f}", "device",
                                                row_text(&rows, 0), "state", row_text(&rows, 1),
                                                "jobs", (json_int_t)row_int(&rows, 2),
                                                "oldest_seconds", (double)row_int(&rows, 3) / 1e3));
    rows_done(&rows);
    return tx_end_with(&tx, census, ret_rows);
}
