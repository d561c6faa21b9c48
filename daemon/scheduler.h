/* scheduler.h: one thread for each device, which leases the store's jobs in turn and tunes them.
 * The queue is the store; all that is kept here is whether it is worth looking.
 *
 * A device with no job to lease helps with a job on another of its class or, if so set, queues one
 * for a miss. A running job gives way, between two trials, when it has had its slice and another
 * waits; much sooner if that one is more urgent. */
#pragma once
#include "daemon/fleet/roster.h"
#include "tuner/tuner.h"

typedef struct Scheduler Scheduler;

/* The scheduler borrows all of these. It takes no job before scheduler_start(). */
Scheduler *scheduler_new(Store *store, Tuner *tuner, Roster *roster, const Identity *identity,
                         const Settings *settings);
int scheduler_start(Scheduler *scheduler, Diag *diag);
/* Pass on the store's announcements. */
void scheduler_notify(Scheduler *scheduler, const Change *change);
/* Has every device look for work. */
void scheduler_rouse(Scheduler *scheduler);
/* Wakes free devices if there is work that nobody was called to: a lease that has lapsed, a job
 * whose call went to a node that has died, or another node's miss. */
int scheduler_look_around(Scheduler *scheduler, Diag *diag);
/* Takes in drains that were ordered at another node. */
int scheduler_read_drains(Scheduler *scheduler, Diag *diag);
/* Queues the running jobs again, and ends the threads. Accepts NULL. */
void scheduler_stop(Scheduler *scheduler);
void scheduler_free(Scheduler *scheduler);

/* Whether no job runs, and none waits that a device of this node could take. */
bool scheduler_is_idle(Scheduler *scheduler);

typedef struct SlotView {
    JobId job; /* its text is empty if the device has none of its own */
    bool is_assisting, is_drained;
} SlotView;

SlotView scheduler_view(Scheduler *scheduler, const DeviceInfo *device);
/* A drained device takes no work, also after a restart. It passes its job on after the next trial
 * if another device of its class can take it, and otherwise finishes it. */
int scheduler_set_drained(Scheduler *scheduler, const DeviceInfo *device, bool is_drained,
                          Diag *diag);
