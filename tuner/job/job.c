/* job.c: a job, from its request to its outcome. */
#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "base/json.h"
#include "tuner/job/state.h"
#include "tuner/visit.h"

static void enter_phase(Job *job, const char *phase) {
    job->phase = phase;
    job_report(job);
}

static json_t *error_make(Job *job, const char *code, const char *detail) {
    return json_pack("{s:s, s:o, s:o, s:O*}", "code", code, "detail", json_text(detail), "reasons",
                     trials_reasons(job), "diagnostics", job->diagnostics);
}

static json_t *explain_no_winner(Job *job) {
    if (job->disagreed)
        return error_make(
            job, "variants_disagree",
            arena_format(&job->arena,
                         "the variants do not agree on the output, so the kernel is "
                         "right for some configurations at most: %s. Give `expect`, or "
                         "%s if they are meant to differ",
                         job->dissent ? job->dissent : "they differ",
                         job->source->kernel->foreign
                             ? "have verify.outputs sum or ignore that tensor"
                             : "turn verify.across_variants off"));
    CLEANUP(text_done) Text detail = {0};
    json_auto_t *reasons = trials_reasons(job);
    const json_t *first = json_array_get(reasons, 0);
    text_printf(&detail, "no variant of kernel %s works: %s", job->source->kernel->name,
                json_get_string(first, "reason", "the search found no legal configuration"));
    return error_make(job, "no_variant_works", text_string(&detail));
}

static int run(Job *job, JobOutcome *outcome) {
    const TuneRequest *request = job->request;
    int r = device_target(&job->arena, &job->device->info, job->diag, &job->target);
    if (r < 0)
        return r;
    job_plan_search(job);
    trials_resume(job);
    enter_phase(job, "preparing");
    Arguments arguments = request->arguments;
    r = blobs_gather(&job->blobs, &arguments, &job->hooks->host, job->diag);
    if (r < 0 || (r = election_open(job)) < 0)
        return r;
    vec_each (trial, &job->trials)
        if ((r = pace_consider(job, *trial)) < 0)
            return r;

    enter_phase(job, "searching");
    if ((r = job_search(job)) < 0)
        return r;
    enter_phase(job, "playoff");
    CLEANUP(playoff_done) Playoff playoff = {0};
    if ((r = playoff_run(job, &playoff)) < 0)
        return r;
    if (playoff.winner)
        return result_make(job, &playoff, outcome);
    outcome->error = explain_no_winner(job);
    return 0;
}

static const char *error_code(int error) {
    if (error == -ENOMEM)
        return "out_of_memory";
    if (error == -ENODEV)
        return "device_failed";
    if (error == -ENOSYS)
        return "no_sandbox";
    return error == -EINVAL || error == -EBADMSG || error == -ENOENT ? "bad_input"
                                                                     : "worker_failed";
}

static json_t *seconds_to_json(const Job *job) {
    const double *seconds = job->seconds;
    double all = job_seconds_spent(job) - job->prior_seconds;
    return json_pack("{s:f, s:f, s:f, s:f}", "compiling", seconds[COMPILING], "verifying",
                     fmax(0, seconds[VERIFYING]), "timing", seconds[TIMING], "other",
                     fmax(0, all - seconds[COMPILING] - seconds[VERIFYING] - seconds[TIMING]));
}

static void job_done(Job *job) {
    device_end_job(job->tuner, job->device, &job->hooks->host, job->opened_in != 0);
    variants_done(job);
    search_free(job->search);
    blobs_done(&job->blobs);
    arena_done(&job->arena);
}

int job_hold_device(Tuner *tuner, const KernelSource *source, const TuneRequest *request,
                    const JobHooks *hooks, Diag *diag, int (*work)(Job *job, void *context),
                    void *context) {
    Device *device = node_device(tuner, request->device);
    CLEANUP(gate_leave) Pass turn = {0};
    int r = gate_enter(&device->jobs, 1, &hooks->host, diag, &turn);
    if (r < 0)
        return r;

    CLEANUP(job_done)
    Job job = {.tuner = tuner,
               .device = device,
               .source = &(KernelSource){request->arguments.kernel, source->text, source->length},
               .request = request,
               .hooks = hooks,
               .diag = diag,
               .blobs = NO_BLOBS,
               .best_ms = INFINITY,
               .pace = NO_PACE,
               .least_spill_bytes = INFINITY,
               .began_ns = clock_now_ns()};
    device_begin_job(device);
    return work(&job, context);
}

static int tune(Job *job, void *ret_outcome) {
    JobOutcome outcome = {0};
    int r = run(job, &outcome);
    if (r == -ECANCELED || r == -EBUSY || job->store_failed)
        return r;
    if (r == -ENODEV && tuner_is_replaced(job->tuner, &job->device->info))
        return -EBUSY;
    if (outcome.result)
        device_forgive(job->device);
    if (r < 0)
        outcome.error = error_make(job, error_code(r), diag_message(job->diag));
    outcome.seconds = seconds_to_json(job);
    *(JobOutcome *)ret_outcome = outcome;
    return 0;
}

int tuner_tune(Tuner *tuner, const KernelSource *source, const TuneRequest *request,
               const JobHooks *hooks, Diag *diag, JobOutcome *ret_outcome) {
    return job_hold_device(tuner, source, request, hooks, diag, tune, ret_outcome);
}

void job_outcome_done(JobOutcome *outcome) {
    json_decref(outcome->result);
    json_decref(outcome->error);
    json_decref(outcome->seconds);
    text_done(&outcome->artifact);
    *outcome = (JobOutcome){0};
}
