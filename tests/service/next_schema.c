/* Linked in place of the store's schema, this makes the tunerd of a release that is one migration
 * ahead. With TUNERD_TEST_BREAKING, that migration shuts earlier releases out. */
#include <stdlib.h>
#include <string.h>

#include "store/migrations.h"

#define store_schema todays_schema
#include "store/schema.c" // NOLINT(bugprone-suspicious-include)
#undef store_schema

static const char *const next_scripts[] = {
    "ALTER TABLE jobs ADD COLUMN mood TEXT;"
    "ALTER TABLE results ADD COLUMN joules INTEGER NOT NULL DEFAULT 0;"
    "CREATE INDEX jobs_by_mood ON jobs (mood);"
    "CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, note TEXT) STRICT;",
    NULL,
};

static Migration next_steps[COUNT_OF(steps) + 1];

const Schema store_schema = {next_steps, COUNT_OF(next_steps)};

__attribute__((constructor)) static void add_step(void) {
    int today = todays_schema.version;
    memcpy(next_steps, steps, sizeof steps);
    next_steps[today] = (Migration){
        getenv("TUNERD_TEST_BREAKING") ? today + 1 : steps[today - 1].oldest_version, next_scripts};
}
