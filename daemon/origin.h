/* origin.h: which hosts are this machine, and so which requests a web page could have sent.
 * A page can aim a browser at a loopback port. The browser then gives the page away in `Origin` or,
 * if the page's own name was made to resolve to loopback, in `Host`. So no name is ever resolved.
 */
#pragma once
#include <netinet/in.h>

#include "base/diag.h"

typedef struct Authority {
    char host[256]; /* without brackets */
    int port;       /* -1 if there is none */
} Authority;

typedef union SocketAddress {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} SocketAddress;

/* Reads HOST, HOST:PORT, [IPV6] or [IPV6]:PORT. */
bool authority_parse(const char *text, Authority *ret_authority);
/* Gives the length of the address, or 0 if the host is not loopback. */
socklen_t authority_loopback_address(const Authority *authority, SocketAddress *ret_address);

/* -EACCES unless the two headers, either of which may be NULL, are the daemon's own. No browser
 * connects to a Unix socket, so there a client may make up any host. */
int origin_check(const char *host, const char *origin, bool has_tls, bool on_unix_socket,
                 Diag *diag);
