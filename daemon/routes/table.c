#include "daemon/routes/routes.h"

#define PAGING "limit", "after"

// clang-format off
const Route routes[] = {
    /* The table is searched in order, and these are asked for most. */
    {"GET",    "/v1/best",                  ROLE_READ,  get_best,        LANE_LOOKUP,  BODY_NONE,
        {"kernel", "device", "shape", "types", "pin", "cache", "workload", "environment", "match",
         "as_of"}, get_best_at_once},
    {"POST",   "/v1/best",                  ROLE_READ,  post_best,       LANE_BATCH,   BODY_JSON,
        {"match", "as_of"}},

    {"GET",    "/healthz",                  ROLE_NONE,  get_health,      LANE_HTTP,    BODY_NONE},
    {"GET",    "/readyz",                   ROLE_NONE,  get_readiness,   LANE_READ,    BODY_NONE},
    {"GET",    "/metrics",                  ROLE_READ,  get_metrics,     LANE_CHECK,   BODY_NONE},
    {"GET",    "/v1/openapi.json",          ROLE_NONE,  get_openapi,     LANE_HTTP,    BODY_NONE},
    {"GET",    "/v1/devices",               ROLE_READ,  list_devices,    LANE_READ,    BODY_NONE,
        {PAGING}},
    {"GET",    "/v1/nodes",                 ROLE_READ,  list_nodes,      LANE_READ,    BODY_NONE,
        {PAGING}},
    {"POST",   "/v1/devices/{id}/drain",    ROLE_ADMIN, post_drain,      LANE_WRITE,   BODY_NONE},
    {"POST",   "/v1/devices/{id}/resume",   ROLE_ADMIN, post_resume,     LANE_WRITE,   BODY_NONE},
    {"GET",    "/v1/queues",                ROLE_READ,  list_queues,     LANE_CHECK,   BODY_NONE,
        {"device"}},
    {"POST",   "/v1/shutdown",              ROLE_ADMIN, post_shutdown,   LANE_WRITE,   BODY_NONE},
    {"GET",    "/v1/backup",                ROLE_ADMIN, get_backup,      LANE_UPLOAD,  BODY_NONE},

    {"POST",   "/v1/check",                 ROLE_READ,  post_check,      LANE_CHECK,   BODY_JSON},
    {"POST",   "/v1/kernels",               ROLE_TUNE,  post_kernel,     LANE_WRITE,   BODY_JSON},
    {"GET",    "/v1/kernels",               ROLE_READ,  list_kernels,    LANE_READ,    BODY_NONE,
        {PAGING}},
    {"GET",    "/v1/kernels/{id}",          ROLE_READ,  get_kernel,      LANE_READ,    BODY_NONE},

    {"POST",   "/v1/jobs",                  ROLE_TUNE,  post_job,        LANE_WRITE,   BODY_JOB,
        {"wait", "match"}},
    {"GET",    "/v1/jobs",                  ROLE_READ,  list_jobs,       LANE_READ,    BODY_NONE,
        {"state", PAGING}},
    {"GET",    "/v1/jobs/{id}",             ROLE_READ,  get_job,         LANE_READ,    BODY_NONE,
        {"wait"}},
    {"DELETE", "/v1/jobs/{id}",             ROLE_TUNE,  cancel_job,      LANE_WRITE,   BODY_NONE},
    {"GET",    "/v1/jobs/{id}/trials",      ROLE_READ,  list_trials,     LANE_READ,    BODY_NONE,
        {PAGING}},
    {"GET",    "/v1/jobs/{id}/events",      ROLE_READ,  stream_events,   LANE_READ,    BODY_NONE},
    {"GET",    "/v1/jobs/{id}/explanation", ROLE_READ,  get_explanation, LANE_SEARCH,  BODY_NONE},
    {"POST",   "/v1/jobs/{id}/ask",         ROLE_TUNE,  post_ask,        LANE_SEARCH,  BODY_OPTIONS,
        {"wait"}},
    {"POST",   "/v1/jobs/{id}/tell",        ROLE_TUNE,  post_tell,       LANE_SEARCH,  BODY_TIMES},

    {"GET",    "/v1/results",               ROLE_READ,  list_results,    LANE_READ,    BODY_NONE,
        {"kernel", "device", "shape", "history", "history_of", "order", PAGING}},
    {"POST",   "/v1/imports",               ROLE_TUNE,  post_import,     LANE_UPLOAD,  BODY_RAW},
    {"GET",    "/v1/misses",                ROLE_READ,  list_misses,     LANE_WRITE,   BODY_NONE,
        {"kernel", "device", PAGING}},

    {"GET",    "/v1/targets",               ROLE_READ,  list_targets,    LANE_HTTP,    BODY_NONE,
        {PAGING}},
    {"POST",   "/v1/targets/check",         ROLE_READ,  check_targets,   LANE_CHECK,   BODY_JSON},
    {"GET",    "/v1/targets/{name}",        ROLE_READ,  get_target,      LANE_HTTP,    BODY_NONE},

    {"POST",   "/v1/blobs",                 ROLE_TUNE,  post_blob,       LANE_UPLOAD,  BODY_RAW},
    {"GET",    "/v1/blobs/{sha256}",        ROLE_READ,  get_blob,        LANE_READ,    BODY_NONE},
    {"POST",   "/v1/compile",               ROLE_TUNE,  post_compile,    LANE_COMPILE, BODY_JSON},
    {"POST",   "/v1/runs",                  ROLE_TUNE,  post_run,        LANE_RUN,     BODY_JSON},
    {"POST",   "/v1/comparisons",           ROLE_TUNE,  post_comparison, LANE_RUN,     BODY_JSON},
    {"POST",   "/v1/plans",                 ROLE_TUNE,  post_plan,       LANE_COMPILE, BODY_JSON},

    {"GET",    "/v1/caller",                ROLE_READ,  get_caller,      LANE_READ,    BODY_NONE},
    {"POST",   "/v1/tokens",                ROLE_ADMIN, post_token,      LANE_WRITE,   BODY_JSON},
    {"GET",    "/v1/tokens",                ROLE_ADMIN, list_tokens,     LANE_READ,    BODY_NONE,
        {PAGING}},
    {"DELETE", "/v1/tokens/{id}",           ROLE_ADMIN, revoke_token,    LANE_WRITE,   BODY_NONE},
    {"GET",    "/v1/projects",              ROLE_ADMIN, list_projects,   LANE_READ,    BODY_NONE,
        {PAGING}},
    {"GET",    "/v1/audit",                 ROLE_ADMIN, list_audit,      LANE_READ,    BODY_NONE,
        {"token", "project", "subject", PAGING}},

    {"GET",    "/",                         ROLE_NONE,  get_dashboard,   LANE_HTTP,    BODY_NONE},
    {"GET",    "/web/{file}",               ROLE_NONE,  get_web_file,    LANE_HTTP,    BODY_NONE},
    {0},
};
// clang-format on
