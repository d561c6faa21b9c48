/* database.h: another program's view of a SQLite file. */
#pragma once
#include <sqlite3.h>

#include "base/arena.h"

/* Creates the file if there is none. */
sqlite3 *database_open(const char *path);
DEFINE_CLEANUP(sqlite3 *, sqlite3_close)
void database_run(sqlite3 *database, const char *script);
/* Runs a script on a connection of its own, and gives its rows as "a|b\n" each. */
const char *database_ask(Arena *arena, const char *path, const char *script);
/* Creates a store as the first release left it, from tests/support/store-v1.sql. */
void database_restore_first_store(const char *path);
