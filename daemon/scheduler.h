/* scheduler.h: one thread for each device, which leases the store's jobs in turn and tunes them.
 * The queue is the store; all that is kept here is whether it is worth looking. */
#pragma once
#include "store/store.h"
#include "tuner/tuner.h"

typedef struct Scheduler Scheduler;

/* The scheduler borrows both. It takes no job before scheduler_start(). */
Scheduler *scheduler_new(Store *store, Tuner *tuner);
int scheduler_start(Scheduler *scheduler, Diag *diag);
/* Pass on the store's announcements. */
void scheduler_notify(Scheduler *scheduler, JobChange change);
/* Queues the running jobs again, and ends the threads. Accepts NULL. */
void scheduler_stop(Scheduler *scheduler);
void scheduler_free(Scheduler *scheduler);

/* Whether no job runs, and none waits that a device of this node could take. */
bool scheduler_is_idle(Scheduler *scheduler);
/* The job on the device with that index; its text is empty if there is none. */
JobId scheduler_job_on(Scheduler *scheduler, int device);
