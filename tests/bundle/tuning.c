#include "tests/bundle/tuning.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "client/tunerd.h"
#include "tests/bundle/child.h"
#include "tests/bundle/report.h"

/* Of a part's time: the search's budget, and when the job with its play-off must have ended. */
#define SEARCH_SHARE 0.35
#define JOB_SHARE 0.8

enum { EMULATED_TRIALS = 2, PATIENCE_SECONDS = 3, EXIT_SECONDS = 5, POLL_US = 20000 };

typedef struct Daemon {
    const char *program, *address, *store, *device_id;
    pid_t pid;
    Tunerd *client;
    int64_t deadline_ns;
    bool shares_gpu;
} Daemon;

static void daemon_stop(Daemon *daemon) {
    if (daemon->pid > 0) {
        CLEANUP(diag_done) Diag ignored = {0};
        kill(daemon->pid, SIGTERM);
        child_wait(daemon->pid, clock_deadline_ns(EXIT_SECONDS), &ignored);
    }
    daemon->pid = 0;
}

static void daemon_done(Daemon *daemon) {
    tunerd_free(daemon->client);
    daemon_stop(daemon);
}

/* Takes what a call of the client gave. The caller owns the reply. */
static int take_reply(const Daemon *daemon, int r, Diag *diag, json_t **reply) {
    json_decref(*reply);
    *reply = r < 0 ? NULL : json_loads(tunerd_reply(daemon->client, NULL), 0, NULL);
    return r < 0 ? diag_fail(diag, r, "tunerd: %s", tunerd_error(daemon->client)) : 0;
}

static int wait_for_start(void *context, int failures) {
    (void)failures;
    const Daemon *daemon = context;
    usleep(POLL_US);
    return !child_has_ended(daemon->pid) && clock_now_ns() < daemon->deadline_ns;
}

static int daemon_start(Daemon *daemon, Diag *diag) {
    const char *argv[] = {
        daemon->program, "--listen",  daemon->address,   "--store",
        daemon->store,   "--devices", daemon->device_id, daemon->shares_gpu ? "--share-gpus" : NULL,
        "yes",           NULL};
    return child_start(argv, diag, &daemon->pid);
}

static int daemon_init(Daemon *daemon, const Part *part, const char *device_id, Arena *arena,
                       Diag *diag) {
    *daemon = (Daemon){
        .device_id = device_id,
        .program = arena_format(arena, "%s/bin/tunerd", part->bundle),
        .address = arena_format(arena, "unix:%s/socket", part->scratch),
        .store = arena_format(arena, "%s/store.db", part->scratch),
        .client = tunerd_new(),
        .deadline_ns = clock_deadline_ns(JOB_SHARE * part->seconds),
    };
    if (!daemon->client)
        return diag_fail(diag, -EIO, "libcurl cannot start");
    if (tunerd_set_address(daemon->client, daemon->address) < 0)
        return diag_fail(diag, -EINVAL, "%s", tunerd_error(daemon->client));
    tunerd_on_retry(daemon->client, wait_for_start, daemon);
    return daemon_start(daemon, diag);
}

static int fetch_device(const Daemon *daemon, Diag *diag, json_t **ret_device) {
    json_auto_t *devices = NULL;
    int r = take_reply(daemon, tunerd_devices(daemon->client), diag, &devices);
    if (r < 0)
        return child_has_ended(daemon->pid) ? diag_fail(diag, r, "tunerd ended: see log.txt") : r;
    json_t *device = json_array_get(json_object_get(devices, "items"), 0);
    if (!device)
        return diag_fail(diag, -ENODEV, "tunerd lacks %s: see log.txt", daemon->device_id);
    *ret_device = json_incref(device);
    return 0;
}

static const char *list_of(Arena *arena, const json_t *object) {
    CLEANUP(text_done) Text text = {0};
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value) {
        text_printf(&text, "%s%s=%.10g", text.length ? "," : "", key, json_number_value(value));
    }
    return arena_strdup(arena, text.length ? text.data : "none");
}

static int submit(const Daemon *daemon, const Part *part, const Problem *problem, bool emulated,
                  Arena *arena, Diag *diag, json_t **job) {
    CLEANUP(text_done) Text source = {0};
    int r = file_read(arena_format(arena, "%s/share/%s", part->bundle, problem->file), SIZE_MAX,
                      diag, &source);
    if (r < 0)
        return r;
    json_t *shape = json_loads(emulated ? problem->emulated_shape : problem->shape, 0, NULL);
    report("  %s at %s", problem->file, list_of(arena, shape));
    json_t *budget = emulated ? json_pack("{s:i}", "trials", EMULATED_TRIALS)
                              : json_pack("{s:f}", "seconds", SEARCH_SHARE * part->seconds);
    json_auto_t *request = json_pack("{s:o, s:s, s:o, s:o}", "source", json_text(source.data),
                                     "device", daemon->device_id, "shape", shape, "budget", budget);
    CLEANUP(freep) char *body = json_canonical(request);
    return take_reply(daemon, tunerd_submit(daemon->client, body, 0), diag, job);
}

static bool is_in_flight(const json_t *job) {
    const char *state = json_get_string(job, "state", "");
    return streq(state, "queued") || streq(state, "running");
}

/* The other process may never leave, or in a container be the daemon's own under another id. The
 * job resumes in a daemon that does not wait. */
static int stop_waiting(Daemon *daemon, Diag *diag) {
    json_auto_t *device = NULL;
    int r = fetch_device(daemon, diag, &device);
    if (r < 0 || daemon->shares_gpu || !streq(json_get_string(device, "state", ""), "waiting"))
        return r;
    report("  warning: %s; going on regardless", json_get_string(device, "reason", ""));
    daemon_stop(daemon);
    daemon->shares_gpu = true;
    return daemon_start(daemon, diag);
}

/* Keeps the job and its trials, whatever became of it. */
static int await_job(Daemon *daemon, Arena *arena, Diag *diag, json_t **job) {
    const char *id = arena_strdup(arena, json_get_string(*job, "id", ""));
    int r = 0;
    while (r == 0 && is_in_flight(*job) && clock_now_ns() < daemon->deadline_ns) {
        r = take_reply(daemon, tunerd_job(daemon->client, id, PATIENCE_SECONDS), diag, job);
        r = r < 0 ? r : stop_waiting(daemon, diag);
    }
    json_auto_t *trials = NULL;
    if (r < 0 || (r = take_reply(daemon, tunerd_trials(daemon->client, id), diag, &trials)) < 0)
        return r;
    json_object_set(*job, "trials", json_object_get(trials, "items"));
    report_document(*job);
    return 0;
}

/* A variant that is wrong, crashes or hangs is a fault of the compiler, even if another wins. */
static int report_faults(const json_t *job) {
    int faults = 0;
    size_t index;
    const json_t *trial;
    json_array_foreach (json_object_get(job, "trials"), index, trial) {
        const char *status = json_get_string(trial, "status", "");
        if (!streq(status, "ok") && !streq(status, "pruned") && faults++ == 0)
            report("  first faulty trial: %s: %s", status, json_get_string(trial, "reason", ""));
    }
    return faults;
}

static void report_result(const json_t *result, bool emulated, Arena *arena) {
    report("  winner %s; schedule %s", list_of(arena, json_object_get(result, "config")),
           list_of(arena, json_object_get(result, "schedule")));
    if (json_get_string(result, "note", NULL))
        report("  note: %s", json_get_string(result, "note", ""));
    if (emulated)
        return;
    report("  resources %s", list_of(arena, json_object_get(result, "resources")));
    report("  the tuner measured %.4f ms", json_get_number(result, "time_ms", 0));
    const char *warning = json_get_string(json_object_get(result, "measurement"), "warning", NULL);
    if (warning)
        report("  warning: %s", warning);
    if (!json_get_bool(json_object_get(result, "search"), "exhausted", false))
        report("  warning: some configurations were not tried; the part has more time alone");
}

static int fetch_winner(const Daemon *daemon, const json_t *result, Arena *arena, Diag *diag,
                        Winner *winner) {
    int r = tunerd_download(daemon->client, json_get_string(result, "artifact", ""));
    if (r < 0)
        return diag_fail(diag, r, "tunerd: %s", tunerd_error(daemon->client));
    const char *code = tunerd_reply(daemon->client, &winner->code_bytes);
    winner->code = arena_copy(arena, code, winner->code_bytes);
    r = plan_from_json(arena, json_object_get(result, "plan"), diag, &winner->plan);
    return r < 0 ? r
                 : bindings_from_json(&winner->shape, arena, json_object_get(result, "shape"),
                                      "shape", diag);
}

int tuning_run(const Part *part, const Problem *problem, const char *device_id, Arena *arena,
               Diag *diag, Winner *ret_winner) {
    CLEANUP(daemon_done) Daemon daemon = {0};
    json_auto_t *device = NULL, *job = NULL;
    int r;
    if ((r = daemon_init(&daemon, part, device_id, arena, diag)) < 0 ||
        (r = fetch_device(&daemon, diag, &device)) < 0)
        return r;
    Winner winner = {.emulated = json_get_bool(device, "emulated", false)};
    if ((r = submit(&daemon, part, problem, winner.emulated, arena, diag, &job)) < 0 ||
        (r = await_job(&daemon, arena, diag, &job)) < 0)
        return r;

    report("  trials %s", list_of(arena, json_object_get(job, "counts")));
    winner.faulty_trials = report_faults(job);
    if (is_in_flight(job))
        return diag_fail(diag, -ETIMEDOUT, "the job ran out of time in its phase '%s'",
                         json_get_string(json_object_get(job, "progress"), "phase", ""));
    const json_t *result = json_object_get(job, "result");
    if (!json_is_object(result))
        return diag_fail(diag, -EINVAL, "the job failed: %s",
                         json_get_string(json_object_get(job, "error"), "detail", "cancelled"));
    report_result(result, winner.emulated, arena);
    if ((r = fetch_winner(&daemon, result, arena, diag, &winner)) < 0)
        return r;
    *ret_winner = winner;
    return 0;
}
