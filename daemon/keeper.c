#include "daemon/keeper.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/pool.h"

enum { RENEWALS_PER_LEASE = 3 };

static const double retry_seconds = 0.2;

struct Keeper {
    Store *store;
    double lease_seconds;
    pthread_mutex_t lock; /* guards the list, its moments and `is_stopped` */
    pthread_cond_t changed;
    LIST_HEAD(, Tenure) tenures;
    bool has_thread;
    atomic_bool is_stopped;
    pthread_t thread;
};

static Tenure *first_due(const Keeper *keeper) {
    Tenure *first = NULL;
    for (Tenure *tenure = LIST_FIRST(&keeper->tenures); tenure; tenure = LIST_NEXT(tenure, link))
        if (!tenure->is_lost && (!first || tenure->renew_ns < first->renew_ns))
            first = tenure;
    return first;
}

/* The lock is let go meanwhile, so the tenure may have been dropped by the end. */
static void renew(Keeper *keeper, Tenure *due) {
    CLEANUP(diag_done) Diag diag = {0};
    Lease lease = due->lease;
    due->renew_ns = clock_deadline_ns(keeper->lease_seconds / RENEWALS_PER_LEASE);
    pthread_mutex_unlock(&keeper->lock);
    int r = store_renew(keeper->store, &lease, keeper->lease_seconds, &diag);
    pthread_mutex_lock(&keeper->lock);

    for (Tenure *tenure = LIST_FIRST(&keeper->tenures); tenure; tenure = LIST_NEXT(tenure, link)) {
        if (tenure->lease.token != lease.token || !streq(tenure->lease.job.text, lease.job.text))
            continue;
        if (r == -ESTALE)
            tenure->is_lost = true;
        else if (r < 0)
            tenure->renew_ns = clock_deadline_ns(retry_seconds);
    }
}

static void *keep_leases(void *argument) {
    Keeper *keeper = argument;
    pthread_mutex_lock(&keeper->lock);
    while (!keeper->is_stopped) {
        Tenure *due = first_due(keeper);
        if (due && due->renew_ns <= clock_now_ns())
            renew(keeper, due);
        else
            thread_wait_until(&keeper->changed, &keeper->lock, due ? due->renew_ns : INT64_MAX);
    }
    pthread_mutex_unlock(&keeper->lock);
    return NULL;
}

Keeper *keeper_new(Store *store, double lease_seconds) {
    Keeper *keeper = xmalloc(sizeof *keeper);
    *keeper = (Keeper){store, lease_seconds, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return keeper;
}

int keeper_start(Keeper *keeper, Diag *diag) {
    int r = thread_start("leases", keep_leases, keeper, diag, &keeper->thread);
    keeper->has_thread = r == 0;
    return r;
}

void keeper_notify(Keeper *keeper, const Change *change) {
    if (change->kind != CHANGE_ENDED && change->kind != CHANGE_ANYTHING)
        return;
    pthread_mutex_lock(&keeper->lock);
    for (Tenure *tenure = LIST_FIRST(&keeper->tenures); tenure; tenure = LIST_NEXT(tenure, link)) {
        if (change->kind == CHANGE_ANYTHING) {
            tenure->renew_ns = 0;
            pthread_cond_signal(&keeper->changed);
        } else if (streq(tenure->lease.job.text, change->subject)) {
            tenure->is_lost = true;
        }
    }
    pthread_mutex_unlock(&keeper->lock);
}

void keeper_free(Keeper *keeper) {
    if (keeper && keeper->has_thread) {
        threads_tell(&keeper->is_stopped, &keeper->changed, &keeper->lock);
        pthread_join(keeper->thread, NULL);
    }
    free(keeper);
}

void keeper_hold(Keeper *keeper, const Lease *lease, Tenure *ret_tenure) {
    *ret_tenure =
        (Tenure){false, *lease, clock_deadline_ns(keeper->lease_seconds / RENEWALS_PER_LEASE)};
    pthread_mutex_lock(&keeper->lock);
    LIST_INSERT_HEAD(&keeper->tenures, ret_tenure, link);
    pthread_cond_signal(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
}

void keeper_drop(Keeper *keeper, Tenure *tenure) {
    pthread_mutex_lock(&keeper->lock);
    LIST_REMOVE(tenure, link);
    pthread_mutex_unlock(&keeper->lock);
}
