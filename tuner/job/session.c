#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "base/json.h"
#include "tuner/job/state.h"
#include "tuner/visit.h"

/* A worker ends itself when a launch is late, and bounds its interpreter. These deadlines are for a
 * worker that is stuck in some other way. */
enum { SPARE_SECONDS = 600, SPARE_LAUNCHES = 16 };
/* How long in all a job waits for a slowed device, unless budget.trial_seconds is less. */
enum { MOST_SLOWED_SECONDS = 30 };

/* A launch that begins as the budget ends still has this long, and this many times the first's. */
static const double least_launch_seconds = 0.5, least_launch_ratio = 3;

static int call(Job *job, Outgoing request, Message *reply) {
    double seconds = SPARE_SECONDS + SPARE_LAUNCHES * job->request->budget.trial_seconds;
    return worker_call(&job->device->worker, &request,
                       (Patience){clock_deadline_ns(seconds), &job->hooks->host}, job->diag, reply);
}

static double seconds_since(int64_t began_ns) {
    return (double)(clock_now_ns() - began_ns) * 1e-9;
}

/* A thread that keeps this much in local memory waits for it in every step, and such variants are
 * the slowest to time. One is still tried as long as nothing much better is known to work. */
static int screen_spills(const Job *job, const Variant *variant) {
    enum { HEAVY_SPILL_BYTES = 512 };
    double bytes = json_get_number(variant->resources, "spill_bytes", 0);
    if (bytes <= HEAVY_SPILL_BYTES || bytes <= 2 * job->least_spill_bytes)
        return 0;
    return diag_fail(job->diag, -ENOSPC,
                     "spills %.0f bytes for each thread, where another variant spills %.0f", bytes,
                     job->least_spill_bytes);
}

/* The yardstick is needed again and again, so it keeps its slot. */
static int choose_slot(Job *job) {
    job->next_slot +=
        job->pace.yardstick && job->slots[job->next_slot % BENCH_SLOTS] == job->pace.yardstick;
    return job->next_slot++ % BENCH_SLOTS;
}

/* A GPU's driver compiles the code once more, so loading counts as compiling. */
static int load(Job *job, Variant *variant, Message *reply, int *ret_slot) {
    for (*ret_slot = 0; *ret_slot < BENCH_SLOTS; ++*ret_slot)
        if (job->slots[*ret_slot] == variant)
            return 0;
    int slot = *ret_slot = choose_slot(job);
    json_auto_t *request = variant_request("load", job->source, &variant->candidate.config,
                                           &variant->candidate.schedule);
    json_object_set_new(request, "slot", json_integer(slot));
    json_object_set(request, "plan", variant->plan);
    int64_t began_ns = clock_now_ns();
    int r = call(job, (Outgoing){.json = request, .code = &variant->code}, reply);
    job->seconds[COMPILING] += seconds_since(began_ns);
    job->slots[slot] = r == 0 ? variant : NULL;
    if (r == 0 && !variant->resources) {
        variant->resources = json_incref(json_object_get(reply->json, "resources"));
        return variant->time_ms.median > 0 ? 0 : screen_spills(job, variant);
    }
    return r == -ETIMEDOUT ? diag_fail(job->diag, -ENOEXEC, "loading the code did not end in time")
                           : r;
}

static int call_about(Job *job, Variant *variant, json_t *request, Message *reply) {
    int slot, r = variant ? load(job, variant, reply, &slot) : 0;
    if (r < 0)
        return r;
    if (variant)
        json_object_set_new(request, "slot", json_integer(slot));
    return call(job, (Outgoing){.json = request}, reply);
}

static int open_bench(Job *job, Message *reply) {
    json_auto_t *request =
        variant_request("open", job->source, job->opening_config, &(Bindings){0});
    json_object_set_new(request, "device", device_to_json(&job->device->info));
    json_object_set(request, "request", job->request->canonical);
    if (job->blobs.places)
        json_object_set(request, "blobs", job->blobs.places);
    int r =
        call(job, (Outgoing){.json = request, .source = job->source, .fd = &job->blobs.fd}, reply);
    if (r == -ECHILD || r == -ETIMEDOUT)
        return diag_fail(job->diag, -EIO, "preparing the tensors %s", diag_message(job->diag));
    return r;
}

/* Gives a new worker all that the last one had. */
static int prepare_worker(Job *job, Message *reply) {
    const Worker *worker = &job->device->worker;
    if (worker->pid == job->opened_in)
        return 0;
    for (int i = 0; i < BENCH_SLOTS; i++)
        job->slots[i] = NULL;
    int r = open_bench(job, reply);
    if (r < 0)
        return r;
    job->opened_in = worker->pid;

    json_auto_t *request = json_pack("{s:s}", "op", "adopt");
    for (int i = 0; r == 0 && i < job->founders.count; i++)
        r = call_about(job, job->founders.items[i], request, reply);
    if (r == -ECHILD || r == -ETIMEDOUT)
        return diag_fail(job->diag, -EIO, "the reference variant, run again, %s",
                         diag_message(job->diag));
    return r;
}

static int blame(Job *job, Variant *variant, int error, const json_t *request,
                 const Message *reply) {
    const char *fault = json_get_string(reply->json, "fault", NULL);
    double seconds = json_get_number(request, "seconds", INFINITY);
    if (error == -ETIMEDOUT && seconds < job->request->budget.trial_seconds) {
        job->cut_short = true;
        return variant_fail(job, variant, TRIAL_TIMEOUT,
                            "a launch did not end within the %.2g seconds left of budget.seconds",
                            seconds);
    }
    seconds = job->request->budget.trial_seconds;
    variant->fails_within = failure_lasts_within(error, seconds, job->diag);
    if (error == -ETIMEDOUT)
        return variant_fail(job, variant, TRIAL_TIMEOUT,
                            "a launch did not end within budget.trial_seconds (%g)", seconds);
    if (error == -ENOSPC || error == -ENOEXEC)
        return variant_fail(job, variant, error == -ENOSPC ? TRIAL_PRUNED : TRIAL_COMPILE_ERROR,
                            "%s", diag_message(job->diag));
    if (error == -ECHILD)
        return variant_fail(job, variant, TRIAL_CRASHED, "the kernel %s", diag_message(job->diag));
    if (error < 0)
        return error;
    return fault ? variant_fail(job, variant, TRIAL_WRONG, "%s", fault) : 1;
}

/* A throttled GPU cools down. A busy machine may stay busy, and so is given only a share. */
static double patience_seconds(const Job *job) {
    static const double least_cpu_seconds = 0.5, share_of_timing = 0.25;
    return job->device->info.is_gpu ? fmin(job->request->budget.trial_seconds, MOST_SLOWED_SECONDS)
                                    : least_cpu_seconds + share_of_timing * job->seconds[TIMING];
}

/* Gives 0 if the reply's samples, if any, are to be kept, or else why to take them again. */
static int screen_samples(Job *job, const json_t *reply, double seconds) {
    const char *reason = json_get_string(reply, "disturbance", NULL);
    if (!reason)
        return 0;
    int count = (int)json_array_size(json_object_get(reply, "samples_ms"));
    bool is_shared = json_get_bool(reply, "shared", false);
    if (is_shared ? job->tuner->shares_gpus : job->slowed_seconds >= patience_seconds(job)) {
        job->disturbance = job->disturbance ? job->disturbance : arena_strdup(&job->arena, reason);
        job->n_disturbed += count;
        return 0;
    }
    job->n_discarded += count;
    if (!is_shared)
        job->slowed_seconds += seconds + (job->device->info.is_gpu ? VISIT_PAUSE_SECONDS : 0);
    return diag_fail(job->diag, is_shared ? -EBUSY : -ERESTART, "%s", reason);
}

typedef struct Step {
    Job *job;
    Variant *variant;
    json_t *request;
    Activity activity;
    Message *reply;
    bool was_sent; /* so that what went wrong may be the variant's doing */
} Step;

static int try_step(Step *step) {
    Job *job = step->job;
    int r = prepare_worker(job, step->reply);
    step->was_sent = r == 0;
    if (r < 0)
        return r;
    int64_t began_ns = clock_now_ns();
    double compiled = job->seconds[COMPILING];
    r = call_about(job, step->variant, step->request, step->reply);
    double seconds = seconds_since(began_ns) - (job->seconds[COMPILING] - compiled);
    if (r == 0 && (r = screen_samples(job, step->reply->json, seconds)) < 0)
        return r;
    job->seconds[step->activity] += seconds;
    return r;
}

/* What disturbs a CPU is mostly gone at once, so only a GPU is left to the visit's pause. */
static int take_step(void *context) {
    Step *step = context;
    int r;
    do
        r = try_step(step);
    while (r == -ERESTART && !step->job->device->info.is_gpu);
    return r;
}

int session_call(Job *job, Variant *variant, json_t *request, Activity activity, Message *reply) {
    json_auto_t *owned = request;
    if (!job->opening_config && variant)
        job->opening_config = &variant->candidate.config;
    Step step = {job, variant, owned, activity, reply};
    /* An assistant that would have to wait gives its variant back. */
    Visit visit = {job->tuner,
                   job->device,
                   &job->hooks->host,
                   take_step,
                   &step,
                   job->is_assistant ? 0 : INFINITY,
                   .may_move = true,
                   .kernel = job->source->kernel,
                   .is_of_job = true};
    int r = visit_device(&visit, job->diag);
    /* Waiting costs no budget. */
    job->began_ns += (int64_t)(visit.waited_seconds * 1e9);
    if (!variant || !step.was_sent)
        return r < 0 ? r : 1;
    return blame(job, variant, r, owned, reply);
}

static double launch_seconds(const Job *job) {
    double first_ms = job->voters.count > 0 ? job->voters.items[0]->launch_ms : job->best_ms;
    return job_seconds_allowed(job,
                               fmax(least_launch_seconds, least_launch_ratio * first_ms * 1e-3),
                               job->request->budget.trial_seconds);
}

/* Whether other code has passed its checks, and so has matched the reference. */
static bool has_peers(const Job *job, const Variant *variant) {
    vec_each (other, &job->variants)
        if ((*other)->status == TRIAL_OK && (*other)->n_samples > 0 &&
            !streq((*other)->identity.hex, variant->identity.hex))
            return true;
    return false;
}

static json_t *check_request(const Job *job, const Variant *variant, bool audits) {
    /* A voter that lost has had its say. */
    bool challenges = !job->is_electing && !audits && variant->camp < 0;
    return json_pack("{s:s, s:f, s:b, s:b, s:b, s:b}", "op", "check", "seconds",
                     launch_seconds(job), "vote", job->is_electing, "challenge", challenges,
                     "audit", audits, "peers", !audits || has_peers(job, variant));
}

static const char *keep_text(Job *job, const Message *reply, const char *member) {
    const char *text = json_get_string(reply->json, member, NULL);
    return text ? arena_strdup(&job->arena, text) : NULL;
}

int session_check(Job *job, Variant *variant, json_t **ret_audit) {
    CLEANUP(message_done) Message reply = NO_MESSAGE;
    int r = session_call(job, variant, check_request(job, variant, ret_audit != NULL), VERIFYING,
                         &reply);
    if (r <= 0)
        return r;
    variant->camp = (int)json_get_int(reply.json, "camp", -1);
    variant->launch_ms = json_get_number(reply.json, "launch_ms", 0);
    variant->forgiven = keep_text(job, &reply, "forgiven");
    job->least_spill_bytes =
        fmin(job->least_spill_bytes, json_get_number(variant->resources, "spill_bytes", INFINITY));
    const char *dissent = keep_text(job, &reply, "dissent");
    job->dissent = dissent ? dissent : job->dissent;
    if (json_get_bool(reply.json, "supersedes", false) && (r = election_overturn(job, variant)) < 0)
        return r;
    if (ret_audit) {
        *ret_audit = json_incref(json_object_get(reply.json, "audit"));
        return 1;
    }
    /* That launch is also the warm-up, and the first measurement. */
    job->seconds[VERIFYING] -= variant->launch_ms * 1e-3;
    job->seconds[TIMING] += variant->launch_ms * 1e-3;
    return 1;
}
