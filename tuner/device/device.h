/* device.h: running code on a device. Only a run worker uses this, so a back end may load a driver,
 * and may be left broken by a kernel: after any failed launch the worker is replaced. */
#pragma once
#include "base/plan.h"
#include "tuner/tuner.h"

typedef VEC(DeviceInfo) DeviceInfos;

/* Code that is ready to launch. */
typedef struct Module Module;

typedef struct LaunchArgs {
    void *const *args; /* as for a CpuEntry, with the tensors' addresses on the device */
    void *scratch;
    Launch launch;
} LaunchArgs;

/* What one block of a module takes of a GPU. */
typedef struct Resources {
    int registers, spill_bytes; /* of a thread; the latter is all of its local memory */
    int shared_bytes;
    int blocks_per_unit; /* resident at once */
    double occupancy;    /* the share of a unit's threads that those are */
    struct {
        bool is_known; /* and `registers` are VGPRs, and `shared_bytes` LDS */
        int sgprs, vgpr_spills, sgpr_spills;
    } amd;
} Resources;

/* What a device with memory of its own has too. Its addresses mean nothing to the host, and its
 * work is done in the order of the calls. */
typedef struct GpuCalls {
    /* Comes before all others, and before `load`. It tests the device, which the process then holds
     * until it ends. -EBUSY if another process has it for itself. */
    int (*open)(const DeviceInfo *device, Diag *diag);
    Resources (*resources)(const Module *module);
    /* Takes everything out of the caches. */
    int (*flush)(Diag *diag);
    /* At a multiple of 256. -ENOMEM gives the sizes, and `what` names the memory in them. */
    int (*allocate)(size_t bytes, const char *what, Diag *diag, void **ret_memory);
    void (*release)(void *memory); /* accepts NULL */
    int (*upload)(void *to, const void *from, size_t bytes, Diag *diag);
    int (*download)(void *to, const void *from, size_t bytes, Diag *diag);
    int (*copy)(void *to, const void *from, size_t bytes, Diag *diag);
} GpuCalls;

typedef enum Disturbance {
    UNDISTURBED,
    DISTURBED_BY_SLOWDOWN, /* a job waits a while for this to pass */
    DISTURBED_BY_SHARING,  /* a job leaves the device to the other process, however long it takes */
} Disturbance;

/* Any call may give -ENODEV if the device itself has failed, and -ECHILD if the process is no
 * longer fit to use it. */
typedef struct Backend {
    const char *name;
    /* Adds its devices. Their `environment` names the driver, or is empty. If it has none, or
     * leaves some out, `absence` says why. */
    void (*list)(Arena *arena, DeviceInfos *devices, Diag *absence);
    /* The module borrows the plan. -ENOSPC if it does not fit; -ENOEXEC if a driver refuses it. */
    int (*load)(const DeviceInfo *device, const LaunchPlan *plan, const void *code,
                size_t code_bytes, Diag *diag, Module **ret_module);
    void (*unload)(Module *module);
    /* Launches `count` times in a row, waits, and gives the time of all. -ECHILD for a fault, and
     * -ENOSPC for a launch that is past the device's limits. */
    int (*launch)(Module *module, const LaunchArgs *args, int count, Diag *diag, int64_t *ret_ns);
    /* Takes memory out of every cache of the device. NULL on a GPU. */
    void (*evict)(const DeviceInfo *device, const void *memory, size_t bytes);
    /* What spoils measurements now, with a sentence on it in `diag`. It is asked before each run
     * of samples, and again once that `has_run`. May be NULL. */
    Disturbance (*sense)(const DeviceInfo *device, bool has_run, Diag *diag);
    /* For a kernel that moves `bytes`. NULL where the device is rated instead. */
    Peak (*measure_peak)(const DeviceInfo *device, int64_t bytes);
    const GpuCalls *gpu; /* NULL on a CPU */
} Backend;

extern const Backend cpu_backend, cuda_backend, hip_backend;
