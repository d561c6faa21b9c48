#include "daemon/access/gate.h"

#include "daemon/access/patrol.h"
#include "daemon/origin.h"
#include "daemon/routes/routes.h"

int gate_admit(Exchange *exchange) {
    const Service *service = exchange->service;
    const Route *route = exchange->route;
    Caller *caller = &exchange->caller;
    Diag *diag = &exchange->diag;
    bool is_open = keyring_is_open(service->keyring);
    if (!is_open && route && route->role == ROLE_NONE)
        return 0;
    /* A browser never adds a bearer token by itself, so only an open daemon has pages to fear. */
    int r = is_open ? origin_check(exchange_header(exchange, "Host"),
                                   exchange_header(exchange, "Origin"), service->tls != NULL,
                                   service->on_unix_socket, diag)
                    : 0;
    if (r < 0 || (r = keyring_identify(service->keyring, exchange_header(exchange, "Authorization"),
                                       diag, caller)) < 0)
        return r;
    visit_welcome(visit_of(exchange->connection));
    if (!route || caller->role >= route->role)
        return 0;
    return caller_require(caller, route->role,
                          arena_format(&exchange->arena, "%s %s", route->method, route->path),
                          diag);
}

int gate_run_handler(Exchange *exchange) {
    return exchange->route->handler(exchange);
}
