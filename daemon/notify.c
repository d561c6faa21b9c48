#include "daemon/notify.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/log.h"

static void notify(const char *state) {
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;
    if (length == 0)
        return;
    if ((*path != '/' && *path != '@') || length >= sizeof address.sun_path) {
        log_at(LOG_WARNING, "NOTIFY_SOCKET is not the address of a Unix socket: %s", path);
        return;
    }
    memcpy(address.sun_path, path, length);
    if (*path == '@')
        address.sun_path[0] = '\0';
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
                         offsetof(struct sockaddr_un, sun_path) + length) < 0)
        log_at(LOG_WARNING, "cannot tell the service manager at %s: %m", path);
}

void notify_ready(void) {
    notify("READY=1");
}

/* By the time, the manager tells this reload from one that it asked for earlier. */
void notify_reloading(void) {
    CLEANUP(freep)
    char *state = xformat("RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_now_ns() / 1000);
    notify(state);
}

void notify_stopping(void) {
    notify("STOPPING=1");
}
