/* device.h: running code on a device. Only a run worker uses this, so a back end may load a driver,
 * and may be left broken by a kernel: after any failed launch the worker is replaced. */
#pragma once
#include "base/plan.h"
#include "tuner/tuner.h"

typedef VEC(DeviceInfo) DeviceInfos;

/* Code that is ready to launch. */
typedef struct Module Module;

typedef struct LaunchArgs {
    void *const *args; /* as for a CpuEntry */
    void *scratch;
    Launch launch;
} LaunchArgs;

typedef struct Backend {
    const char *name;
    /* Adds its devices. Their `environment` names the driver, or is empty. */
    void (*list)(Arena *arena, DeviceInfos *devices);
    int (*load)(const DeviceInfo *device, const LaunchPlan *plan, const void *code,
                size_t code_bytes, Diag *diag, Module **ret_module);
    void (*unload)(Module *module);
    /* Launches `count` times in a row, waits, and gives the time of all. -ECHILD for a fault. */
    int (*launch)(Module *module, const LaunchArgs *args, int count, Diag *diag, int64_t *ret_ns);
    /* Takes memory out of every cache of the device. */
    void (*evict)(const DeviceInfo *device, const void *memory, size_t bytes);
} Backend;

extern const Backend cpu_backend;
