#include "daemon/http.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/log.h"
#include "daemon/access/gate.h"
#include "daemon/access/patrol.h"
#include "daemon/intake.h"
#include "daemon/routes/routes.h"
#include "daemon/trace.h"

enum {
    MOST_THREADS = 4,
    MOST_CONNECTIONS = 16384,
    OTHER_DESCRIPTORS = 128, /* kept back for the store, the workers and uploads */
    /* It holds a request's head. libmicrohttpd zeroes all of it after each answer. */
    CONNECTION_BYTES = 16 << 10,
};

static const double farewell_seconds = 1;

struct HttpServer {
    Service *service;
    struct MHD_Daemon *daemon;
    Patrol *patrol;
    atomic_int connections, exchanges;
    _Atomic int64_t last_close_ns;
};

static void run_handler(Exchange *exchange, Handler *handler) {
    exchange->next = NULL;
    exchange->next_lane = LANE_HTTP;
    log_tag(LOG_REQUEST, exchange->request_id);
    int r = handler(exchange);
    if (r < 0)
        exchange_fail(exchange, r);
    log_tag(LOG_REQUEST, NULL);
}

static int handle_parsed(Exchange *exchange) {
    int r = exchange->service->stopping ? -ECANCELED : gate_run_handler(exchange);
    /* A long wait should not hold a large body. */
    json_decref(TAKE(exchange->body));
    return r;
}

static int handle_route(Exchange *exchange) {
    int r = exchange->service->stopping ? -ECANCELED : intake_parse(exchange);
    if (r < 0 || !awaits_compiler(exchange))
        return r < 0 ? r : handle_parsed(exchange);
    /* Compilers wait for a CPU's trials, which lookups, scrapes and revocations must not. */
    exchange->next = handle_parsed;
    exchange->next_lane = LANE_COMPILE;
    return 0;
}

static void handle_in_lane(void *context) {
    Exchange *exchange = context;
    run_handler(exchange, exchange->next);
    MHD_resume_connection(exchange->connection);
}

static void hand_to_lane(Exchange *exchange) {
    MHD_suspend_connection(exchange->connection);
    exchange->task = (Task){handle_in_lane, exchange, exchange->caller.project};
    /* While the daemon stops, all that is left to do is refusals and the waiters' last looks. */
    if (!pool_submit(exchange->service->pools[exchange->next_lane], &exchange->task))
        handle_in_lane(exchange);
}

static enum MHD_Result send_answer(Exchange *exchange, const char *method, const char *path) {
    trace_end(exchange, method, path);
    return MHD_queue_response(exchange->connection, exchange->status, exchange->response);
}

/* With the whole request in hand; and again after each suspension. */
static enum MHD_Result advance(Exchange *exchange, const char *method, const char *path) {
    visit_excuse(visit_of(exchange->connection));
    if (exchange->next == handle_route && exchange->route->at_once)
        exchange->route->at_once(exchange);
    if (exchange->next && exchange->next_lane != LANE_HTTP) {
        hand_to_lane(exchange);
        return MHD_YES;
    }
    if (exchange->next == handle_route)
        run_handler(exchange, handle_route);
    if (exchange->next)
        run_handler(exchange, exchange->next);
    return exchange->next ? MHD_YES : send_answer(exchange, method, path);
}

/* libmicrohttpd takes an answer before the body or after it, not during. An early one closes the
 * connection on a client that may still be sending, so only an oversized body gets it. */
static enum MHD_Result begin(Exchange *exchange, const char *method, const char *path) {
    visit_expect(visit_of(exchange->connection));
    trace_begin(exchange);
    exchange->next = handle_route;
    int r = intake_head(exchange, method, path);
    if (r < 0)
        exchange_fail(exchange, r);
    exchange->next_lane = exchange->route ? exchange->route->lane : LANE_HTTP;
    r = intake_check_length(exchange);
    if (r == 0)
        return MHD_YES;
    if (exchange->next)
        exchange_fail(exchange, r);
    return send_answer(exchange, method, path);
}

static void receive(Exchange *exchange, const char *bytes, size_t length) {
    if (!exchange->next)
        return;
    visit_credit(visit_of(exchange->connection), length);
    int r = intake_add(exchange, bytes, length);
    if (r < 0) {
        text_done(&exchange->body_text);
        exchange_fail(exchange, r);
    }
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_bytes, void **state) {
    (void)version;
    HttpServer *server = context;
    Exchange *exchange = *state;
    if (!exchange) {
        *state = exchange = xmalloc(sizeof *exchange);
        *exchange =
            (Exchange){server->service, connection, connection_socket(connection), .spool = -1};
        server->exchanges++;
        return begin(exchange, method, path);
    }
    if (*upload_bytes == 0)
        return advance(exchange, method, path);
    receive(exchange, upload, *upload_bytes);
    *upload_bytes = 0;
    return MHD_YES;
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode why) {
    (void)why;
    HttpServer *server = context;
    Exchange *exchange = TAKE(*state);
    if (!exchange)
        return;
    visit_expect(visit_of(connection));
    watch_done(&exchange->watch);
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    closep(&exchange->spool);
    json_decref(exchange->body);
    json_decref(exchange->notes);
    text_done(&exchange->body_text);
    diag_done(&exchange->diag);
    arena_done(&exchange->arena);
    free(exchange);
    server->exchanges--;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event) {
    HttpServer *server = context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = visit_begin(server->patrol, connection);
        server->connections++;
    } else {
        visit_end(*state);
        server->last_close_ns = clock_now_ns();
        server->connections--;
    }
}

static void on_log(void *context, const char *format, va_list args) PRINTF(2, 0);

static void on_log(void *context, const char *format, va_list args) {
    (void)context;
    CLEANUP(text_done) Text message = {0};
    text_vprintf(&message, format, args);
    log_at(LOG_DEBUG, "libmicrohttpd: %s", text_string(&message));
}

/* The usual soft limit of 1024 descriptors is for programs that use select(). */
static unsigned raise_connection_limit(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t wanted = MIN(limit.rlim_max, (rlim_t)MOST_CONNECTIONS + OTHER_DESCRIPTORS);
    if (limit.rlim_cur < wanted &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, limit.rlim_max}) < 0)
        wanted = limit.rlim_cur;
    return (unsigned)(wanted - MIN(wanted / 2, (rlim_t)OTHER_DESCRIPTORS));
}

/* With a thread on every core, those of the lanes and clients on this machine would displace them.
 */
static unsigned count_threads(void) {
    return (unsigned)MIN(MAX(cores_allowed() / 2, 1), MOST_THREADS);
}

int http_start(Service *service, int listen_fd, Diag *diag, HttpServer **ret_server) {
    CLEANUP(freep) HttpServer *server = xmalloc(sizeof *server);
    *server = (HttpServer){service, .last_close_ns = clock_now_ns()};
    double timeout_seconds = service->settings->client_timeout_seconds;
    unsigned most_connections = raise_connection_limit();
    int r = patrol_new(timeout_seconds, most_connections, service->tls, diag, &server->patrol);
    if (r < 0)
        return r;
    /* libmicrohttpd closes the descriptor that it is given. */
    int fd = fcntl(listen_fd, F_DUPFD_CLOEXEC, 0);
    // clang-format off
    server->daemon = fd < 0 ? NULL : MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG |
            (service->tls ? MHD_USE_TLS : 0),
        0, NULL, NULL, on_request, server,
        MHD_OPTION_EXTERNAL_LOGGER, on_log, NULL,
        MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_THREAD_POOL_SIZE, count_threads(),
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)THREAD_STACK_BYTES,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_CONNECTION_LIMIT, most_connections,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)ceil(timeout_seconds) + 1,
        MHD_OPTION_ARRAY, tls_server_options(service->tls),
        MHD_OPTION_NOTIFY_COMPLETED, on_request_end, server,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_END);
    // clang-format on
    if (!server->daemon) {
        patrol_free(server->patrol);
        return diag_fail(diag, -EIO, "cannot start the HTTP server; --log-level debug says why");
    }
    *ret_server = TAKE(server);
    return 0;
}

int64_t http_quiet_since_ns(const HttpServer *server) {
    return server->connections > 0 ? INT64_MAX : server->last_close_ns;
}

void http_stop(HttpServer *server) {
    int64_t deadline_ns = clock_deadline_ns(farewell_seconds);
    while (server->exchanges > 0 && clock_now_ns() < deadline_ns)
        usleep(1000);
    MHD_stop_daemon(server->daemon);
    patrol_free(server->patrol);
    free(server);
}
