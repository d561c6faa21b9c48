/* daemon.h: a real tunerd on a temporary store, and HTTP to it.
 *
 *     CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
 *     json_auto_t *devices = daemon_json(&daemon, 200, "GET", "/v1/devices", NULL);
 *     CLEANUP(outcome_done) Outcome jobs = daemon_tunectl(&daemon, STRINGS("jobs", "--json"));
 *
 * Start a daemon from the test's own thread; any thread may send requests. */
#pragma once
#include "base/json.h"
#include "tests/support/folder.h"
#include "tests/support/process.h"

typedef struct TestDaemon {
    Folder folder;      /* holds "store.db" and "log"; tests may put their own files here */
    const char *url;    /* "http://127.0.0.1:PORT" or "unix:PATH"; changes at each start */
    const char *socket; /* the PATH of a Unix socket, else NULL */
    int port;
    const char *token, *ca_file; /* NULL, or what requests to it use; the test sets them */
    const char *program;         /* NULL for tunerd */
    pid_t pid;                   /* 0 unless it runs */
} TestDaemon;

/* A daemon that is running with the default settings. */
TestDaemon daemon_make(void);
/* Starts a zeroed daemon, or a stopped one again on the same store, and waits until it listens.
 * `flags` follow --listen 127.0.0.1:0 and --store, and so can override them. Both may be NULL. */
void daemon_start(TestDaemon *daemon, const char *const *flags, const char *const *env);
/* The same on the stand-in drivers, with that value of EMULATED_GPUS. */
void daemon_start_with_gpus(TestDaemon *daemon, const char *gpus, const char *const *env);
/* Sends the signal (0 sends none) and gives the exit status. */
int daemon_stop(TestDaemon *daemon, int signal);
/* Stops a running daemon, which must then exit with 0, and removes the folder. */
void daemon_done(TestDaemon *daemon);
/* What it has logged since its last start. */
const char *daemon_log(TestDaemon *daemon);

typedef struct HttpCall {
    const char *method, *path;
    const void *body; /* or NULL */
    size_t body_bytes;
    const char *const *headers; /* "Name: value"; or NULL */
    long give_up_ms;            /* hangs up after this long; 0 is patient */
} HttpCall;

typedef struct HttpReply {
    int status; /* 0 if no whole answer came */
    Text headers, body;
    json_t *json; /* NULL unless the body is JSON */
} HttpReply;

HttpReply daemon_http(const TestDaemon *daemon, HttpCall call);
void http_reply_done(HttpReply *reply);

/* Sends `body` (or NULL), requires that status, and gives the answer to the caller. */
json_t *daemon_json(const TestDaemon *daemon, int status, const char *method, const char *path,
                    const json_t *body);
/* Submits a tuning request, and gives the job once it has ended, in whatever state. */
json_t *daemon_tune(const TestDaemon *daemon, const json_t *request);
/* Gives the job with that id once it has ended. */
json_t *daemon_await(const TestDaemon *daemon, const char *id);
/* Runs tunectl with these arguments against the daemon. */
Outcome daemon_tunectl(const TestDaemon *daemon, const char *const *arguments);
