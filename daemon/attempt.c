#include "daemon/attempt.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "daemon/access/meter.h"
#include "daemon/kernel.h"
#include "daemon/metrics.h"
#include "store/nodes.h"
#include "tuner/job.h"

typedef struct Attempt {
    Workshop *workshop;
    Store *store;
    const DeviceInfo *device;
    const Lease *lease;
    YieldPolicy *policy;
    void *policy_context;
    int64_t began_ns;
    Meter meter;
    Tenure tenure;
    bool has_begun, is_stalled, is_searching;
    Yield yield;
} Attempt;

bool workshop_has_relief(Workshop *workshop, const DeviceInfo *device) {
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *nodes = NULL;
    if (store_is_shared(workshop->store))
        store_find_relief(workshop->store, device->class_slug, workshop->node, 1, &diag, &nodes);
    return json_array_size(nodes) > 0;
}

bool workshop_is_replaced(Workshop *workshop, const DeviceInfo *device) {
    return tuner_device_state(workshop->tuner, device, NULL) == DEVICE_OUT_OF_SERVICE &&
           (tuner_is_replaced(workshop->tuner, device) || workshop_has_relief(workshop, device));
}

/* Takes note of what a call with the lease gave, and says whether to make it again. */
static bool should_retry(Attempt *attempt, int r, const Diag *diag) {
    bool stalled = store_is_troubled(r);
    if (stalled && !attempt->is_stalled)
        log_at(LOG_WARNING, "the job waits: %s", diag_message(diag));
    attempt->is_stalled = stalled;
    if (r == -ESTALE)
        attempt->tenure.is_lost = true;
    if (!stalled || attempt->workshop->stopping || attempt->tenure.is_lost)
        return false;
    usleep(200000);
    return true;
}

/* What is damaged stays so, and fails the job. */
static bool should_reread(Attempt *attempt, int r, const Diag *diag) {
    return should_retry(attempt, r == -EIO ? 0 : r, diag);
}

static bool should_stop(void *context) {
    Attempt *attempt = context;
    if (!attempt->is_stalled)
        meter_tick(&attempt->meter);
    return attempt->tenure.is_lost || attempt->meter.is_spent || attempt->workshop->stopping ||
           attempt->yield != YIELD_NOT;
}

static int fetch_blob(void *context, const char *sha256, int fd, Diag *diag) {
    Attempt *attempt = context;
    off_t start = lseek(fd, 0, SEEK_CUR);
    int r;
    do {
        diag_done(diag);
        r = blob_copy_out(attempt->store, sha256, fd, diag);
    } while (should_reread(attempt, r, diag) && lseek(fd, start, SEEK_SET) >= 0);
    return r;
}

static int record_trial(void *context, int number, const json_t *trial, Diag *diag) {
    Attempt *attempt = context;
    /* The signal that stops us may have reached the workers too, and that is no variant's crash. */
    if (attempt->workshop->stopping)
        return diag_fail(diag, -ECANCELED, "the daemon is stopping");
    int r;
    do {
        diag_done(diag);
        r = store_record_trial(attempt->store, attempt->lease, number, trial, diag);
    } while (should_retry(attempt, r, diag));
    if (r == 0)
        metrics_count(COUNTER_TRIALS, json_get_string(trial, "status", ""));
    if (r == 0 && attempt->is_searching && attempt->yield == YIELD_NOT)
        attempt->yield = attempt->policy(attempt->policy_context,
                                         (double)(clock_now_ns() - attempt->began_ns) * 1e-9);
    return r;
}

/* Progress that cannot be written is soon out of date, so it is not waited for. */
static void report_progress(void *context, const json_t *progress) {
    Attempt *attempt = context;
    CLEANUP(diag_done) Diag diag = {0};
    attempt->is_searching = streq(json_get_string(progress, "phase", ""), "searching");
    if (store_record_progress(attempt->store, attempt->lease, progress, &diag) == -ESTALE)
        attempt->tenure.is_lost = true;
}

static bool recall_work(void *context, const Digest *key, json_t **ret_document, Text *bytes) {
    CLEANUP(diag_done) Diag diag = {0};
    return store_get_variant(((Attempt *)context)->store, key->hex, bytes, &diag, ret_document) ==
           0;
}

static void keep_work(void *context, const Digest *key, const json_t *document, const Text *bytes) {
    const Attempt *attempt = context;
    CLEANUP(diag_done) Diag diag = {0};
    /* To a node that was frozen, whatever it was doing seems to have run out of time. */
    if (!streq(json_get_string(document, "status", "ok"), "ok") &&
        store_check_lease(attempt->store, attempt->lease, &diag) < 0)
        return;
    store_put_variant(attempt->store, key->hex, document, bytes,
                      attempt->workshop->variant_cache_bytes, &diag);
}

/* What serving the result for other shapes needs, also on a node without such a device. */
static void complete_result(const TuneRequest *request, json_t *result) {
    json_object_set_new(result, "units", json_integer(request->device->units));
    if (request->arguments.kernel->keys.count == 0)
        return;
    json_object_set_new(result, "bucket",
                        json_deep_copy(json_object_get(request_key(request), "shape")));
    json_object_set_new(result, "shape", arguments_shape_to_json(&request->arguments));
}

static int load_trials(const Attempt *attempt, Diag *diag, json_t **ret_trials) {
    json_auto_t *list = NULL;
    int r = store_list_trials(attempt->store, attempt->lease->job.text, (Page){0, INT_MAX}, diag,
                              &list);
    if (r == 0)
        *ret_trials = json_incref(json_object_get(list, "items"));
    return r;
}

static int tune_request(Attempt *attempt, const KernelSource *source, const TuneRequest *request,
                        Diag *diag, JobOutcome *ret_outcome) {
    json_auto_t *trials = NULL, *incumbent = NULL, *history = NULL;
    ResultKey key = {source->kernel->id.hex, attempt->device->class_slug, request_key(request)};
    int r = store_get_result(attempt->store, &key, REVISION_NEWEST, diag, &incumbent);
    if (r == 0 || r == -ENOENT)
        r = load_trials(attempt, diag, &trials);
    if (r == 0)
        r = store_get_history(attempt->store, &key, MOST_RECALLED_JOBS, diag, &history);
    if (r < 0)
        return r;
    diag_done(diag);

    attempt->has_begun = true;
    log_at(LOG_INFO, "the job tunes %s on %s from trial %zu", source->kernel->name,
           attempt->device->id, json_array_size(trials));
    JobHooks hooks = {.host = {attempt, should_stop, fetch_blob, .watch = &attempt->meter.watch},
                      .prior_trials = trials,
                      .incumbent = incumbent,
                      .history = history,
                      .record_trial = record_trial,
                      .report_progress = report_progress,
                      .recall_work = recall_work,
                      .keep_work = keep_work};
    r = tuner_tune(attempt->workshop->tuner, source, request, &hooks, diag, ret_outcome);
    if (r == 0 && ret_outcome->result)
        complete_result(request, ret_outcome->result);
    return r;
}

static int tune(Attempt *attempt, Diag *diag, JobOutcome *ret_outcome) {
    CLEANUP(arena_done) Arena arena = {0};
    json_auto_t *job = NULL;
    const char *id = attempt->lease->job.text;
    int r = store_view_for_job(attempt->store, id, diag, &attempt->store);
    if (r < 0 || (r = store_charge_job(attempt->store, attempt->lease, 0, diag)) < 0 ||
        (r = store_get_job(attempt->store, id, diag, &job)) < 0)
        return r;
    if (job_has_ended(job)) {
        attempt->tenure.is_lost = true;
        return diag_fail(diag, -ECANCELED, "the job was cancelled");
    }
    KernelSource source;
    r = kernel_from_store(&arena, attempt->store, json_get_string(job, "kernel", ""), diag,
                          &source);
    if (r < 0)
        return r;
    CLEANUP(request_freep) TuneRequest *request = NULL;
    r = request_parse(json_object_get(job, "request"), source.kernel, attempt->device, diag,
                      &request);
    return r < 0 ? r : tune_request(attempt, &source, request, diag, ret_outcome);
}

static void finish(Attempt *attempt, const JobOutcome *outcome) {
    Ending ending = {.result = outcome->result,
                     .error = outcome->error,
                     .seconds = outcome->seconds,
                     .artifact = outcome->artifact.data,
                     .artifact_bytes = outcome->artifact.length,
                     .may_replace = result_may_replace};
    CLEANUP(diag_done) Diag diag = {0};
    int r;
    do {
        diag_done(&diag);
        r = store_finish(attempt->store, attempt->lease, &ending, &diag);
    } while (should_retry(attempt, r, &diag));

    if (r == 0)
        metrics_count(COUNTER_JOBS, outcome->result ? "done" : "failed");
    if (r < 0)
        log_at(LOG_INFO, "the job is left: %s", diag_message(&diag));
    else if (outcome->result && attempt->device->is_emulated)
        log_at(LOG_INFO, "the job is done");
    else if (outcome->result)
        log_at(LOG_INFO, "the job is done, at %.4g ms",
               json_get_number(outcome->result, "time_ms", 0));
    else
        log_at(LOG_INFO, "the job has failed: %s", json_get_string(outcome->error, "detail", ""));
}

/* If this fails, the lease lapses. */
static void release(Attempt *attempt) {
    CLEANUP(diag_done) Diag diag = {0};
    int r;
    do {
        diag_done(&diag);
        r = (attempt->yield == YIELD_TO_THE_BACK ? store_yield : store_release)(
            attempt->store, attempt->lease, &diag);
    } while (should_retry(attempt, r, &diag));
    log_at(LOG_INFO, "the job is left: %s", r == 0 ? "queued again" : diag_message(&diag));
}

static bool work(Attempt *attempt) {
    CLEANUP(job_outcome_done) JobOutcome outcome = {0};
    CLEANUP(diag_done) Diag diag = {0};
    int r;
    do {
        diag_done(&diag);
        meter_start(&attempt->meter, attempt->store, attempt->lease);
        r = tune(attempt, &diag, &outcome);
    } while (!attempt->has_begun && should_reread(attempt, r, &diag));
    if (r == -ECANCELED && attempt->meter.is_spent)
        r = diag_fail(&diag, -ETIME, "the job has used up today's quota of device-seconds");
    if (outcome.error && workshop_is_replaced(attempt->workshop, attempt->device))
        r = diag_fail(&diag, -EBUSY, "%s is out of service", attempt->device->id);
    meter_charge(&attempt->meter);

    if (r == -EBUSY)
        log_at(LOG_INFO, "the job moves to another device, as %s", diag_message(&diag));
    bool has_yielded = r == -ECANCELED && attempt->yield != YIELD_NOT;
    if (r == -EBUSY || has_yielded || attempt->tenure.is_lost ||
        (attempt->workshop->stopping && !outcome.result)) {
        release(attempt);
        return r != -EBUSY;
    }
    /* Such as a job that was queued by another version, or on a node with more memory. */
    if (r < 0)
        outcome.error =
            json_pack("{s:s, s:o, s:[]}", "code", r == -ETIME ? "quota_exceeded" : "cannot_run",
                      "detail", json_text(diag_message(&diag)), "reasons");
    finish(attempt, &outcome);
    return true;
}

bool attempt_job(Workshop *workshop, const DeviceInfo *device, const Lease *lease,
                 YieldPolicy *policy, void *context) {
    Attempt attempt = {workshop, workshop->store, device, lease, policy, context, clock_now_ns()};
    keeper_hold(workshop->keeper, lease, &attempt.tenure);
    bool has_kept = work(&attempt);
    keeper_drop(workshop->keeper, &attempt.tenure);
    return has_kept;
}
