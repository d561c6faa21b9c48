/* routes.h: the API, as one table and the handlers that it names. */
#pragma once
#include "daemon/exchange.h"

typedef enum BodyKind {
    BODY_NONE,
    BODY_RAW,
    BODY_JSON,    /* and so are those that follow */
    BODY_OPTIONS, /* may be empty */
    BODY_JOB,     /* may have many more values */
    BODY_TIMES,   /* a number that is not finite is wrong there, not unreadable */
} BodyKind;

typedef struct Route {
    const char *method;
    const char *path; /* at most one segment is a {placeholder} */
    Role role;        /* the least that it takes */
    Handler *handler;
    Lane lane;
    BodyKind body;
    const char *parameters[MOST_QUERY_NAMES + 1]; /* those of the query, NULL-terminated */
    /* May be NULL. It comes first, on the connection's thread, and need not leave an answer. */
    Handler *at_once;
} Route;

/* Ends with a zeroed row. */
extern const Route routes[];

Handler get_health, get_readiness, list_nodes, list_devices, post_drain, post_resume, post_shutdown;
Handler post_check, post_kernel, get_kernel, list_kernels;
Handler post_job, get_job, list_jobs, cancel_job, stream_events;
Handler list_trials, get_explanation, post_ask, post_tell;
Handler get_metrics, list_queues;
Handler get_best, get_best_at_once, post_best, list_results, list_misses, post_import;
Handler get_dashboard, get_web_file, get_openapi;
Handler post_blob, get_blob, get_backup;
Handler list_targets, get_target, check_targets;
Handler post_token, revoke_token, list_tokens, get_caller, list_projects, list_audit;
Handler post_compile, post_run, post_comparison, post_plan;

/* Whether the request, with its body parsed, has a route of another lane wait for a compiler. */
bool awaits_compiler(const Exchange *exchange);
/* Adds to a stored job what depends on this node or this request. */
void present_job(const Service *service, json_t *job, bool cached);
/* Reads the query's `match`. */
int read_match(Exchange *exchange, bool *ret_takes_nearest);
/* One of this node's devices, with its state. */
json_t *describe_device(const Service *service, const DeviceInfo *info);
/* The rows of store/census.h, and one for each class that has no jobs. */
int describe_queues(const Service *service, Diag *diag, json_t **ret_queues);
