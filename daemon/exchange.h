/* exchange.h: one request and its answer, as a route's handler sees them. */
#pragma once
#include "daemon/access/meter.h"
#include "daemon/index/printout.h"
#include "daemon/query.h"
#include "daemon/service.h"

/* id, code, status */
#define PROBLEMS(X)                                  \
    X(UNREADABLE, "unreadable", 400)                 \
    X(UNAUTHORIZED, "unauthorized", 401)             \
    X(FORBIDDEN, "forbidden", 403)                   \
    X(NOT_FOUND, "not_found", 404)                   \
    X(UNKNOWN_ROUTE, "unknown_route", 404)           \
    X(UNKNOWN_KERNEL, "unknown_kernel", 404)         \
    X(CACHE_MISS, "cache_miss", 404)                 \
    X(WRONG_METHOD, "method_not_allowed", 405)       \
    X(TOO_LARGE, "too_large", 413)                   \
    X(INVALID, "invalid_request", 422)               \
    X(COMPILE_ERROR, "compile_error", 422)           \
    X(DOES_NOT_FIT, "does_not_fit", 422)             \
    X(TIMEOUT, "timeout", 422)                       \
    X(CRASHED, "crashed", 422)                       \
    X(ASSERT_FAILED, "assert_failed", 422)           \
    X(QUOTA_EXCEEDED, "quota_exceeded", 429)         \
    X(WRONG_OUTPUT, "wrong_output", 422)             \
    X(UNKNOWN_ARTIFACT, "unknown_artifact", 422)     \
    X(INTERNAL, "internal_error", 500)               \
    X(OVERLOADED, "overloaded", 503)                 \
    X(STORE_BUSY, "store_busy", 503)                 \
    X(STORE_FULL, "store_full", 503)                 \
    X(DEVICE_UNAVAILABLE, "device_unavailable", 503) \
    X(NO_SANDBOX, "no_sandbox", 503)                 \
    X(SHUTTING_DOWN, "shutting_down", 503)

#define AS_ENUM(id, ...) PROBLEM_##id,
typedef enum Problem { PROBLEMS(AS_ENUM) PROBLEM_COUNT } Problem;
#undef AS_ENUM

typedef struct Exchange Exchange;

/* Does one of three things: leaves an answer and gives 0; gives a negative errno, explained in
 * `diag`, which becomes a problem document; or sets `next` and gives 0. */
typedef int Handler(Exchange *exchange);

struct Exchange {
    Service *service;
    struct MHD_Connection *connection;
    int socket;
    const struct Route *route;
    char request_id[65];
    int64_t began_ns;
    Caller caller; /* reach the store through it, so that projects stay apart */
    Arena arena;   /* lasts as long as the exchange */
    Diag diag;
    Meter meter;         /* of a run or a comparison */
    const char *printed; /* NULL, or what a kernel printed before it failed */

    const char *id; /* the job, kernel or blob in question: at first, the path's {placeholder} */
    /* The audit trail gets the route and `id` of each request that needs more than ROLE_READ. */
    const char *audit_detail; /* NULL, or a few words more */
    bool is_routine;          /* it has changed nothing worth an entry */
    Query query;              /* its values lie in the connection's buffer */
    json_t *body; /* an object, if the route takes JSON; gone once the first handler returns */
    int spool;    /* a file with the body, if the route takes raw bytes */
    size_t body_bytes;
    Text body_text;

    /* Called as soon as the connection is not suspended, in that lane. */
    Handler *next;
    Lane next_lane;
    json_t *notes; /* what a handler leaves for the next; the exchange owns it */
    Task task;
    Watch watch;
    int64_t deadline_ns;

    unsigned status;
    struct MHD_Response *response;
};

/* Each of these leaves an answer and gives 0. The first four take over their last argument. */
int exchange_reply(Exchange *exchange, unsigned status, const char *type,
                   struct MHD_Response *response);
int exchange_reply_text(Exchange *exchange, unsigned status, const char *type, Text text);
int exchange_reply_json(Exchange *exchange, unsigned status, json_t *document);
/* JSON with an ETag; or 304 if the request has that tag. */
int exchange_reply_tagged(Exchange *exchange, Printout printout);
/* Both take the `detail` from the exchange's Diag. */
int exchange_refuse(Exchange *exchange, Problem problem);
int exchange_fail(Exchange *exchange, int error);

/* Adds to the answer that is there. */
void exchange_add_header(Exchange *exchange, const char *name, const char *value);
/* Gives the answer that is there an ETag, which is in quotes; or 304 if the request has it. */
int exchange_tag(Exchange *exchange, const char *tag);
/* A header of the request, or NULL. */
const char *exchange_header(const Exchange *exchange, const char *name);

/* A query parameter, or NULL if it is absent or empty. */
const char *exchange_query(const Exchange *exchange, const char *name);
/* A query parameter that must be one of `choices`, in any letter case; *ret_choice may be NULL. */
int exchange_choice(Exchange *exchange, const char *name, const char *const *choices,
                    const char **ret_choice);
/* Sets `deadline_ns` from `wait`. */
int exchange_deadline(Exchange *exchange);
/* From `limit` and `after`. */
int exchange_page(Exchange *exchange, Page *ret_page);

/* The tuner's way to the store's blobs. It says to stop when the client or the daemon goes away,
 * or the meter is spent. */
Host exchange_host(Exchange *exchange);

/* Appends a document as the API writes it: on one line. */
void document_print(const json_t *document, Text *out);
