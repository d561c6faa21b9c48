/* member.h: this node's part in a fleet. It joins, beats four times in each lease, and leaves.
 * Its thread also does for this node what the store's announcements ask, which may not call the
 * store themselves, and takes the fleet's silent nodes out. */
#pragma once
#include "daemon/scheduler.h"

typedef struct Member Member;

/* It borrows all of these, and does nothing before member_start(). */
Member *member_new(Store *store, Tuner *tuner, Scheduler *scheduler, Roster *roster,
                   const Identity *identity, const Settings *settings);
/* Joins, if the store is shared. */
int member_start(Member *member, const char *address, Diag *diag);
/* Pass on the store's announcements. */
void member_notify(Member *member, const Change *change);
/* Leaves. Call it once the scheduler has stopped. Both accept NULL. */
void member_stop(Member *member);
void member_free(Member *member);

/* {state, reason, assisting} of one of this node's devices, as if it had no job and no drain. */
json_t *device_status(Tuner *tuner, Scheduler *scheduler, const DeviceInfo *device);
