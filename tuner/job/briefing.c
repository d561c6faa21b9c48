/* briefing.c: what a job's search is given: the compiler's knobs, and the trials of related jobs.
 */
#include <math.h>

#include "base/json.h"
#include "compiler/target/schedule.h"
#include "tuner/job/state.h"

IrKernel *job_lower(const Job *job, Arena *arena, const Bindings *config, const Bindings *shape) {
    CLEANUP(diag_done) Diag diag = {0};
    IrKernel *ir;
    Specialisation how = {config, shape, job->target->warp_lanes, job->target};
    return kernel_lower(arena, job->source->kernel, &how, &diag, &ir) < 0 ? NULL : ir;
}

static Choices find_knobs(void *context, Arena *arena, const Bindings *config) {
    const Job *job = context;
    CLEANUP(arena_done) Arena scratch = {0};
    const IrKernel *ir = job_lower(job, &scratch, config, &job->request->arguments.shape);
    return ir && !job->source->kernel->foreign ? schedule_knobs(arena, ir, job->target)
                                               : (Choices){0};
}

static Bindings find_cautious(void *context, Arena *arena, const Bindings *config) {
    const Job *job = context;
    CLEANUP(arena_done) Arena scratch = {0};
    const IrKernel *ir = job_lower(job, &scratch, config, &job->request->arguments.shape);
    return ir && !job->source->kernel->foreign ? schedule_cautious(arena, ir, job->target)
                                               : (Bindings){0};
}

/* Another tuner's trial may have parameters that this kernel lacks, and booleans for 0 and 1. */
static bool recall_candidate(const Job *job, Arena *arena, const json_t *trial,
                             Candidate *ret_candidate) {
    json_t *config = json_object();
    json_auto_t *own =
        json_pack("{s:o, s:O*}", "config", config, "schedule", json_object_get(trial, "schedule"));
    vec_each (choice, &job->source->kernel->constants) {
        json_t *value = json_object_get(json_object_get(trial, "config"), choice->name);
        if (json_is_boolean(value))
            json_object_set_new(config, choice->name, json_integer(json_is_true(value)));
        else if (json_is_number(value))
            json_object_set(config, choice->name, value);
    }
    return candidate_from_json(arena, own, ret_candidate);
}

static void recall_job(Job *job, const json_t *trials) {
    CLEANUP(arena_done) Arena arena = {0};
    VEC(Observation) observations = {0};
    size_t i;
    json_t *trial;
    json_array_foreach (trials, i, trial) {
        Observation observation = {.time_ms = trial_status_of(trial) == TRIAL_OK
                                                  ? json_get_number(trial, "time_ms", NAN)
                                                  : NAN};
        if (recall_candidate(job, &arena, trial, &observation.candidate))
            vec_push(&arena, &observations, observation);
    }
    search_recall(job->search, observations.items, observations.count);
}

void job_plan_search(Job *job) {
    const TuneRequest *request = job->request;
    job->space = request_space(request, &job->arena);
    job->search =
        search_new(&job->space, &(SearchOptions){.strategy = request->strategy,
                                                 .seed = request->seed,
                                                 .trials = request->budget.trials,
                                                 .stops_early = request->budget.stops_early,
                                                 .knobs = find_knobs,
                                                 .cautious = find_cautious,
                                                 .context = job});
    size_t i;
    json_t *trials;
    json_array_foreach (job->hooks->history, i, trials)
        recall_job(job, trials);
}
