#include "daemon/fleet/identity.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sodium/randombytes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* An abstract socket needs no folder, and goes with its process. Nothing listens on it. */
static bool is_taken(int fd, const char *name, const Store *store) {
    Hasher hasher;
    hasher_init(&hasher);
    hasher_add_string(&hasher, store_name(store));
    hasher_add_string(&hasher, name);
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "tunerd-node-%s",
             hasher_finish(&hasher).hex);
    return bind(fd, (struct sockaddr *)&address, sizeof address) < 0 && errno == EADDRINUSE;
}

static void name_after_host(Identity *identity, const Store *store) {
    char host[HOST_NAME_MAX + 1] = "node";
    gethostname(host, sizeof host - 1);
    for (char *at = host; *(at += strspn(at, NODE_NAME_CHARACTERS));)
        *at = '-';
    snprintf(identity->name, sizeof identity->name, "%s", host);
    int fd = store_is_shared(store) ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    for (int number = 2; fd >= 0 && is_taken(fd, identity->name, store); number++)
        snprintf(identity->name, sizeof identity->name, "%s-%d", host, number);
    identity->claim = fd + 1;
}

void identity_init(Identity *identity, const Settings *settings, const Store *store) {
    uint64_t id;
    randombytes_buf(&id, sizeof id);
    snprintf(identity->id, sizeof identity->id, "%016" PRIx64, id);
    if (settings->node_name)
        snprintf(identity->name, sizeof identity->name, "%s", settings->node_name);
    else
        name_after_host(identity, store);
}

void identity_done(Identity *identity) {
    if (identity->claim)
        close(identity->claim - 1);
    identity->claim = 0;
}

char *identity_holder(const Identity *identity, const char *device_id) {
    return xformat("%s@%s", device_id, identity->name);
}
