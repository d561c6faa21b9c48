/* database.h: another program's view of a store, which is a SQLite file or, for tests that run
 * under tests/support/with-postgres, a PostgreSQL database. */
#pragma once
#include <sqlite3.h>

#include "tests/support/folder.h"

bool testing_on_postgres(void);
/* Where the folder's store is: "store.db" in it, or an empty database that is made for it. */
const char *database_of(Folder *folder);
/* Call it before folder_done(). */
void database_drop(Folder *folder);
/* Makes such as "INSERT ON blobs" fail, or, with NULL, succeed again. */
void database_break(Folder *folder, const char *event);
/* Sets a member, such as "config.T", of every result's document to some JSON. */
void database_edit_results(Folder *folder, const char *member, const char *json);

/* Creates the file if there is none. */
sqlite3 *database_open(const char *path);
DEFINE_CLEANUP(sqlite3 *, sqlite3_close)
void database_run(sqlite3 *database, const char *script);
/* Runs a script on a connection of its own, and gives its rows as "a|b\n" each. */
const char *database_ask(Arena *arena, const char *location, const char *script);
/* Expects each project's total of bytes to be that of its rows. */
void database_check_ledger(Arena *arena, const char *location);
/* Creates a store as the first release left it, from tests/support/store-v1.sql. */
void database_restore_first_store(const char *path);
