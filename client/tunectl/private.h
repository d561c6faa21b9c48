/* private.h: the daemon that tunectl starts for itself when no server is named.
 *
 * There is one per state folder. The folder's `daemon.lock` says whether it is alive and where it
 * listens: whoever starts the daemon locks that file and hands it over as the daemon's standard
 * input, so the lock lasts exactly as long as the process, however that ends. */
#pragma once
#include <sys/types.h>

#include "base/diag.h"

typedef struct PrivateDaemon {
    pid_t pid;
    char address[128]; /* "unix:PATH" */
} PrivateDaemon;

/* Starts the daemon unless it runs, and waits until it answers. */
int private_start(Diag *diag, PrivateDaemon *ret_daemon);
/* Waits for a daemon that is starting or exiting, but starts none: -ESRCH if none runs. */
int private_find(Diag *diag, PrivateDaemon *ret_daemon);
/* Waits until that process is gone. */
int private_await_exit(const PrivateDaemon *daemon, Diag *diag);
