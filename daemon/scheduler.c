#include "daemon/scheduler.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/attempt.h"
#include "daemon/pool.h"

static const double retry_seconds = 0.5;

typedef struct Slot {
    Scheduler *scheduler;
    const DeviceInfo *device;
    char *holder;
    pthread_t thread;
    bool has_thread;
    bool should_look; /* a job may have been queued since the last look */
    bool is_waiting;
    JobId job;
} Slot;

struct Scheduler {
    Workshop workshop;
    pthread_mutex_t lock; /* guards the slots' last three members */
    pthread_cond_t changed;
    int slot_count;
    Slot slots[];
};

static void set_job(Slot *slot, JobId job) {
    pthread_mutex_lock(&slot->scheduler->lock);
    slot->job = job;
    pthread_mutex_unlock(&slot->scheduler->lock);
}

/* Gives -ENOENT when the queue has nothing for it, and -EBUSY if it has passed a job on. The last
 * device of a class goes on taking jobs when it is out of service, so that they fail with the
 * reason. */
static int take_turn(Slot *slot) {
    Workshop *workshop = &slot->scheduler->workshop;
    CLEANUP(diag_done) Diag diag = {0};
    if (tuner_is_replaced(workshop->tuner, slot->device))
        return -ENOENT;
    Lease lease;
    int r = store_lease(workshop->store, slot->device->class_slug, slot->holder, LEASE_SECONDS,
                        &diag, &lease);
    if (r < 0) {
        if (r != -ENOENT)
            log_at(LOG_WARNING, "%s cannot take a job: %s", slot->device->id, diag_message(&diag));
        return r;
    }
    set_job(slot, lease.job);
    bool has_kept = attempt_job(workshop, slot->device, &lease);
    set_job(slot, (JobId){0});
    return has_kept ? 0 : -EBUSY;
}

static void *serve_device(void *argument) {
    Slot *slot = argument;
    Scheduler *scheduler = slot->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->workshop.stopping) {
        slot->should_look = slot->is_waiting = false;
        pthread_mutex_unlock(&scheduler->lock);
        int r = take_turn(slot);
        pthread_mutex_lock(&scheduler->lock);

        slot->is_waiting = r == -ENOENT;
        int64_t deadline_ns = slot->is_waiting ? INT64_MAX : clock_deadline_ns(retry_seconds);
        /* The job that it has just queued must not be what wakes it. */
        while (r == -EBUSY && !scheduler->workshop.stopping && clock_now_ns() < deadline_ns)
            thread_wait_until(&scheduler->changed, &scheduler->lock, deadline_ns);
        if (r < 0 && !slot->should_look && !scheduler->workshop.stopping)
            thread_wait_until(&scheduler->changed, &scheduler->lock, deadline_ns);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

Scheduler *scheduler_new(Store *store, Tuner *tuner) {
    int count = 0;
    while (tuner_device_at(tuner, count))
        count++;
    char host[256] = "";
    gethostname(host, sizeof host - 1);

    Scheduler *scheduler = xmalloc(sizeof *scheduler + count * sizeof(Slot));
    *scheduler =
        (Scheduler){{store, tuner}, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, count};
    for (int i = 0; i < count; i++) {
        const DeviceInfo *device = tuner_device_at(tuner, i);
        scheduler->slots[i] = (Slot){scheduler, device, xformat("%s/%s", host, device->id)};
    }
    return scheduler;
}

int scheduler_start(Scheduler *scheduler, Diag *diag) {
    for (int i = 0; i < scheduler->slot_count; i++) {
        Slot *slot = &scheduler->slots[i];
        int r = thread_start("device", serve_device, slot, diag, &slot->thread);
        if (r < 0)
            return r;
        slot->has_thread = true;
    }
    return 0;
}

static void rouse(Scheduler *scheduler) {
    pthread_mutex_lock(&scheduler->lock);
    for (int i = 0; i < scheduler->slot_count; i++)
        scheduler->slots[i].should_look = true;
    pthread_cond_broadcast(&scheduler->changed);
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_notify(Scheduler *scheduler, JobChange change) {
    if (change == CHANGE_QUEUED)
        rouse(scheduler);
    else if (change == CHANGE_ENDED)
        scheduler->workshop.endings++;
}

void scheduler_stop(Scheduler *scheduler) {
    if (!scheduler)
        return;
    scheduler->workshop.stopping = true;
    rouse(scheduler);
    for (int i = 0; i < scheduler->slot_count; i++) {
        Slot *slot = &scheduler->slots[i];
        if (slot->has_thread)
            pthread_join(slot->thread, NULL);
        slot->has_thread = false;
    }
}

void scheduler_free(Scheduler *scheduler) {
    scheduler_stop(scheduler);
    for (int i = 0; scheduler && i < scheduler->slot_count; i++)
        free(scheduler->slots[i].holder);
    free(scheduler);
}

bool scheduler_is_idle(Scheduler *scheduler) {
    bool idle = true;
    pthread_mutex_lock(&scheduler->lock);
    for (int i = 0; i < scheduler->slot_count; i++)
        idle &= scheduler->slots[i].is_waiting && !scheduler->slots[i].should_look;
    pthread_mutex_unlock(&scheduler->lock);
    return idle;
}

JobId scheduler_job_on(Scheduler *scheduler, int device) {
    pthread_mutex_lock(&scheduler->lock);
    JobId job = scheduler->slots[device].job;
    pthread_mutex_unlock(&scheduler->lock);
    return job;
}
