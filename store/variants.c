/* Work per variant. The table is rings over the bytes ever written to them, so neither keeping it
 * within its capacity nor reading from it needs any counting. Only the writers of one ring take
 * turns. A row's position is its ring's number, and below that its place in the ring. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/json.h"
#include "store/internal.h"

enum { MOST_RINGS = 64, LEAST_RING_BYTES = 16 << 20, RING_BITS = 56 };

/* What one project's trials found, such as a crash or a slow time, says nothing to another's. */
static const char *own_key(Tx *tx, const char *key) {
    return arena_format(&tx->arena, "%s/%s", tx->project, key);
}

static int64_t choose_ring(const char *key, int64_t rings) {
    Digest digest = hash_briefly(key, strlen(key));
    digest.hex[4] = 0;
    return strtol(digest.hex, NULL, 16) % rings;
}

int store_put_variant(Store *store, const char *key, const json_t *document, const Text *bytes,
                      int64_t capacity, Diag *diag) {
    CLEANUP(freep) char *text = json_canonical(document);
    size_t length = bytes ? bytes->length : 0;
    int64_t rings = MAX(1, MIN(capacity / LEAST_RING_BYTES, MOST_RINGS));
    int64_t first = choose_ring(key, rings) << RING_BITS;
    Tx tx = tx_begin(&store->row_writer, diag);
    tx_lock(&tx, arena_format(&tx.arena, "variants %lld", (long long)first));
    int64_t position = sql_int(&tx,
                               "SELECT coalesce(max(position), ?1) FROM variants "
                               "WHERE position BETWEEN ?1 AND ?2",
                               ARGS(INT(first), INT(first + (1LL << RING_BITS) - 1)), first) +
                       (int64_t)(strlen(key) + strlen(text) + length);
    /* The second range is the rings of a larger capacity. */
    sql_run(&tx,
            "DELETE FROM variants "
            "WHERE position BETWEEN ?1 AND ?2 OR position BETWEEN ?3 AND ?4 OR key = ?5",
            ARGS(INT(first), INT(position - capacity / rings), INT(rings << RING_BITS),
                 INT(INT64_MAX), TEXT(own_key(&tx, key))));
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
