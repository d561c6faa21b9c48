/* server.h: what the driver's two halves share. postgres.c runs transactions, and server.c keeps in
 * touch with the server: it makes connections, and hears what other nodes have changed. */
#pragma once
#include "store/driver.h"
#include "store/postgres/wire.h"

typedef struct Server {
    Database database;
    char *url;
    /* Marks this node's notifications, which its observers have had already. */
    atomic_uint_least64_t origin;
    _Atomic int64_t
        silent_ns; /* when it last failed to answer: connections from before are suspect */
    _Atomic int64_t retry_ns; /* 0 unless it is away; then, when one caller may try again */
    atomic_bool is_too_new;   /* another node has migrated it beyond this release */

    Wire listening;
    pthread_t listener;
    int wake; /* an eventfd that has the listener stop or start afresh; -1 until it runs */
    atomic_bool is_stopping;
} Server;

/* Opens a wire. While the server is away, only one caller at a time waits to find that out. */
int server_connect(Server *server, Wire *wire, Diag *diag);
int server_start_listening(Server *server, Diag *diag);
void server_stop_listening(Server *server);

/* Has the change sent to the other nodes if the wire's transaction commits. */
void server_notify(Server *server, Wire *wire, const Change *change);
/* For a commit whose answer was lost, and which may have happened or may yet. */
void server_doubt_commit(Server *server);
