/* metrics.h: what this process has done since it started, counted from any thread. */
#pragma once
#include <stdint.h>

#include "base/text.h"

/* id, name, help, the name of its label, and that one's values */
#define COUNTERS(X)                                                                               \
    X(LOOKUPS, "tunerd_lookups_total", "Lookups, by how the answer matched.", "outcome", "exact", \
      "bucket", "nearest", "stale", "miss")                                                       \
    X(JOBS, "tunerd_jobs_ended_total", "Jobs that this node's devices have finished.", "state",   \
      "done", "failed")                                                                           \
    X(TRIALS, "tunerd_trials_total", "Trials that this node's devices have recorded.", "status",  \
      "ok", "pruned", "compile_error", "wrong", "crashed", "timeout")

#define AS_ENUM(id, ...) COUNTER_##id,
typedef enum Counter { COUNTERS(AS_ENUM) COUNTER_COUNT } Counter;
#undef AS_ENUM

/* A value that the counter's label lacks is not counted. */
void metrics_count(Counter counter, const char *value);

struct Route;
/* `route` is NULL for a request that had none. */
void metrics_count_request(const struct Route *route, unsigned status, int64_t took_ns);

/* These write Prometheus's text format. */
void metrics_print_counts(Text *out);
void metrics_print_heading(Text *out, const char *name, const char *type, const char *help);
/* `labels` has names and values in turn, and then NULL. It may be NULL. */
void metrics_print_sample(Text *out, const char *name, const char *const *labels, double value);
