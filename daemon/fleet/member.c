#include "daemon/fleet/member.h"

#include <errno.h>
#include <sodium/randombytes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "daemon/pool.h"
#include "store/nodes.h"

enum { BEATS_PER_LEASE = 4 };

static const double retry_seconds = 0.5;

typedef enum Chore { CHORE_ROSTER = 1, CHORE_DRAINS = 2, CHORE_BEAT = 4 } Chore;

struct Member {
    Store *store;
    Tuner *tuner;
    Scheduler *scheduler;
    Roster *roster;
    NodeRecord node;
    DeviceRecord *devices; /* each `status` is what the store has */
    bool has_joined, has_thread;
    pthread_t thread;
    int64_t last_beat_ns, steady_since_ns;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    unsigned chores;
    atomic_bool is_stopping;
};

json_t *device_status(Tuner *tuner, Scheduler *scheduler, const DeviceInfo *device) {
    static const char *const states[] = {[DEVICE_AVAILABLE] = "idle",
                                         [DEVICE_WAITING] = "waiting",
                                         [DEVICE_OUT_OF_SERVICE] = "out_of_service"};
    CLEANUP(text_done) Text reason = {0};
    DeviceState state = tuner_device_state(tuner, device, &reason);
    return json_pack("{s:s, s:o, s:b}", "state", states[state], "reason",
                     json_text(reason.length ? reason.data : NULL), "assisting",
                     scheduler_view(scheduler, device).is_assisting);
}

Member *member_new(Store *store, Tuner *tuner, Scheduler *scheduler, Roster *roster,
                   const Identity *identity, const Settings *settings) {
    int count = 0;
    while (tuner_device_at(tuner, count))
        count++;
    DeviceRecord *devices = xcalloc(count + 1, sizeof *devices);
    for (int i = 0; i < count; i++) {
        const DeviceInfo *device = tuner_device_at(tuner, i);
        devices[i] = (DeviceRecord){identity_holder(identity, device->id), device->class_slug,
                                    device_environment(device, true), device_to_json(device),
                                    device_status(tuner, scheduler, device)};
    }
    Member *member = xmalloc(sizeof *member);
    *member =
        (Member){store,
                 tuner,
                 scheduler,
                 roster,
                 {identity->id, identity->name, NULL, settings->lease_seconds, devices, count},
                 devices,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .changed = PTHREAD_COND_INITIALIZER};
    return member;
}

static int publish_statuses(Member *member, Diag *diag) {
    for (int i = 0; i < member->node.device_count; i++) {
        DeviceRecord now = member->devices[i];
        json_auto_t *status =
            device_status(member->tuner, member->scheduler, tuner_device_at(member->tuner, i));
        if (json_equal(status, now.status))
            continue;
        now.status = status;
        int r = store_put_status(member->store, &now, diag);
        if (r < 0)
            return r;
        json_decref((json_t *)member->devices[i].status);
        member->devices[i].status = TAKE(status);
    }
    return 0;
}

static int dismiss_silent(Member *member, Diag *diag) {
    json_auto_t *names = NULL;
    int r = store_dismiss_silent(member->store, diag, &names);
    for (size_t i = 0; i < json_array_size(names); i++)
        log_at(LOG_WARNING, "the node %s is lost; its jobs are queued again",
               json_string_value(json_array_get(names, i)));
    return r;
}

static int join_again(Member *member, Diag *diag) {
    log_at(LOG_WARNING, "joining again, as %s", diag_message(diag));
    int r = store_join(member->store, &member->node, false, diag);
    if (r == 0)
        scheduler_notify(member->scheduler, &(Change){CHANGE_ANYTHING, ""});
    return r;
}

/* After the database was away, every node looks silent. So only one that has itself been heard
 * without a break for a whole lease judges the others. */
static bool may_judge(Member *member) {
    int64_t now_ns = clock_now_ns(), lease_ns = (int64_t)(member->node.lease_seconds * 1e9);
    if (now_ns - member->last_beat_ns > lease_ns * 3 / 4)
        member->steady_since_ns = now_ns;
    member->last_beat_ns = now_ns;
    return now_ns - member->steady_since_ns >= lease_ns;
}

static int beat(Member *member, Diag *diag) {
    bool sees_silence = false;
    int r = store_beat(member->store, &member->node, diag, &sees_silence);
    if (r == -ESTALE)
        r = join_again(member, diag);
    if (r == 0 && may_judge(member) && sees_silence)
        r = dismiss_silent(member, diag);
    if (r == 0)
        r = publish_statuses(member, diag);
    return r < 0 ? r : scheduler_look_around(member->scheduler, diag);
}

/* Gives those that are left. */
static unsigned do_chores(Member *member, unsigned chores) {
    CLEANUP(diag_done) Diag diag = {0};
    if (chores & CHORE_BEAT && beat(member, &diag) == 0)
        chores &= ~CHORE_BEAT;
    if (chores & CHORE_ROSTER && roster_reload(member->roster, &diag) == 0)
        chores &= ~CHORE_ROSTER;
    if (chores & CHORE_DRAINS && scheduler_read_drains(member->scheduler, &diag) == 0)
        chores &= ~CHORE_DRAINS;
    if (chores)
        log_at(LOG_DEBUG, "out of touch with the fleet: %s", diag_message(&diag));
    return chores;
}

/* Uneven, so that nodes which start together do not beat together. */
static int64_t next_beat_ns(const Member *member) {
    double share = 0.9 + randombytes_uniform(200) * 1e-3;
    return clock_deadline_ns(share * member->node.lease_seconds / BEATS_PER_LEASE);
}

static void *keep_in_touch(void *argument) {
    Member *member = argument;
    int64_t beat_ns = next_beat_ns(member), retry_ns = INT64_MAX;
    pthread_mutex_lock(&member->lock);
    for (unsigned left = 0; !member->is_stopping;) {
        if (!member->chores && clock_now_ns() < MIN(beat_ns, retry_ns)) {
            thread_wait_until(&member->changed, &member->lock, MIN(beat_ns, retry_ns));
            continue;
        }
        left |= member->chores | (clock_now_ns() >= beat_ns ? CHORE_BEAT : 0);
        member->chores = 0;
        pthread_mutex_unlock(&member->lock);
        if (left & CHORE_BEAT)
            beat_ns = next_beat_ns(member);
        left = do_chores(member, left);
        retry_ns = left ? clock_deadline_ns(retry_seconds) : INT64_MAX;
        pthread_mutex_lock(&member->lock);
    }
    pthread_mutex_unlock(&member->lock);
    return NULL;
}

int member_start(Member *member, const char *address, Diag *diag) {
    member->node.address = address;
    if (!store_is_shared(member->store))
        return 0;
    int r = store_join(member->store, &member->node, true, diag);
    if (r < 0)
        return r;
    member->has_joined = true;
    member->last_beat_ns = member->steady_since_ns = clock_now_ns();
    log_at(LOG_INFO, "joined the fleet as %s", member->node.name);
    r = roster_reload(member->roster, diag)
            ?: thread_start("member", keep_in_touch, member, diag, &member->thread);
    member->has_thread = r == 0;
    return r;
}

static unsigned chores_for(const Member *member, const Change *change) {
    if (change->kind == CHANGE_ANYTHING)
        return CHORE_ROSTER | CHORE_DRAINS | CHORE_BEAT;
    for (int i = 0; change->kind == CHANGE_DRAINED && i < member->node.device_count; i++)
        if (streq(change->subject, member->devices[i].holder))
            return CHORE_DRAINS;
    return change->kind == CHANGE_NODES ? CHORE_ROSTER : 0;
}

void member_notify(Member *member, const Change *change) {
    unsigned chores = chores_for(member, change);
    if (!chores)
        return;
    pthread_mutex_lock(&member->lock);
    member->chores |= chores;
    pthread_cond_signal(&member->changed);
    pthread_mutex_unlock(&member->lock);
}

void member_stop(Member *member) {
    if (!member)
        return;
    threads_tell(&member->is_stopping, &member->changed, &member->lock);
    if (member->has_thread)
        pthread_join(member->thread, NULL);
    CLEANUP(diag_done) Diag diag = {0};
    if (member->has_joined && store_leave(member->store, &member->node, &diag) < 0)
        log_at(LOG_WARNING, "leaving without a word to the fleet: %s", diag_message(&diag));
    member->has_thread = member->has_joined = false;
}

void member_free(Member *member) {
    if (!member)
        return;
    member_stop(member);
    for (int i = 0; i < member->node.device_count; i++) {
        free((char *)member->devices[i].holder);
        json_decref((json_t *)member->devices[i].document);
        json_decref((json_t *)member->devices[i].status);
    }
    free(member->devices);
    free(member);
}
