/* Opening and closing. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "store/internal.h"
#include "store/migrations.h"
#include "store/postgres/postgres.h"
#include "store/sqlite.h"

static int refuse_location(const char *name, int error, Diag *diag) {
    return diag_fail(diag, error, "cannot use %s as the store: %s", name, diag_message(diag));
}

/* What may hold a password is never taken for a file's name, which messages would show. */
bool store_location_is_url(const char *location) {
    return strstr(location, "://") || strstr(location, "password=") ||
           strncasecmp(location, "postgres:", 9) == 0 ||
           strncasecmp(location, "postgresql:", 11) == 0;
}

int database_locate(const char *location, bool writes, Diag *diag, Database **ret_database) {
    bool is_url = store_location_is_url(location);
    int r = is_url ? postgres_open(location, diag, ret_database)
                   : sqlite_open(location, writes, diag, ret_database);
    return r < 0 ? refuse_location(is_url ? "that URL" : location, r, diag) : 0;
}

/* The claim on the file proves that whoever worked on it before is gone. */
static int recover(Store *store, Diag *diag) {
    Tx tx = tx_begin(&store->writer, diag);
    leases_void(&tx);
    blobs_sweep(&tx);
    return tx_end(&tx);
}

int store_open(const char *location, Diag *diag, Store **ret_store) {
    CLEANUP(store_freep) Store *store = xcalloc(1, sizeof *store);
    int r = database_locate(location, true, diag, &store->database);
    if (r < 0)
        return r;
    Database *database = store->database;
    views_init(store);
    r = schema_apply(&store_schema, database, diag);
    if (r == 0)
        r = database->driver->start(database, diag);
    if (r == 0 && !store_is_shared(store))
        r = recover(store, diag);
    if (r < 0)
        return refuse_location(database->name, r, diag);
    *ret_store = TAKE(store);
    return 0;
}

const char *store_name(const Store *store) {
    return store->database->name;
}

bool store_is_shared(const Store *store) {
    return store->database->driver->announce;
}

const char *scratch_place(const Store *store) {
    return store_is_shared(store) ? "in $TMPDIR or /var/tmp" : "beside the store";
}

/* A file's own disk must have room for its blobs anyway, and /tmp may be memory. */
int scratch_create(const Store *store, Diag *diag, char **ret_path) {
    const char *folder = getenv("TMPDIR");
    CLEANUP(freep)
    char *path = store_is_shared(store)
                     ? xformat("%s/tunerd-scratch-XXXXXX", folder && *folder ? folder : "/var/tmp")
                     : xformat("%s-scratch-XXXXXX", store_name(store));
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        int error = errno;
        return diag_fail(diag, file_lacks_room(-error) ? -EDQUOT : -EIO,
                         "cannot create a file %s: %s", scratch_place(store), strerror(error));
    }
    *ret_path = TAKE(path);
    return fd;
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
