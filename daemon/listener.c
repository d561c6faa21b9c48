#include "daemon/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/origin.h"

enum { SOCKET_TYPE = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK };

static int fail(Diag *diag, int error) {
    return diag_fail(diag, -error, "%s", strerror(error));
}

bool address_is_public(const char *address) {
    Authority authority;
    return !starts_with(address, "unix:") && authority_parse(address, &authority) &&
           authority.port >= 0 && authority_loopback_address(&authority, &(SocketAddress){0}) == 0;
}

/* Gives the length of the host's first address. */
static int resolve(const Authority *authority, Diag *diag, SocketAddress *ret_address) {
    int length = (int)authority_loopback_address(authority, ret_address);
    if (length > 0)
        return length;
    CLEANUP(freep) char *port = xformat("%d", authority->port);
    struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, *found;
    int error = getaddrinfo(*authority->host ? authority->host : NULL, port, &hints, &found);
    if (error != 0)
        return diag_fail(diag, -EINVAL, "%s", gai_strerror(error));
    length = (int)found->ai_addrlen;
    memcpy(ret_address, found->ai_addr, length);
    freeaddrinfo(found);
    return length;
}

static int listen_on_tcp(Listener *listener, const char *text, bool has_tls, Diag *diag) {
    Authority authority;
    if (!authority_parse(text, &authority) || authority.port < 0)
        return diag_fail(diag, -EINVAL, "expected HOST:PORT or unix:PATH");
    SocketAddress address;
    int r = resolve(&authority, diag, &address);
    if (r < 0)
        return r;

    socklen_t length = r;
    listener->fd = socket(address.any.sa_family, SOCKET_TYPE, 0);
    if (listener->fd < 0 ||
        setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(listener->fd, &address.any, length) < 0 || listen(listener->fd, SOMAXCONN) < 0 ||
        getsockname(listener->fd, &address.any, &length) < 0)
        return fail(diag, errno);
    bool is_v6 = address.any.sa_family == AF_INET6;
    listener->url =
        xformat(strchr(authority.host, ':') ? "%s://[%s]:%d" : "%s://%s:%d",
                has_tls ? "https" : "http", *authority.host ? authority.host : "0.0.0.0",
                ntohs(is_v6 ? address.v6.sin6_port : address.v4.sin_port));
    return 0;
}

/* Daemons that start together take turns, or one could find another's socket bound but not yet
 * listening, and replace it as stale. Gives the descriptor that holds the turn, or -1: anyone may
 * lock a shared folder, and that must not keep us from starting. */
static int lock_folder_of(const char *path) {
    CLEANUP(freep) char *copy = xstrdup(path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int64_t deadline_ns = clock_deadline_ns(2);
    while (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK &&
           clock_now_ns() < deadline_ns)
        usleep(1000);
    return folder;
}

static int remove_stale_socket(const struct sockaddr_un *address, Diag *diag) {
    struct stat status;
    if (lstat(address->sun_path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return diag_fail(diag, -EEXIST, "something that is not a socket has that name");
    CLEANUP(closep) int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (probe < 0)
        return fail(diag, errno);
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 || errno == EAGAIN)
        return diag_fail(diag, -EADDRINUSE, "another daemon is listening there");
    if (errno != ECONNREFUSED || unlink(address->sun_path) < 0)
        return fail(diag, errno);
    return 0;
}

static int listen_on_unix(Listener *listener, const char *path, Diag *diag) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof address.sun_path)
        return diag_fail(diag, -EINVAL, "a socket's path has 1 to %zu bytes",
                         sizeof address.sun_path - 1);
    memcpy(address.sun_path, path, strlen(path) + 1);

    CLEANUP(closep) __attribute__((unused)) int turn = lock_folder_of(path);
    int r = remove_stale_socket(&address, diag);
    if (r < 0)
        return r;
    listener->fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (listener->fd < 0)
        return fail(diag, errno);
    mode_t mask = umask(0177);
    r = bind(listener->fd, (struct sockaddr *)&address, sizeof address);
    umask(mask);
    struct stat status;
    if (r < 0 || listen(listener->fd, SOMAXCONN) < 0 || lstat(path, &status) < 0)
        return fail(diag, errno);

    listener->url = xformat("unix:%s", path);
    listener->path = strchr(listener->url, ':') + 1;
    listener->inode = status.st_ino;
    return 0;
}

int listener_open(Listener *listener, const char *address, bool has_tls, Diag *diag) {
    *listener = (Listener){.fd = -1};
    if (has_tls && starts_with(address, "unix:"))
        return diag_fail(diag, -EINVAL, "a Unix socket takes no TLS; leave tls-cert out");
    int r = starts_with(address, "unix:") ? listen_on_unix(listener, strchr(address, ':') + 1, diag)
                                          : listen_on_tcp(listener, address, has_tls, diag);
    if (r == 0)
        return 0;
    closep(&listener->fd);
    return diag_fail(diag, r, "cannot listen on %s: %s", address, diag_message(diag));
}

void listener_withdraw(Listener *listener) {
    /* The name may be another daemon's by now. */
    struct stat status;
    if (listener->path && lstat(listener->path, &status) == 0 && status.st_ino == listener->inode)
        unlink(listener->path);
    listener->path = NULL;
}

void listener_done(Listener *listener) {
    if (!listener->url)
        return;
    listener_withdraw(listener);
    close(listener->fd);
    free(TAKE(listener->url));
}
