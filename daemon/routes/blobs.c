#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "daemon/routes/routes.h"

enum { BLOCK_BYTES = 64 << 10 };

int post_blob(Exchange *exchange) {
    Digest sha256;
    int r = store_put_blob_file(exchange->caller.store, exchange->spool, exchange->body_bytes,
                                &exchange->diag, &sha256);
    if (r < 0)
        return r;
    exchange->id = arena_strdup(&exchange->arena, sha256.hex);
    return exchange_reply_json(
        exchange, MHD_HTTP_OK,
        json_pack("{s:s, s:I}", "sha256", sha256.hex, "bytes", (json_int_t)exchange->body_bytes));
}

typedef struct Download {
    Store *store;
    Digest sha256;
} Download;

static ssize_t read_download(void *context, uint64_t position, char *buffer, size_t capacity) {
    const Download *download = context;
    CLEANUP(diag_done) Diag diag = {0};
    size_t length;
    if (store_read_blob(download->store, download->sha256.hex, (int64_t)position, buffer, capacity,
                        &diag, &length) == 0)
        return (ssize_t)length;
    log_at(LOG_ERROR, "a download failed: %s", diag_message(&diag));
    return MHD_CONTENT_READER_END_WITH_ERROR;
}

int get_blob(Exchange *exchange) {
    Store *store = exchange->caller.store;
    int64_t bytes;
    int r = store_get_blob_size(store, exchange->id, &exchange->diag, &bytes);
    if (r < 0)
        return r;

    Download *download = xmalloc(sizeof *download);
    download->store = store;
    snprintf(download->sha256.hex, sizeof download->sha256.hex, "%s", exchange->id);
    exchange_reply(exchange, MHD_HTTP_OK, "application/octet-stream",
                   MHD_create_response_from_callback((uint64_t)bytes, BLOCK_BYTES, read_download,
                                                     download, free));
    exchange_add_header(exchange, "Cache-Control", "private, max-age=31536000, immutable");
    return 0;
}
