/* job.c: the loop of a job. */
#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "base/json.h"
#include "compiler/target/schedule.h"
#include "tuner/job/state.h"
#include "tuner/visit.h"

enum { BATCH_PER_HELPER = 3, MOST_BATCH = 32 };

/* Code is kept for trials this near the best, which may reach the play-off. */
static const double kept_ratio = 1.3;

static bool must_keep_code(const Job *job, const Variant *variant) {
    vec_each (founder, &job->founders)
        if (*founder == variant)
            return true;
    return variant->status == TRIAL_OK &&
           (variant->number == 0 || variant->time_ms.low <= kept_ratio * job->best_ms);
}

/* Times a variant that has passed its checks, and records it either way. */
static int conclude(Job *job, Variant *variant) {
    const Variant *twin = variant->twin;
    int r = 0;
    if (twin) {
        variant->status = twin->status;
        variant->reason = twin->reason;
        variant->forgiven = twin->forgiven;
        variant->time_ms = twin->time_ms;
        variant->n_samples = twin->n_samples;
        variant->stopped_early = twin->stopped_early;
    } else if (variant->status == TRIAL_OK) {
        r = time_variant(job, variant);
    }
    if (r < 0 || (r = trial_record(job, variant)) < 0)
        return r;
    if (!must_keep_code(job, variant))
        variant_drop_code(variant);
    return 0;
}

static int conclude_election(Job *job) {
    int r = election_close(job);
    for (int i = 0; r == 0 && i < job->voters.count; i++)
        r = conclude(job, job->voters.items[i]);
    job->voters.count = 0;
    return r;
}

static const Variant *find_twin(const Job *job, const Variant *variant) {
    for (Variant **earlier = job->variants.items; *earlier != variant; earlier++)
        if (streq((*earlier)->identity.hex, variant->identity.hex))
            return *earlier;
    return NULL;
}

static int try_variant(Job *job, Variant *variant) {
    int r = variant->status == TRIAL_OK;
    if (r > 0 && (variant->twin = find_twin(job, variant))) {
        variant->camp = variant->twin->camp;
        r = variant->twin->status == TRIAL_OK;
    } else if (r > 0 && (r = session_check(job, variant, NULL)) < 0) {
        return r;
    }
    if (r == 0 || !job->is_electing)
        return conclude(job, variant);
    return election_count(job, variant) ? conclude_election(job) : 0;
}

static double time_used(const Job *job) {
    return job_seconds_spent(job) / job->request->budget.seconds;
}

/* However short the time, a job tries something. */
static bool must_end(const Job *job) {
    return job->disagreed || (time_used(job) >= 1 && job->trials.count + job->voters.count > 0);
}

/* Gives how many variants the search proposed. A GPU tries each while the next ones compile. */
static int try_batch(Job *job) {
    const Candidate *candidates[MOST_BATCH];
    Variant *batch[MOST_BATCH];
    int most = BATCH_PER_HELPER * node_width(job->tuner);
    int count = search_ask(job->search, most < MOST_BATCH ? most : MOST_BATCH, candidates);
    for (int i = 0; i < count; i++)
        batch[i] = variant_new(job, candidates[i]);
    CLEANUP(compilation_done) Compilation compilation = {0};
    int r = compilation_begin(&compilation, job, batch, count);
    for (int i = 0; r == 0 && i < count && !must_end(job); i++)
        if ((r = compilation_await(&compilation, job->device->info.is_gpu ? batch[i] : NULL)) == 0)
            r = try_variant(job, batch[i]);
    return r < 0 ? r : count;
}

static int run_search(Job *job) {
    for (;;) {
        int r = must_end(job) ? 0 : try_batch(job);
        if (r < 0 || (r == 0 && job->voters.count == 0))
            return r;
        /* No more voters are coming, and the search waits for the times of these. */
        if (r == 0 && (r = conclude_election(job)) < 0)
            return r;
    }
}

static Choices find_knobs(void *context, Arena *arena, const Bindings *config) {
    const Job *job = context;
    CLEANUP(arena_done) Arena scratch = {0};
    CLEANUP(diag_done) Diag diag = {0};
    const Target *target;
    IrKernel *ir;
    if (target_find(job->device->info.arch, &diag, &target) < 0 ||
        kernel_lower(
            &scratch, job->source->kernel,
            &(Specialisation){config, &job->request->arguments.shape, target->warp_lanes, target},
            &diag, &ir) < 0)
        return (Choices){0};
    return schedule_knobs(arena, ir, target);
}

static void enter_phase(Job *job, const char *phase) {
    job->phase = phase;
    job_report(job);
}

static json_t *error_make(Job *job, const char *code, const char *detail) {
    return json_pack("{s:s, s:o, s:o}", "code", code, "detail", json_text(detail), "reasons",
                     trials_reasons(job));
}

static json_t *explain_no_winner(Job *job) {
    if (job->disagreed)
        return error_make(
            job, "variants_disagree",
            arena_format(&job->arena,
                         "the variants do not agree on the output, so the kernel is "
                         "right for some configurations at most: %s. Give `expect`, or "
                         "turn verify.across_variants off if they are meant to differ",
                         job->dissent ? job->dissent : "they differ"));
    CLEANUP(text_done) Text detail = {0};
    json_auto_t *reasons = trials_reasons(job);
    const json_t *first = json_array_get(reasons, 0);
    text_printf(&detail, "no variant of kernel %s works: %s", job->source->kernel->name,
                json_get_string(first, "reason", "the search found no legal configuration"));
    return error_make(job, "no_variant_works", text_string(&detail));
}

static int run(Job *job, JobOutcome *outcome) {
    const TuneRequest *request = job->request;
    job->space = request_space(request, &job->arena);
    job->search = search_new(&job->space, &(SearchOptions){.strategy = request->strategy,
                                                           .seed = request->seed,
                                                           .trials = request->budget.trials,
                                                           .knobs = find_knobs,
                                                           .context = job});
    trials_resume(job);
    enter_phase(job, "preparing");
    Arguments arguments = request->arguments;
    int r = blobs_gather(&job->blobs, &arguments, &job->hooks->host, job->diag);
    if (r < 0 || (r = election_open(job)) < 0)
        return r;

    enter_phase(job, "searching");
    if ((r = run_search(job)) < 0)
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
    vec_each (variant, &job->variants) {
        variant_drop_code(*variant);
        json_decref((*variant)->resources);
    }
    search_free(job->search);
    blobs_done(&job->blobs);
    arena_done(&job->arena);
}

int tuner_tune(Tuner *tuner, const KernelSource *source, const TuneRequest *request,
               const JobHooks *hooks, Diag *diag, JobOutcome *ret_outcome) {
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
               .began_ns = clock_now_ns()};
    JobOutcome outcome = {0};
    device_begin_job(device);
    r = run(&job, &outcome);
    if (r == -ECANCELED || r == -EBUSY || job.store_failed)
        return r;
    if (r == -ENODEV && tuner_is_replaced(tuner, &device->info))
        return -EBUSY;
    if (outcome.result)
        device_forgive(device);
    if (r < 0)
        outcome.error = error_make(&job, error_code(r), diag_message(diag));
    outcome.seconds = seconds_to_json(&job);
    *ret_outcome = outcome;
    return 0;
}

void job_outcome_done(JobOutcome *outcome) {
    json_decref(outcome->result);
    json_decref(outcome->error);
    json_decref(outcome->seconds);
    text_done(&outcome->artifact);
    *outcome = (JobOutcome){0};
}
