/* team.c: idle devices that try variants for a job of their class.
 *
 * An assistant has a Job of its own, with its own worker, copies of the reference and the
 * yardstick, and no hooks. The job's thread puts a copy of a variant into the hands of one that is
 * idle, and later takes the outcome from it. So they share nothing but a Seat, which the tuner's
 * lock guards. Times from several devices compare well, since each divides by its own pace. */
#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "tuner/job/state.h"
#include "tuner/visit.h"

enum { LOOK_MICROSECONDS = 500 };

typedef enum SeatState {
    SEAT_IDLE,    /* the job's thread may use the assistant's Job */
    SEAT_WORKING, /* the assistant has it */
    SEAT_ANSWERED,
    SEAT_LEFT, /* for good if it `has_failed` */
} SeatState;

/* It lives as long as the team. */
typedef struct Seat {
    Device *device;
    Team *team;
    const Host *host;
    _Atomic SeatState state;
    bool has_failed;
    Job *job;          /* the assistant's */
    Variant *original; /* NULL, or the job's variant that is away */
    Variant *copy;
} Seat;

struct Team {
    Team *next;
    Arena arena;
    const Job *job;
    VEC(Seat *) seats;
    atomic_bool is_closing;
};

static void lock(const Job *job) {
    pthread_mutex_lock(&job->tuner->lock);
}

static void unlock(const Job *job) {
    pthread_mutex_unlock(&job->tuner->lock);
}

/* The job's side. */

void team_open(Job *job) {
    if (job->team)
        return;
    job->team = arena_new(&job->arena, Team);
    lock(job);
    *job->team = (Team){.next = job->tuner->teams, .job = job};
    job->tuner->teams = job->team;
    unlock(job);
}

static int count_present(const Team *team) {
    int count = 0;
    vec_each (seat, &team->seats)
        count += (*seat)->state != SEAT_LEFT;
    return count;
}

int team_size(const Job *job) {
    lock(job);
    int count = job->team ? count_present(job->team) : 0;
    unlock(job);
    return count + 1;
}

void team_close(Job *job) {
    if (!job->team)
        return;
    lock(job);
    Team **link = &job->tuner->teams;
    while (*link != job->team)
        link = &(*link)->next;
    *link = job->team->next;
    job->team->is_closing = true;
    unlock(job);
    while (team_size(job) > 1)
        usleep(LOOK_MICROSECONDS);
    arena_done(&job->team->arena);
    job->team = NULL;
}

/* Its candidate is borrowed, and never changes. */
static Variant *copy_variant(Job *to, const Variant *variant) {
    Variant *copy = variant_new(to, &variant->candidate);
    copy->identity = variant->identity;
    copy->plan = json_deep_copy(variant->plan);
    copy->resources = json_deep_copy(variant->resources);
    copy->time_ms = variant->time_ms;
    text_append(&copy->code, variant->code.data, variant->code.length);
    return copy;
}

static bool is_copy_of(const Variant *copy, const Variant *variant) {
    return copy && streq(copy->identity.hex, variant->identity.hex);
}

static bool shares_reference(const Job *job, const Job *assistant) {
    return job->founders.count == 0 ||
           (assistant->founders.count > 0 &&
            is_copy_of(assistant->founders.items[0], job->founders.items[0]));
}

static void brief(const Job *job, Job *assistant) {
    if (!shares_reference(job, assistant)) {
        assistant->founders.count = 0;
        vec_push(&assistant->arena, &assistant->founders,
                 copy_variant(assistant, job->founders.items[0]));
        assistant->opened_in = -1;
    }
    if (!is_copy_of(assistant->pace.yardstick, job->pace.yardstick))
        assistant->pace.yardstick = copy_variant(assistant, job->pace.yardstick);
    assistant->opening_config = job->opening_config;
    assistant->best_ms = job->best_ms;
    assistant->least_spill_bytes = job->least_spill_bytes;
    assistant->began_ns = job->began_ns;
    assistant->prior_seconds = job->prior_seconds;
}

bool team_hand_out(Job *job, Variant *variant) {
    const Variant *yardstick = job->pace.yardstick;
    if (!job->team || !yardstick || yardstick->status != TRIAL_OK)
        return false;
    lock(job);
    vec_each (it, &job->team->seats) {
        Seat *seat = *it;
        if (seat->state != SEAT_IDLE || seat->original || variant->is_away)
            continue;
        brief(job, seat->job);
        seat->original = variant;
        seat->copy = copy_variant(seat->job, variant);
        seat->state = SEAT_WORKING;
        variant->is_away = true;
        job->n_away++;
    }
    unlock(job);
    return variant->is_away;
}

static const char *copy_text(Job *job, const char *text) {
    return text ? arena_strdup(&job->arena, text) : NULL;
}

static void take_outcome(Job *job, Job *assistant, Variant *variant, Variant *copy) {
    variant->status = copy->status;
    variant->reason = copy_text(job, copy->reason);
    variant->forgiven = copy_text(job, copy->forgiven);
    variant->fails_within = copy->fails_within;
    variant->resources = json_deep_copy(copy->resources);
    variant->time_ms = copy->time_ms;
    variant->clocked_ms = copy->clocked_ms;
    variant->n_samples = copy->n_samples;
    variant->stopped_early = copy->stopped_early;
    variant->is_disturbed = copy->is_disturbed;
    variant->device = assistant->device->info.id;
    job->cut_short |= assistant->cut_short;
    job->n_discarded += assistant->n_discarded;
    job->n_disturbed += assistant->n_disturbed;
    assistant->n_discarded = assistant->n_disturbed = 0;
}

Variant *team_collect(Job *job) {
    Variant *variant = NULL;
    if (job->n_away == 0)
        return NULL;
    lock(job);
    vec_each (it, &job->team->seats) {
        Seat *seat = *it;
        if (variant || !seat->original || seat->state == SEAT_WORKING)
            continue;
        variant = TAKE(seat->original);
        variant->is_away = false;
        job->n_away--;
        if (seat->state != SEAT_ANSWERED)
            continue;
        if (shares_reference(job, seat->job))
            take_outcome(job, seat->job, variant, seat->copy);
        variant_drop_code(seat->copy);
        seat->state = SEAT_IDLE;
    }
    unlock(job);
    return variant;
}

/* The assistant's side. */

static Seat *find_seat(const Team *team, const Device *device) {
    vec_each (seat, &team->seats)
        if ((*seat)->device == device)
            return *seat;
    return NULL;
}

/* Of the teams that have use for the device, the smallest. */
static Team *choose_team(const Tuner *tuner, const Device *device) {
    Team *chosen = NULL;
    for (Team *team = tuner->teams; team; team = team->next) {
        const Seat *seat = find_seat(team, device);
        if (streq(team->job->device->info.class_slug, device->info.class_slug) &&
            (!seat || (seat->state == SEAT_LEFT && !seat->has_failed && !seat->original)) &&
            (!chosen || count_present(team) < count_present(chosen)))
            chosen = team;
    }
    return chosen;
}

static Seat *take_seat(Tuner *tuner, Job *assistant, const Host *host) {
    pthread_mutex_lock(&tuner->lock);
    Team *team = choose_team(tuner, assistant->device);
    Seat *seat = team ? find_seat(team, assistant->device) : NULL;
    if (team && !seat)
        vec_push(&team->arena, &team->seats, seat = arena_new(&team->arena, Seat));
    if (seat) {
        *seat = (Seat){assistant->device, team, host, SEAT_IDLE, .job = assistant};
        assistant->source = team->job->source;
        assistant->request = team->job->request;
        assistant->blobs = team->job->blobs;
    }
    pthread_mutex_unlock(&tuner->lock);
    return seat;
}

static bool must_leave(void *context) {
    const Seat *seat = context;
    return seat->team->is_closing || host_wants_stop(seat->host);
}

/* A variant that would be a better reference is left to the job itself. */
static int try_copy(Job *assistant, Variant *copy) {
    int r = session_check(assistant, copy, NULL);
    if (assistant->founders.count > 0 && assistant->founders.items[0] == copy)
        return -EAGAIN;
    return r > 0 ? time_variant(assistant, copy) : r;
}

static int serve(Seat *seat) {
    int r = 0;
    while (r >= 0 && !must_leave(seat)) {
        if (seat->state != SEAT_WORKING)
            usleep(LOOK_MICROSECONDS);
        else if ((r = try_copy(seat->job, seat->copy)) >= 0)
            seat->state = SEAT_ANSWERED;
    }
    return r;
}

static bool is_fit(const Device *device) {
    return !device->has_job && device->state != DEVICE_OUT_OF_SERVICE &&
           clock_now_ns() > device->busy_until_ns;
}

/* Asked first, so that the host hears nothing from a device that stays idle. */
static bool is_wanted(const Job *assistant) {
    lock(assistant);
    bool has_team = choose_team(assistant->tuner, assistant->device);
    unlock(assistant);
    return has_team;
}

bool tuner_assist(Tuner *tuner, const DeviceInfo *device, const Host *host) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(gate_leave) Pass turn = {0};
    JobHooks hooks = {0};
    Job assistant = {.tuner = tuner,
                     .device = node_device(tuner, device),
                     .hooks = &hooks,
                     .diag = &diag,
                     .phase = "searching",
                     .pace = NO_PACE,
                     .is_assistant = true};
    if (!is_fit(assistant.device) || !is_wanted(&assistant) ||
        gate_enter(&assistant.device->jobs, 1, host, &diag, &turn) < 0)
        return false;
    Seat *seat = take_seat(tuner, &assistant, host);
    if (!seat)
        return false;
    hooks.host = (Host){seat, must_leave};
    assistant.device->is_lent = true;
    device_begin_job(assistant.device);
    int r = serve(seat);

    /* After this the job may end, and take the seat with it. */
    lock(&assistant);
    seat->has_failed = r < 0 && r != -ECANCELED && r != -EBUSY && r != -EAGAIN;
    seat->state = SEAT_LEFT;
    unlock(&assistant);
    device_end_job(tuner, assistant.device, host, assistant.opened_in != 0);
    assistant.device->is_lent = false;
    variants_done(&assistant);
    arena_done(&assistant.arena);
    return true;
}
