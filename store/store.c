/* Opening and closing. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "store/file.h"
#include "store/internal.h"
#include "store/migrations.h"

/* The operating system caches the file, so SQLite's own cache is kept small (the figure is in KiB):
 * the daemon's size then does not follow the store's. */
#define CACHE_LIMIT "PRAGMA cache_size = -256;"

static int open_writer(Store *store, Diag *diag) {
    Connection *writer = &store->writer;
    int r = connection_open(writer, store->path, true, diag);
    if (r < 0)
        return r;

    /* A later version may have been killed with its migration still in the log, where the file's
     * header does not show it. If we refuse that store, closing must not fold the log in. */
    sqlite3_db_config(writer->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    r = connection_run(writer, CACHE_LIMIT "PRAGMA synchronous = FULL", diag);
    if (r == 0)
        r = schema_apply(&store_schema, writer, diag);
    if (r < 0)
        return r;
    sqlite3_db_config(writer->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);

    /* WAL comes after the first migration, so a new file's header has our marks from the start. */
    return connection_run(writer,
                          "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216;"
                          "PRAGMA wal_checkpoint(PASSIVE); PRAGMA foreign_keys = ON",
                          diag);
}

/* The claim on the file proves that whoever worked on it before is gone. */
static int recover(Store *store, Diag *diag) {
    Tx tx = tx_begin(&store->writer, diag);
    leases_void(&tx);
    blobs_sweep(&tx);
    return tx_end(&tx);
}

static int open_parts(Store *store, const char *path, Diag *diag) {
    store->claim = store_file_claim(path, diag);
    if (store->claim < 0)
        return store->claim;
    /* Absolute, so that SQLite takes no name for a URI or for ":memory:". */
    store->path = realpath(path, NULL);
    if (!store->path)
        return diag_fail(diag, -ENOENT, "its full path cannot be found");

    int r = open_writer(store, diag);
    if (r == 0)
        r = recover(store, diag);
    if (r == 0)
        r = connection_open(&store->reader, store->path, false, diag);
    if (r == 0)
        r = connection_run(&store->reader, CACHE_LIMIT "PRAGMA query_only = ON", diag);
    return r;
}

int store_open(const char *path, Diag *diag, Store **ret_store) {
    CLEANUP(store_freep) Store *store = xcalloc(1, sizeof *store);
    int r = open_parts(store, path, diag);
    if (r < 0)
        return diag_fail(diag, r, "cannot use %s as the store: %s", path, diag_message(diag));
    *ret_store = TAKE(store);
    return 0;
}

void store_free(Store *store) {
    if (!store)
        return;
    connection_done(&store->reader);
    connection_done(&store->writer);
    closep(&store->claim);
    free(store->path);
    free(store);
}

int store_ping(Store *store, Diag *diag) {
    Tx tx = tx_begin(&store->reader, diag);
    sql_int(&tx, "SELECT max(version) FROM migrations", NULL, 0);
    return tx_end(&tx);
}

bool store_is_troubled(int error) {
    return error == -EAGAIN || error == -EDQUOT || error == -EIO;
}

void store_observe(Store *store, StoreObserver *observer, void *context) {
    store->observer = observer;
    store->observer_context = context;
}

void store_announce(const Store *store, const char *job, JobChange change) {
    if (store->observer)
        store->observer(store->observer_context, job, change);
}

int tx_end_announcing(Tx *tx, const Store *store, const char *job, JobChange change) {
    int r = tx_end(tx);
    if (r == 0)
        store_announce(store, job, change);
    return r;
}
