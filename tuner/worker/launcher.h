/* launcher.h: one binary on a device. Every launch of a worker goes through here. */
#pragma once
#include "tuner/worker/logbook.h"
#include "tuner/worker/serve.h"

/* What all binaries on a device share. */
typedef struct Runway {
    const Backend *backend;
    const DeviceInfo *device;
    Buffer scratch;
    bool keeps_text; /* of what kernels print */
    double seconds;  /* a launch that takes longer ends the process with SIGALRM */
} Runway;

void runway_done(Runway *runway);

/* Zeroed, it is empty. */
typedef struct Launcher {
    Arena arena;
    Runway *runway;
    LaunchPlan plan;
    Module *module;
    int units; /* PLAN_UNITS */
    LaunchArgs args;
    Placement *placement;
    Logbook logbook; /* empty unless the plan has messages */
} Launcher;

/* Loads the request's `plan` and code. On a GPU it adds `resources` to the reply. */
int launcher_load(Launcher *launcher, Runway *runway, Call *call);
void launcher_done(Launcher *launcher);
/* Says what the next launches work on. It holds until another launcher of the runway is aimed.
 * -ENOSPC if the plan does not allow their shape. */
int launcher_aim(Launcher *launcher, Placement *placement, Diag *diag);
int launcher_launch(Launcher *launcher, int count, Diag *diag, int64_t *ret_ns);
/* Takes the tensors and the scratch memory out of the caches. */
int launcher_evict(const Launcher *launcher, Diag *diag);
/* Gives 0, with the reason appended, if a launch wrote beside a tensor or its scratch memory, and
 * else 1. */
int launcher_kept_in_bounds(Launcher *launcher, Diag *diag, Text *reason);
/* The same if an assert has failed since it was aimed. It fetches the logbook. */
int launcher_kept_asserts(Launcher *launcher, Diag *diag, Text *reason);
/* Both checks. */
int launcher_behaved(Launcher *launcher, Diag *diag, Text *reason);
