/* job.h: one tuning job, from a request to its fastest verified variant.
 *
 *     search proposes -> compile (many at once) -> verify -> time (one at a time) -> play-off
 *
 * A trial is {config, schedule, status, time_ms, reason, ...}. Its status is ok, pruned,
 * compile_error, wrong, crashed or timeout; `time_ms` is null unless it is ok. */
#pragma once
#include "tuner/request.h"

typedef struct JobHooks {
    Host host;
    /* NULL, or the array of trials that an interrupted run of this job recorded, by number. */
    const json_t *prior_trials;
    /* NULL, or the result that is now kept under the request's key. It joins the play-off. */
    const json_t *incumbent;
    /* NULL, or for a warm start an array of up to MOST_RECALLED_JOBS related jobs, the closest
     * first, each as the array of its trials. */
    const json_t *history;
    /* Keeps a trial; a failure ends the job with that error. Numbers count up from 0, and go on
     * after the prior trials. A number comes again when a later check overturns a trial: the new
     * document then replaces the old. */
    int (*record_trial)(void *context, int number, const json_t *trial, Diag *diag);
    /* {phase, trials, planned, best_ms}, after each trial and at each change of phase. The phases
     * are preparing, searching and playoff. May be NULL. */
    void (*report_progress)(void *context, const json_t *progress);

    /* Work that is kept per variant, across jobs: a document and perhaps bytes, under a key that
     * covers all they depend on. It is a cache, so it may forget, and its failures are no job's.
     * Both may be NULL. `recall_work` gives false for a miss; otherwise the caller owns the
     * document, and the bytes are appended. `keep_work` replaces what the key had. */
    bool (*recall_work)(void *context, const Digest *key, json_t **ret_document, Text *bytes);
    void (*keep_work)(void *context, const Digest *key, const json_t *document, const Text *bytes);
} JobHooks;

typedef struct JobOutcome {
    /* Exactly one of these two is set. The result lacks only `job`, `match`, `stale` and
     * `revision`; its `artifact` is the SHA-256 of the bytes below. */
    json_t *result;
    json_t *error; /* {code, detail, reasons: [{status, count, reason}], diagnostics?} */
    Text artifact;
    json_t *seconds; /* {compiling, verifying, timing, other} */
} JobOutcome;

void job_outcome_done(JobOutcome *outcome);

/* Runs the job on the calling thread. Jobs for one device run one after another.
 * 0 means that the job has ended, with a result or with an error. -ECANCELED means that the host
 * stopped it. That, or an error from `record_trial`, leaves a job that can be resumed. So does
 * -EBUSY, which means that another device of the class is in a better state to go on with it. */
int tuner_tune(Tuner *tuner, const KernelSource *source, const TuneRequest *request,
               const JobHooks *hooks, Diag *diag, JobOutcome *ret_outcome);

/* Lends an idle device to a job that is searching on another of its class, and tries variants for
 * it on the calling thread. That job's hooks are still called only on its own thread. Of `host` it
 * uses `should_stop` alone, which costs the job nothing but the trial in flight. It returns when
 * the search ends or the host says stop, and gives false at once if no job has use for the device.
 */
bool tuner_assist(Tuner *tuner, const DeviceInfo *device, const Host *host);
