/* listener.h: the socket that clients connect to. */
#pragma once
#include <sys/types.h>

#include "base/diag.h"

/* Zeroed, it is closed. */
typedef struct Listener {
    char *url; /* "http://127.0.0.1:7150", with the port that was really given, or "unix:PATH" */
    int fd;
    const char *path; /* of a Unix socket, else NULL */
    ino_t inode;
} Listener;

/* Whether other machines could reach that address. */
bool address_is_public(const char *address);

/* Takes "HOST:PORT" (IPv6 in brackets) or "unix:PATH"; -EINVAL for anything else. The URL says
 * https if `has_tls`. A Unix socket is its owner's alone, and replaces one that nothing listens on.
 * Open one before there are other threads: that changes the umask for a moment. */
int listener_open(Listener *listener, const char *address, bool has_tls, Diag *diag);
/* Removes a Unix socket's name, so that no more clients can connect. */
void listener_withdraw(Listener *listener);
void listener_done(Listener *listener);
