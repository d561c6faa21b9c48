#include "store/sql.h"

#include <errno.h>
#include <sys/param.h>
#include <time.h>

#include "store/driver.h"

enum { MOST_PER_BATCH = 1000 };

Tx tx_begin(const Gate *gate, Diag *diag) {
    Tx tx = {.diag = diag, .project = gate->project};
    tx.error = database_take(gate->database, gate->mode != TX_READ, diag, &tx.connection);
    if (tx.error < 0)
        return tx;
    gate->database->transactions++;
    driver_of(&tx)->begin(&tx);
    if (gate->mode == TX_WRITE)
        tx_lock(&tx, "turn");
    return tx;
}

void tx_lock(Tx *tx, const char *name) {
    if (tx->error == 0 && driver_of(tx)->lock)
        driver_of(tx)->lock(tx, name);
}

void tx_prolong(Tx *tx) {
    if (tx->error == 0 && driver_of(tx)->prolong)
        driver_of(tx)->prolong(tx);
}

void tx_announce(Tx *tx, ChangeKind kind, const char *subject, int64_t revision) {
    /* A run of changes to one subject, as in an import, is one change. One without a revision
     * says more, such as that a kernel's document is new, and stays apart. */
    Change *last = tx->changes.count ? &tx->changes.items[tx->changes.count - 1] : NULL;
    if (last && last->kind == kind && streq(last->subject, subject) && !last->revision == !revision)
        last->revision = revision;
    else
        vec_push(&tx->arena, &tx->changes,
                 ((Change){kind, arena_strdup(&tx->arena, subject), revision}));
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
    if (tx->error == 0 && tx->before_commit)
        tx->before_commit(tx);
    CLEANUP(arena_done) Arena arena = tx->arena;
    if (!tx->connection)
        return tx->error;
    Database *database = tx->connection->database;
    const Driver *driver = database->driver;
    for (int i = 0; tx->error == 0 && driver->announce && i < tx->changes.count; i++)
        driver->announce(tx, &tx->changes.items[i]);
    driver->end(tx);
    database_give_back(TAKE(tx->connection));
    for (int i = 0; tx->error == 0 && i < tx->changes.count; i++)
        database_tell_observers(database, &tx->changes.items[i]);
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

/* Whether the next statement is to run, and if so counts it. */
static bool admit(const Tx *tx) {
    if (tx->error == 0)
        atomic_fetch_add_explicit(&tx->connection->database->statements, 1, memory_order_relaxed);
    return tx->error == 0;
}

Rows sql_stream(Tx *tx, const char *sql, const Arg *args, int batch) {
    Rows rows = {tx};
    if (admit(tx))
        driver_of(tx)->query(&rows, sql, args, batch);
    return rows;
}

Rows sql_query(Tx *tx, const char *sql, const Arg *args) {
    return sql_stream(tx, sql, args, 0);
}

bool rows_next(Rows *rows) {
    return rows->tx->error == 0 && driver_of(rows->tx)->step(rows);
}

void rows_done(Rows *rows) {
    if (rows->cursor)
        driver_of(rows->tx)->close(TAKE(rows->cursor));
}

Arg row_value(const Rows *rows, int column) {
    return driver_of(rows->tx)->value(rows->cursor, column);
}

bool row_is_null(const Rows *rows, int column) {
    Arg value = row_value(rows, column);
    return value.kind == ARG_TEXT && !value.data;
}

int64_t row_int(const Rows *rows, int column) {
    Arg value = row_value(rows, column);
    return value.kind == ARG_INT ? value.number : (int64_t)value.real;
}

double row_real(const Rows *rows, int column) {
    Arg value = row_value(rows, column);
    return value.kind == ARG_INT ? (double)value.number : value.real;
}

const void *row_bytes(const Rows *rows, int column, size_t *ret_length) {
    Arg value = row_value(rows, column);
    *ret_length = value.kind == ARG_BYTES ? (size_t)value.number : 0;
    return *ret_length ? value.data : NULL;
}

const char *row_text(const Rows *rows, int column) {
    Arg value = row_value(rows, column);
    return value.kind == ARG_TEXT ? value.data : NULL;
}

json_t *row_json(const Rows *rows, int column) {
    const char *text = row_text(rows, column);
    json_t *value = text ? json_loads(text, JSON_DECODE_ANY, NULL) : json_null();
    if (value)
        return value;
    tx_fail(rows->tx, -EIO, "the store is damaged: a row's %s is not JSON",
            driver_of(rows->tx)->column_name(rows->cursor, column));
    return json_null();
}

json_t *row_time(const Rows *rows, int column) {
    if (row_is_null(rows, column))
        return json_null();
    int64_t ms = row_int(rows, column);
    time_t seconds = ms / 1000;
    struct tm parts = {0};
    char text[64];
    gmtime_r(&seconds, &parts);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
    return json_sprintf("%s.%03dZ", text, (int)(ms % 1000));
}

void sql_run(Tx *tx, const char *sql, const Arg *args) {
    if (admit(tx))
        driver_of(tx)->run(tx, sql, args, NULL);
}

int sql_count(Tx *tx, const char *sql, const Arg *args) {
    int changed = 0;
    if (admit(tx))
        driver_of(tx)->run(tx, sql, args, &changed);
    return tx->error < 0 ? 0 : changed;
}

void sql_script(Tx *tx, const char *script) {
    if (admit(tx))
        driver_of(tx)->script(tx, script);
}

int64_t sql_int(Tx *tx, const char *sql, const Arg *args, int64_t fallback) {
    CLEANUP(rows_done) Rows rows = sql_query(tx, sql, args);
    return rows_next(&rows) ? row_int(&rows, 0) : fallback;
}

json_t *read_first_text(const Rows *rows) {
    return json_string(row_text(rows, 0));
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
    CLEANUP(rows_done) Rows rows = sql_stream(tx, sql, args, MIN(limit, MOST_PER_BATCH) + 1);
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
