#include "store/postgres/postgres.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "store/postgres/server.h"
#include "store/postgres/values.h"

/* Bounds what libpq buffers of statements that nobody waits for. */
enum { MOST_UNANSWERED = 64 };

typedef struct Session {
    Connection connection;
    Wire wire;
    int n_portals; /* opened by this transaction */
} Session;

typedef struct Batch {
    Cursor cursor;
    PGresult *result;
    int row;
    int portal, size; /* 0 if `result` has all the rows */
} Batch;

static Server *server_of(const Connection *connection) {
    return (Server *)connection->database;
}

static Wire *wire_of(const Tx *tx) {
    return &((Session *)tx->connection)->wire;
}

static void disconnect(Connection *connection) {
    wire_done(&((Session *)connection)->wire);
    free(connection);
}

static int connect(Database *database, bool writes, Diag *diag, Connection **ret_connection) {
    Session *session = xmalloc(sizeof *session);
    *session = (Session){{database, writes}};
    int r = server_connect((Server *)database, &session->wire, diag);
    if (r < 0)
        disconnect(&session->connection);
    else
        *ret_connection = &session->connection;
    return r;
}

static bool is_alive(Connection *connection) {
    Wire *wire = &((Session *)connection)->wire;
    return wire->session && connection->idle_since_ns > server_of(connection)->silent_ns &&
           wire_is_alive(wire);
}

static int start(Database *database, Diag *diag) {
    return server_start_listening((Server *)database, diag);
}

static void free_server(Database *database) {
    Server *server = (Server *)database;
    server_stop_listening(server);
    database_done(database);
    free(server->url);
    free(server);
}

static void collect(Tx *tx, PGresult **ret_result) {
    tx->error = wire_collect(wire_of(tx), tx->diag, ret_result);
}

static void run(Tx *tx, const char *sql, const Arg *args, int *ret_changed) {
    PGresult *result = NULL;
    wire_send(wire_of(tx), sql, args);
    if (ret_changed || wire_of(tx)->unanswered >= MOST_UNANSWERED)
        collect(tx, &result);
    if (ret_changed && result)
        *ret_changed = (int)strtol(libpq.PQcmdTuples(result), NULL, 10);
    libpq.PQclear(result);
}

static void script(Tx *tx, const char *text) {
    wire_send_script(wire_of(tx), text);
    collect(tx, NULL);
}

static void begin(Tx *tx) {
    ((Session *)tx->connection)->n_portals = 0;
    wire_send(wire_of(tx),
              tx->connection->writes ? "BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE"
                                     : "BEGIN ISOLATION LEVEL REPEATABLE READ",
              NULL);
    if (server_of(tx->connection)->is_too_new)
        tx_fail(tx, -EAGAIN, "the store has become too new for this tunerd; try another node");
}

static void lock(Tx *tx, const char *name) {
    run(tx, "SELECT pg_advisory_xact_lock(hashtextextended('tunerd ' || ?1, 0))", ARGS(TEXT(name)),
        NULL);
}

static void prolong(Tx *tx) {
    wire_prolong(wire_of(tx));
}

static void announce(Tx *tx, const Change *change) {
    server_notify(server_of(tx->connection), wire_of(tx), change);
}

/* The end of a read cannot fail in a way that matters, so it is not waited for. */
static void end(Tx *tx) {
    Server *server = server_of(tx->connection);
    Wire *wire = wire_of(tx);
    if (!wire->is_broken)
        wire_send(wire, tx->error < 0 ? "ROLLBACK" : "COMMIT", NULL);
    if (tx->connection->writes && tx->error < 0) {
        CLEANUP(diag_done) Diag ignored = {0};
        wire_collect(wire, &ignored, NULL);
    } else if (tx->connection->writes) {
        collect(tx, NULL);
        if (tx->error == -EAGAIN && tx->changes.count > 0)
            server_doubt_commit(server);
    }
    wire_hasten(wire);
    if (wire->met_silence)
        server->silent_ns = clock_now_ns();
    if (wire->is_broken)
        wire_done(wire);
}

static void fetch(Tx *tx, Batch *batch) {
    if (batch->portal) {
        char sql[48];
        snprintf(sql, sizeof sql, "FETCH %d FROM c%d", batch->size, batch->portal);
        wire_send_once(wire_of(tx), sql, NULL);
    }
    libpq.PQclear(TAKE(batch->result));
    batch->row = -1;
    collect(tx, &batch->result);
}

static void query(Rows *rows, const char *sql, const Arg *args, int size) {
    Session *session = (Session *)rows->tx->connection;
    Batch *batch = xmalloc(sizeof *batch);
    *batch = (Batch){{&session->connection}, .portal = size ? ++session->n_portals : 0, size};
    rows->cursor = &batch->cursor;
    if (batch->portal) {
        CLEANUP(freep)
        char *text = xformat("DECLARE c%d NO SCROLL CURSOR FOR %s", batch->portal, sql);
        wire_send_once(&session->wire, text, args);
    } else {
        wire_send(&session->wire, sql, args);
    }
    fetch(rows->tx, batch);
}

static bool step(Rows *rows) {
    Batch *batch = (Batch *)rows->cursor;
    if (batch->portal && batch->row + 1 == batch->size)
        fetch(rows->tx, batch);
    if (rows->tx->error < 0 || batch->row + 1 == libpq.PQntuples(batch->result))
        return false;
    batch->row++;
    return true;
}

static Arg value(const Cursor *cursor, int column) {
    const Batch *batch = (const Batch *)cursor;
    return result_value(batch->result, batch->row, column);
}

static const char *column_name(const Cursor *cursor, int column) {
    return libpq.PQfname(((const Batch *)cursor)->result, column);
}

/* The portal goes with the transaction. */
static void close_cursor(Cursor *cursor) {
    libpq.PQclear(((Batch *)cursor)->result);
    free(cursor);
}

#define RELATIONS \
    "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = 'tunerd' "

/* Nodes that start together wait for the one that migrates, however large the tables. Its own waits
 * for tables stay short, since all other nodes queue behind those. */
static bool get_marks(Tx *tx, Marks *ret_marks) {
    prolong(tx);
    sql_run(tx, "SET LOCAL lock_timeout = 0", NULL);
    tx_lock(tx, "schema");
    sql_run(tx, "SET LOCAL lock_timeout = '6s'", NULL);
    *ret_marks = (Marks){0};
    if (sql_int(tx, "SELECT 1 " RELATIONS "AND relname = 'marks'", NULL, 0)) {
        *ret_marks = (Marks){sql_int(tx, "SELECT application_id FROM marks", NULL, 0),
                             sql_int(tx, "SELECT oldest_version FROM marks", NULL, 0)};
        return true;
    }
    if (sql_int(tx, "SELECT count(*) " RELATIONS, NULL, 0))
        return true;
    /* Whoever was given the schema needs no right to create one. */
    if (!sql_int(tx, "SELECT 1 FROM pg_namespace WHERE nspname = 'tunerd'", NULL, 0))
        sql_script(tx, "CREATE SCHEMA tunerd");
    sql_script(tx,
               "CREATE TABLE marks (application_id INTEGER PRIMARY KEY, oldest_version INTEGER)");
    return false;
}

static void set_marks(Tx *tx, Marks marks) {
    sql_run(tx, "DELETE FROM marks", NULL);
    sql_run(tx, "INSERT INTO marks VALUES (?1, ?2)",
            ARGS(INT(marks.application_id), INT(marks.oldest_version)));
    tx_announce(tx, CHANGE_ANYTHING, "", 0);
}

static json_t *list_tables(Tx *tx) {
    return sql_array(tx,
                     "SELECT relname::text " RELATIONS
                     "AND relkind = 'r' AND relname <> 'marks' ORDER BY c.oid",
                     NULL, read_first_text);
}

/* Moves the table's counter past its keys. Without statistics, the checks of the rows that refer to
 * it would keep the plans of an empty table, which may pick any index. */
static void settle(Tx *tx, const char *table) {
    json_auto_t *script =
        sql_document(tx,
                     "SELECT format('SELECT setval(pg_get_serial_sequence(%L, %L), max(%I)) FROM "
                     "%I', ?1, attname, attname, ?1) "
                     "FROM pg_attribute WHERE attrelid = ?1::regclass AND attidentity <> ''",
                     ARGS(TEXT(table)), read_first_text);
    if (script)
        sql_script(tx, json_string_value(script));
    sql_script(tx, arena_format(&tx->arena, "ANALYZE %s", table));
}

static const Driver driver = {
    .most_connections = {4, 4},
    .patience_seconds = 8,
    .start = start,
    .free = free_server,
    .connect = connect,
    .is_alive = is_alive,
    .disconnect = disconnect,
    .begin = begin,
    .lock = lock,
    .prolong = prolong,
    .announce = announce,
    .end = end,
    .script = script,
    .run = run,
    .query = query,
    .step = step,
    .value = value,
    .column_name = column_name,
    .close = close_cursor,
    .get_marks = get_marks,
    .set_marks = set_marks,
    .list_tables = list_tables,
    .settle = settle,
};

int postgres_open(const char *url, Diag *diag, Database **ret_database) {
    char *name = NULL;
    int r = libpq_load(diag) ?: wire_describe(url, diag, &name);
    if (r < 0)
        return r;
    Server *server = xmalloc(sizeof *server);
    *server = (Server){.url = xstrdup(url), .wake = -1};
    database_init(&server->database, &driver, name);
    *ret_database = &server->database;
    return 0;
}
