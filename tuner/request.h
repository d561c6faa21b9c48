/* request.h: a tuning request, checked against its kernel and its device.
 * Functions here only read their arguments, start no worker, and are quick. */
#pragma once
#include "tuner/arguments.h"
#include "tuner/search/search.h"

/* How a tensor is compared with `expect` and among variants. */
typedef enum OutputRule { OUTPUT_COMPARE, OUTPUT_SUM, OUTPUT_IGNORE } OutputRule;

typedef struct VerifyOptions {
    double rtol, atol; /* NAN where the tuner is to choose */
    bool across_variants;
    OutputRule *outputs; /* for each parameter */
} VerifyOptions;

typedef struct Budget {
    int trials;           /* INT_MAX for no limit */
    double seconds;       /* INFINITY likewise */
    double trial_seconds; /* for one launch of a variant */
    bool stops_early;     /* the request names no number of trials, so `auto` may stop early */
} Budget;

typedef struct TuneRequest {
    Arena arena;
    const DeviceInfo *device;
    Arguments arguments;
    Bindings pins;
    VerifyOptions verify;
    Budget budget;
    Strategy strategy;
    int64_t seed;
    int priority;
    bool cold, force;
    json_t *key, *conditions, *canonical;
} TuneRequest;

/* Reads every member but those that give the kernel, and `device`, which it lets pass.
 * -EINVAL names what is wrong or unknown; -ENOMEM means a shape past the device's memory.
 * The request borrows `kernel` and `device`. */
int request_parse(const json_t *body, const Kernel *kernel, const DeviceInfo *device, Diag *diag,
                  TuneRequest **ret_request);
void request_free(TuneRequest *request);
DEFINE_CLEANUP(TuneRequest *, request_free)

/* The same for a request that is new. It also fetches the blobs that the request names, takes the
 * dimensions that `shape` lacks from them, and checks that each is a .npy array that suits its
 * tensor: -ENOENT, -EBADMSG or -EINVAL if not. */
int request_admit(const json_t *body, const Kernel *kernel, const DeviceInfo *device,
                  const Host *host, Diag *diag, TuneRequest **ret_request);

/* -EINVAL unless the device runs the kernel's language; -ENOENT if it lacks the toolkit. */
int request_check_device(const Kernel *kernel, const DeviceInfo *device, Diag *diag);
/* Under any other, the request's result is stale. */
const char *request_environment(const TuneRequest *request);

/* What every kind of request has. The first reads `strategy`, `budget`, `seed`, `priority` and
 * `force`; the second gives them, less `priority`, in a form that the first takes back. */
int request_read_effort(TuneRequest *request, const json_t *body, Diag *diag);
json_t *request_effort_to_json(const TuneRequest *request);
/* *ret_workload is borrowed from the body. */
int request_read_workload(const json_t *body, Diag *diag, const char **ret_workload);

/* The request with every default filled in, borrowed. Requests that mean the same give equal
 * values, and request_parse() takes it back. It leaves out `priority`, so for one kernel and device
 * class its json_canonical() text says which requests may share a job. */
const json_t *request_canonical(const TuneRequest *request);
/* {shape, pin, cache, workload}, and `types` for a generic kernel; borrowed: with the kernel id and
 * the device class, what a result is kept under. `shape` has the dimensions, the integer and bool
 * parameters, and the constants that are extents, after @key: see bucket.h. */
const json_t *request_key(const TuneRequest *request);
int request_priority(const TuneRequest *request);
/* The configurations that the shape and the pins leave. */
Space request_space(const TuneRequest *request, Arena *arena);

/* The same key for a lookup, from an object with `shape`, `types`, `pin`, `cache` and `workload`;
 * other members are not looked at. Whole numbers and booleans may be strings, as a query gives
 * them. `device` is NULL for a class that this node lacks. The caller owns *ret_key, and
 * *ret_shape, which is the shape before @key; `ret_shape` may be NULL. */
int lookup_key(const json_t *query, const Kernel *kernel, const DeviceInfo *device, Diag *diag,
               json_t **ret_key, json_t **ret_shape);

/* Whether a result with the request's key answers it without a job: no `force`, the device's
 * `environment`, the same `conditions`, a search that was as thorough, and times that are in no
 * doubt, or still new. */
bool request_answered_by(const TuneRequest *request, const json_t *result);
/* Whether a new result may take the place of the one with its key: not if that one is as fresh and
 * was checked more strictly. */
bool result_may_replace(const json_t *result, const json_t *incumbent);
