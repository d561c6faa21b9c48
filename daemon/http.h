/* http.h: the HTTP server. A few threads serve all connections, so nothing slow may run on them: a
 * request that needs time is suspended, handled in its route's lane, and resumed with its answer.
 */
#pragma once
#include "daemon/service.h"

typedef struct HttpServer HttpServer;

/* Serves the routes on a listening socket, which stays the caller's. */
int http_start(Service *service, int listen_fd, Diag *diag, HttpServer **ret_server);
/* When the last connection closed; INT64_MAX while any is open. */
int64_t http_quiet_since_ns(const HttpServer *server);
/* Gives answers that are on their way a moment to leave, and frees the server. Call service_stop()
 * first: libmicrohttpd aborts if a connection is suspended. */
void http_stop(HttpServer *server);
