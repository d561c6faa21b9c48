/* node.h: the inside of a Tuner: its workers, and who may use the processors when. */
#pragma once
#include <stdatomic.h>

#include "base/bindings.h"
#include "tuner/gate.h"
#include "tuner/worker/process.h"

typedef struct Device {
    DeviceInfo info;
    Gate jobs;  /* one at a time */
    Gate turns; /* likewise, at its worker */

    /* These two are for whoever has the turn: see visit.h. */
    Worker worker;
    pid_t attached; /* the worker that has opened the GPU */

    /* The job in progress, as the tenant of a worker, and whether it has been one. */
    Tenant stay;
    bool stay_is_native;

    _Atomic DeviceState state; /* changes, with `reason`, under the tuner's lock */
    Text reason;
    atomic_bool has_job, is_drained;
    atomic_bool is_lent;   /* its job is another device's, and it would leave that for its own */
    atomic_int n_failures; /* in a row */
    _Atomic int64_t busy_until_ns;
} Device;

/* Why a back end has no devices, or lacks some. */
typedef struct Absence {
    const char *backend, *reason;
} Absence;

/* Has no device, and compiles or interprets. */
typedef struct Helper {
    Worker worker;
    bool busy;
} Helper;

struct Tuner {
    Arena arena;
    Spawner *spawner;
    json_t *sandbox;
    VEC(Device *) devices;
    VEC(Absence) absences;
    bool shares_gpus;
    const DeviceInfo *cpu; /* where helpers work, even if it is not among the devices */
    /* Each helper at work holds one share. A launch on the CPU holds all, so nothing disturbs it.
     */
    Gate processors;
    Gate run_workers; /* likewise, with a share for each GPU at work */

    pthread_mutex_t lock; /* for what follows */
    Helper *helpers;      /* as many as there are shares */
    struct Team *teams;   /* of the jobs that idle devices may join */
};

Device *node_device(const Tuner *tuner, const DeviceInfo *info);

/* One request to a helper, and what came of it. It owns `request`. */
typedef struct Errand {
    json_t *request;
    const int *fd;
    int error; /* as worker_call() gives it, with the reason in `diag` */
    Diag diag;
    Message reply;
    atomic_bool has_ended;
} Errand;

Errand errand_make(json_t *request);
/* `emit` is "ir", "llvm", "asm" or "bin". The reply has {plan, note?} and the code. */
Errand compile_errand(const KernelSource *source, const Bindings *config, const Bindings *schedule,
                      const Bindings *shape, const struct Target *target, const char *emit);
void errand_done(Errand *errand);

/* How many errands of one call can be under way at once. */
int node_width(const Tuner *tuner);
/* Runs errands on several helpers, each with the source, and each for at most `seconds` once its
 * turn has come. It fails only when it is stopped or can start no worker. */
int node_run_errands(Tuner *tuner, Errand *errands, int count, const KernelSource *source,
                     double seconds, const Host *host, Diag *diag);

/* {op, name, foreign?, types?, config, schedule}: how every op that takes a variant of a kernel
 * names it. */
json_t *variant_request(const char *op, const KernelSource *source, const Bindings *config,
                        const Bindings *schedule);
