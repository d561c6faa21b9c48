/* Work per variant. The table is a ring over the bytes ever written to it, so neither keeping it
 * within its capacity nor reading from it needs any counting. */
#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "store/internal.h"

/* What one project's trials found, such as a crash or a slow time, says nothing to another's. */
static const char *own_key(Tx *tx, const char *key) {
    return arena_format(&tx->arena, "%s/%s", tx->project, key);
}

int store_put_variant(Store *store, const char *key, const json_t *document, const Text *bytes,
                      int64_t capacity, Diag *diag) {
    CLEANUP(freep) char *text = json_canonical(document);
    size_t length = bytes ? bytes->length : 0;
    Tx tx = tx_begin(&store->row_writer, diag);
    tx_lock(&tx, "variants");
    int64_t position = sql_int(&tx, "SELECT max(position) FROM variants", NULL, 0) +
                       (int64_t)(strlen(key) + strlen(text) + length);
    sql_run(&tx, "DELETE FROM variants WHERE position <= ?1 OR key = ?2",
            ARGS(INT(position - capacity), TEXT(own_key(&tx, key))));
    sql_run(&tx, "INSERT INTO variants (position, key, document, data) VALUES (?1, ?2, ?3, ?4)",
            ARGS(INT(position), TEXT(own_key(&tx, key)), TEXT(text),
                 BYTES(length ? bytes->data : NULL, length)));
    return tx_end(&tx);
}

int store_get_variant(Store *store, const char *key, Text *bytes, Diag *diag,
                      json_t **ret_document) {
    Tx tx = tx_begin(&store->reader, diag);
    Rows rows = sql_query(&tx, "SELECT document, data FROM variants WHERE key = ?1",
                          ARGS(TEXT(own_key(&tx, key))));
    json_t *document = NULL;
    if (rows_next(&rows)) {
        size_t length;
        const void *data = row_bytes(&rows, 1, &length);
        document = row_json(&rows, 0);
        if (bytes && data && tx.error == 0)
            text_append(bytes, data, length);
    } else {
        tx_fail(&tx, -ENOENT, "there is no such variant");
    }
    rows_done(&rows);
    return tx_end_with(&tx, document, ret_document);
}
