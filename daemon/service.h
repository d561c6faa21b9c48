/* service.h: the parts of a running daemon that requests use, and the order of their lives. */
#pragma once
#include "daemon/access/keyring.h"
#include "daemon/access/tls.h"
#include "daemon/external/sessions.h"
#include "daemon/fleet/member.h"
#include "daemon/index/index.h"
#include "daemon/janitor.h"
#include "daemon/pool.h"
#include "daemon/scheduler.h"
#include "daemon/settings.h"
#include "daemon/shelf.h"
#include "daemon/tally.h"
#include "daemon/watch.h"

/* Where a request is handled. Work that can be slow has threads of its own kind, so that it holds
 * up only its like: a lookup never waits behind a locked store, nor a submission behind a long run.
 * id, name, threads */
#define LANES(X)             \
    X(LOOKUP, "lookup", 2)   \
    X(BATCH, "batch", 2)     \
    X(READ, "read", 4)       \
    X(SEARCH, "search", 4)   \
    X(CHECK, "check", 2)     \
    X(WRITE, "write", 4)     \
    X(UPLOAD, "upload", 2)   \
    X(COMPILE, "compile", 4) \
    X(RUN, "run", 4)

#define AS_ENUM(id, ...) LANE_##id,
typedef enum Lane {
    LANE_HTTP, /* the connection's own thread: only for what is in memory */
    LANES(AS_ENUM) LANE_COUNT
} Lane;
#undef AS_ENUM

typedef struct Service {
    const Settings *settings;
    const char *address;
    bool on_unix_socket;
    atomic_bool stopping;
    Store *store; /* the default project's view; a request has its caller's */
    Keyring *keyring;
    Tls *tls; /* or NULL */
    Tuner *tuner;
    Identity identity;
    Roster *roster;
    Member *member;
    Scheduler *scheduler;
    Watcher *watcher;
    Index *index;
    Shelf *catalog, *shortcuts;
    Sessions *sessions;
    Tally *tally;
    Janitor *janitor;
    Pool *pools[LANE_COUNT];
} Service;

/* Fills in a zeroed Service. */
int service_start(Service *service, const Settings *settings, bool on_unix_socket, Diag *diag);
/* Joins the fleet, and begins on the jobs that the store holds. Call it once the address, which it
 * borrows, is ours: a daemon that cannot listen must not take another's name. */
int service_begin(Service *service, const char *address, Diag *diag);
/* Queues running jobs again and resumes every suspended connection; none stays suspended after. */
void service_stop(Service *service);
/* No connection may be left. */
void service_done(Service *service);
