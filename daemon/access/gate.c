#include "daemon/access/gate.h"

#include <errno.h>
#include <netdb.h>

#include "base/json.h"
#include "base/log.h"
#include "daemon/access/patrol.h"
#include "daemon/origin.h"
#include "daemon/routes/routes.h"
#include "store/tokens.h"

static const char *action_of(Exchange *exchange) {
    return arena_format(&exchange->arena, "%s %s", exchange->route->method, exchange->route->path);
}

/* A browser never adds a bearer token by itself, so only an open daemon has pages to fear. */
static int refuse_pages(Exchange *exchange) {
    const Service *service = exchange->service;
    return origin_check(exchange_header(exchange, "Host"), exchange_header(exchange, "Origin"),
                        service->tls != NULL, service->on_unix_socket, &exchange->diag);
}

static int switch_project(Exchange *exchange, const char *name) {
    Caller *caller = &exchange->caller;
    const char *project;
    int r = project_name_read(&exchange->arena, name, &exchange->diag, &project);
    if (r < 0 || streq(project, caller->project) ||
        (r = caller_require(caller, ROLE_ADMIN, "acting for another project", &exchange->diag)) < 0)
        return r;
    caller->store = store_view(caller->store, project, store_allowance(caller->store));
    caller->project = store_project(caller->store);
    return 0;
}

int gate_admit(Exchange *exchange) {
    Keyring *keyring = exchange->service->keyring;
    const Route *route = exchange->route;
    Caller *caller = &exchange->caller;
    bool is_open = keyring_is_open(keyring);
    if (!is_open && route && route->role == ROLE_NONE)
        return 0;
    int r = is_open ? refuse_pages(exchange) : 0;
    if (r < 0 || (r = keyring_identify(keyring, exchange_header(exchange, "Authorization"),
                                       &exchange->diag, caller)) < 0)
        return r;
    visit_welcome(visit_of(exchange->connection));
    if (route && caller->role < route->role)
        return caller_require(caller, route->role, action_of(exchange), &exchange->diag);
    const char *project = exchange_header(exchange, "Tunerd-Project");
    return project && *project ? switch_project(exchange, project) : 0;
}

/* The time is spent whether or not the handler succeeds. */
static int run_on_device(Exchange *exchange) {
    Store *store = exchange->caller.store;
    int r = store_check_device_time(store, &exchange->diag);
    if (r < 0)
        return r;
    meter_start(&exchange->meter, store, NULL);
    r = exchange->route->handler(exchange);
    if (r == -ECANCELED && exchange->meter.is_spent)
        r = diag_fail(&exchange->diag, -ETIME, "it has used up today's quota of device-seconds");
    meter_charge(&exchange->meter);
    return r;
}

static const char *peer_of(Exchange *exchange) {
    SocketAddress address;
    socklen_t length = sizeof address;
    char host[NI_MAXHOST];
    if (exchange->service->on_unix_socket)
        return "unix";
    if (getpeername(exchange->socket, &address.any, &length) < 0 ||
        getnameinfo(&address.any, length, host, sizeof host, NULL, 0, NI_NUMERICHOST) != 0)
        return "unknown";
    return arena_strdup(&exchange->arena, host);
}

/* The change is made by now, so an entry that the store refuses goes to the log instead. */
static void record_deed(Exchange *exchange, const char *address) {
    const Caller *caller = &exchange->caller;
    json_auto_t *subject = json_text(exchange->id), *detail = json_text(exchange->audit_detail);
    Deed deed = {caller->token,
                 caller->name,
                 caller->project,
                 address,
                 action_of(exchange),
                 json_string_value(subject),
                 json_string_value(detail)};
    CLEANUP(diag_done) Diag diag = {0};
    if (store_add_deed(caller->store, &deed, &diag) < 0)
        log_at(LOG_ERROR, "missing from the audit trail: %s %s by the token %s of %s, from %s: %s",
               deed.action, deed.subject ? deed.subject : "", deed.token, deed.project, address,
               diag_message(&diag));
}

int gate_run_handler(Exchange *exchange) {
    const Route *route = exchange->route;
    bool only_reads = route->role <= ROLE_READ || route->lane == LANE_HTTP;
    if (only_reads || !*exchange->caller.token)
        return route->handler(exchange);
    const char *address = peer_of(exchange);
    bool had_subject = exchange->id != NULL;
    int r = route->lane == LANE_RUN ? run_on_device(exchange) : route->handler(exchange);
    /* A handler names its subject as it acts. Code that crashed has run all the same, and of the
     * jobs for all devices some may be queued before one is refused. */
    bool has_acted =
        (r == 0 && exchange->status < MHD_HTTP_BAD_REQUEST) || (!had_subject && exchange->id);
    if (has_acted && !exchange->is_routine)
        record_deed(exchange, address);
    return r;
}
