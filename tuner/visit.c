#include "tuner/visit.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/rng.h"
#include "compiler/front/front.h"

enum {
    MOST_FAILURES = 3,
    ATTACH_SECONDS = 120,
    CLOSING_SECONDS = 10,
    /* For so long after it was found busy, a device is not worth moving a job to. */
    BUSY_SECONDS = 5,
};

typedef struct Turn {
    Pass worker, run_workers, processors;
} Turn;

static void turn_done(Turn *turn) {
    gate_leave(&turn->processors);
    gate_leave(&turn->run_workers);
    gate_leave(&turn->worker);
}

static int take_turn(Tuner *tuner, Device *device, const Host *host, Diag *diag, Turn *turn) {
    bool is_gpu = device->info.is_gpu;
    int r = gate_enter(&device->turns, 1, host, diag, &turn->worker);
    if (r == 0)
        r = gate_enter(&tuner->run_workers, is_gpu ? 1 : tuner->run_workers.capacity, host, diag,
                       &turn->run_workers);
    if (r < 0 || is_gpu)
        return r;
    return gate_enter(&tuner->processors, tuner->processors.capacity, host, diag,
                      &turn->processors);
}

/* The state of a device. */

/* Out of service is for good. `reason` is NULL for a device that is available. */
static void set_state(Visit *visit, DeviceState state, const char *reason) {
    Device *device = visit->device;
    pthread_mutex_lock(&visit->tuner->lock);
    bool is_news = device->state != DEVICE_OUT_OF_SERVICE && device->state != state;
    if (device->state != DEVICE_OUT_OF_SERVICE) {
        device->state = state;
        text_done(&device->reason);
        text_puts(&device->reason, reason ? reason : "");
    }
    pthread_mutex_unlock(&visit->tuner->lock);
    if (is_news && state == DEVICE_OUT_OF_SERVICE)
        log_at(LOG_ERROR, "%s is out of service: %s", device->info.id, reason);
    else if (is_news && reason)
        log_at(device->info.is_gpu ? LOG_INFO : LOG_DEBUG, "waiting, as %s", reason);
}

DeviceState tuner_device_state(Tuner *tuner, const DeviceInfo *info, Text *reason) {
    const Device *device = node_device(tuner, info);
    pthread_mutex_lock(&tuner->lock);
    DeviceState state = device->state;
    if (reason)
        text_puts(reason, text_string(&device->reason));
    pthread_mutex_unlock(&tuner->lock);
    return state;
}

void tuner_set_drained(Tuner *tuner, const DeviceInfo *info, bool is_drained) {
    node_device(tuner, info)->is_drained = is_drained;
}

static bool would_take_a_job(const Device *device) {
    return !device->is_drained && (!device->has_job || device->is_lent) &&
           clock_now_ns() > device->busy_until_ns;
}

static bool has_peer(const Tuner *tuner, const DeviceInfo *info, bool must_be_free) {
    vec_each (it, &tuner->devices) {
        const Device *peer = *it;
        if (&peer->info != info && streq(peer->info.class_slug, info->class_slug) &&
            peer->state != DEVICE_OUT_OF_SERVICE && (!must_be_free || would_take_a_job(peer)))
            return true;
    }
    return false;
}

bool tuner_is_replaced(const Tuner *tuner, const DeviceInfo *info) {
    return node_device(tuner, info)->state == DEVICE_OUT_OF_SERVICE && has_peer(tuner, info, false);
}

static void count_failure(Visit *visit, Diag *diag) {
    Device *device = visit->device;
    log_at(LOG_WARNING, "%s has failed: %s", device->info.id, diag_message(diag));
    if (++device->n_failures < MOST_FAILURES)
        return;
    diag_set(diag, "it failed %d times in a row, and the last time %s", MOST_FAILURES,
             diag_message(diag));
    set_state(visit, DEVICE_OUT_OF_SERVICE, diag_message(diag));
}

void device_forgive(Device *device) {
    device->n_failures = 0;
}

/* Visits. */

/* No variant has run yet, so whatever goes wrong here is the device's doing. */
static int attach(Visit *visit, Diag *diag) {
    Device *device = visit->device;
    CLEANUP(message_done) Message reply = NO_MESSAGE;
    json_auto_t *request =
        json_pack("{s:s, s:o, s:b}", "op", "attach", "device", device_to_json(&device->info),
                  "share", visit->tuner->shares_gpus);
    int r = worker_call(&device->worker, &(Outgoing){.json = request},
                        (Patience){clock_deadline_ns(ATTACH_SECONDS), visit->host}, diag, &reply);
    device->attached = r == 0 ? device->worker.pid : 0;
    if (r < 0 && r != -EBUSY && r != -ECANCELED && !spawner_options(visit->tuner->spawner)->is_off)
        log_at(LOG_WARNING,
               "%s was found outside the sandbox and cannot be opened inside it; if it works with "
               "--sandbox no, its driver needs a path in --sandbox-read or --sandbox-write",
               device->info.id);
    if (r == -ECHILD || r == -ETIMEDOUT)
        return diag_fail(diag, -ENODEV, "its driver %s", diag_message(diag));
    return r;
}

static Tenant new_tenant(void) {
    static _Atomic Tenant last;
    return ++last;
}

static Post post_of(const Visit *visit) {
    Device *device = visit->device;
    Post post = {device->info.is_gpu ? DUTY_GPU : DUTY_CPU};
    if (!kernel_is_native(visit->kernel))
        return post;
    if (visit->is_of_job)
        device->stay_is_native = true;
    post.tenant = visit->is_of_job ? device->stay : new_tenant();
    return post;
}

static int try_once(Visit *visit, Diag *diag) {
    Device *device = visit->device;
    Worker *worker = &device->worker;
    Post post = post_of(visit);
    CLEANUP(turn_done) Turn turn = {0};
    int r = take_turn(visit->tuner, device, visit->host, diag, &turn);
    if (r < 0 || (r = worker_start(worker, visit->tuner->spawner, post, visit->host, diag)) < 0)
        return r;
    /* A worker that only looks has no context, and can stay to look again. */
    if (device->info.is_gpu && device->attached != worker->pid &&
        (r = attach(visit, diag)) == -EBUSY)
        return r;
    if (r == 0)
        r = visit->work(visit->context);
    /* Two daemons that each kept a context while they waited would wait for each other. */
    bool frees_gpu = device->info.is_gpu && (r == -EBUSY || r == -ENODEV || !device->has_job);
    if (frees_gpu || (post.tenant && !visit->is_of_job))
        worker_stop(worker);
    return r;
}

/* Of uneven length, so that two who wait for one device do not keep meeting on it. */
static int pause_visit(Visit *visit, Diag *diag) {
    Rng rng = {clock_now_ns()};
    int64_t until_ns = clock_deadline_ns(VISIT_PAUSE_SECONDS * (0.5 + rng_unit(&rng)));
    bool is_stopped = false;
    host_count_time(visit->host, false);
    while (clock_now_ns() < until_ns && !(is_stopped = host_wants_stop(visit->host)))
        usleep(STOP_POLL_MS * 1000);
    host_count_time(visit->host, true);
    return is_stopped ? diag_fail(diag, -ECANCELED, "it was told to stop") : 0;
}

static int wait_for_device(Visit *visit, int cause, int64_t tried_ns, Diag *diag) {
    if (cause == -EBUSY)
        visit->device->busy_until_ns = clock_deadline_ns(BUSY_SECONDS);
    if (visit->waited_seconds >= visit->most_seconds ||
        (cause == -EBUSY && visit->may_move && has_peer(visit->tuner, &visit->device->info, true)))
        return -EBUSY;
    set_state(visit, DEVICE_WAITING, diag_message(diag));
    int r = pause_visit(visit, diag);
    visit->waited_seconds += (double)(clock_now_ns() - tried_ns) * 1e-9;
    return r;
}

static int keep_trying(Visit *visit, Diag *diag) {
    const DeviceInfo *info = &visit->device->info;
    CLEANUP(text_done) Text reason = {0};
    while (visit->device->state != DEVICE_OUT_OF_SERVICE) {
        int64_t tried_ns = clock_now_ns();
        int r = try_once(visit, diag);
        if (r == -ENODEV)
            count_failure(visit, diag);
        else if ((r != -EBUSY && r != -ERESTART) ||
                 (r = wait_for_device(visit, r, tried_ns, diag)) < 0)
            return r;
    }
    tuner_device_state(visit->tuner, info, &reason);
    return diag_fail(diag, -ENODEV, "%s is out of service: %s", info->id, text_string(&reason));
}

int visit_device(Visit *visit, Diag *diag) {
    int r = keep_trying(visit, diag);
    set_state(visit, DEVICE_AVAILABLE, NULL);
    return r;
}

/* Jobs. */

void device_begin_job(Device *device) {
    device->stay = new_tenant();
    device->stay_is_native = false;
    device->has_job = true;
}

typedef struct Closing {
    const Host *host;
    int64_t grace_ns;
} Closing;

static bool must_leave(void *context) {
    const Closing *closing = context;
    return clock_now_ns() > closing->grace_ns && host_wants_stop(closing->host);
}

/* Ending a worker disturbs no measurement enough to wait for one. Whoever has the turn instead of
 * the job ends the worker after it. */
static void release_worker(Device *device, const Host *host, Diag *diag) {
    CLEANUP(gate_leave) Pass pass = {0};
    if (gate_enter(&device->turns, 1, host, diag, &pass) == 0)
        worker_stop(&device->worker);
}

/* If the turn does not come, the next job's `open` frees the memory. */
static void close_bench(Tuner *tuner, Device *device, const Host *host, Diag *diag) {
    CLEANUP(turn_done) Turn turn = {0};
    CLEANUP(message_done) Message reply = NO_MESSAGE;
    if (take_turn(tuner, device, host, diag, &turn) < 0 || !worker_is_alive(&device->worker))
        return;
    json_auto_t *request = json_pack("{s:s}", "op", "close");
    worker_call(&device->worker, &(Outgoing){.json = request},
                (Patience){.deadline_ns = clock_deadline_ns(CLOSING_SECONDS)}, diag, &reply);
}

void device_end_job(Tuner *tuner, Device *device, const Host *host, bool used_worker) {
    CLEANUP(diag_done) Diag diag = {0};
    Host patient = {&(Closing){host, clock_deadline_ns(0.1)}, must_leave, .watch = host->watch};
    device->has_job = false;
    if (device->info.is_gpu || device->stay_is_native)
        release_worker(device, &patient, &diag);
    else if (used_worker)
        close_bench(tuner, device, &patient, &diag);
}
