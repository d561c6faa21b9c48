/* Whoever waits for rows takes them in this order: nodes, jobs, idlers, the ledger. */
#include "store/nodes.h"

#include <errno.h>

#include "base/json.h"
#include "store/internal.h"
#include "store/migrations.h"

const char fleet_tables[] =
    "CREATE TABLE nodes (\n"
    "  sequence INTEGER PRIMARY KEY AUTOINCREMENT,\n"
    "  id TEXT NOT NULL UNIQUE,\n"
    "  name TEXT NOT NULL,\n"
    "  address TEXT NOT NULL,\n"
    "  version TEXT NOT NULL,\n"
    "  lost INTEGER NOT NULL,\n"
    "  started_ms INTEGER NOT NULL,\n"
    "  seen_ms INTEGER NOT NULL,\n"
    "  expires_ms INTEGER NOT NULL\n"
    ") STRICT;\n"
    "CREATE INDEX nodes_by_name ON nodes (name);\n"
    "CREATE INDEX nodes_by_expiry ON nodes (lost, expires_ms);\n"
    "CREATE TABLE devices (\n"
    "  sequence INTEGER PRIMARY KEY AUTOINCREMENT,\n"
    "  node TEXT NOT NULL REFERENCES nodes (id) ON DELETE CASCADE,\n"
    "  holder TEXT NOT NULL,\n"
    "  class TEXT NOT NULL,\n"
    "  setup TEXT NOT NULL,\n"
    "  in_service INTEGER NOT NULL,\n"
    "  status TEXT NOT NULL,\n"
    "  document TEXT NOT NULL\n"
    ") STRICT;\n"
    "CREATE INDEX devices_by_node ON devices (node);\n"
    "CREATE INDEX devices_by_holder ON devices (holder);\n"
    "CREATE INDEX devices_by_model ON devices (class, setup);\n"
    "CREATE TABLE models (\n"
    "  class TEXT NOT NULL,\n"
    "  setup TEXT NOT NULL,\n"
    "  supply INTEGER NOT NULL, -- 0 if no live node has one, 1 if all those are drained, else 2\n"
    "  document TEXT NOT NULL, -- of the device that brought it\n"
    "  PRIMARY KEY (class, setup)\n"
    ") STRICT;\n"
    "CREATE TABLE idlers ( -- devices that wait to be called\n"
    "  holder TEXT PRIMARY KEY,\n"
    "  class TEXT NOT NULL,\n"
    "  since_ms INTEGER NOT NULL\n"
    ") STRICT;\n"
    "CREATE INDEX idlers_by_class ON idlers (class, since_ms, holder);\n"
    "CREATE INDEX jobs_by_holder ON jobs (holder) WHERE state = 'running';\n";

#define LIVE_DEVICES "FROM devices d JOIN nodes n ON n.id = node WHERE lost = 0 "
#define IS_DRAINED "EXISTS (SELECT 1 FROM drains WHERE holder = d.holder)"

/* Idlers. */

/* The one that has waited least, so that the others stay idle long enough to be given back. */
void idler_call(Tx *tx, const char *class_slug) {
    json_auto_t *holder = sql_document(
        tx,
        "DELETE FROM idlers WHERE holder = (SELECT holder FROM idlers WHERE class = ?1 "
        "ORDER BY since_ms DESC, holder DESC LIMIT 1" SQL_SKIP_LOCKED ") RETURNING holder",
        ARGS(TEXT(class_slug)), read_first_text);
    tx_announce(tx, CHANGE_CALLED, holder ? json_string_value(holder) : class_slug, 0);
}

void idler_drop(Tx *tx, const char *holder) {
    sql_run(tx, "DELETE FROM idlers WHERE holder = ?1", ARGS(TEXT(holder)));
}

int store_list_as_idle(Store *store, const Taker *taker, Diag *diag) {
    const int64_t ages_ms = 1LL << 40;
    Tx tx = tx_begin(&store->row_writer, diag);
    sql_run(
        &tx,
        "INSERT INTO idlers (holder, class, since_ms) VALUES (?1, ?2, " SQL_NOW " - ?3) "
        "ON CONFLICT (holder) DO UPDATE SET class = ?2",
        ARGS(TEXT(taker->holder), TEXT(taker->device), INT(taker->leaves_foreign ? ages_ms : 0)));
    return tx_end(&tx);
}

/* Models. */

#define OF_MODEL LIVE_DEVICES "AND class = models.class AND setup = models.setup "
#define SUPPLY                                                               \
    "CASE WHEN EXISTS (SELECT 1 " OF_MODEL "AND NOT " IS_DRAINED ") THEN 2 " \
    "WHEN EXISTS (SELECT 1 " OF_MODEL ") THEN 1 ELSE 0 END"

/* Ends each TX_WRITE that changes nodes or drains. A new model starts as absent, so it counts. */
static void settle_models(Tx *tx) {
    if (!sql_count(tx, "UPDATE models SET supply = " SUPPLY " WHERE supply != " SUPPLY, NULL))
        return;
    sql_run(tx,
            "DELETE FROM models WHERE supply = 0 "
            "AND class IN (SELECT class FROM models WHERE supply > 0)",
            NULL);
    tx_announce(tx, CHANGE_NODES, "", 0);
}

static json_t *read_model(const Rows *rows) {
    return json_pack("{s:o, s:I}", "device", row_json(rows, 0), "supply",
                     (json_int_t)row_int(rows, 1));
}

int store_get_models(Store *store, Diag *diag, json_t **ret_models) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *models = sql_array(&tx, "SELECT document, supply FROM models ORDER BY class, setup",
                               NULL, read_model);
    return tx_end_with(&tx, models, ret_models);
}

/* Coming and going. */

static json_t *read_pair(const Rows *rows) {
    return json_pack("[s, s]", row_text(rows, 0), row_text(rows, 1));
}

static const char *text_at(const json_t *pairs, size_t row, size_t column) {
    return json_string_value(json_array_get(json_array_get(pairs, row), column));
}

/* Each of these [holder, class] may have had a job, or a call to one: another is called instead. */
static void replace_holders(Tx *tx, const json_t *pairs) {
    for (size_t i = 0; i < json_array_size(pairs); i++)
        idler_drop(tx, text_at(pairs, i, 0));
    for (size_t i = 0; i < json_array_size(pairs); i++)
        if (queue_has_job(tx, text_at(pairs, i, 1)))
            idler_call(tx, text_at(pairs, i, 1));
}

/* Takes the nodes [id, name] out of the fleet. */
static void dismiss(Tx *tx, const json_t *nodes) {
    json_auto_t *holders = json_array();
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const char *id = text_at(nodes, i, 0);
        sql_run(tx, "UPDATE nodes SET lost = 1 WHERE id = ?1", ARGS(TEXT(id)));
        json_auto_t *own = sql_array(tx, "SELECT holder, class FROM devices WHERE node = ?1",
                                     ARGS(TEXT(id)), read_pair);
        json_array_extend(holders, own);
    }
    for (size_t i = 0; i < json_array_size(holders); i++)
        leases_void_held(tx, text_at(holders, i, 0));
    replace_holders(tx, holders);
}

#define SILENT_NODES "FROM nodes WHERE lost = 0 AND expires_ms < " SQL_NOW
/* A lost node stays on view for an hour. */
#define FORGOTTEN_NODES "FROM nodes WHERE lost = 1 AND expires_ms < " SQL_NOW " - 3600000"

static json_t *dismiss_silent(Tx *tx) {
    json_t *nodes = sql_array(tx, "SELECT id, name " SILENT_NODES SQL_SKIP_LOCKED, NULL, read_pair);
    dismiss(tx, nodes);
    sql_run(tx, "DELETE " FORGOTTEN_NODES, NULL);
    return nodes;
}

int store_dismiss_silent(Store *store, Diag *diag, json_t **ret_names) {
    Tx tx = tx_begin(&store->writer, diag);
    json_auto_t *nodes = dismiss_silent(&tx);
    json_t *names = json_array();
    for (size_t i = 0; i < json_array_size(nodes); i++)
        json_array_append_new(names, json_string(text_at(nodes, i, 1)));
    settle_models(&tx);
    return tx_end_with(&tx, names, ret_names);
}

/* Removes the node with that id, and those with that name unless it is NULL. */
static void remove_nodes(Tx *tx, const char *id, const char *name) {
    json_auto_t *live = sql_array(
        tx, "SELECT id, name FROM nodes WHERE (id = ?1 OR name = ?2) AND lost = 0" SQL_FOR_UPDATE,
        ARGS(TEXT(id), TEXT(name)), read_pair);
    dismiss(tx, live);
    sql_run(tx, "DELETE FROM nodes WHERE id = ?1 OR name = ?2", ARGS(TEXT(id), TEXT(name)));
}

static bool is_in_service(const DeviceRecord *device) {
    return !streq(json_get_string(device->status, "state", ""), "out_of_service");
}

static void add_device(Tx *tx, const char *node, const DeviceRecord *device) {
    sql_run(tx,
            "INSERT INTO devices (class, setup, document, node, holder, in_service, status) "
            "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
            ARGS(TEXT(device->class_slug), TEXT(device->setup), JSON(device->document), TEXT(node),
                 TEXT(device->holder), INT(is_in_service(device)), JSON(device->status)));
    sql_run(tx,
            "INSERT INTO models (class, setup, document, supply) VALUES (?1, ?2, ?3, 0) "
            "ON CONFLICT (class, setup) DO UPDATE SET document = ?3 WHERE models.supply = 0",
            ARGS(TEXT(device->class_slug), TEXT(device->setup), JSON(device->document)));
}

int store_join(Store *store, const NodeRecord *node, bool is_new, Diag *diag) {
    Tx tx = tx_begin(&store->writer, diag);
    /* There may have been nobody left to notice the last ones go. */
    if (is_new)
        json_decref(dismiss_silent(&tx));
    remove_nodes(&tx, node->id, is_new ? node->name : NULL);
    sql_run(&tx,
            "INSERT INTO nodes (id, name, address, version, lost, started_ms, seen_ms, expires_ms) "
            "VALUES (?1, ?2, ?3, ?4, 0, " SQL_NOW ", " SQL_NOW ", ?5 + " SQL_NOW ")",
            ARGS(TEXT(node->id), TEXT(node->name), TEXT(node->address), TEXT(TUNERD_VERSION),
                 INT(node->lease_seconds * 1000)));
    for (int i = 0; i < node->device_count; i++)
        add_device(&tx, node->id, &node->devices[i]);
    settle_models(&tx);
    return tx_end(&tx);
}

int store_leave(Store *store, const NodeRecord *node, Diag *diag) {
    Tx tx = tx_begin(&store->writer, diag);
    remove_nodes(&tx, node->id, NULL);
    settle_models(&tx);
    return tx_end(&tx);
}

int store_beat(Store *store, const NodeRecord *node, Diag *diag, bool *ret_sees_silence) {
    Tx tx = tx_begin(&store->row_writer, diag);
    int64_t silent = sql_int(&tx,
                             "UPDATE nodes SET seen_ms = " SQL_NOW ", expires_ms = ?2 + " SQL_NOW
                             " WHERE id = ?1 AND lost = 0 "
                             "RETURNING EXISTS (SELECT 1 " SILENT_NODES " AND id != ?1) "
                             "OR EXISTS (SELECT 1 " FORGOTTEN_NODES ")",
                             ARGS(TEXT(node->id), INT(node->lease_seconds * 1000)), -1);
    if (silent < 0)
        tx_fail(&tx, -ESTALE, "this node was taken for lost, or another has taken its name");
    int r = tx_end(&tx);
    if (r == 0)
        *ret_sees_silence = silent;
    return r;
}

int store_put_status(Store *store, const DeviceRecord *device, Diag *diag) {
    Tx tx = tx_begin(&store->row_writer, diag);
    sql_run(&tx, "UPDATE devices SET in_service = ?2, status = ?3 WHERE holder = ?1",
            ARGS(TEXT(device->holder), INT(is_in_service(device)), JSON(device->status)));
    if (!is_in_service(device))
        idler_drop(&tx, device->holder);
    return tx_end(&tx);
}

/* Drains. */

int store_set_drained(Store *store, const char *holder, bool is_drained, Diag *diag) {
    Tx tx = tx_begin(&store->writer, diag);
    sql_run(&tx,
            is_drained ? "INSERT INTO drains (holder) VALUES (?1) ON CONFLICT DO NOTHING"
                       : "DELETE FROM drains WHERE holder = ?1",
            ARGS(TEXT(holder)));
    tx_announce(&tx, CHANGE_DRAINED, holder, 0);
    json_auto_t *pairs = sql_array(&tx, "SELECT holder, class FROM devices WHERE holder = ?1",
                                   ARGS(TEXT(holder)), read_pair);
    if (is_drained)
        replace_holders(&tx, pairs);
    settle_models(&tx);
    return tx_end(&tx);
}

int store_get_drained(Store *store, const char *holder, Diag *diag, bool *ret_is_drained) {
    Tx tx = tx_begin(&store->reader, diag);
    bool is_drained = sql_int(&tx, "SELECT 1 FROM drains WHERE holder = ?1", ARGS(TEXT(holder)), 0);
    int r = tx_end(&tx);
    if (r == 0)
        *ret_is_drained = is_drained;
    return r;
}

/* Lists. */

static json_t *read_node(const Rows *rows) {
    return json_pack("{s:s, s:s, s:s, s:s, s:b, s:I, s:o, s:o}", "id", row_text(rows, 1), "name",
                     row_text(rows, 2), "address", row_text(rows, 3), "version", row_text(rows, 4),
                     "lost", row_int(rows, 5) != 0, "devices", (json_int_t)row_int(rows, 6),
                     "started_at", row_time(rows, 7), "seen_at", row_time(rows, 8));
}

int store_list_nodes(Store *store, Page page, Diag *diag, json_t **ret_list) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *list = sql_page(&tx,
                            "SELECT sequence, id, name, address, version, lost, "
                            "(SELECT count(*) FROM devices WHERE node = nodes.id), started_ms, "
                            "seen_ms FROM nodes WHERE sequence > ?1 ORDER BY sequence",
                            ARGS(INT(page.after)), page.limit, read_node);
    return tx_end_with(&tx, list, ret_list);
}

#define SELECT_DEVICES                                                          \
    "SELECT d.sequence, document, status, holder, name, lost, " IS_DRAINED ", " \
    "(SELECT max(id) FROM jobs WHERE holder = d.holder AND state = 'running') " \
    "FROM devices d JOIN nodes n ON n.id = node "

static json_t *read_device(const Rows *rows) {
    json_t *device = row_json(rows, 1);
    json_object_update_new(device, row_json(rows, 2));
    json_object_update_new(device,
                           json_pack("{s:s, s:s, s:b, s:b, s:s?}", "holder", row_text(rows, 3),
                                     "node", row_text(rows, 4), "lost", row_int(rows, 5) != 0,
                                     "drained", row_int(rows, 6) != 0, "job", row_text(rows, 7)));
    return device;
}

int store_list_devices(Store *store, const char *except, Page page, Diag *diag, json_t **ret_list) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *list =
        sql_page(&tx, SELECT_DEVICES "WHERE d.sequence > ?1 AND node != ?2 ORDER BY d.sequence",
                 ARGS(INT(page.after), TEXT(except)), page.limit, read_device);
    return tx_end_with(&tx, list, ret_list);
}

int store_get_device(Store *store, const char *holder, Diag *diag, json_t **ret_device) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *device =
        sql_document(&tx, SELECT_DEVICES "WHERE holder = ?1 ORDER BY lost, d.sequence LIMIT 1",
                     ARGS(TEXT(holder)), read_device);
    if (!device)
        tx_fail(&tx, -ENOENT, "no node has a device %.200s", holder);
    return tx_end_with(&tx, device, ret_device);
}

int store_find_relief(Store *store, const char *class_slug, const char *except_name, int most,
                      Diag *diag, json_t **ret_names) {
    Tx tx = tx_begin(&store->reader, diag);
    json_t *names =
        sql_array(&tx,
                  "SELECT DISTINCT name " LIVE_DEVICES "AND class = ?1 AND name != ?2 "
                  "AND in_service = 1 AND NOT " IS_DRAINED " ORDER BY name LIMIT ?3",
                  ARGS(TEXT(class_slug), TEXT(except_name), INT(most)), read_first_text);
    return tx_end_with(&tx, names, ret_names);
}
