/* cluster.h: the super-tile of @cluster that gets a problem through several devices soonest, by the
 * model in docs/cluster-plans.md. It runs nothing. The time of a device's work comes from the
 * caller, who tunes the *piece* that a reply `needs`, and asks again with its time, until it needs
 * none. */
#pragma once
#include "tuner/tuner.h"

/* {shape, types?, args?, devices, memory_bytes, link_bytes_per_second, times?: [{shape, time_ms}]}
 *     -> {kernel, name, shape, devices, memory_bytes, link_bytes_per_second, modelled, chosen,
 *         needs, candidates}
 * Of `host` it uses `should_stop` alone. */
int cluster_plan(const struct Kernel *kernel, const json_t *body, const Host *host, Diag *diag,
                 json_t **ret_reply);
