/* tunerd.h: libtunerd, the C client of the tunerd autotuning service.
 *
 *     Tunerd *client = tunerd_new();
 *     TunerdLookup lookup = {.kernel = "gemm", .device = "cpu", .shape = "M=512,N=512,K=512"};
 *     if (tunerd_set_address(client, "http://127.0.0.1:7150") == 0 &&
 *         tunerd_best(client, &lookup) == 0)
 *         puts(tunerd_reply(client, NULL));
 *     else
 *         fprintf(stderr, "%s\n", tunerd_error(client));
 *     tunerd_free(client);
 *
 * Requests and replies are the documents of the HTTP API, as JSON text. A call blocks, and gives 0
 * or a negative errno:
 *     -EINVAL        the request is wrong (400, 422)    -ENOENT     no such thing; a miss (404)
 *     -EACCES        the token does not allow it        -E2BIG      past a size limit (413)
 *     -EAGAIN        it may work later (429, 503)       -EIO        the daemon failed
 *     -ECONNREFUSED  no daemon, or the connection broke -ETIMEDOUT  the daemon fell silent
 *     -EPROTO        the reply is not tunerd's          -ECANCELED  a callback stopped the call
 *     -ENOMEM        the reply does not fit in memory
 *
 * One thread at a time may use a handle, which keeps its connection open between calls. Text that a
 * handle gives lasts until the next call that uses the daemon. */
#ifndef TUNERD_H
#define TUNERD_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Tunerd Tunerd;

const char *tunerd_version(void);

/* NULL if libcurl cannot start. */
Tunerd *tunerd_new(void);
void tunerd_free(Tunerd *client);
/* "http://HOST:PORT", "https://HOST/PREFIX", "HOST:PORT" or "unix:PATH". A proxy named in the
 * environment is used, except for loopback addresses and sockets.
 *
 * Several addresses between commas are nodes that share a store. A call moves on to the next when
 * one is away, falls silent or answers 503, and later calls start with the one that answered. A
 * request that must not be carried out twice moves on only if it surely was not carried out: a
 * forced job, a new token, and a POST through tunerd_request(). Draining, resuming and shutting
 * down go to the first address alone. */
int tunerd_set_address(Tunerd *client, const char *address);
/* Sent as a bearer token. NULL or "" sends none. */
int tunerd_set_token(Tunerd *client, const char *token);
/* Trusts the certificates in this PEM file, and no others. NULL or "" trusts the system's again. */
int tunerd_set_ca_file(Tunerd *client, const char *path);
/* For an admin's token: acts for that project. NULL or "" is the token's own. */
int tunerd_set_project(Tunerd *client, const char *project);
/* Sets those three from TUNERD_TOKEN, TUNERD_CA_FILE and TUNERD_PROJECT. */
int tunerd_read_environment(Tunerd *client);

/* Called about ten times a second while a call waits. Anything but 0 ends the call. */
typedef int TunerdWaitHook(void *context);
void tunerd_on_wait(Tunerd *client, TunerdWaitHook *hook, void *context);
/* Called when every daemon is away or answers 503, with the number of such rounds in a row.
 * Anything but 0 repeats the request. The hook does the pausing, and may set another address. */
typedef int TunerdRetryHook(void *context, int failures);
void tunerd_on_retry(Tunerd *client, TunerdRetryHook *hook, void *context);

/* The last reply, with a NUL after it: a document, a blob, or the problem document of a refusal.
 * `ret_length` may be NULL. */
const char *tunerd_reply(const Tunerd *client, size_t *ret_length);
/* The cause of the last failure, as one sentence. */
const char *tunerd_error(const Tunerd *client);
/* The API's stable `code` for the last failure, or "" if the daemon did not give one. */
const char *tunerd_error_code(const Tunerd *client);

/* Any route that answers with JSON. `path` starts with a slash; `body` may be NULL. */
int tunerd_request(Tunerd *client, const char *method, const char *path, const char *body);

/* Each takes the request document of its route. */
int tunerd_check(Tunerd *client, const char *request);
int tunerd_add_kernel(Tunerd *client, const char *request);
int tunerd_check_targets(Tunerd *client, const char *request);
int tunerd_compile(Tunerd *client, const char *request);
int tunerd_run(Tunerd *client, const char *request);
int tunerd_compare(Tunerd *client, const char *request);
int tunerd_plan(Tunerd *client, const char *request);
/* Takes lines of JSON: kernels, results and trials. To import them again changes nothing. */
int tunerd_import(Tunerd *client, const char *lines);
/* Replies with a kernel and its source. */
int tunerd_kernel(Tunerd *client, const char *id);

/* Each replies with the job, after waiting at most `wait_seconds` for it to end. */
int tunerd_submit(Tunerd *client, const char *request, unsigned wait_seconds);
int tunerd_job(Tunerd *client, const char *id, unsigned wait_seconds);
int tunerd_cancel(Tunerd *client, const char *id);
/* Never waits. The job has `provisional`, a result to use meanwhile. */
int tunerd_submit_nearest(Tunerd *client, const char *request);
/* Replies with {trials, curve, parameters, reasons}. */
int tunerd_explain(Tunerd *client, const char *id);

/* For a job that you measure. Replies with {trials: [{id, config}], done}, after waiting at most
 * `wait_seconds` while others hold the last trials. */
int tunerd_ask(Tunerd *client, const char *id, unsigned count, unsigned wait_seconds);
/* Takes {results: [{id, time_ms}, ...]}. */
int tunerd_tell(Tunerd *client, const char *id, const char *request);

/* Takes an event: "job" or "trial", with its document. Anything but 0 ends the call. */
typedef int TunerdEventHook(void *context, const char *name, const char *document);
/* Passes on a job's events until it has ended, then replies with the job. A stream that drops is
 * opened again, so an event may come twice. `hook` may be NULL. */
int tunerd_follow(Tunerd *client, const char *id, TunerdEventHook *hook, void *context);

/* Only `kernel` is needed; NULL leaves a member out. Lists are written "M=512,N=64". */
typedef struct TunerdLookup {
    const char *kernel; /* an id or a name */
    const char *device, *shape, *types, *pin, *cache, *workload;
    const char *match;       /* "exact" or "nearest" */
    const char *as_of;       /* a revision */
    const char *environment; /* yours: a result from another is stale */
} TunerdLookup;

int tunerd_best(Tunerd *client, const TunerdLookup *lookup);
/* Takes {keys: [...], match, as_of}, and replies with {revision, items}, where a miss is null. */
int tunerd_best_batch(Tunerd *client, const char *request);

/* Each gathers every page, and replies with one {"items": [...], "next": null}. */
int tunerd_devices(Tunerd *client);
int tunerd_nodes(Tunerd *client);
int tunerd_targets(Tunerd *client);
int tunerd_kernels(Tunerd *client);
int tunerd_jobs(Tunerd *client);
int tunerd_trials(Tunerd *client, const char *job_id);
/* NULL for `kernel` or `device` means any. */
int tunerd_results(Tunerd *client, const char *kernel, const char *device);
int tunerd_misses(Tunerd *client, const char *kernel, const char *device);
int tunerd_queues(Tunerd *client, const char *device);

/* Each takes a device's id, and replies with the device. */
int tunerd_drain(Tunerd *client, const char *device);
int tunerd_resume(Tunerd *client, const char *device);

/* Replies with a row of the table of targets, or with what a target ID makes of one. */
int tunerd_target(Tunerd *client, const char *name);

/* Replies with {sha256, bytes}. */
int tunerd_upload(Tunerd *client, const void *bytes, size_t length);
/* Replies with the blob, after checking it against its name. */
int tunerd_download(Tunerd *client, const char *sha256);

/* Replies with the token's {id, name, role, project, top_priority, quotas, usage}. */
int tunerd_caller(Tunerd *client);
/* The rest need the role admin. This takes {name, role, ...}; only its reply has the `token`. */
int tunerd_create_token(Tunerd *client, const char *request);
int tunerd_revoke_token(Tunerd *client, const char *id);
int tunerd_tokens(Tunerd *client);
int tunerd_projects(Tunerd *client);
/* Replies with a page of at most `count` entries, newest first. `project` and `token_id` narrow it,
 * and `after` is the `next` of an earlier page; each may be NULL. */
int tunerd_audit(Tunerd *client, const char *project, const char *token_id, unsigned count,
                 const char *after);
/* Writes the whole store, as a SQLite file, to a descriptor. After a failure, discard what is
 * there. */
int tunerd_backup(Tunerd *client, int fd);

/* 0 if a daemon answers and can reach its store. */
int tunerd_ready(Tunerd *client);
/* Replies with the first address's metrics, as Prometheus text. */
int tunerd_metrics(Tunerd *client);

/* Asks the daemon to exit. Only a daemon on a Unix socket takes this. */
int tunerd_shutdown(Tunerd *client);

#ifdef __cplusplus
}
#endif

#endif
