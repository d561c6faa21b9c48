#include "daemon/scheduler.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "daemon/attempt.h"
#include "daemon/pool.h"
#include "daemon/submit.h"
#include "store/demand.h"
#include "store/nodes.h"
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
    bool should_look; /* a job may have been queued since the last look */
    bool is_listed;   /* as idle, in the store */
    bool is_waiting;
    SlotView view;
} Slot;

struct Scheduler {
    Workshop workshop;
    Roster *roster;
    const Settings *settings;
    pthread_mutex_t draining; /* keeps the store and the views in step */
    pthread_mutex_t lock;     /* guards the slots' last four members */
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

static Taker taker_of(const Slot *slot) {
    return (Taker){slot->device->class_slug, slot->holder,
                   roster_with_compiler(slot->scheduler->roster, slot->device) != slot->device};
}

/* The highest priority among the jobs that wait for it; -ENOENT. */
static int peek(const Slot *slot, Diag *diag, int *ret_priority) {
    Taker taker = taker_of(slot);
    return store_peek(slot->scheduler->workshop.store, &taker, diag, ret_priority);
}

static void set_work(Slot *slot, JobId job, bool is_assisting) {
    pthread_mutex_lock(&slot->scheduler->lock);
    slot->view.job = job;
    slot->view.is_assisting = is_assisting;
    if (*job.text) {
        slot->is_listed = false;
        pthread_cond_broadcast(&slot->scheduler->changed);
    }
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
        return has_relief(slot, false) ||
                       workshop_has_relief(&slot->scheduler->workshop, slot->device)
                   ? YIELD_KEEPING_TURN
                   : YIELD_NOT;

    /* A request that has joined the job may have raised its priority. */
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *job = NULL;
    int waiting;
    if (peek(slot, &diag, &waiting) < 0 || has_relief(slot, true) ||
        store_view_for_job(store, view.job.text, &diag, &store) < 0 ||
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
    bool is_wanted = has_news && peek(slot, &diag, &(int){0}) != -ENOENT;
    pthread_mutex_lock(&scheduler->lock);
    slot->should_look |= is_wanted;
    pthread_mutex_unlock(&scheduler->lock);
    return is_wanted || is_drained || scheduler->workshop.stopping;
}

/* It counts as listed before it is, since the call that takes it off can come at once. */
static int list_as_idle(Slot *slot, Diag *diag) {
    Scheduler *scheduler = slot->scheduler;
    Store *store = scheduler->workshop.store;
    pthread_mutex_lock(&scheduler->lock);
    bool is_needless = slot->is_listed || !store_is_shared(store);
    slot->is_listed = true;
    pthread_mutex_unlock(&scheduler->lock);
    Taker taker = taker_of(slot);
    int r = is_needless ? 0 : store_list_as_idle(store, &taker, diag);
    pthread_mutex_lock(&scheduler->lock);
    slot->is_listed &= r == 0;
    pthread_mutex_unlock(&scheduler->lock);
    return r;
}

/* Gives 0 if it has found something to do. */
static int use_idle_time(Slot *slot, bool has_news, Diag *diag) {
    Scheduler *scheduler = slot->scheduler;
    Workshop *workshop = &scheduler->workshop;
    if (tuner_device_state(workshop->tuner, slot->device, NULL) == DEVICE_OUT_OF_SERVICE)
        return -ENOENT;
    int r = list_as_idle(slot, diag);
    if (r < 0)
        return r;
    bool has_assisted =
        tuner_assist(workshop->tuner, slot->device, &(Host){slot, should_stop_assisting});
    set_work(slot, (JobId){0}, false);
    if (has_assisted)
        return 0;
    return has_news && scheduler->settings->tunes_misses
               ? submit_miss(workshop->store, scheduler->roster, slot->device, diag)
               : -ENOENT;
}

/* Gives -ENOENT when there is nothing for it, and -EBUSY if it has passed a job on. The last device
 * of a class goes on taking jobs when it is out of service, so that they fail with the reason.
 * Without news it leaves the store alone. */
static int take_turn(Slot *slot, bool has_news) {
    Workshop *workshop = &slot->scheduler->workshop;
    CLEANUP(diag_done) Diag diag = {0};
    if (view_of(slot).is_drained || (has_news && workshop_is_replaced(workshop, slot->device)))
        return -ENOENT;
    Taker taker = taker_of(slot);
    Lease lease;
    int r = has_news ? store_lease(workshop->store, &taker,
                                   slot->scheduler->settings->lease_seconds, &diag, &lease)
                     : -ENOENT;
    if (r == 0) {
        set_work(slot, lease.job, false);
        log_tag(LOG_JOB, lease.job.text);
        bool has_kept = attempt_job(workshop, slot->device, &lease, decide_yield, slot);
        log_tag(LOG_JOB, NULL);
        set_work(slot, (JobId){0}, false);
        return has_kept ? 0 : -EBUSY;
    }
    if (r == -ENOENT)
        r = use_idle_time(slot, has_news, &diag);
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
        bool has_news = slot->should_look || !slot->is_waiting;
        slot->should_look = slot->is_waiting = false;
        pthread_mutex_unlock(&scheduler->lock);
        int r = take_turn(slot, has_news);
        pthread_mutex_lock(&scheduler->lock);

        slot->is_waiting = r == -ENOENT;
        int64_t deadline_ns = !slot->is_waiting    ? clock_deadline_ns(retry_seconds)
                              : could_assist(slot) ? clock_deadline_ns(assist_poll_seconds)
                                                   : INT64_MAX;
        /* The job that it has just queued must not be what wakes it. */
        while (r == -EBUSY && !scheduler->workshop.stopping && clock_now_ns() < deadline_ns)
            thread_wait_until(&scheduler->changed, &scheduler->lock, deadline_ns);
        if (r < 0 && !slot->should_look && !scheduler->workshop.stopping)
            thread_wait_until(&scheduler->changed, &scheduler->lock, deadline_ns);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

Scheduler *scheduler_new(Store *store, Tuner *tuner, Roster *roster, const Identity *identity,
                         const Settings *settings) {
    int count = 0;
    while (tuner_device_at(tuner, count))
        count++;

    Scheduler *scheduler = xmalloc(sizeof *scheduler + count * sizeof(Slot));
    *scheduler = (Scheduler){{store, tuner, keeper_new(store, settings->lease_seconds),
                              settings->variant_cache_bytes, identity->name},
                             roster,
                             settings,
                             PTHREAD_MUTEX_INITIALIZER,
                             PTHREAD_MUTEX_INITIALIZER,
                             PTHREAD_COND_INITIALIZER,
                             count};
    for (int i = 0; i < count; i++) {
        const DeviceInfo *device = tuner_device_at(tuner, i);
        scheduler->slots[i] = (Slot){scheduler, device, identity_holder(identity, device->id)};
    }
    return scheduler;
}

/* Call it with `draining`. */
static void apply_drain(Slot *slot, bool is_drained) {
    Scheduler *scheduler = slot->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    bool is_news = slot->view.is_drained != is_drained;
    slot->view.is_drained = is_drained;
    /* Also when it seems unchanged: it may have been drained and resumed. */
    slot->is_listed = false;
    slot->should_look = true;
    pthread_cond_broadcast(&scheduler->changed);
    pthread_mutex_unlock(&scheduler->lock);
    tuner_set_drained(scheduler->workshop.tuner, slot->device, is_drained);
    if (is_news)
        roster_set_drained(scheduler->roster, slot->device, is_drained);
    if (is_news && is_drained)
        log_at(LOG_WARNING, "%s is drained, and takes no jobs until it is resumed",
               slot->device->id);
    else if (is_news)
        log_at(LOG_INFO, "%s is resumed", slot->device->id);
}

int scheduler_read_drains(Scheduler *scheduler, Diag *diag) {
    int r = 0;
    pthread_mutex_lock(&scheduler->draining);
    for (int i = 0; r == 0 && i < scheduler->slot_count; i++) {
        Slot *slot = &scheduler->slots[i];
        bool is_drained = false;
        r = store_get_drained(scheduler->workshop.store, slot->holder, diag, &is_drained);
        if (r == 0)
            apply_drain(slot, is_drained);
    }
    pthread_mutex_unlock(&scheduler->draining);
    return r;
}

int scheduler_start(Scheduler *scheduler, Diag *diag) {
    int r =
        keeper_start(scheduler->workshop.keeper, diag) ?: scheduler_read_drains(scheduler, diag);
    for (int i = 0; r == 0 && i < scheduler->slot_count; i++) {
        Slot *slot = &scheduler->slots[i];
        r = thread_start("device", serve_device, slot, diag, &slot->thread);
        slot->has_thread = r == 0;
    }
    return r;
}

/* Those with that holder or class. With NULL it is all, and any may be off the list of idlers. */
static void rouse(Scheduler *scheduler, const char *name) {
    pthread_mutex_lock(&scheduler->lock);
    for (int i = 0; i < scheduler->slot_count; i++) {
        Slot *slot = &scheduler->slots[i];
        if (!name || streq(name, slot->holder))
            slot->is_listed = false;
        else if (!streq(name, slot->device->class_slug))
            continue;
        slot->should_look = true;
        pthread_cond_broadcast(&scheduler->changed);
    }
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_rouse(Scheduler *scheduler) {
    rouse(scheduler, NULL);
}

void scheduler_notify(Scheduler *scheduler, const Change *change) {
    if (change->kind == CHANGE_CALLED || change->kind == CHANGE_ANYTHING)
        rouse(scheduler, change->kind == CHANGE_CALLED ? change->subject : NULL);
    keeper_notify(scheduler->workshop.keeper, change);
}

static bool is_free(const Slot *slot) {
    SlotView view = view_of(slot);
    return !view.is_drained && !*view.job.text;
}

static bool is_first_free_of_class(const Slot *slot) {
    for (const Slot *other = slot->scheduler->slots; other < slot; other++)
        if (is_peer(slot, other) && is_free(other))
            return false;
    return is_free(slot);
}

int scheduler_look_around(Scheduler *scheduler, Diag *diag) {
    Store *store = scheduler->workshop.store;
    for (int i = 0; i < scheduler->slot_count; i++) {
        const char *class_slug = scheduler->slots[i].device->class_slug;
        if (!is_first_free_of_class(&scheduler->slots[i]))
            continue;
        json_auto_t *miss = NULL;
        int r = peek(&scheduler->slots[i], diag, &(int){0});
        if (r == -ENOENT && scheduler->settings->tunes_misses)
            r = store_next_miss(store, class_slug, diag, &miss);
        if (r == 0)
            rouse(scheduler, class_slug);
        else if (r != -ENOENT)
            return r;
    }
    return 0;
}

void scheduler_stop(Scheduler *scheduler) {
    if (!scheduler)
        return;
    scheduler->workshop.stopping = true;
    scheduler_rouse(scheduler);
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
    if (r == 0)
        apply_drain(slot, is_drained);
    pthread_mutex_unlock(&scheduler->draining);
    return r;
}
