/* driver.h: what a database must do to lie under sql.h, and what all of them are given: two pools
 * of connections, and the observers. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "store/sql.h"

/* A driver's own three types begin with these. */

struct Connection {
    Database *database;
    bool writes;
    Connection *next; /* among the idle */
    int64_t idle_since_ns;
};

struct Cursor {
    Connection *connection;
};

typedef struct ConnectionPool {
    pthread_mutex_t lock;
    pthread_cond_t freed;
    Connection *idle; /* the last used first, so that those not needed grow old */
    int busy;
} ConnectionPool;

enum { MOST_OBSERVERS = 8 };

struct Database {
    const struct Driver *driver;
    char *name;              /* for people: it has no password */
    ConnectionPool pools[2]; /* by `writes` */
    atomic_int_least64_t statements, transactions;

    pthread_mutex_t observers_lock;
    struct {
        StoreObserver *call;
        void *context;
    } observers[MOST_OBSERVERS];
    int n_observers;
};

/* What a database says of itself: see migrations.h. Both are 0 if it is empty. */
typedef struct Marks {
    int64_t application_id, oldest_version;
} Marks;

/* What takes a Tx or Rows is called only while that has no error, and sets its error on failure. */
typedef struct Driver {
    int most_connections[2]; /* by `writes` */
    double patience_seconds; /* with all of those busy */

    /* Makes the database ready for use, once its schema is up to date. */
    int (*start)(Database *database, Diag *diag);
    /* Calls database_done(). */
    void (*free)(Database *database);
    int (*connect)(Database *database, bool writes, Diag *diag, Connection **ret_connection);
    bool (*is_alive)(Connection *connection);
    void (*disconnect)(Connection *connection);

    void (*begin)(Tx *tx);
    /* These three are NULL where there is one node, and one writer at a time. */
    void (*lock)(Tx *tx, const char *name);
    void (*prolong)(Tx *tx);
    void (*announce)(Tx *tx, const Change *change);
    /* Commits or, as it is called even after an error, rolls back. */
    void (*end)(Tx *tx);

    void (*script)(Tx *tx, const char *script);
    /* With no `ret_changed`, it may return before the statement has run. */
    void (*run)(Tx *tx, const char *sql, const Arg *args, int *ret_changed);
    /* Sets rows->cursor, or fails. `batch` is 0 if all the rows will be read. */
    void (*query)(Rows *rows, const char *sql, const Arg *args, int batch);
    bool (*step)(Rows *rows);
    /* NULL is text with no data, and a truth value is an integer. */
    Arg (*value)(const Cursor *cursor, int column);
    /* NULL past the last. */
    const char *(*column_name)(const Cursor *cursor, int column);
    void (*close)(Cursor *cursor);

    /* False if the database is empty. No other node changes them until the transaction ends. */
    bool (*get_marks)(Tx *tx, Marks *ret_marks);
    void (*set_marks)(Tx *tx, Marks marks);
    /* An array of their names, in the order of their making. */
    json_t *(*list_tables)(Tx *tx);
    /* May be NULL. After a copy has filled a table, with keys that the database did not choose.
     */
    void (*settle)(Tx *tx, const char *table);
} Driver;

static inline const Driver *driver_of(const Tx *tx) {
    return tx->connection->database->driver;
}

/* Gives the database that a file's path or a URL names, with its schema as it is. */
int database_locate(const char *location, bool writes, Diag *diag, Database **ret_database);
/* Takes `name`. */
void database_init(Database *database, const Driver *driver, char *name);
void database_done(Database *database);
void database_free(Database *database);
DEFINE_CLEANUP(Database *, database_free)

int database_take(Database *database, bool writes, Diag *diag, Connection **ret_connection);
void database_give_back(Connection *connection);
/* Closes the connections that have been idle for that long. */
void database_trim(Database *database, double seconds);
void database_tell_observers(Database *database, const Change *change);
