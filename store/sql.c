#include "store/sql.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/json.h"

/* How long to wait for another program's lock. Once a wait has failed, the writers queued behind it
 * try only briefly, or each would add a full wait to the delay of the next. */
enum { PATIENT_MS = 1000, IMPATIENT_MS = 20 };

static int explain(sqlite3 *db, Diag *diag) {
    switch (sqlite3_errcode(db)) {
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
        return diag_fail(diag, -EAGAIN, "the store is locked by another program; try again");
    case SQLITE_FULL:
        return diag_fail(diag, -EDQUOT, "the disk that holds the store is full");
    default:
        return diag_fail(diag, -EIO, "the store failed: %s", sqlite3_errmsg(db));
    }
}

int connection_open(Connection *connection, const char *path, bool writes, Diag *diag) {
    *connection = (Connection){.lock = PTHREAD_MUTEX_INITIALIZER, .writes = writes};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(path, &connection->db, flags, NULL) != SQLITE_OK)
        return explain(connection->db, diag);
    sqlite3_busy_timeout(connection->db, PATIENT_MS);
    return 0;
}

void connection_done(Connection *connection) {
    while (connection->n_spares > 0)
        sqlite3_finalize(connection->spares[--connection->n_spares]);
    sqlite3_close(TAKE(connection->db));
}

int connection_run(Connection *connection, const char *script, Diag *diag) {
    bool ok = sqlite3_exec(connection->db, script, NULL, NULL, NULL) == SQLITE_OK;
    return ok ? 0 : explain(connection->db, diag);
}

void sql_script(Tx *tx, const char *script) {
    if (tx->error == 0)
        tx->error = connection_run(tx->connection, script, tx->diag);
}

Tx tx_begin(Connection *connection, Diag *diag) {
    Tx tx = {connection, diag};
    pthread_mutex_lock(&connection->lock);
    if (connection->writes) {
        /* A deferred transaction that turns to writing fails at once if it has been overtaken. */
        sql_script(&tx, "BEGIN IMMEDIATE");
        sqlite3_busy_timeout(connection->db, tx.error == -EAGAIN ? IMPATIENT_MS : PATIENT_MS);
    } else {
        sql_script(&tx, "BEGIN");
    }
    return tx;
}

void tx_fail(Tx *tx, int error, const char *format, ...) {
    if (tx->error < 0)
        return;
    CLEANUP(text_done) Text message = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    tx->error = diag_fail(tx->diag, error, "%s", text_string(&message));
}

int tx_end(Tx *tx) {
    sql_script(tx, "COMMIT");
    if (!sqlite3_get_autocommit(tx->connection->db))
        sqlite3_exec(tx->connection->db, "ROLLBACK", NULL, NULL, NULL);
    pthread_mutex_unlock(&tx->connection->lock);
    return tx->error;
}

int tx_end_with(Tx *tx, json_t *value, json_t **ret_value) {
    int r = tx_end(tx);
    if (r < 0)
        json_decref(value);
    else
        *ret_value = value;
    return r;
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

static sqlite3_stmt *take_spare(Connection *connection, int index) {
    sqlite3_stmt *statement = connection->spares[index];
    for (connection->n_spares--; index < connection->n_spares; index++)
        connection->spares[index] = connection->spares[index + 1];
    return statement;
}

static int prepare(Connection *connection, const char *sql, sqlite3_stmt **ret_statement) {
    for (int i = connection->n_spares - 1; i >= 0; i--) {
        if (streq(sqlite3_sql(connection->spares[i]), sql)) {
            *ret_statement = take_spare(connection, i);
            return SQLITE_OK;
        }
    }
    return sqlite3_prepare_v2(connection->db, sql, -1, ret_statement, NULL);
}

Rows sql_query(Tx *tx, const char *sql, const Arg *args) {
    Rows rows = {tx};
    if (tx->error < 0)
        return rows;
    int r = prepare(tx->connection, sql, &rows.statement);
    for (int i = 0; r == SQLITE_OK && args && args[i].kind != ARG_END; i++)
        r = bind_arg(rows.statement, i + 1, &args[i]);
    if (r != SQLITE_OK)
        tx->error = explain(tx->connection->db, tx->diag);
    return rows;
}

bool rows_next(Rows *rows) {
    Tx *tx = rows->tx;
    if (tx->error < 0)
        return false;
    int r = sqlite3_step(rows->statement);
    if (r != SQLITE_ROW && r != SQLITE_DONE)
        tx->error = explain(tx->connection->db, tx->diag);
    return r == SQLITE_ROW;
}

void rows_done(Rows *rows) {
    if (!rows->statement)
        return;
    Connection *connection = rows->tx->connection;
    sqlite3_reset(rows->statement);
    sqlite3_clear_bindings(rows->statement);
    if (connection->n_spares == MOST_SPARE_STATEMENTS)
        sqlite3_finalize(take_spare(connection, 0));
    connection->spares[connection->n_spares++] = TAKE(rows->statement);
}

int64_t row_int(const Rows *rows, int column) {
    return sqlite3_column_int64(rows->statement, column);
}

double row_real(const Rows *rows, int column) {
    return sqlite3_column_double(rows->statement, column);
}

const void *row_bytes(const Rows *rows, int column, size_t *ret_length) {
    const void *bytes = sqlite3_column_blob(rows->statement, column);
    *ret_length = (size_t)sqlite3_column_bytes(rows->statement, column);
    return bytes;
}

const char *row_text(const Rows *rows, int column) {
    return (const char *)sqlite3_column_text(rows->statement, column);
}

json_t *row_json(const Rows *rows, int column) {
    const char *text = row_text(rows, column);
    json_t *value = text ? json_loads(text, JSON_DECODE_ANY, NULL) : json_null();
    if (value)
        return value;
    tx_fail(rows->tx, -EIO, "the store is damaged: a row's %s is not JSON",
            sqlite3_column_name(rows->statement, column));
    return json_null();
}

json_t *row_time(const Rows *rows, int column) {
    if (sqlite3_column_type(rows->statement, column) == SQLITE_NULL)
        return json_null();
    int64_t ms = row_int(rows, column);
    time_t seconds = ms / 1000;
    struct tm parts = {0};
    char text[64];
    gmtime_r(&seconds, &parts);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
    return json_sprintf("%s.%03dZ", text, (int)(ms % 1000));
}

int sql_run(Tx *tx, const char *sql, const Arg *args) {
    CLEANUP(rows_done) Rows rows = sql_query(tx, sql, args);
    rows_next(&rows);
    return tx->error < 0 ? 0 : sqlite3_changes(tx->connection->db);
}

int64_t sql_int(Tx *tx, const char *sql, const Arg *args, int64_t fallback) {
    CLEANUP(rows_done) Rows rows = sql_query(tx, sql, args);
    return rows_next(&rows) ? row_int(&rows, 0) : fallback;
}

json_t *read_first_column(const Rows *rows) {
    return row_json(rows, 0);
}

json_t *sql_document(Tx *tx, const char *sql, const Arg *args, RowReader *read) {
    CLEANUP(rows_done) Rows rows = sql_query(tx, sql, args);
    return rows_next(&rows) ? read(&rows) : NULL;
}

json_t *sql_array(Tx *tx, const char *sql, const Arg *args, RowReader *read) {
    CLEANUP(rows_done) Rows rows = sql_query(tx, sql, args);
    json_t *items = json_array();
    while (rows_next(&rows))
        json_array_append_new(items, read(&rows));
    return items;
}

json_t *sql_page(Tx *tx, const char *sql, const Arg *args, int limit, RowReader *read) {
    CLEANUP(rows_done) Rows rows = sql_query(tx, sql, args);
    json_t *items = json_array();
    int64_t cursor = 0;
    bool more;
    while ((more = rows_next(&rows)) && json_array_size(items) < (size_t)limit) {
        cursor = row_int(&rows, 0);
        json_array_append_new(items, read(&rows));
    }
    return json_pack("{s:o, s:o}", "items", items, "next",
                     more ? json_sprintf("%lld", (long long)cursor) : json_null());
}
