/* visit.h: one turn at a device's run worker, and what stands in the way of it.
 *
 * Whose turn it is: a CPU is measured with nothing else at work in any worker. A GPU is measured
 * while helpers compile and other GPUs work, but never while the CPU is measured.
 *
 * A GPU's worker holds a context for as long as it lives, so it lives only while there is work.
 * A worker that gets a native kernel is new, and ends with that job or run. */
#pragma once
#include "tuner/node.h"

typedef struct Visit {
    Tuner *tuner;
    Device *device;
    const Host *host;
    /* Talks to the device's worker, which is ready. It is called again after these errors:
     *     -EBUSY     another process is on the device, which is then left to it until it is free
     *     -ERESTART  the device is slow for now
     *     -ENODEV    the device has failed; a new worker tries, until it is out of service */
    int (*work)(void *context);
    void *context;
    double most_seconds; /* of waiting */
    bool may_move;       /* gives up waiting if another device of the class is free */
    const struct Kernel *kernel;
    bool is_of_job; /* and not of a single run */
    double waited_seconds;
} Visit;

/* The pause between two tries. */
#define VISIT_PAUSE_SECONDS 0.1

/* Gives what the work gave, -EBUSY if it gave up waiting, or -ENODEV for a device that is out of
 * service. */
int visit_device(Visit *visit, Diag *diag);

/* A job's stay, during which the worker is kept between visits. */
void device_begin_job(Device *device);
/* Frees what the job left in the worker. A job that was told to stop waits only a moment for that.
 */
void device_end_job(Tuner *tuner, Device *device, const Host *host, bool used_worker);
/* A job or a run has gone well, so earlier failures were not the start of a series. */
void device_forgive(Device *device);
