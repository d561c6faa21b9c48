#include "store/driver.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"

void database_init(Database *database, const Driver *driver, char *name) {
    const ConnectionPool pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    *database =
        (Database){driver, .pools = {pool, pool}, .observers_lock = PTHREAD_MUTEX_INITIALIZER};
    database->name = name;
}

void database_done(Database *database) {
    database_trim(database, 0);
    free(database->name);
}

void database_free(Database *database) {
    if (database)
        database->driver->free(database);
}

/* Waits for one of the pool's places, and gives the idle connection that comes with it, if any. */
static bool take_place(ConnectionPool *pool, int most, double seconds, Connection **ret_idle) {
    int64_t deadline_ns = clock_deadline_ns(seconds);
    struct timespec deadline = {deadline_ns / 1000000000, deadline_ns % 1000000000};
    pthread_mutex_lock(&pool->lock);
    for (int r = 0; r == 0 && pool->busy == most;)
        r = pthread_cond_clockwait(&pool->freed, &pool->lock, CLOCK_MONOTONIC, &deadline);
    bool has_place = pool->busy < most;
    if (has_place) {
        pool->busy++;
        *ret_idle = pool->idle;
        pool->idle = pool->idle ? pool->idle->next : NULL;
    }
    pthread_mutex_unlock(&pool->lock);
    return has_place;
}

static void leave_place(ConnectionPool *pool, Connection *connection) {
    pthread_mutex_lock(&pool->lock);
    if (connection) {
        connection->idle_since_ns = clock_now_ns();
        connection->next = pool->idle;
        pool->idle = connection;
    }
    pool->busy--;
    pthread_cond_signal(&pool->freed);
    pthread_mutex_unlock(&pool->lock);
}

int database_take(Database *database, bool writes, Diag *diag, Connection **ret_connection) {
    const Driver *driver = database->driver;
    ConnectionPool *pool = &database->pools[writes];
    Connection *connection;
    if (!take_place(pool, driver->most_connections[writes], driver->patience_seconds, &connection))
        return diag_fail(diag, -EAGAIN, "the store is too busy to answer; try again");
    if (connection && !driver->is_alive(connection))
        driver->disconnect(TAKE(connection));
    int r = connection ? 0 : driver->connect(database, writes, diag, &connection);
    if (r < 0)
        leave_place(pool, NULL);
    else
        *ret_connection = connection;
    return r;
}

void database_give_back(Connection *connection) {
    leave_place(&connection->database->pools[connection->writes], connection);
}

void database_trim(Database *database, double seconds) {
    for (int writes = 0; writes <= 1; writes++) {
        ConnectionPool *pool = &database->pools[writes];
        pthread_mutex_lock(&pool->lock);
        Connection **link = &pool->idle;
        while (*link && (double)(clock_now_ns() - (*link)->idle_since_ns) < seconds * 1e9)
            link = &(*link)->next;
        Connection *old = TAKE(*link);
        pthread_mutex_unlock(&pool->lock);
        for (Connection *next; old; old = next) {
            next = old->next;
            database->driver->disconnect(old);
        }
    }
}

void database_tell_observers(Database *database, const Change *change) {
    pthread_mutex_lock(&database->observers_lock);
    for (int i = 0; i < database->n_observers; i++)
        database->observers[i].call(database->observers[i].context, change);
    pthread_mutex_unlock(&database->observers_lock);
}
