#include "store/ledger.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct Entry {
    const char *project;
    int64_t bytes;
} Entry;

typedef struct Ledger {
    VEC(Entry) entries;
    int64_t most_bytes;
} Ledger;

static void require_room(Tx *tx, int64_t most, int64_t used, int64_t more) {
    if (more > 0 && more > most - used)
        tx_fail(tx, -EXFULL,
                "the project %s keeps %lld bytes, and %lld more would pass the token's quota of "
                "%lld; an admin can make a token with a larger one",
                tx->project, (long long)used, (long long)more, (long long)most);
}

static int compare_projects(const void *left, const void *right) {
    return strcmp(((const Entry *)left)->project, ((const Entry *)right)->project);
}

static void post_entries(Tx *tx) {
    Ledger *ledger = tx->ledger;
    if (ledger->entries.count > 1)
        qsort(ledger->entries.items, ledger->entries.count, sizeof(Entry), compare_projects);
    vec_each (entry, &ledger->entries) {
        if (entry->bytes == 0)
            continue;
        sql_run(tx,
                "INSERT INTO ledger (project, bytes) VALUES (?1, ?2) "
                "ON CONFLICT (project) DO UPDATE SET bytes = ledger.bytes + ?2",
                ARGS(TEXT(entry->project), INT(entry->bytes)));
        if (ledger->most_bytes != NO_LIMIT && streq(entry->project, tx->project))
            require_room(tx, ledger->most_bytes, ledger_read(tx, tx->project) - entry->bytes,
                         entry->bytes);
    }
}

static Ledger *ledger_of(Tx *tx) {
    if (!tx->ledger) {
        tx->ledger = arena_new(&tx->arena, Ledger);
        tx->ledger->most_bytes = NO_LIMIT;
        tx->before_commit = post_entries;
    }
    return tx->ledger;
}

void ledger_note(Tx *tx, const char *project, int64_t bytes) {
    Ledger *ledger = ledger_of(tx);
    vec_each (entry, &ledger->entries) {
        if (streq(entry->project, project)) {
            entry->bytes += bytes;
            return;
        }
    }
    vec_push(&tx->arena, &ledger->entries, {arena_strdup(&tx->arena, project), bytes});
}

void ledger_note_rows(Tx *tx, const char *sql, const Arg *args) {
    CLEANUP(rows_done) Rows rows = sql_query(tx, sql, args);
    while (rows_next(&rows))
        ledger_note(tx, row_text(&rows, 0), row_int(&rows, 1));
}

void ledger_limit(Tx *tx, const Allowance *allowance) {
    ledger_of(tx)->most_bytes = allowance->bytes;
}

int64_t ledger_read(Tx *tx, const char *project) {
    return sql_int(tx, "SELECT bytes FROM ledger WHERE project = ?1", ARGS(TEXT(project)), 0);
}

void ledger_require_room(Tx *tx, const Allowance *allowance, int64_t more) {
    if (allowance->bytes != NO_LIMIT)
        require_room(tx, allowance->bytes, ledger_read(tx, tx->project), more);
}
