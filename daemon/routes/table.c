#include "daemon/routes/routes.h"

#define PAGING "limit", "after"

// clang-format off
const Route routes[] = {
    {"GET",    "/healthz",                  get_health,      LANE_HTTP,    BODY_NONE},
    {"GET",    "/readyz",                   get_readiness,   LANE_HTTP,    BODY_NONE},
    {"GET",    "/v1/devices",               list_devices,    LANE_HTTP,    BODY_NONE, {PAGING}},
    {"POST",   "/v1/devices/{id}/drain",    post_drain,      LANE_WRITE,   BODY_NONE},
    {"POST",   "/v1/devices/{id}/resume",   post_resume,     LANE_WRITE,   BODY_NONE},
    {"POST",   "/v1/shutdown",              post_shutdown,   LANE_HTTP,    BODY_NONE},

    {"POST",   "/v1/check",                 post_check,      LANE_CHECK,   BODY_JSON},
    {"POST",   "/v1/kernels",               post_kernel,     LANE_WRITE,   BODY_JSON},
    {"GET",    "/v1/kernels",               list_kernels,    LANE_HTTP,    BODY_NONE, {PAGING}},
    {"GET",    "/v1/kernels/{id}",          get_kernel,      LANE_HTTP,    BODY_NONE},

    {"POST",   "/v1/jobs",                  post_job,        LANE_WRITE,   BODY_JOB,
        {"wait", "match"}},
    {"GET",    "/v1/jobs",                  list_jobs,       LANE_HTTP,    BODY_NONE,
        {"state", PAGING}},
    {"GET",    "/v1/jobs/{id}",             get_job,         LANE_HTTP,    BODY_NONE, {"wait"}},
    {"DELETE", "/v1/jobs/{id}",             cancel_job,      LANE_WRITE,   BODY_NONE},
    {"GET",    "/v1/jobs/{id}/trials",      list_trials,     LANE_HTTP,    BODY_NONE, {PAGING}},
    {"GET",    "/v1/jobs/{id}/events",      stream_events,   LANE_HTTP,    BODY_NONE},
    {"GET",    "/v1/jobs/{id}/explanation", get_explanation, LANE_SEARCH,  BODY_NONE},
    {"POST",   "/v1/jobs/{id}/ask",         post_ask,        LANE_SEARCH,  BODY_OPTIONS, {"wait"}},
    {"POST",   "/v1/jobs/{id}/tell",        post_tell,       LANE_SEARCH,  BODY_TIMES},

    {"GET",    "/v1/best",                  get_best,        LANE_LOOKUP,  BODY_NONE,
        {"kernel", "device", "shape", "types", "pin", "cache", "workload", "environment", "match",
         "as_of"}},
    {"POST",   "/v1/best",                  post_best,       LANE_CHECK,   BODY_JSON,
        {"match", "as_of"}},
    {"GET",    "/v1/results",               list_results,    LANE_HTTP,    BODY_NONE,
        {"kernel", "device", "history", PAGING}},
    {"GET",    "/v1/misses",                list_misses,     LANE_WRITE,   BODY_NONE,
        {"kernel", "device", PAGING}},

    {"GET",    "/v1/targets",               list_targets,    LANE_HTTP,    BODY_NONE, {PAGING}},
    {"POST",   "/v1/targets/check",         check_targets,   LANE_CHECK,   BODY_JSON},
    {"GET",    "/v1/targets/{name}",        get_target,      LANE_HTTP,    BODY_NONE},

    {"POST",   "/v1/blobs",                 post_blob,       LANE_UPLOAD,  BODY_RAW},
    {"GET",    "/v1/blobs/{sha256}",        get_blob,        LANE_HTTP,    BODY_NONE},
    {"POST",   "/v1/compile",               post_compile,    LANE_COMPILE, BODY_JSON},
    {"POST",   "/v1/runs",                  post_run,        LANE_RUN,     BODY_JSON},
    {0},
};
// clang-format on
