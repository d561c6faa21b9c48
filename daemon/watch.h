/* watch.h: connections that wait for a job without holding a thread.
 *
 *     watch_start(&watch, ...);
 *     again: read the job; if there is nothing to say yet and !watch.is_over, watch_park(&watch, …)
 *
 * A change between the read and the parking is not lost: the connection then wakes at once. */
#pragma once
#include <microhttpd.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "store/store.h"

typedef struct Watcher Watcher;

/* Zeroed, it watches nothing. */
typedef struct Watch {
    atomic_bool is_over; /* the client has hung up, or the daemon is stopping: wait no more */

    Watcher *watcher;
    struct MHD_Connection *connection;
    int socket;
    JobId job;
    bool only_end, has_news, is_parked;
    int64_t deadline_ns;
    LIST_ENTRY(Watch) link;
} Watch;

int watcher_new(Diag *diag, Watcher **ret_watcher);
void watcher_notify(Watcher *watcher, const Change *change);
/* Wakes every watch, present and future, as over. Accepts NULL. */
void watcher_stop(Watcher *watcher);
void watcher_free(Watcher *watcher);

void watch_start(Watch *watch, Watcher *watcher, struct MHD_Connection *connection, const char *job,
                 bool only_end);
/* Suspends the connection until there is news, the deadline comes or the watch is over. Call it
 * from the connection's own callback, which libmicrohttpd then calls again. */
void watch_park(Watch *watch, int64_t deadline_ns);
void watch_done(Watch *watch);

int connection_socket(struct MHD_Connection *connection);
/* libmicrohttpd does not look at a suspended connection, so this is the only way to know. */
bool socket_is_hung_up(int socket);
