#include "store/migrations.h"

#include <errno.h>

/* A released step never changes. Moments (`…_ms`) are milliseconds since 1970, and JSON is compact
 * with sorted keys, so that equal values are equal text. AUTOINCREMENT keeps a cursor or an id
 * from being given out twice. */
static const char version_1[] =
    "CREATE TABLE migrations (\n"
    "  version INTEGER PRIMARY KEY,\n"
    "  program TEXT NOT NULL, -- the release that applied it\n"
    "  applied_ms INTEGER NOT NULL\n"
    ") STRICT;\n"

    "CREATE TABLE kernels (\n"
    "  id TEXT PRIMARY KEY,\n"
    "  name TEXT NOT NULL,\n"
    "  recency INTEGER NOT NULL UNIQUE, -- highest for the one that was sent last\n"
    "  language TEXT NOT NULL,\n"
    "  created_ms INTEGER NOT NULL,\n"
    "  document TEXT NOT NULL,\n"
    "  source TEXT NOT NULL -- the whole file, as it was sent last\n"
    ") STRICT;\n"
    "CREATE INDEX kernels_by_name ON kernels (name, recency);\n"

    "CREATE TABLE revision ( -- one row, whose lock makes revisions appear in order\n"
    "  newest INTEGER NOT NULL\n"
    ") STRICT;\n"
    "INSERT INTO revision VALUES (0);\n"
    "CREATE TABLE names ( -- from which revision on a name means a kernel\n"
    "  name TEXT NOT NULL,\n"
    "  revision INTEGER NOT NULL,\n"
    "  kernel TEXT NOT NULL REFERENCES kernels (id),\n"
    "  PRIMARY KEY (name, revision)\n"
    ") STRICT, WITHOUT ROWID;\n"
    "CREATE TABLE environments ( -- the last that a client which measures has stated\n"
    "  kernel TEXT NOT NULL REFERENCES kernels (id),\n"
    "  device TEXT NOT NULL,\n"
    "  environment TEXT NOT NULL,\n"
    "  PRIMARY KEY (kernel, device)\n"
    ") STRICT, WITHOUT ROWID;\n"

    "CREATE TABLE jobs (\n"
    "  sequence INTEGER PRIMARY KEY AUTOINCREMENT,\n"
    "  id TEXT NOT NULL UNIQUE,\n"
    "  state TEXT NOT NULL\n"
    "    CHECK (state IN ('queued', 'running', 'done', 'failed', 'cancelled')),\n"
    "  kernel TEXT NOT NULL REFERENCES kernels (id),\n"
    "  device TEXT NOT NULL, -- a class\n"
    "  problem TEXT NOT NULL, -- with kernel and device, the key of its result\n"
    "  request TEXT NOT NULL,\n"
    "  fingerprint TEXT NOT NULL, -- SHA-256 of kernel, device and request\n"
    "  external INTEGER NOT NULL, -- 1 if clients measure it; it is then never leased\n"
    "  priority INTEGER NOT NULL,\n"
    "  turn INTEGER NOT NULL, -- its place in the order of arrival\n"
    "  overtaken INTEGER NOT NULL DEFAULT 0, -- how often, while it had waited longest\n"
    "  last_token INTEGER NOT NULL DEFAULT 0,\n"
    "  progress TEXT,\n"
    "  seconds TEXT,\n"
    "  error TEXT,\n"
    "  created_ms INTEGER NOT NULL,\n"
    "  started_ms INTEGER,\n"
    "  ended_ms INTEGER,\n"
    "  CHECK ((ended_ms IS NULL) = (state IN ('queued', 'running')))\n"
    ") STRICT;\n"
    "CREATE UNIQUE INDEX jobs_in_flight ON jobs (fingerprint) WHERE ended_ms IS NULL;\n"
    "CREATE INDEX jobs_by_priority ON jobs (device, priority DESC, turn)\n"
    "  WHERE ended_ms IS NULL AND external = 0;\n"
    "CREATE INDEX jobs_by_turn ON jobs (device, turn) WHERE ended_ms IS NULL AND external = 0;\n"

    "CREATE TABLE leases ( -- one for each running job\n"
    "  job TEXT PRIMARY KEY REFERENCES jobs (id),\n"
    "  token INTEGER NOT NULL,\n"
    "  holder TEXT NOT NULL,\n"
    "  expires_ms INTEGER NOT NULL\n"
    ") STRICT;\n"

    "CREATE TABLE drains (\n"
    "  holder TEXT PRIMARY KEY\n"
    ") STRICT;\n"

    "CREATE TABLE handouts ( -- every trial that a client was asked to measure\n"
    "  job TEXT NOT NULL REFERENCES jobs (id),\n"
    "  number INTEGER NOT NULL,\n"
    "  config TEXT NOT NULL,\n"
    "  times INTEGER NOT NULL,\n"
    "  expires_ms INTEGER, -- NULL once it is in `trials`\n"
    "  PRIMARY KEY (job, number)\n"
    ") STRICT;\n"
    "CREATE INDEX handouts_out ON handouts (job, expires_ms) WHERE expires_ms IS NOT NULL;\n"

    "CREATE TABLE trials (\n"
    "  sequence INTEGER PRIMARY KEY AUTOINCREMENT, -- new whenever the trial is replaced\n"
    "  job TEXT NOT NULL REFERENCES jobs (id),\n"
    "  number INTEGER NOT NULL,\n"
    "  status TEXT NOT NULL,\n"
    "  document TEXT NOT NULL,\n"
    "  UNIQUE (job, number)\n"
    ") STRICT;\n"
    "CREATE INDEX trials_in_sequence ON trials (job, sequence, status);\n"

    "CREATE TABLE blobs ( -- added once all its pieces are there\n"
    "  sha256 TEXT PRIMARY KEY,\n"
    "  bytes INTEGER NOT NULL,\n"
    "  created_ms INTEGER NOT NULL\n"
    ") STRICT;\n"
    "CREATE TABLE blob_pieces (\n"
    "  sha256 TEXT NOT NULL,\n"
    "  start INTEGER NOT NULL,\n"
    "  data BLOB NOT NULL,\n"
    "  PRIMARY KEY (sha256, start)\n"
    ") STRICT;\n"

    "CREATE TABLE variants ( -- a cache, which forgets in order of `position`\n"
    "  position INTEGER PRIMARY KEY, -- the bytes ever written to it, this row's included\n"
    "  key TEXT NOT NULL UNIQUE,\n"
    "  document TEXT NOT NULL,\n"
    "  data BLOB\n"
    ") STRICT;\n"

    "CREATE TABLE families ( -- keys that differ only in the numbers of their shapes\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  kernel TEXT NOT NULL REFERENCES kernels (id),\n"
    "  device TEXT NOT NULL,\n"
    "  traits TEXT NOT NULL, -- a problem with null for each of those numbers\n"
    "  UNIQUE (kernel, device, traits)\n"
    ") STRICT;\n"
    "CREATE TABLE results (\n"
    "  revision INTEGER PRIMARY KEY,\n"
    "  kernel TEXT NOT NULL REFERENCES kernels (id),\n"
    "  device TEXT NOT NULL,\n"
    "  problem TEXT NOT NULL,\n"
    "  promoted INTEGER NOT NULL, -- 1 if it became the current one under its key\n"
    "  replaced INTEGER, -- the revision that then took its place\n"
    "  family INTEGER NOT NULL REFERENCES families (id),\n"
    "  point BLOB NOT NULL, -- log2(1 + n) for each number, by name, as little-endian doubles\n"
    "  size REAL NOT NULL, -- their sum\n"
    "  terms TEXT NOT NULL, -- equal for results that are legal for the same shapes\n"
    "  job TEXT UNIQUE REFERENCES jobs (id),\n"
    "  artifact TEXT REFERENCES blobs (sha256),\n"
    "  created_ms INTEGER NOT NULL,\n"
    "  document TEXT NOT NULL\n"
    ") STRICT;\n"
    "CREATE INDEX results_by_key ON results (kernel, device, problem, revision);\n"
    "CREATE INDEX results_by_size ON results (family, size, replaced, point, terms, promoted)\n"
    "  WHERE promoted = 1;\n"

    "CREATE TABLE misses ( -- keys that were looked up, and have no result or a stale one\n"
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,\n"
    "  kernel TEXT NOT NULL REFERENCES kernels (id),\n"
    "  device TEXT NOT NULL,\n"
    "  problem TEXT NOT NULL,\n"
    "  shape TEXT NOT NULL, -- one that was asked for, and has this key\n"
    "  stale INTEGER REFERENCES results (revision),\n"
    "  count INTEGER NOT NULL,\n"
    "  first_ms INTEGER NOT NULL,\n"
    "  last_ms INTEGER NOT NULL,\n"
    "  job TEXT REFERENCES jobs (id), -- the one that the daemon began for it\n"
    "  refusal TEXT, -- why it could begin none\n"
    "  UNIQUE (kernel, device, problem)\n"
    ") STRICT;\n"
    "CREATE INDEX misses_by_demand ON misses (count DESC, id);\n";

static const Migration steps[] = {
    {.oldest_version = 1, .script = version_1},
};

const Schema store_schema = {steps, COUNT_OF(steps)};

int schema_admits(const Schema *schema, int64_t application_id, int64_t oldest_version,
                  Diag *diag) {
    if (application_id != STORE_APPLICATION_ID)
        return diag_fail(diag, -EMEDIUMTYPE,
                         "it is not a tunerd store, but another program's SQLite database");
    if (oldest_version > schema->version)
        return diag_fail(diag, -EMEDIUMTYPE,
                         "it is too new: it needs a tunerd that knows store version %lld, and "
                         "tunerd " TUNERD_VERSION " knows version %d",
                         (long long)oldest_version, schema->version);
    return 0;
}

static int64_t admitted_version(const Schema *schema, Tx *tx) {
    int64_t application_id = sql_int(tx, "PRAGMA application_id", NULL, 0);
    int64_t oldest_version = sql_int(tx, "PRAGMA user_version", NULL, 0);
    if (application_id == 0 && sql_int(tx, "SELECT count(*) FROM sqlite_schema", NULL, 0) == 0)
        return 0;
    if (tx->error == 0)
        tx->error = schema_admits(schema, application_id, oldest_version, tx->diag);
    return sql_int(tx, "SELECT max(version) FROM migrations", NULL, 0);
}

int schema_apply(const Schema *schema, Connection *writer, Diag *diag) {
    Tx tx = tx_begin(writer, diag);
    for (int64_t version = admitted_version(schema, &tx); version < schema->version; version++) {
        const Migration *step = &schema->steps[version];
        CLEANUP(freep)
        char *marks = xformat("PRAGMA application_id = %d; PRAGMA user_version = %d",
                              STORE_APPLICATION_ID, step->oldest_version);
        sql_script(&tx, step->script);
        sql_script(&tx, marks);
        sql_run(&tx, "INSERT INTO migrations VALUES (?1, ?2, " SQL_NOW ")",
                ARGS(INT(version + 1), TEXT(TUNERD_VERSION)));
    }
    return tx_end(&tx);
}
