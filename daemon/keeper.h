/* keeper.h: a thread that renews this node's leases, so that a lease lapses when the node dies,
 * freezes or is cut off, and not because one step of a job is long. */
#pragma once
#include <stdatomic.h>
#include <sys/queue.h>

#include "store/store.h"

typedef struct Keeper Keeper;

typedef struct Tenure {
    atomic_bool is_lost; /* the job has ended, or another has taken it over */

    Lease lease;
    int64_t renew_ns;
    LIST_ENTRY(Tenure) link;
} Tenure;

Keeper *keeper_new(Store *store, double lease_seconds);
int keeper_start(Keeper *keeper, Diag *diag);
/* Pass on the store's announcements. */
void keeper_notify(Keeper *keeper, const Change *change);
/* No tenure may be left. Accepts NULL. */
void keeper_free(Keeper *keeper);

/* Of an end that came before this call, the tenure learns only at its first renewal. */
void keeper_hold(Keeper *keeper, const Lease *lease, Tenure *ret_tenure);
void keeper_drop(Keeper *keeper, Tenure *tenure);
