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
    return ir ? schedule_knobs(arena, ir, job->target) : (Choices){0};
}

static Bindings find_cautious(void *context, Arena *arena, const Bindings *config) {
    const Job *job = context;
    CLEANUP(arena_done) Arena scratch = {0};
    const IrKernel *ir = job_lower(job, &scratch, config, &job->request->arguments.shape);
    return ir ? schedule_cautious(arena, ir, job->target) : (Bindings){0};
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
        if (candidate_from_json(&arena, trial, &observation.candidate))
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
