#include "daemon/origin.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

bool authority_parse(const char *text, Authority *ret_authority) {
    bool bracketed = *text == '[';
    const char *host = text + bracketed;
    size_t length = strcspn(host, bracketed ? "]" : ":");
    if (length >= sizeof ret_authority->host || (bracketed && !host[length]))
        return false;
    const char *rest = host + length + bracketed;
    int64_t port = -1;
    if (*rest && (*rest != ':' || !isdigit((unsigned char)rest[1]) ||
                  !parse_int64(rest + 1, &port) || port > UINT16_MAX))
        return false;
    *ret_authority = (Authority){.port = (int)port};
    memcpy(ret_authority->host, host, length);
    return true;
}

socklen_t authority_loopback_address(const Authority *authority, SocketAddress *ret_address) {
    const char *host =
        strcasecmp(authority->host, "localhost") == 0 ? "127.0.0.1" : authority->host;
    struct sockaddr_in v4 = {AF_INET, htons(authority->port)};
    struct sockaddr_in6 v6 = {AF_INET6, htons(authority->port)};
    if (inet_pton(AF_INET, host, &v4.sin_addr) == 1 &&
        ntohl(v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET) {
        ret_address->v4 = v4;
        return sizeof v4;
    }
    if (inet_pton(AF_INET6, host, &v6.sin6_addr) == 1 && IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr)) {
        ret_address->v6 = v6;
        return sizeof v6;
    }
    return 0;
}

/* Any port passes, since a tunnel may have its own. Nearly every request has the last one's host.
 */
static bool is_loopback(const char *host) {
    static _Thread_local char last[32] = "localhost";
    if (streq(host, last))
        return true;
    Authority authority;
    SocketAddress address;
    if (!authority_parse(host, &authority) || !authority_loopback_address(&authority, &address))
        return false;
    if (strlen(host) < sizeof last)
        memcpy(last, host, strlen(host) + 1);
    return true;
}

int origin_check(const char *host, const char *origin, bool has_tls, bool on_unix_socket,
                 Diag *diag) {
    const char *scheme = has_tls ? "https://" : "http://";
    bool host_is_ours = host && is_loopback(host);
    if (host && !host_is_ours && !on_unix_socket)
        return diag_fail(diag, -EACCES,
                         "the Host \"%.100s\" is foreign: this daemon answers only to localhost "
                         "and to loopback addresses",
                         host);
    if (origin && !(host_is_ours && starts_with(origin, scheme) &&
                    strcasecmp(origin + strlen(scheme), host) == 0))
        return diag_fail(diag, -EACCES,
                         "the Origin \"%.100s\" is foreign: other sites' pages may not use this "
                         "daemon",
                         origin);
    return 0;
}
