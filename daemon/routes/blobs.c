#include <stdio.h>
#include <stdlib.h>

#include "daemon/feed.h"
#include "daemon/routes/routes.h"

enum { PIECE_BYTES = 64 << 10, PART_BYTES = 256 << 10 };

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
    Feed feed;
    Store *store;
    int64_t bytes, offset;
    Digest sha256;
} Download;

static int fill_download(Feed *feed, Text *out, Diag *diag) {
    Download *download = (Download *)feed;
    while (out->length < PART_BYTES && download->offset < download->bytes) {
        char piece[PIECE_BYTES];
        size_t length;
        int r = store_read_blob(download->store, download->sha256.hex, download->offset, piece,
                                sizeof piece, diag, &length);
        if (r < 0)
            return r;
        text_append(out, piece, length);
        download->offset += (int64_t)length;
    }
    feed->has_ended = download->offset == download->bytes;
    return 0;
}

static void free_download(Feed *feed) {
    free(feed);
}

int get_blob(Exchange *exchange) {
    Store *store = exchange->caller.store;
    int64_t bytes;
    int r = store_get_blob_size(store, exchange->id, &exchange->diag, &bytes);
    if (r < 0)
        return r;

    Download *download = xmalloc(sizeof *download);
    *download = (Download){{fill_download, .free = free_download}, store, bytes};
    snprintf(download->sha256.hex, sizeof download->sha256.hex, "%s", exchange->id);
    exchange_reply_feed(exchange, "application/octet-stream", (uint64_t)bytes, &download->feed);
    exchange_add_header(exchange, "Cache-Control", "private, max-age=31536000, immutable");
    return 0;
}
