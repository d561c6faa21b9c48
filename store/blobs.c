/* A blob is rows of pieces, so that neither writing nor reading holds much of it in memory. Pieces
 * are named by the blob's hash, so two writers of one blob write the same rows and need no turns.
 * Only the blob's appearing and the dropping of pieces exclude each other. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/json.h"
#include "store/internal.h"

enum { PIECE_BYTES = 64 << 10, TRANSACTION_PIECES = 64 };
enum { TRANSACTION_BYTES = TRANSACTION_PIECES * PIECE_BYTES };
/* A blob that is sent again counts as new. Within this time that is not worth a write. */
enum { FRESH_MS = 3600 * 1000 };

typedef struct BlobSource {
    const char *bytes; /* NULL to read `fd` instead */
    int fd;
    size_t length;
    Digest sha256;
} BlobSource;

static size_t piece_length(const BlobSource *source, size_t start) {
    return MIN(source->length - start, (size_t)PIECE_BYTES);
}

/* Gives the piece at `start`, which may be in `buffer`, or NULL if the file cannot be read. */
static const char *load_piece(const BlobSource *source, size_t start, char buffer[PIECE_BYTES]) {
    if (source->bytes)
        return source->bytes + start;
    size_t length = piece_length(source, start);
    return pread(source->fd, buffer, length, (off_t)start) == (ssize_t)length ? buffer : NULL;
}

static void lock_blob(Tx *tx, const char *sha256) {
    tx_lock(tx, arena_format(&tx->arena, "blob %s", sha256));
}

/* Pruning cannot tell a writing that is under way from one that was cut short. */
static void require_pieces(Tx *tx, const BlobSource *source) {
    if (sql_int(tx, "SELECT count(*) FROM blob_pieces WHERE sha256 = ?1",
                ARGS(TEXT(source->sha256.hex)), 0) != (int64_t)howmany(source->length, PIECE_BYTES))
        tx_fail(tx, -ESTALE, "a blob was pruned while it was being written");
}

/* Adds the pieces that start in [start, end), and with the last of them the blob itself. */
static void add_pieces(Tx *tx, const BlobSource *source, size_t start, size_t end) {
    char buffer[PIECE_BYTES];
    if (end >= source->length)
        lock_blob(tx, source->sha256.hex);
    for (; start < MIN(end, source->length); start += PIECE_BYTES) {
        const char *piece = load_piece(source, start, buffer);
        if (!piece)
            tx_fail(tx, -EIO, "cannot read an upload back");
        sql_run(
            tx,
            "INSERT INTO blob_pieces (sha256, start, data) VALUES (?1, ?2, ?3) "
            "ON CONFLICT DO NOTHING",
            ARGS(TEXT(source->sha256.hex), INT(start), BYTES(piece, piece_length(source, start))));
    }
    if (end < source->length)
        return;
    require_pieces(tx, source);
    sql_run(tx,
            "INSERT INTO blobs (sha256, bytes, sent_ms) VALUES (?1, ?2, " SQL_NOW ") "
            "ON CONFLICT (sha256) DO UPDATE SET sent_ms = excluded.sent_ms",
            ARGS(TEXT(source->sha256.hex), INT(source->length)));
}

static int64_t blob_size(Tx *tx, const char *sha256) {
    return sql_int(tx, "SELECT bytes FROM blobs WHERE sha256 = ?1", ARGS(TEXT(sha256)), -1);
}

/* As blob_size(), of a blob that the project may read. */
static int64_t held_size(Tx *tx, const char *sha256) {
    return sql_int(tx, "SELECT bytes FROM holdings WHERE project = ?1 AND sha256 = ?2",
                   ARGS(TEXT(tx->project), TEXT(sha256)), -1);
}

static void refuse_absent(Tx *tx, const char *sha256) {
    tx_fail(tx, -ENOENT, "there is no blob \"%.100s\"", sha256);
}

static void require_if_blob(Tx *tx, const json_t *data) {
    const char *sha256 = json_get_string(data, "blob", NULL);
    if (sha256 && held_size(tx, sha256) < 0)
        refuse_absent(tx, sha256);
}

/* Elsewhere in a request, "blob" may be the name of a client's own parameter. */
void blobs_require_named(Tx *tx, const json_t *request) {
    static const char *const groups[] = {"inputs", "expect"};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        const char *name;
        json_t *data;
        json_object_foreach (json_object_get(request, groups[i]), name, data)
            require_if_blob(tx, data);
    }
    require_if_blob(tx, json_object_get(request, "configs"));
}

void blob_grant(Tx *tx, const char *sha256) {
    ledger_note_rows(tx,
                     "INSERT INTO holdings (project, sha256, bytes) "
                     "SELECT ?1, sha256, bytes FROM blobs WHERE sha256 = ?2 ON CONFLICT DO NOTHING "
                     "RETURNING project, bytes",
                     ARGS(TEXT(tx->project), TEXT(sha256)));
}

Digest blob_add(Tx *tx, const void *bytes, size_t length) {
    BlobSource source = {bytes, -1, length, hash_bytes(bytes, length)};
    if (blob_size(tx, source.sha256.hex) < 0)
        add_pieces(tx, &source, 0, length);
    return source.sha256;
}

static int write_blob(Store *store, const BlobSource *source, Diag *diag) {
    int r = 0;
    for (size_t start = 0, end = 0; r == 0 && (end == 0 || end < source->length); start = end) {
        /* A mutex is not fair: without a pause, this loop would take it back every time. */
        if (start > 0)
            usleep(200);
        end = start + TRANSACTION_BYTES;
        Tx tx = tx_begin(&store->row_writer, diag);
        add_pieces(&tx, source, start, end);
        /* The quota is checked again, since other uploads may have ended meanwhile. */
        ledger_limit(&tx, &store->allowance);
        if (end >= source->length)
            blob_grant(&tx, source->sha256.hex);
        r = tx_end(&tx);
    }
    return r;
}

/* -ESTALE if it has just been dropped. */
static int refresh_blob(Store *store, const BlobSource *source, Diag *diag) {
    Tx tx = tx_begin(&store->row_writer, diag);
    if (!sql_count(&tx, "UPDATE blobs SET sent_ms = " SQL_NOW " WHERE sha256 = ?1",
                   ARGS(TEXT(source->sha256.hex))))
        tx_fail(&tx, -ESTALE, "the blob has been pruned");
    ledger_limit(&tx, &store->allowance);
    blob_grant(&tx, source->sha256.hex);
    return tx_end(&tx);
}

/* That another project has the same bytes saves room, but no step: they must still be sent. */
static int put_blob(Store *store, const BlobSource *source, Diag *diag, Digest *ret_sha256) {
    Tx tx = tx_begin(&store->reader, diag);
    int64_t age_ms = sql_int(&tx,
                             "SELECT " SQL_NOW " - sent_ms FROM holdings JOIN blobs USING (sha256) "
                             "WHERE project = ?1 AND sha256 = ?2",
                             ARGS(TEXT(tx.project), TEXT(source->sha256.hex)), INT64_MAX);
    if (age_ms == INT64_MAX)
        ledger_require_room(&tx, &store->allowance, (int64_t)source->length);
    int r = tx_end(&tx);
    if (r == 0 && age_ms > FRESH_MS)
        r = (age_ms == INT64_MAX ? write_blob : refresh_blob)(store, source, diag);
    if (r == -ESTALE)
        r = write_blob(store, source, diag);
    if (r == 0)
        *ret_sha256 = source->sha256;
    return r == -ESTALE ? -EAGAIN : r;
}

int store_put_blob(Store *store, const void *bytes, size_t length, Diag *diag, Digest *ret_sha256) {
    BlobSource source = {bytes, -1, length, hash_bytes(bytes, length)};
    return put_blob(store, &source, diag, ret_sha256);
}

int store_put_blob_file(Store *store, int fd, size_t length, Diag *diag, Digest *ret_sha256) {
    BlobSource source = {.fd = fd, .length = length};
    char buffer[PIECE_BYTES];
    Hasher hasher;
    hasher_init(&hasher);
    for (size_t start = 0; start < length; start += PIECE_BYTES) {
        const char *piece = load_piece(&source, start, buffer);
        if (!piece)
            return diag_fail(diag, -EIO, "cannot read an upload back");
        hasher_add(&hasher, piece, piece_length(&source, start));
    }
    source.sha256 = hasher_finish(&hasher);
    return put_blob(store, &source, diag, ret_sha256);
}

int store_open_spool(Store *store, Diag *diag) {
    CLEANUP(freep) char *path = NULL;
    int fd = scratch_create(store, diag, &path);
    if (fd >= 0)
        unlink(path);
    return fd;
}

bool blob_drop_pieces(Tx *tx, const char *sha256) {
    lock_blob(tx, sha256);
    return blob_size(tx, sha256) < 0 &&
           sql_count(tx,
                     "DELETE FROM blob_pieces WHERE sha256 = ?1 AND start IN "
                     "(SELECT start FROM blob_pieces WHERE sha256 = ?1 LIMIT ?2)",
                     ARGS(TEXT(sha256), INT(TRANSACTION_PIECES))) == TRANSACTION_PIECES;
}

void blobs_sweep(Tx *tx) {
    sql_script(tx, "DELETE FROM blob_pieces WHERE sha256 IN (" SQL_ORPHANS ")");
}

int store_get_blob_size(Store *store, const char *sha256, Diag *diag, int64_t *ret_bytes) {
    Tx tx = tx_begin(&store->reader, diag);
    int64_t bytes = held_size(&tx, sha256);
    if (bytes < 0)
        refuse_absent(&tx, sha256);
    int r = tx_end(&tx);
    if (r == 0)
        *ret_bytes = bytes;
    return r;
}

int store_read_blob(Store *store, const char *sha256, int64_t offset, void *buffer, size_t capacity,
                    Diag *diag, size_t *ret_bytes) {
    Tx tx = tx_begin(&store->reader, diag);
    Rows rows = sql_query(&tx,
                          "SELECT data, ?2 - start FROM blob_pieces "
                          "WHERE sha256 = ?1 AND start <= ?2 ORDER BY start DESC LIMIT 1",
                          ARGS(TEXT(sha256), INT(offset)));
    size_t length = 0;
    const char *bytes = rows_next(&rows) ? row_bytes(&rows, 0, &length) : NULL;
    size_t skipped = bytes ? (size_t)row_int(&rows, 1) : 0;
    length = skipped < length ? MIN(length - skipped, capacity) : 0;
    if (bytes && length > 0)
        memcpy(buffer, bytes + skipped, length);
    else
        tx_fail(&tx, -EIO, "the store lacks byte %lld of blob %.64s", (long long)offset, sha256);
    rows_done(&rows);
    int r = tx_end(&tx);
    if (r == 0)
        *ret_bytes = length;
    return r;
}
