/* attempt.h: one stretch of work on a leased job: the tuner on one side, the store on the other. */
#pragma once
#include <stdatomic.h>

#include "daemon/keeper.h"
#include "tuner/tuner.h"

/* What all attempts share. */
typedef struct Workshop {
    Store *store;
    Tuner *tuner;
    Keeper *keeper;
    int64_t variant_cache_bytes;
    const char *node; /* this one's name */
    atomic_bool stopping;
} Workshop;

/* Whether another node has a device of the same class that takes jobs. It asks the store. */
bool workshop_has_relief(Workshop *workshop, const DeviceInfo *device);
/* Whether the device is out of service, and another, on any node, should get its jobs. */
bool workshop_is_replaced(Workshop *workshop, const DeviceInfo *device);

/* Whether a job leaves its device, and for which place in the queue. */
typedef enum Yield { YIELD_NOT, YIELD_KEEPING_TURN, YIELD_TO_THE_BACK } Yield;

/* Asked after each trial of the search, with the time since the attempt began. */
typedef Yield YieldPolicy(void *context, double seconds);

/* Goes on from the trials that the job has. It returns when the job has ended, the lease is lost,
 * or the job is queued again because the workshop is stopping or the policy says so. A store that
 * is locked, full or away is waited for: it never fails a job. It gives false if it has queued the
 * job because another device is in a better state for it. */
bool attempt_job(Workshop *workshop, const DeviceInfo *device, const Lease *lease,
                 YieldPolicy *policy, void *context);
