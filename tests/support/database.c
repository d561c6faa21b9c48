#include "tests/support/database.h"

#include <criterion/criterion.h>

#include "base/file.h"

sqlite3 *database_open(const char *path) {
    sqlite3 *database;
    cr_assert_eq(sqlite3_open(path, &database), SQLITE_OK, "cannot open %s", path);
    sqlite3_busy_timeout(database, 60000);
    return database;
}

static int add_row(void *out, int count, char **values, char **names) {
    (void)names;
    for (int i = 0; out && i < count; i++)
        text_printf(out, "%s%c", values[i] ? values[i] : "", i + 1 < count ? '|' : '\n');
    return 0;
}

static void run_into(sqlite3 *database, const char *script, Text *out) {
    cr_assert_eq(sqlite3_exec(database, script, add_row, out, NULL), SQLITE_OK, "%.200s: %s",
                 script, sqlite3_errmsg(database));
}

void database_run(sqlite3 *database, const char *script) {
    run_into(database, script, NULL);
}

const char *database_ask(Arena *arena, const char *path, const char *script) {
    CLEANUP(sqlite3_closep) sqlite3 *database = database_open(path);
    CLEANUP(text_done) Text rows = {0};
    run_into(database, script, &rows);
    return arena_strdup(arena, text_string(&rows));
}

void database_restore_first_store(const char *path) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text script = {0};
    cr_assert_eq(file_read(FIRST_STORE_DUMP, SIZE_MAX, &diag, &script), 0, "%s",
                 diag_message(&diag));
    CLEANUP(sqlite3_closep) sqlite3 *database = database_open(path);
    database_run(database, text_string(&script));
}
