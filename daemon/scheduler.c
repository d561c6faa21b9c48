#include "daemon/scheduler.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "daemon/attempt.h"
#include "daemon/pool.h"
#include "daemon/submit.h"
#include "store/projects.h"
#include "tuner/job.h"

static const double retry_seconds = 0.5, assist_poll_seconds = 0.1;
/* Of a slice: what a job runs at least before it gives way to a more urgent one, since each start
 * costs some trials' time. */
static const double urgent_share = 1.0 / 60;

typedef struct Slot {
    Scheduler *scheduler;
    const DeviceInfo *device;
    char *holder;
    pthread_t thread;
    bool has_thread, is_troubled;
    int64_t lapse_ns; /* when another node's lease is next due to lapse */
    bool should_look; /* a job may have been queued since the last look */
    bool is_waiting;
    SlotView view;
} Slot;

struct Scheduler {
    Workshop workshop;
    const Settings *settings;
    pthread_mutex_t draining; /* keeps the store and the views in step */
    pthread_mutex_t lock;     /* guards the slots' last three members */
    pthread_cond_t changed;
    int slot_count;
    Slot slots[];
};

static SlotView view_of(const Slot *slot) {
    pthread_mutex_lock(&slot->scheduler->lock);
    SlotView view = slot->view;
    pthread_mutex_unlock(&slot->scheduler->lock);
    return view;
}

static void set_work(Slot *slot, JobId job, bool is_assisting) {
    pthread_mutex_lock(&slot->scheduler->lock);
    slot->view.job = job;
    slot->view.is_assisting = is_assisting;
    if (*job.text)
        pthread_cond_broadcast(&slot->scheduler->changed);
    pthread_mutex_unlock(&slot->scheduler->lock);
}

static bool is_peer(const Slot *slot, const Slot *other) {
    return other != slot && streq(other->device->class_slug, slot->device->class_slug);
}

/* Call it with the lock. */
static bool could_assist(const Slot *slot) {
    const Scheduler *scheduler = slot->scheduler;
    for (int i = 0; i < scheduler->slot_count; i++)
        if (is_peer(slot, &scheduler->slots[i]) && *scheduler->slots[i].view.job.text)
            return !slot->view.is_drained;
    return false;
}

/* Whether another device of the class takes jobs; with `right_now`, whether it has none either. */
static bool has_relief(const Slot *slot, bool right_now) {
    const Scheduler *scheduler = slot->scheduler;
    for (int i = 0; i < scheduler->slot_count; i++) {
        const Slot *other = &scheduler->slots[i];
        SlotView view = view_of(other);
        if (is_peer(slot, other) && !view.is_drained && !(right_now && *view.job.text) &&
            tuner_device_state(scheduler->workshop.tuner, other->device, NULL) == DEVICE_AVAILABLE)
            return true;
    }
    return false;
}

static Yield decide_yield(void *context, double seconds) {
    const Slot *slot = context;
    Store *store = slot->scheduler->workshop.store;
    double slice = slot->scheduler->settings->slice_seconds;
    SlotView view = view_of(slot);
    if (view.is_drained)
        return has_relief(slot, false) ? YIELD_KEEPING_TURN : YIELD_NOT;

    /* A request that has joined the job may have raised its priority. */
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *job = NULL;
    int waiting;
    if (store_peek(store, slot->device->class_slug, &diag, &waiting) < 0 ||
        has_relief(slot, true) || store_view_for_job(store, view.job.text, &diag, &store) < 0 ||
        store_get_job(store, view.job.text, &diag, &job) < 0)
        return YIELD_NOT;
    int64_t own = json_get_int(job, "priority", 0);
    if (waiting > own &&
        (own <= BACKGROUND_PRIORITY || (slice > 0 && seconds >= urgent_share * slice)))
        return YIELD_KEEPING_TURN;
    return slice > 0 && seconds >= slice ? YIELD_TO_THE_BACK : YIELD_NOT;
}

static bool should_stop_assisting(void *context) {
    Slot *slot = context;
    Scheduler *scheduler = slot->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    bool has_news = slot->should_look, is_drained = slot->view.is_drained;
    slot->should_look = false;
    slot->view.is_assisting = true;
    pthread_mutex_unlock(&scheduler->lock);

    CLEANUP(diag_done) Diag diag = {0};
    bool is_wanted = has_news && store_peek(scheduler->workshop.store, slot->device->class_slug,
                                            &diag, &(int){0}) != -ENOENT;
    pthread_mutex_lock(&scheduler->lock);
    slot->should_look |= is_wanted;
    pthread_mutex_unlock(&scheduler->lock);
    return is_wanted || is_drained || scheduler->workshop.stopping;
}

/* Gives 0 if it has found something to do. */
static int use_idle_time(Slot *slot, Diag *diag) {
    Scheduler *scheduler = slot->scheduler;
    Workshop *workshop = &scheduler->workshop;
    if (tuner_device_state(workshop->tuner, slot->device, NULL) == DEVICE_OUT_OF_SERVICE)
        return -ENOENT;
    bool has_assisted =
        tuner_assist(workshop->tuner, slot->device, &(Host){slot, should_stop_assisting});
    set_work(slot, (JobId){0}, false);
    if (has_assisted)
        return 0;
    return scheduler->settings->tunes_misses ? submit_miss(workshop->store, slot->device, diag)
                                             : -ENOENT;
}

/* A node that dies announces nothing. So an idle device looks again when the first lease of its
 * class would lapse, and asks nothing while there is none. Gives -ENOENT unless the store fails. */
static int foresee_lapse(Slot *slot, Diag *diag) {
    double seconds;
    int r =
        store_next_lapse(slot->scheduler->workshop.store, slot->device->class_slug, diag, &seconds);
    if (r == 0)
        slot->lapse_ns = clock_deadline_ns(fmax(seconds, retry_seconds));
    return r < 0 ? r : -ENOENT;
}

/* Gives -ENOENT when there is nothing for it, and -EBUSY if it has passed a job on. The last device
 * of a class goes on taking jobs when it is out of service, so that they fail with the reason. */
static int take_turn(Slot *slot) {
    Workshop *workshop = &slot->scheduler->workshop;
    CLEANUP(diag_done) Diag diag = {0};
    slot->lapse_ns = INT64_MAX;
    if (view_of(slot).is_drained || tuner_is_replaced(workshop->tuner, slot->device))
        return -ENOENT;
    Lease lease;
    int r = store_lease(workshop->store, slot->device->class_slug, slot->holder,
                        slot->scheduler->settings->lease_seconds, &diag, &lease);
    if (r == 0) {
        set_work(slot, lease.job, false);
        log_tag(LOG_JOB, lease.job.text);
        bool has_kept = attempt_job(workshop, slot->device, &lease, decide_yield, slot);
        log_tag(LOG_JOB, NULL);
        set_work(slot, (JobId){0}, false);
        return has_kept ? 0 : -EBUSY;
    }
    if (r == -ENOENT)
        r = use_idle_time(slot, &diag);
    if (r == -ENOENT && store_is_shared(workshop->store))
        r = foresee_lapse(slot, &diag);
    bool is_troubled = r < 0 && r != -ENOENT;
    if (is_troubled && !slot->is_troubled)
        log_at(LOG_WARNING, "%s cannot take a job: %s", slot->device->id, diag_message(&diag));
    slot->is_troubled = is_troubled;
    return r;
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
        int64_t deadline_ns = !slot->is_waiting    ? clock_deadline_ns(retry_seconds)
                              : could_assist(slot) ? clock_deadline_ns(assist_poll_seconds)
                                                   : slot->lapse_ns;
        /* The job that it has just queued must not be what wakes it. */
        while (r == -EBUSY && !scheduler->workshop.stopping && clock_now_ns() < deadline_ns)
            thread_wait_until(&scheduler->changed, &scheduler->lock, deadline_ns);
        if (r < 0 && !slot->should_look && !scheduler->workshop.stopping)
            thread_wait_until(&scheduler->changed, &scheduler->lock, deadline_ns);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

Scheduler *scheduler_new(Store *store, Tuner *tuner, const Settings *settings) {
    int count = 0;
    while (tuner_device_at(tuner, count))
        count++;
    char host[256] = "";
    gethostname(host, sizeof host - 1);

    Scheduler *scheduler = xmalloc(sizeof *scheduler + count * sizeof(Slot));
    *scheduler = (Scheduler){
        {store, tuner, keeper_new(store, settings->lease_seconds), settings->variant_cache_bytes},
        settings,
        PTHREAD_MUTEX_INITIALIZER,
        PTHREAD_MUTEX_INITIALIZER,
        PTHREAD_COND_INITIALIZER,
        count};
    for (int i = 0; i < count; i++) {
        const DeviceInfo *device = tuner_device_at(tuner, i);
        scheduler->slots[i] = (Slot){scheduler, device, xformat("%s/%s", host, device->id)};
    }
    return scheduler;
}

int scheduler_start(Scheduler *scheduler, Diag *diag) {
    int r = keeper_start(scheduler->workshop.keeper, diag);
    if (r < 0)
        return r;
    for (int i = 0; i < scheduler->slot_count; i++) {
        Slot *slot = &scheduler->slots[i];
        r = store_get_drained(scheduler->workshop.store, slot->holder, diag,
                              &slot->view.is_drained);
        if (r < 0)
            return r;
        tuner_set_drained(scheduler->workshop.tuner, slot->device, slot->view.is_drained);
        if (slot->view.is_drained)
            log_at(LOG_WARNING, "%s is drained, and takes no jobs until it is resumed",
                   slot->device->id);
    }
    for (int i = 0; i < scheduler->slot_count; i++) {
        Slot *slot = &scheduler->slots[i];
        r = thread_start("device", serve_device, slot, diag, &slot->thread);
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

void scheduler_notify(Scheduler *scheduler, const Change *change) {
    if (change->kind == CHANGE_QUEUED || change->kind == CHANGE_ANYTHING)
        rouse(scheduler);
    keeper_notify(scheduler->workshop.keeper, change);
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
    if (!scheduler)
        return;
    scheduler_stop(scheduler);
    keeper_free(scheduler->workshop.keeper);
    for (int i = 0; i < scheduler->slot_count; i++)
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

static Slot *slot_of(Scheduler *scheduler, const DeviceInfo *device) {
    Slot *slot = scheduler->slots;
    while (slot->device != device)
        slot++;
    return slot;
}

SlotView scheduler_view(Scheduler *scheduler, const DeviceInfo *device) {
    return view_of(slot_of(scheduler, device));
}

int scheduler_set_drained(Scheduler *scheduler, const DeviceInfo *device, bool is_drained,
                          Diag *diag) {
    Slot *slot = slot_of(scheduler, device);
    pthread_mutex_lock(&scheduler->draining);
    int r = store_set_drained(scheduler->workshop.store, slot->holder, is_drained, diag);
    if (r == 0) {
        pthread_mutex_lock(&scheduler->lock);
        slot->view.is_drained = is_drained;
        pthread_mutex_unlock(&scheduler->lock);
        tuner_set_drained(scheduler->workshop.tuner, device, is_drained);
        log_at(LOG_INFO, "%s is %s", device->id, is_drained ? "drained" : "resumed");
        rouse(scheduler);
    }
    pthread_mutex_unlock(&scheduler->draining);
    return r;
}
