/* routes.h: the API, as one table and the handlers that it names. */
#pragma once
#include "daemon/exchange.h"

typedef enum BodyKind { BODY_NONE, BODY_JSON, BODY_RAW } BodyKind;

typedef struct Route {
    const char *method;
    const char *path; /* at most one segment is a {placeholder} */
    Handler *handler;
    Lane lane;
    BodyKind body;
    const char *parameters[10]; /* those of the query, NULL-terminated */
} Route;

/* Ends with a zeroed row. */
extern const Route routes[];

Handler get_health, get_readiness, list_devices, post_shutdown;
Handler post_check, post_kernel, get_kernel, list_kernels;
Handler post_job, get_job, list_jobs, cancel_job, list_trials, stream_events;
Handler get_best, list_results;
Handler post_blob, get_blob;
Handler post_compile, post_run;

/* These add to a stored document what depends on this node or this request. */
void present_result(const Service *service, json_t *result);
void present_job(const Service *service, json_t *job, bool cached);
/* -EINVAL unless the query's `match` is absent or "exact". */
int check_match(Exchange *exchange);
