#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/json.h"
#include "tuner/job/state.h"
#include "tuner/search/explain.h"

static const char *const status_names[] = {"ok",    "pruned",  "compile_error",
                                           "wrong", "crashed", "timeout"};

double job_seconds_spent(const Job *job) {
    return job->prior_seconds + (double)(clock_now_ns() - job->began_ns) * 1e-9;
}

double job_seconds_allowed(const Job *job, double least, double most) {
    if (!streq(job->phase, "searching") || (isinf(job->best_ms) && job->voters.count == 0))
        return most;
    return fmin(most, fmax(least, job->request->budget.seconds - job_seconds_spent(job)));
}

void job_report(const Job *job) {
    if (!job->hooks->report_progress)
        return;
    int planned = streq(job->phase, "playoff") ? job->trials.count : search_planned(job->search);
    json_auto_t *progress =
        json_pack("{s:s, s:i, s:i, s:o}", "phase", job->phase, "trials", job->trials.count,
                  "planned", planned, "best_ms", json_finite(job->best_ms));
    job->hooks->report_progress(job->hooks->host.context, progress);
}

static json_t *trial_to_json(const Job *job, const Variant *variant) {
    bool ok = variant->status == TRIAL_OK;
    json_t *trial = json_pack(
        "{s:o, s:o, s:s, s:o, s:o, s:s*, s:f}", "config",
        bindings_to_json(&variant->candidate.config), "schedule",
        bindings_to_json(&variant->candidate.schedule), "status", status_names[variant->status],
        "time_ms", ok ? json_real(variant->time_ms.median) : json_null(), "reason",
        json_text(variant->reason), "code", *variant->identity.hex ? variant->identity.hex : NULL,
        "at_seconds", job_seconds_spent(job));
    if (ok) {
        json_object_set_new(trial, "ci95_ms", estimate_interval_to_json(variant->time_ms));
        json_object_set_new(trial, "samples", json_integer(variant->n_samples));
        json_object_set_new(trial, "stopped_early", json_boolean(variant->stopped_early));
    }
    if (ok && variant->forgiven)
        json_object_set_new(trial, "forgiven", json_text(variant->forgiven));
    if (variant->twin)
        json_object_set_new(trial, "same_as", json_integer(variant->twin->number));
    variant_describe(variant, trial);
    return trial;
}

static void take_in(Job *job, Variant *variant) {
    bool ok = variant->status == TRIAL_OK, is_new = variant->number < 0;
    if (is_new) {
        variant->number = job->trials.count;
        vec_push(&job->arena, &job->trials, variant);
    }
    search_tell(job->search, &variant->candidate, ok ? variant->time_ms.median : NAN,
                variant->status == TRIAL_PRUNED);
    if (!is_new)
        job->best_ms = INFINITY;
    for (int i = is_new ? variant->number : 0; i < job->trials.count; i++)
        if (job->trials.items[i]->status == TRIAL_OK)
            job->best_ms = fmin(job->best_ms, job->trials.items[i]->time_ms.median);
}

int trial_record(Job *job, Variant *variant) {
    take_in(job, variant);
    json_auto_t *trial = trial_to_json(job, variant);
    int r = job->hooks->record_trial(job->hooks->host.context, variant->number, trial, job->diag);
    job->store_failed |= r < 0;
    if (r >= 0)
        job_report(job);
    return r < 0 ? r : 0;
}

/* A trial that makes no sense keeps its number, and counts for nothing. */
void trials_resume(Job *job) {
    size_t i;
    json_t *trial;
    json_array_foreach (job->hooks->prior_trials, i, trial) {
        Variant *variant = variant_from_json(job, trial);
        if (!variant)
            variant = variant_new(job, &(Candidate){0});
        const json_t *interval = json_object_get(trial, "ci95_ms");
        double median = json_get_number(trial, "time_ms", 0);
        variant->time_ms = (Estimate){median, json_number_value(json_array_get(interval, 0)),
                                      json_number_value(json_array_get(interval, 1))};
        variant->status = TRIAL_PRUNED;
        for (size_t status = 0; status < COUNT_OF(status_names); status++)
            if (variant->candidate.config.count == job->space.choices.count &&
                streq(status_names[status], json_get_string(trial, "status", "")))
                variant->status = status;
        if (variant->status != TRIAL_OK)
            variant->reason = arena_strdup(&job->arena, json_get_string(trial, "reason", ""));
        if (json_get_string(trial, "forgiven", NULL))
            variant->forgiven = arena_strdup(&job->arena, json_get_string(trial, "forgiven", NULL));
        variant->n_samples = (int)json_get_int(trial, "samples", 0);
        variant->stopped_early = json_get_bool(trial, "stopped_early", false);
        snprintf(variant->identity.hex, sizeof variant->identity.hex, "%s",
                 json_get_string(trial, "code", ""));
        job->prior_seconds = fmax(job->prior_seconds, json_get_number(trial, "at_seconds", 0));
        take_in(job, variant);
    }
}

/* One of the first few points will do as an example of what the conditions leave out. */
static void add_left_out(Job *job, json_t *reasons) {
    enum { MOST_TRIED = 8192 };
    int64_t count = search_left_out(job->search), effort = INT64_MAX;
    if (count <= 0)
        return;
    CLEANUP(diag_done) Diag diag = {0};
    Space all = job->space;
    all.conditions = &(Conditions){0};
    Walk walk = walk_make(&all);
    for (int i = 0; i < MOST_TRIED && walk_next(&all, &walk, &effort) == WALK_FOUND; i++)
        if (space_check(&job->space, walk.point, &diag) < 0)
            break;
    reasons_add(reasons, status_names[TRIAL_PRUNED], diag_message(&diag), count);
}

json_t *trials_reasons(Job *job) {
    json_t *reasons = json_array();
    vec_each (trial, &job->trials)
        if ((*trial)->status != TRIAL_OK)
            reasons_add(reasons, status_names[(*trial)->status], (*trial)->reason, 1);
    add_left_out(job, reasons);
    return reasons;
}
