#include "store/postgres/server.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sodium/randombytes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/migrations.h"
#include "store/postgres/values.h"

/* A notification is "ORIGIN REVISION KIND SUBJECT", and the server takes under 8,000 bytes. */
enum { MOST_SUBJECT_BYTES = 2000 };
enum { RETRY_MS = 200, TRIM_MS = 10000 };

#define AS_NAME(id, name) [CHANGE_##id] = (name),
static const char *const kind_names[CHANGE_KIND_COUNT] = {CHANGE_KINDS(AS_NAME)};

static const Change anything = {CHANGE_ANYTHING, ""};

static int refuse_for_now(Diag *diag) {
    return diag_fail(diag, -EAGAIN, "the store's database cannot be reached; try again");
}

int server_connect(Server *server, Wire *wire, Diag *diag) {
    /* The first failure goes to whoever starts the daemon. Later, reasons are for the log alone. */
    if (server->wake < 0)
        return wire_open(wire, server->url, diag);
    int64_t retry_ns = server->retry_ns;
    if (retry_ns && (clock_now_ns() < retry_ns ||
                     !atomic_compare_exchange_strong(&server->retry_ns, &retry_ns, INT64_MAX)))
        return refuse_for_now(diag);

    int r = wire_open(wire, server->url, diag);
    bool was_away =
        atomic_exchange(&server->retry_ns, r < 0 ? clock_deadline_ns(RETRY_MS * 1e-3) : 0);
    if (r < 0 && !was_away)
        log_at(LOG_WARNING, "the store %s is away: %s", server->database.name, diag_message(diag));
    if (r == 0 && was_away)
        log_at(LOG_INFO, "the store %s is back", server->database.name);
    return r < 0 ? refuse_for_now(diag) : 0;
}

static void choose_origin(Server *server) {
    uint64_t origin;
    randombytes_buf(&origin, sizeof origin);
    server->origin = origin;
}

void server_notify(Server *server, Wire *wire, const Change *change) {
    if (!kind_names[change->kind])
        return;
    if (strlen(change->subject) > MOST_SUBJECT_BYTES)
        change = &anything;
    CLEANUP(freep)
    char *payload = xformat("%" PRIx64 " %" PRId64 " %s %s", (uint64_t)server->origin,
                            change->revision, kind_names[change->kind], change->subject);
    wire_send(wire, "SELECT pg_notify('tunerd', ?1)", ARGS(TEXT(payload)));
}

/* Its notifications, if they are still to come, will count as another node's. The observers are
 * told once the server answers again: until then, what they remember is all that there is. */
void server_doubt_commit(Server *server) {
    choose_origin(server);
    if (server->wake >= 0)
        eventfd_write(server->wake, 1);
}

static bool parse_notification(const Server *server, const char *payload, Change *ret_change) {
    char *at;
    if (strtoull(payload, &at, 16) == server->origin)
        return false;
    int64_t revision = strtoll(at, &at, 10);
    at += *at == ' ';
    for (ChangeKind kind = 0; kind < CHANGE_KIND_COUNT; kind++) {
        const char *name = kind_names[kind];
        if (name && starts_with(at, name) && at[strlen(name)] == ' ') {
            *ret_change = (Change){kind, at + strlen(name) + 1, revision};
            return true;
        }
    }
    return false;
}

/* What was admitted at the start may have been migrated since. */
static int check_version(Server *server, Diag *diag) {
    PGresult *marks;
    wire_send(&server->listening, "SELECT max(application_id), max(oldest_version) FROM marks",
              NULL);
    int r = wire_collect(&server->listening, diag, &marks);
    if (r < 0)
        return r;
    bool is_too_new = schema_admits(&store_schema, result_value(marks, 0, 0).number,
                                    result_value(marks, 0, 1).number, diag) < 0;
    libpq.PQclear(marks);
    if (!atomic_exchange(&server->is_too_new, is_too_new) && is_too_new)
        log_at(LOG_ERROR, "cannot use the store %s any more: %s", server->database.name,
               diag_message(diag));
    return 0;
}

static int subscribe(Server *server, Diag *diag) {
    wire_done(&server->listening);
    int r = server_connect(server, &server->listening, diag);
    if (r < 0)
        return r;
    wire_send_once(&server->listening, "LISTEN tunerd", NULL);
    return check_version(server, diag);
}

/* False once the connection is lost. */
static bool pass_on_notifications(Server *server, Diag *diag) {
    bool is_alive = wire_is_alive(&server->listening);
    for (PGnotify *notification; (notification = libpq.PQnotifies(server->listening.session));) {
        Change change;
        if (parse_notification(server, notification->extra, &change)) {
            if (change.kind == CHANGE_ANYTHING && check_version(server, diag) < 0)
                is_alive = false;
            database_tell_observers(&server->database, &change);
        }
        libpq.PQfreemem(notification);
    }
    return is_alive;
}

/* It asks nothing while all is quiet: the kernel's keepalives find a server that was cut off. */
static void *listen_for_changes(void *argument) {
    Server *server = argument;
    struct pollfd waits[2] = {{server->wake, POLLIN}, {-1, POLLIN}};
    for (bool is_listening = true; !server->is_stopping;) {
        CLEANUP(diag_done) Diag diag = {0};
        if (waits[0].revents && eventfd_read(server->wake, &(eventfd_t){0}) == 0)
            is_listening = false;
        if (!is_listening && subscribe(server, &diag) == 0) {
            is_listening = true;
            database_tell_observers(&server->database, &anything);
        }
        if (is_listening && !pass_on_notifications(server, &diag)) {
            is_listening = false;
            server->silent_ns = clock_now_ns();
        }
        database_trim(&server->database, TRIM_MS * 1e-3);
        waits[1].fd = is_listening ? libpq.PQsocket(server->listening.session) : -1;
        /* Unevenly, so that a fleet does not come back all at once. */
        poll(waits, 2, is_listening ? TRIM_MS : RETRY_MS + (int)randombytes_uniform(RETRY_MS));
    }
    return NULL;
}

int server_start_listening(Server *server, Diag *diag) {
    choose_origin(server);
    int r = subscribe(server, diag);
    if (r < 0)
        return r;
    server->wake = eventfd(0, EFD_CLOEXEC);
    r = server->wake < 0 ? errno
                         : pthread_create(&server->listener, NULL, listen_for_changes, server);
    if (r == 0) {
        pthread_setname_np(server->listener, "changes");
        return 0;
    }
    closep(&server->wake);
    server->wake = -1;
    return diag_fail(diag, -r, "cannot start a thread: %s", strerror(r));
}

void server_stop_listening(Server *server) {
    if (server->wake >= 0) {
        server->is_stopping = true;
        eventfd_write(server->wake, 1);
        pthread_join(server->listener, NULL);
        close(server->wake);
    }
    wire_done(&server->listening);
}
