/* The copy goes table by table, and knows none of them: a new table needs no code here. */
#include "store/copy.h"

#include <errno.h>
#include <unistd.h>

#include "base/json.h"
#include "store/driver.h"
#include "store/internal.h"
#include "store/migrations.h"
#include "store/sqlite.h"

enum { ROWS_AT_ONCE = 256 };

typedef struct Copy {
    Tx from, to;
    Patience patience;
    CopyCounts counts;
} Copy;

/* A NULL has no type that a parameter could take, so it is spelt out. */
static void insert_row(Tx *to, const char *table, const Rows *rows) {
    CLEANUP(text_done) Text sql = {0}, values = {0};
    Arg args[MOST_PARAMETERS + 1];
    int count = 0;
    text_printf(&sql, "INSERT INTO %s (", table);
    const char *name;
    for (int i = 0; (name = driver_of(rows->tx)->column_name(rows->cursor, i)); i++) {
        text_printf(&sql, "%s%s", i ? ", " : "", name);
        text_puts(&values, i ? ", " : "");
        if (row_is_null(rows, i)) {
            text_puts(&values, "NULL");
        } else if (count < MOST_PARAMETERS) {
            args[count++] = row_value(rows, i);
            text_printf(&values, "?%d", count);
        } else {
            tx_fail(to, -EIO, "the table %s has too many columns", table);
        }
    }
    args[count] = (Arg){ARG_END};
    text_printf(&sql, ") VALUES (%s)", text_string(&values));
    sql_run(to, text_string(&sql), args);
}

static void copy_table(Copy *copy, const char *table) {
    CLEANUP(freep) char *sql = xformat("SELECT * FROM %s", table);
    CLEANUP(rows_done) Rows rows = sql_stream(&copy->from, sql, NULL, ROWS_AT_ONCE);
    while (copy->to.error == 0 && rows_next(&rows)) {
        insert_row(&copy->to, table, &rows);
        if (++copy->counts.rows % ROWS_AT_ONCE == 0 && patience_is_over(copy->patience))
            tx_fail(&copy->to, -ECANCELED, "the copy was stopped");
    }
}

/* Nodes may have been started on it, as long as nobody has sent them anything. */
static void clear(Tx *to, const json_t *tables) {
    if (sql_int(to,
                "SELECT EXISTS (SELECT 1 FROM kernels) OR EXISTS (SELECT 1 FROM blobs) OR "
                "EXISTS (SELECT 1 FROM tokens) OR EXISTS (SELECT 1 FROM audit)",
                NULL, 0))
        tx_fail(to, -ENOTEMPTY, "it is not empty, and stores cannot be merged");
    for (size_t i = json_array_size(tables); i-- > 0;)
        sql_script(to, arena_format(&to->arena, "DELETE FROM %s",
                                    json_string_value(json_array_get(tables, i))));
}

static int64_t version_of(Tx *tx) {
    return sql_int(tx, "SELECT max(version) FROM migrations", NULL, 0);
}

/* A store that this release can use may still have tables that it could not create. */
static int source_version(Tx *from) {
    json_auto_t *tables = from->error == 0 ? driver_of(from)->list_tables(from) : NULL;
    if (json_array_size(tables) == 0)
        tx_fail(from, -ENOENT, "it holds no store");
    int64_t version = version_of(from);
    if (version > store_schema.version)
        tx_fail(from, -EMEDIUMTYPE,
                "the store has version %lld, and this tunerd can copy only up to version %d; "
                "use the later release",
                (long long)version, store_schema.version);
    return (int)version;
}

static int fill(Copy *copy, Database *target, int version) {
    Tx *to = &copy->to;
    int r = schema_apply(&(Schema){store_schema.steps, version}, target, copy->from.diag);
    if (r < 0)
        return r;
    *to = tx_begin(&(Gate){target, TX_WRITE}, copy->from.diag);
    tx_prolong(to);
    json_auto_t *tables = to->error == 0 ? target->driver->list_tables(to) : NULL;
    if (version_of(to) != version)
        tx_fail(to, -ENOTEMPTY, "it holds a store of another version");
    clear(to, tables);
    for (size_t i = 0; to->error == 0 && i < json_array_size(tables); i++) {
        const char *table = json_string_value(json_array_get(tables, i));
        copy_table(copy, table);
        to->error = to->error ? to->error : copy->from.error;
        if (to->error == 0 && target->driver->settle)
            target->driver->settle(to, table);
    }
    copy->counts.results = sql_int(to, "SELECT count(*) FROM results", NULL, 0);
    tx_announce(to, CHANGE_ANYTHING, "", 0);
    return tx_end(to);
}

/* Gives the first error, and leaves it in `copy->from.error` too if it is the source's. */
static int copy_all(Copy *copy, Database *source, Database *target, Diag *diag) {
    copy->from = tx_begin(&(Gate){source, TX_READ}, diag);
    tx_prolong(&copy->from);
    int version = source_version(&copy->from);
    int r = copy->from.error < 0 ? copy->from.error : fill(copy, target, version);
    tx_end(&copy->from);
    return r;
}

int store_migrate(const char *from, const char *to, Diag *diag, CopyCounts *ret_counts) {
    CLEANUP(database_freep) Database *source = NULL, *target = NULL;
    if (!store_location_is_url(from) && access(from, F_OK) < 0)
        return diag_fail(diag, -ENOENT, "there is no store %s", from);
    if (streq(from, to))
        return diag_fail(diag, -EINVAL, "a store cannot be copied into itself");
    int r = database_locate(from, false, diag, &source) ?: database_locate(to, true, diag, &target);
    if (r < 0)
        return r;
    Copy copy = {0};
    r = copy_all(&copy, source, target, diag);
    if (r < 0)
        return diag_fail(diag, r, "cannot copy %s %s: %s", copy.from.error < 0 ? "from" : "to",
                         (copy.from.error < 0 ? source : target)->name, diag_message(diag));
    *ret_counts = copy.counts;
    return 0;
}

int store_back_up(Store *store, Patience patience, Diag *diag) {
    CLEANUP(freep) char *path = NULL;
    int fd = scratch_create(store, diag, &path);
    if (fd < 0)
        return fd;
    CLEANUP(database_freep) Database *target = NULL;
    int r = sqlite_open_scratch(path, diag, &target);
    unlink(path);
    if (r == 0)
        r = copy_all(&(Copy){.patience = patience}, store->database, target, diag);
    if (r == 0)
        return fd;
    close(fd);
    if (r == -EDQUOT)
        return diag_fail(diag, r, "there is no room %s for a copy of the store",
                         scratch_place(store));
    return r;
}
