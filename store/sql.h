/* sql.h: transactions and statements, for the store's own files.
 * A transaction remembers its first error, after which its statements do nothing and give no rows.
 * So a function states its steps, and checks once:
 *
 *     Tx tx = tx_begin(&store->writer, diag);
 *     sql_run(&tx, "DELETE FROM drains WHERE holder = ?1", ARGS(TEXT(holder)));
 *     tx_announce(&tx, CHANGE_NODES, holder, 0);
 *     return tx_end(&tx);
 *
 * Every statement is written once, in what SQLite and PostgreSQL have in common:
 * - Parameters are ?1, ?2 and so on, and have the types of their Args: compare like with like.
 *   Keywords and types are in capitals. Time is SQL_NOW.
 * - An integer is not a truth value: `WHERE promoted = 1`, `(?3 = 1 OR …)`. A truth value can be
 *   selected, and row_int() reads it, but it cannot be stored or summed.
 * - No REPLACE, OR IGNORE, rowid, ifnull(), max(a, b), `IS ?1`, LIKE or JSON functions. Use
 *   ON CONFLICT (naming the old row's columns as table.column), RETURNING, coalesce() and CASE.
 * - A subquery in FROM has an alias, GROUP BY lists all that is not aggregated, and an order
 *   that matters is total and says where NULLs go.
 * - A table is STRICT, has a primary key, and comes after those that it references. Its columns
 *   are INTEGER, REAL, TEXT or BLOB, with names that are not reserved (as `user` and `end` are).
 *   It does not reference itself.
 *   A key that the database chooses is INTEGER PRIMARY KEY AUTOINCREMENT. What one index holds of
 *   a row stays under 2,600 bytes. */
#pragma once
#include "store/store.h"

/* The store's clock, in milliseconds since 1970. */
#define SQL_NOW "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"
/* These end a SELECT, and keep other writers off its rows until the transaction ends. The first
 * waits for rows that another has; the second passes over them. */
#define SQL_FOR_UPDATE " /* for update */"
#define SQL_SKIP_LOCKED " /* skip locked */"

typedef struct Database Database;
typedef struct Connection Connection;
typedef struct Cursor Cursor;

typedef enum TxMode {
    /* Sees the store as of one instant, and waits for nobody. */
    TX_READ,
    /* Takes turns with all others of this mode, on every node, so what it has read of their tables
     * stays true. The mode for every write, unless it is frequent. */
    TX_WRITE,
    /* Runs beside other writers, and each statement sees what they have committed. It keeps them
     * off what it relies on with SQL_FOR_UPDATE or tx_lock(). Jobs, trials and handouts are written
     * so: whoever decides something by a job's row, in either mode, locks it first. */
    TX_WRITE_ROWS,
} TxMode;

/* A way into a database. */
typedef struct Gate {
    Database *database;
    TxMode mode;
    const char *project;
} Gate;

typedef struct Tx {
    Connection *connection; /* NULL if none could be had */
    Diag *diag;
    const char *project; /* whose rows it may read and write: see projects.h */
    int error;
    Arena arena;
    VEC(Change) changes;
    struct Ledger *ledger;                /* NULL, or see ledger.h */
    void (*before_commit)(struct Tx *tx); /* NULL, or what runs its last statements */
} Tx;

/* A thread has one transaction at a time in a database. */
Tx tx_begin(const Gate *gate, Diag *diag);
/* Waits for the writers that have locked this name, and holds it until the transaction ends. */
void tx_lock(Tx *tx, const char *name);
/* Lets statements, and the pauses between them, take as long as copying a whole store needs. */
void tx_prolong(Tx *tx);
/* Has the observers on all nodes told of a change, once and if the transaction commits. */
void tx_announce(Tx *tx, ChangeKind kind, const char *subject, int64_t revision);
/* Sets the error, unless there is one. */
void tx_fail(Tx *tx, int error, const char *format, ...) PRINTF(3, 4);
/* Commits, or rolls back and gives the error. */
int tx_end(Tx *tx);
/* The same, and hands `value` over or, on failure, drops it. */
int tx_end_with(Tx *tx, json_t *value, json_t **ret_value);

enum { MOST_PARAMETERS = 64 };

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
    Cursor *cursor;
} Rows;

/* `args` may be NULL. Call rows_done() before the transaction ends. All the rows may be fetched at
 * once, so a query that could give many has a LIMIT. */
Rows sql_query(Tx *tx, const char *sql, const Arg *args);
/* For a SELECT whose rows are many, or not all wanted: they are fetched `batch` at a time. */
Rows sql_stream(Tx *tx, const char *sql, const Arg *args, int batch);
bool rows_next(Rows *rows);
void rows_done(Rows *rows);

/* NULL is text with no data. */
Arg row_value(const Rows *rows, int column);
bool row_is_null(const Rows *rows, int column);
/* These two give 0 for NULL. */
int64_t row_int(const Rows *rows, int column);
double row_real(const Rows *rows, int column);
/* These two are valid until the next row. */
const char *row_text(const Rows *rows, int column);
const void *row_bytes(const Rows *rows, int column, size_t *ret_length);
/* Parses a column that holds JSON. NULL gives null. */
json_t *row_json(const Rows *rows, int column);
/* A moment on the store's clock as RFC 3339 text. NULL gives null. */
json_t *row_time(const Rows *rows, int column);

/* Runs one statement. It costs no round trip, so its failure may show only at the next statement
 * that gives something, or at the end. */
void sql_run(Tx *tx, const char *sql, const Arg *args);
/* Runs one now, and gives how many rows it changed. */
int sql_count(Tx *tx, const char *sql, const Arg *args);
/* Runs several statements that have no parameters, and may define tables. */
void sql_script(Tx *tx, const char *script);
/* The first column of the first row, or `fallback` if there is no row. */
int64_t sql_int(Tx *tx, const char *sql, const Arg *args, int64_t fallback);

typedef json_t *RowReader(const Rows *rows);

/* The RowReaders for a query that selects JSON, and for one that selects text. */
json_t *read_first_column(const Rows *rows);
json_t *read_first_text(const Rows *rows);

/* What `read` makes of the first row, or NULL if there is none. */
json_t *sql_document(Tx *tx, const char *sql, const Arg *args, RowReader *read);
/* An array of what it makes of every row. */
json_t *sql_array(Tx *tx, const char *sql, const Arg *args, RowReader *read);
/* {items, next} from the first `limit` rows, which it streams. The first column is the cursor. */
json_t *sql_page(Tx *tx, const char *sql, const Arg *args, int limit, RowReader *read);
