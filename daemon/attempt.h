/* attempt.h: one stretch of work on a leased job: the tuner on one side, the store on the other. */
#pragma once
#include <stdatomic.h>

#include "store/store.h"
#include "tuner/tuner.h"

enum { LEASE_SECONDS = 60 };

/* What all attempts share. */
typedef struct Workshop {
    Store *store;
    Tuner *tuner;
    atomic_bool stopping;
    /* Counts the jobs that have ended. When it moves, an attempt asks whether its own was
     * cancelled. */
    atomic_uint endings;
} Workshop;

/* Goes on from the trials that the job has. It returns when the job has ended, the lease is lost,
 * or the workshop is stopping and the job is queued again. A store that is locked or full is waited
 * for: it never fails a job. It gives false if it has queued the job for another device. */
bool attempt_job(Workshop *workshop, const DeviceInfo *device, const Lease *lease);
