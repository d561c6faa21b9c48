#include "tests/support/database.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/process.h"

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

static const char *ask_postgres(Arena *arena, const char *url, const char *script) {
    CLEANUP(outcome_done)
    Outcome outcome = process_run(STRINGS("psql", "-XAtq", "-d", url, "-c", script),
                                  STRINGS("PGOPTIONS=-c search_path=tunerd"));
    cr_assert_eq(outcome.status, 0, "%.200s: %s", script, outcome.err.data);
    return arena_strdup(arena, outcome.out.data);
}

const char *database_ask(Arena *arena, const char *location, const char *script) {
    if (starts_with(location, "postgresql://"))
        return ask_postgres(arena, location, script);
    CLEANUP(sqlite3_closep) sqlite3 *database = database_open(location);
    CLEANUP(text_done) Text rows = {0};
    run_into(database, script, &rows);
    return arena_strdup(arena, text_string(&rows));
}

bool testing_on_postgres(void) {
    return getenv("TUNERD_TEST_POSTGRES");
}

static const char *url_of(Folder *folder, const char *database) {
    return arena_format(&folder->arena, "%s%s", getenv("TUNERD_TEST_POSTGRES"), database);
}

static const char *name_of(const Folder *folder) {
    return strrchr(folder->path, '/') + 1;
}

static bool has_database(Folder *folder) {
    return folder->path && access(folder_path(folder, "has-database"), F_OK) == 0;
}

const char *database_of(Folder *folder) {
    if (!testing_on_postgres())
        return folder_path(folder, "store.db");
    if (!has_database(folder)) {
        ask_postgres(&folder->arena, url_of(folder, "postgres"),
                     arena_format(&folder->arena, "CREATE DATABASE \"%s\"", name_of(folder)));
        folder_write(folder, "has-database", "");
    }
    return url_of(folder, name_of(folder));
}

void database_drop(Folder *folder) {
    if (has_database(folder))
        ask_postgres(&folder->arena, url_of(folder, "postgres"),
                     arena_format(&folder->arena, "DROP DATABASE \"%s\" (FORCE)", name_of(folder)));
}

void database_break(Folder *folder, const char *event) {
    Arena *arena = &folder->arena;
    const char *script;
    if (!event)
        script = testing_on_postgres() ? "DROP FUNCTION fault CASCADE" : "DROP TRIGGER fault";
    else if (testing_on_postgres())
        script = arena_format(arena,
                              "CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql "
                              "AS 'BEGIN RAISE ''no''; END'; "
                              "CREATE TRIGGER fault BEFORE %s "
                              "EXECUTE FUNCTION fault()",
                              event);
    else
        script = arena_format(
            arena, "CREATE TRIGGER fault BEFORE %s BEGIN SELECT raise(FAIL, 'no'); END", event);
    database_ask(arena, database_of(folder), script);
}

void database_edit_results(Folder *folder, const char *member, const char *json) {
    Arena *arena = &folder->arena;
    database_ask(arena, database_of(folder),
                 testing_on_postgres()
                     ? arena_format(arena,
                                    "UPDATE results SET document = jsonb_set(document::jsonb, "
                                    "string_to_array('%s', '.'), '%s')",
                                    member, json)
                     : arena_format(arena,
                                    "UPDATE results SET document = "
                                    "json_set(document, '$.%s', json('%s'))",
                                    member, json));
}

void database_restore_first_store(const char *path) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text script = {0};
    cr_assert_eq(file_read(FIRST_STORE_DUMP, SIZE_MAX, &diag, &script), 0, "%s",
                 diag_message(&diag));
    CLEANUP(sqlite3_closep) sqlite3 *database = database_open(path);
    database_run(database, text_string(&script));
}

void database_check_ledger(Arena *arena, const char *location) {
    cr_expect_str_eq(database_ask(arena, location,
                                  "SELECT project, sum(bytes) FROM (SELECT project, bytes FROM "
                                  "kernels UNION ALL SELECT project, bytes FROM stakes "
                                  "UNION ALL SELECT project, bytes FROM holdings UNION ALL SELECT "
                                  "project, -bytes FROM ledger) kept "
                                  "GROUP BY project HAVING sum(bytes) <> 0"),
                     "");
}
