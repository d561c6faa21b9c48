/* Opening and closing. */
#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "store/internal.h"
#include "store/migrations.h"
#include "store/sqlite.h"

/* The claim on the file proves that whoever worked on it before is gone. */
static int recover(Store *store, Diag *diag) {
    Tx tx = tx_begin(&store->writer, diag);
    leases_void(&tx);
    blobs_sweep(&tx);
    return tx_end(&tx);
}

static int open_parts(Store *store, const char *path, Diag *diag) {
    int r = sqlite_open(path, diag, &store->database);
    if (r < 0)
        return r;
    Database *database = store->database;
    views_init(store);
    r = schema_apply(&store_schema, database, diag);
    if (r == 0)
        r = database->driver->start(database, diag);
    return r < 0 ? r : recover(store, diag);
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
    database_free(store->database);
    views_free(store->views);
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
    Database *database = store->database;
    pthread_mutex_lock(&database->observers_lock);
    assert(database->n_observers < MOST_OBSERVERS);
    database->observers[database->n_observers].call = observer;
    database->observers[database->n_observers++].context = context;
    pthread_mutex_unlock(&database->observers_lock);
}

void store_unobserve(Store *store) {
    if (!store)
        return;
    pthread_mutex_lock(&store->database->observers_lock);
    store->database->n_observers = 0;
    pthread_mutex_unlock(&store->database->observers_lock);
}

StoreCounts store_counts(const Store *store) {
    return (StoreCounts){store->database->transactions, store->database->statements};
}
