/* sql.h: transactions and statements over SQLite, for the store's own files.
 * A transaction remembers its first error, after which its statements do nothing and give no rows.
 * So a function states its steps, and checks once:
 *
 *     Tx tx = tx_begin(&store->writer, diag);
 *     sql_run(&tx, "DELETE FROM leases WHERE job = ?1", ARGS(TEXT(id)));
 *     sql_run(&tx, "UPDATE jobs SET state = 'queued' WHERE id = ?1", ARGS(TEXT(id)));
 *     return tx_end(&tx);
 */
#pragma once
#include <pthread.h>
#include <sqlite3.h>

#include "store/store.h"

/* The store's clock, in milliseconds since 1970. */
#define SQL_NOW "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"

enum { MOST_SPARE_STATEMENTS = 48 };

typedef struct Connection {
    sqlite3 *db;
    pthread_mutex_t lock; /* held for a whole transaction */
    bool writes;
    /* Compiled and not in use, the last used last. Compiling costs more than most of them run. */
    sqlite3_stmt *spares[MOST_SPARE_STATEMENTS];
    int n_spares;
} Connection;

/* A zeroed Connection is closed. */
int connection_open(Connection *connection, const char *path, bool writes, Diag *diag);
void connection_done(Connection *connection);
/* Runs statements that cannot be in a transaction, before threads share the connection. */
int connection_run(Connection *connection, const char *script, Diag *diag);

typedef struct Tx {
    Connection *connection;
    Diag *diag;
    int error;
} Tx;

Tx tx_begin(Connection *connection, Diag *diag);
/* Sets the error, unless there is one. */
void tx_fail(Tx *tx, int error, const char *format, ...) PRINTF(3, 4);
/* Commits, or rolls back and gives the error. */
int tx_end(Tx *tx);
/* The same, and hands `value` over or, on failure, drops it. */
int tx_end_with(Tx *tx, json_t *value, json_t **ret_value);

typedef enum ArgKind { ARG_END, ARG_INT, ARG_REAL, ARG_TEXT, ARG_JSON, ARG_BYTES } ArgKind;

/* The value of a parameter. A null pointer is SQL's NULL. Memory must outlive the statement. */
typedef struct Arg {
    ArgKind kind;
    const void *data;
    int64_t number; /* the integer, or the count of bytes */
    double real;
} Arg;

#define ARGS(...) ((const Arg[]){__VA_ARGS__, {ARG_END}})
#define INT(value) ((Arg){ARG_INT, NULL, value})
#define REAL(value) ((Arg){ARG_REAL, .real = (value)})
#define TEXT(string) ((Arg){ARG_TEXT, string})
#define JSON(value) ((Arg){ARG_JSON, value})
#define BYTES(data, length) ((Arg){ARG_BYTES, data, (int64_t)(length)})

typedef struct Rows {
    Tx *tx;
    sqlite3_stmt *statement;
} Rows;

/* `args` may be NULL. Call rows_done() before the transaction ends. */
Rows sql_query(Tx *tx, const char *sql, const Arg *args);
bool rows_next(Rows *rows);
void rows_done(Rows *rows);

int64_t row_int(const Rows *rows, int column);
double row_real(const Rows *rows, int column);
/* These two are valid until the next row. */
const char *row_text(const Rows *rows, int column);
const void *row_bytes(const Rows *rows, int column, size_t *ret_length);
/* Parses a column that holds JSON. NULL gives null. */
json_t *row_json(const Rows *rows, int column);
/* A moment on the store's clock as RFC 3339 text. NULL gives null. */
json_t *row_time(const Rows *rows, int column);

/* Runs one statement, and gives how many rows it changed. */
int sql_run(Tx *tx, const char *sql, const Arg *args);
/* Runs several statements that have no parameters. */
void sql_script(Tx *tx, const char *script);
/* The first column of the first row, or `fallback` if there is no row. */
int64_t sql_int(Tx *tx, const char *sql, const Arg *args, int64_t fallback);

typedef json_t *RowReader(const Rows *rows);

/* The RowReader for a query that selects JSON. */
json_t *read_first_column(const Rows *rows);

/* What `read` makes of the first row, or NULL if there is none. */
json_t *sql_document(Tx *tx, const char *sql, const Arg *args, RowReader *read);
/* An array of what it makes of every row. */
json_t *sql_array(Tx *tx, const char *sql, const Arg *args, RowReader *read);
/* {items, next} from the first `limit` rows. The first column is the cursor. */
json_t *sql_page(Tx *tx, const char *sql, const Arg *args, int limit, RowReader *read);
