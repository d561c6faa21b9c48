/* tuning.h: has a daemon of the bundle's own tune a problem on a GPU. */
#pragma once
#include "tests/bundle/part.h"
#include "tests/bundle/problem.h"

typedef struct Winner {
    const char *code;
    size_t code_bytes;
    LaunchPlan plan;
    Bindings shape;
    bool emulated;
    int faulty_trials; /* neither ok nor pruned */
} Winner;

/* Reports the job, and leaves no daemon behind. The caller must have no context on the GPU, since
 * the daemon would wait for it to go. */
int tuning_run(const Part *part, const Problem *problem, const char *device_id, Arena *arena,
               Diag *diag, Winner *ret_winner);
