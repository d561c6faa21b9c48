/* launcher.h: one binary on a device. Every launch of a worker goes through here. */
#pragma once
#include "tuner/verify/tensors.h"
#include "tuner/worker/serve.h"

/* What all binaries on a device share. */
typedef struct Runway {
    const Backend *backend;
    const DeviceInfo *device;
    Buffer scratch;
    double seconds; /* a launch that takes longer ends the process with SIGALRM */
} Runway;

void runway_done(Runway *runway);

/* Zeroed, it is empty. */
typedef struct Launcher {
    Arena arena;
    Runway *runway;
    LaunchPlan plan;
    Module *module;
    LaunchArgs args;
    Tensors *tensors;
} Launcher;

/* Loads the request's `plan` and code. */
int launcher_load(Launcher *launcher, Runway *runway, Call *call);
void launcher_done(Launcher *launcher);
/* Says what the next launches work on. It holds until another launcher of the runway is aimed. */
int launcher_aim(Launcher *launcher, Tensors *tensors, Diag *diag);
int launcher_launch(Launcher *launcher, int count, Diag *diag, int64_t *ret_ns);
/* Takes the tensors and the scratch memory out of the caches. */
void launcher_evict(const Launcher *launcher);
/* False, with the reason appended, if a launch wrote beside a tensor or its scratch memory. */
bool launcher_kept_in_bounds(Launcher *launcher, Text *reason);
