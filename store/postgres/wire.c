#include "store/postgres/wire.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "store/postgres/dialect.h"
#include "store/postgres/values.h"

enum { MOST_PREPARED = 256, OLDEST_SERVER = 120000, BINARY = 1 };

/* The deadlines nest. A node that freezes inside a transaction is thrown out before those who wait
 * for its locks give up; they give up before their statements do; and the server has said so before
 * we take it for gone. */
static const double usual_seconds = 12, prolonged_seconds = 3610;
#define USUAL_DEADLINES                                                       \
    "('idle_in_transaction_session_timeout', '4s'), ('lock_timeout', '6s'), " \
    "('statement_timeout', '10s')"
#define PROLONGED_DEADLINES \
    "('idle_in_transaction_session_timeout', '60s'), ('statement_timeout', '1h')"

static const char set_up_session[] =
    "SELECT set_config(name, value, false) FROM (VALUES " USUAL_DEADLINES ", "
    "('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '3'), "
    "('tcp_keepalives_count', '3'), ('tcp_user_timeout', '20000'), ('search_path', 'tunerd'), "
    /* Should a BEGIN fail, what was sent behind it must not take effect on its own. */
    "('default_transaction_read_only', 'on'), "
    "('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')), "
    /* Every query has its index. A plan made while a table was small must not scan it for ever. */
    "('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('jit', 'off')"
    ") AS settings (name, value)";

static int lose(Wire *wire, Diag *diag) {
    wire->is_broken = true;
    return diag_fail(diag, -EAGAIN, "the store's database %s; try again",
                     wire->met_silence ? "does not answer" : "has gone away");
}

/* The codes are from "PostgreSQL Error Codes" in its manual. */
static int explain(Wire *wire, const PGresult *result, Diag *diag) {
    const char *code = libpq.PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = libpq.PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!code || !message || starts_with(code, "08"))
        return lose(wire, diag);
    wire->is_broken = true;
    if (streq(code, "53100"))
        return diag_fail(diag, -EDQUOT, "the disk that holds the store is full");
    if (streq(code, "55P03"))
        return diag_fail(diag, -EAGAIN, "the store is locked by another program; try again");
    if (starts_with(code, "40") || starts_with(code, "53") || starts_with(code, "57") ||
        streq(code, "25P03") || streq(code, "25006") || streq(code, "0A000"))
        return diag_fail(diag, -EAGAIN, "the store's database says: %s; try again", message);
    return diag_fail(diag, -EIO, "the store failed: %s", message);
}

/* Moves bytes both ways, so that neither side waits for the other with a full buffer. */
static bool await_result(Wire *wire, int64_t deadline_ns) {
    while (libpq.PQisBusy(wire->session)) {
        int unsent = libpq.PQflush(wire->session);
        if (unsent < 0)
            return false;
        /* Flushing may have read the answer. */
        if (!libpq.PQisBusy(wire->session))
            break;
        int64_t left_ms = (deadline_ns - clock_now_ns()) / 1000000;
        struct pollfd socket = {libpq.PQsocket(wire->session), unsent ? POLLIN | POLLOUT : POLLIN};
        wire->met_silence = poll(&socket, 1, left_ms > 0 ? (int)left_ms : 0) == 0;
        if (wire->met_silence || !libpq.PQconsumeInput(wire->session))
            return false;
    }
    return libpq.PQstatus(wire->session) == CONNECTION_OK;
}

int wire_collect(Wire *wire, Diag *diag, PGresult **ret_result) {
    int64_t deadline_ns = clock_deadline_ns(wire->patience_seconds);
    PGresult *last = NULL;
    int r = wire->is_broken ? lose(wire, diag) : 0;
    while (r == 0 && wire->unanswered > 0) {
        if (!await_result(wire, deadline_ns)) {
            r = lose(wire, diag);
            break;
        }
        /* NULL stands between the results of two commands. */
        PGresult *result = libpq.PQgetResult(wire->session);
        if (!result)
            continue;
        ExecStatusType status = libpq.PQresultStatus(result);
        if (status == PGRES_PIPELINE_SYNC) {
            wire->unanswered--;
        } else if (status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK) {
            libpq.PQclear(last);
            last = TAKE(result);
        } else if (status != PGRES_EMPTY_QUERY) {
            r = explain(wire, result, diag);
        }
        libpq.PQclear(result);
    }
    if (r == 0 && ret_result)
        *ret_result = TAKE(last);
    libpq.PQclear(last);
    return r;
}

/* Each statement ends with a Sync, since only after one does the server count a client as idle. */
static void end_statement(Wire *wire, bool is_sent) {
    wire->is_broken |= !is_sent || !libpq.PQpipelineSync(wire->session);
    wire->unanswered++;
}

static void send_translated(Wire *wire, const Text *sql, const Parameters *p) {
    end_statement(wire, libpq.PQsendQueryParams(wire->session, text_string(sql), p->count, p->types,
                                                p->values, p->lengths, p->formats, BINARY));
}

void wire_send_once(Wire *wire, const char *sql, const Arg *args) {
    CLEANUP(parameters_done) Parameters parameters = {0};
    CLEANUP(text_done) Text translated = {0};
    parameters_init(&parameters, args);
    dialect_translate(sql, &translated);
    send_translated(wire, &translated, &parameters);
}

void wire_send_script(Wire *wire, const char *script) {
    while (*script) {
        CLEANUP(text_done) Text translated = {0};
        script = dialect_translate_first(script, &translated);
        send_translated(wire, &translated, &(Parameters){0});
    }
}

void wire_send(Wire *wire, const char *sql, const Arg *args) {
    CLEANUP(text_done) Text key = {0};
    for (const Arg *arg = args; arg && arg->kind != ARG_END; arg++)
        text_append(&key, &(char){(char)('0' + arg->kind)}, 1);
    text_puts(&key, sql);
    int64_t next = (int64_t)json_object_size(wire->prepared);
    int64_t number = json_get_int(wire->prepared, key.data, next);
    if (number == MOST_PREPARED) {
        wire_send_once(wire, sql, args);
        return;
    }

    CLEANUP(parameters_done) Parameters p = {0};
    parameters_init(&p, args);
    char name[24];
    snprintf(name, sizeof name, "s%d", (int)number);
    if (number == next) {
        CLEANUP(text_done) Text translated = {0};
        dialect_translate(sql, &translated);
        wire->is_broken |=
            !libpq.PQsendPrepare(wire->session, name, text_string(&translated), p.count, p.types);
        json_object_set_new(wire->prepared, key.data, json_integer(number));
    }
    end_statement(wire, libpq.PQsendQueryPrepared(wire->session, name, p.count, p.values, p.lengths,
                                                  p.formats, BINARY));
}

void wire_prolong(Wire *wire) {
    wire->patience_seconds = prolonged_seconds;
    wire_send_once(wire,
                   "SELECT set_config(name, value, true) "
                   "FROM (VALUES " PROLONGED_DEADLINES ") AS settings (name, value)",
                   NULL);
}

void wire_hasten(Wire *wire) {
    wire->patience_seconds = usual_seconds;
}

bool wire_is_alive(Wire *wire) {
    struct pollfd socket = {libpq.PQsocket(wire->session), POLLIN};
    while (!wire->is_broken && poll(&socket, 1, 0) > 0)
        wire->is_broken = !libpq.PQconsumeInput(wire->session);
    return !wire->is_broken;
}

static void ignore_notice(void *context, const char *message) {
    (void)context;
    (void)message;
}

static int check_server(const PGconn *session, Diag *diag) {
    if (libpq.PQstatus(session) != CONNECTION_OK) {
        const char *message = libpq.PQerrorMessage(session);
        return diag_fail(diag, -EAGAIN, "%.*s", (int)strcspn(message, "\n"), message);
    }
    if (libpq.PQserverVersion(session) < OLDEST_SERVER)
        return diag_fail(diag, -ENOTSUP, "the server is older than PostgreSQL %d",
                         OLDEST_SERVER / 10000);
    const char *encoding = libpq.PQparameterStatus(session, "server_encoding");
    if (encoding && !streq(encoding, "UTF8") && !streq(encoding, "SQL_ASCII"))
        return diag_fail(diag, -ENOTSUP, "the database's encoding is %s, and must be UTF8",
                         encoding);
    return 0;
}

int wire_open(Wire *wire, const char *url, Diag *diag) {
    /* The URL overrides those before it. */
    const char *const options[][2] = {
        {"connect_timeout", "4"},
        {"keepalives_idle", "5"},
        {"keepalives_interval", "2"},
        {"keepalives_count", "3"},
        {"tcp_user_timeout", "11000"},
        {"target_session_attrs", "read-write"},
        {"fallback_application_name", "tunerd"},
        {"dbname", url},
        {"client_encoding", "UTF8"},
        {NULL, NULL},
    };
    const char *keywords[COUNT_OF(options)], *values[COUNT_OF(options)];
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        keywords[i] = options[i][0];
        values[i] = options[i][1];
    }
    *wire = (Wire){libpq.PQconnectdbParams(keywords, values, true), json_object()};
    int r = check_server(wire->session, diag);
    if (r < 0)
        return r;
    libpq.PQsetNoticeProcessor(wire->session, ignore_notice, NULL);
    wire->is_broken = libpq.PQsetnonblocking(wire->session, true) != 0 ||
                      !libpq.PQenterPipelineMode(wire->session);
    wire_hasten(wire);
    wire_send_once(wire, set_up_session, NULL);
    return wire_collect(wire, diag, NULL);
}

void wire_done(Wire *wire) {
    if (wire->session)
        libpq.PQfinish(wire->session);
    json_decref(wire->prepared);
    *wire = (Wire){0};
}
