#include "store/sqlite.h"

#include <errno.h>
#include <math.h>
#include <sqlite3.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/json.h"
#include "store/file.h"

/* How long to wait for another program's lock. Once a wait has failed, the writers queued behind it
 * try only briefly, or each would add a full wait to the delay of the next. */
enum { PATIENT_MS = 1000, IMPATIENT_MS = 20 };
enum { MOST_SPARE_STATEMENTS = 64 };

typedef struct SqliteFile {
    Database database; /* its name is the absolute path */
    int claim;         /* see store_file_claim() */
} SqliteFile;

typedef struct Statement {
    Cursor cursor;
    sqlite3_stmt *compiled;
} Statement;

typedef struct Handle {
    Connection connection;
    sqlite3 *db;
    /* Compiled and not in use, the last used last. Compiling costs more than most of them run. */
    Statement *spares[MOST_SPARE_STATEMENTS];
    int n_spares;
} Handle;

static Handle *handle_of(const Tx *tx) {
    return (Handle *)tx->connection;
}

static sqlite3_stmt *compiled_of(const Cursor *cursor) {
    return ((const Statement *)cursor)->compiled;
}

/* SQLite says FULL only of a write that finds the disk full, and not of a quota, a limit on a
 * file's size, or a side file that cannot be made or grown. Its own record of errno is not kept for
 * a commit. */
static bool lacks_room(sqlite3 *db) {
    int cause = errno, code = sqlite3_errcode(db);
    return code == SQLITE_CANTOPEN ? file_lacks_room(-sqlite3_system_errno(db))
                                   : code == SQLITE_IOERR && file_lacks_room(-cause);
}

static int explain(sqlite3 *db, Diag *diag) {
    switch (lacks_room(db) ? SQLITE_FULL : sqlite3_errcode(db)) {
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
        return diag_fail(diag, -EAGAIN, "the store is locked by another program; try again");
    case SQLITE_FULL:
        return diag_fail(diag, -EDQUOT, "the disk that holds the store is full");
    default:
        return diag_fail(diag, -EIO, "the store failed: %s", sqlite3_errmsg(db));
    }
}

static int execute(Handle *handle, const char *script, Diag *diag) {
    bool ok = sqlite3_exec(handle->db, script, NULL, NULL, NULL) == SQLITE_OK;
    return ok ? 0 : explain(handle->db, diag);
}

static void statement_free(Statement *statement) {
    sqlite3_finalize(statement->compiled);
    free(statement);
}

static void disconnect(Connection *connection) {
    Handle *handle = (Handle *)connection;
    while (handle->n_spares > 0)
        statement_free(handle->spares[--handle->n_spares]);
    sqlite3_close(handle->db);
    free(handle);
}

/* SQLite has it from 3.43 on. */
static void octet_length(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    sqlite3_result_int(context, sqlite3_value_bytes(values[0]));
}

static int configure(Handle *handle, Diag *diag) {
    sqlite3_busy_timeout(handle->db, PATIENT_MS);
    sqlite3_create_function(handle->db, "octet_length", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                            octet_length, NULL, NULL);
    /* A later version may have been killed with its migration still in the log, where the file's
     * header does not show it. If we refuse that store, closing must not fold the log in. */
    sqlite3_db_config(handle->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    /* The operating system caches the file, so SQLite's own cache is kept small (the figure is in
     * KiB): the daemon's size then does not follow the store's. */
    return execute(handle,
                   handle->connection.writes ? "PRAGMA cache_size = -256; PRAGMA synchronous = FULL"
                                             : "PRAGMA cache_size = -256; PRAGMA query_only = ON",
                   diag);
}

static int connect(Database *database, bool writes, Diag *diag, Connection **ret_connection) {
    Handle *handle = xcalloc(1, sizeof *handle);
    handle->connection = (Connection){database, writes};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    int r = sqlite3_open_v2(database->name, &handle->db, flags, NULL) == SQLITE_OK
                ? configure(handle, diag)
                : explain(handle->db, diag);
    if (r < 0)
        disconnect(&handle->connection);
    else
        *ret_connection = &handle->connection;
    return r;
}

static bool is_alive(Connection *connection) {
    (void)connection;
    return true;
}

/* WAL comes after the first migration, so a new file's header has our marks from the start. */
static int start(Database *database, Diag *diag) {
    Connection *writer;
    int r = database_take(database, true, diag, &writer);
    if (r < 0)
        return r;
    sqlite3_db_config(((Handle *)writer)->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    r = execute((Handle *)writer,
                "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216;"
                "PRAGMA wal_checkpoint(PASSIVE); PRAGMA foreign_keys = ON",
                diag);
    database_give_back(writer);
    return r;
}

static void free_file(Database *database) {
    database_done(database);
    closep(&((SqliteFile *)database)->claim);
    free(database);
}

static void script(Tx *tx, const char *text) {
    tx->error = execute(handle_of(tx), text, tx->diag);
}

static int bind_arg(sqlite3_stmt *statement, int index, const Arg *arg) {
    if (arg->kind == ARG_INT)
        return sqlite3_bind_int64(statement, index, arg->number);
    if (arg->kind == ARG_REAL)
        return sqlite3_bind_double(statement, index, arg->real);
    if (!arg->data)
        return sqlite3_bind_null(statement, index);
    if (arg->kind == ARG_TEXT)
        return sqlite3_bind_text(statement, index, arg->data, -1, SQLITE_STATIC);
    if (arg->kind == ARG_JSON)
        return sqlite3_bind_text(statement, index, json_canonical(arg->data), -1, free);
    return sqlite3_bind_blob64(statement, index, arg->data, arg->number, SQLITE_STATIC);
}

static Statement *take_spare(Handle *handle, int index) {
    Statement *statement = handle->spares[index];
    for (handle->n_spares--; index < handle->n_spares; index++)
        handle->spares[index] = handle->spares[index + 1];
    return statement;
}

static Statement *prepare(Handle *handle, const char *sql) {
    for (int i = handle->n_spares - 1; i >= 0; i--)
        if (streq(sqlite3_sql(handle->spares[i]->compiled), sql))
            return take_spare(handle, i);
    sqlite3_stmt *compiled;
    if (sqlite3_prepare_v2(handle->db, sql, -1, &compiled, NULL) != SQLITE_OK)
        return NULL;
    Statement *statement = xmalloc(sizeof *statement);
    *statement = (Statement){{&handle->connection}, compiled};
    return statement;
}

static void query(Rows *rows, const char *sql, const Arg *args, int batch) {
    (void)batch;
    Tx *tx = rows->tx;
    Statement *statement = prepare(handle_of(tx), sql);
    bool ok = statement;
    for (int i = 0; ok && args && args[i].kind != ARG_END; i++)
        ok = bind_arg(statement->compiled, i + 1, &args[i]) == SQLITE_OK;
    if (!ok)
        tx->error = explain(handle_of(tx)->db, tx->diag);
    rows->cursor = (Cursor *)statement;
}

static bool step(Rows *rows) {
    int r = sqlite3_step(compiled_of(rows->cursor));
    if (r != SQLITE_ROW && r != SQLITE_DONE)
        rows->tx->error = explain(handle_of(rows->tx)->db, rows->tx->diag);
    return r == SQLITE_ROW;
}

static Arg value(const Cursor *cursor, int column) {
    sqlite3_stmt *compiled = compiled_of(cursor);
    switch (sqlite3_column_type(compiled, column)) {
    case SQLITE_INTEGER:
        return INT(sqlite3_column_int64(compiled, column));
    case SQLITE_FLOAT:
        return REAL(sqlite3_column_double(compiled, column));
    case SQLITE_BLOB: {
        const void *bytes = sqlite3_column_blob(compiled, column);
        return BYTES(bytes ? bytes : "", sqlite3_column_bytes(compiled, column));
    }
    default:
        return TEXT(sqlite3_column_text(compiled, column));
    }
}

static const char *column_name(const Cursor *cursor, int column) {
    return sqlite3_column_name(compiled_of(cursor), column);
}

static void close_cursor(Cursor *cursor) {
    Handle *handle = (Handle *)cursor->connection;
    sqlite3_reset(compiled_of(cursor));
    sqlite3_clear_bindings(compiled_of(cursor));
    if (handle->n_spares == MOST_SPARE_STATEMENTS)
        statement_free(take_spare(handle, 0));
    handle->spares[handle->n_spares++] = (Statement *)cursor;
}

static void run(Tx *tx, const char *sql, const Arg *args, int *ret_changed) {
    CLEANUP(rows_done) Rows rows = {tx};
    query(&rows, sql, args, 0);
    rows_next(&rows);
    if (ret_changed)
        *ret_changed = sqlite3_changes(handle_of(tx)->db);
}

static void begin(Tx *tx) {
    /* A deferred transaction that turns to writing fails at once if it has been overtaken. */
    run(tx, tx->connection->writes ? "BEGIN IMMEDIATE" : "BEGIN", NULL, NULL);
    if (tx->connection->writes)
        sqlite3_busy_timeout(handle_of(tx)->db, tx->error == -EAGAIN ? IMPATIENT_MS : PATIENT_MS);
}

static void end(Tx *tx) {
    if (tx->error == 0)
        run(tx, "COMMIT", NULL, NULL);
    if (!sqlite3_get_autocommit(handle_of(tx)->db))
        sqlite3_exec(handle_of(tx)->db, "ROLLBACK", NULL, NULL, NULL);
}

static bool get_marks(Tx *tx, Marks *ret_marks) {
    *ret_marks = (Marks){sql_int(tx, "PRAGMA application_id", NULL, 0),
                         sql_int(tx, "PRAGMA user_version", NULL, 0)};
    return ret_marks->application_id || sql_int(tx, "SELECT count(*) FROM sqlite_schema", NULL, 0);
}

static void set_marks(Tx *tx, Marks marks) {
    CLEANUP(freep)
    char *text = xformat("PRAGMA application_id = %lld; PRAGMA user_version = %lld",
                         (long long)marks.application_id, (long long)marks.oldest_version);
    script(tx, text);
}

static json_t *list_tables(Tx *tx) {
    return sql_array(tx,
                     "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB "
                     "'sqlite_*' ORDER BY rowid",
                     NULL, read_first_text);
}

static const Driver driver = {
    .most_connections = {4, 1},
    .patience_seconds = INFINITY,
    .start = start,
    .free = free_file,
    .connect = connect,
    .is_alive = is_alive,
    .disconnect = disconnect,
    .begin = begin,
    .end = end,
    .script = script,
    .run = run,
    .query = query,
    .step = step,
    .value = value,
    .column_name = column_name,
    .close = close_cursor,
    .get_marks = get_marks,
    .set_marks = set_marks,
    .list_tables = list_tables,
};

int sqlite_open(const char *path, bool writes, Diag *diag, Database **ret_database) {
    int claim = store_file_claim(path, writes, diag);
    if (claim < 0)
        return claim;
    /* Absolute, so that SQLite takes no name for a URI or for ":memory:". */
    char *full_path = realpath(path, NULL);
    if (!full_path) {
        closep(&claim);
        return diag_fail(diag, -ENOENT, "its full path cannot be found");
    }
    SqliteFile *file = xmalloc(sizeof *file);
    database_init(&file->database, &driver, full_path);
    file->claim = claim;
    *ret_database = &file->database;
    return 0;
}

/* With no journal, SQLite has no use for the file's name once it has opened it. */
int sqlite_open_scratch(const char *path, Diag *diag, Database **ret_database) {
    CLEANUP(database_freep) Database *database = NULL;
    Connection *writer;
    int r = sqlite_open(path, true, diag, &database);
    if (r < 0 || (r = database_take(database, true, diag, &writer)) < 0)
        return r;
    r = execute((Handle *)writer,
                "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -16384",
                diag);
    database_give_back(writer);
    if (r == 0)
        *ret_database = TAKE(database);
    return r;
}
