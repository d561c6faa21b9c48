#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/json.h"
#include "tuner/job/state.h"
#include "tuner/search/explain.h"

static const char *const status_names[] = {"ok",    "pruned",  "compile_error",
                                           "wrong", "crashed", "timeout"};

const char *trial_status_name(TrialStatus status) {
    return status_names[status];
}

TrialStatus trial_status_of(const json_t *trial) {
    for (size_t status = 0; status < COUNT_OF(status_names); status++)
        if (streq(status_names[status], json_get_string(trial, "status", "")))
            return status;
    return TRIAL_PRUNED;
}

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
    if (variant->is_reused)
        json_object_set_new(trial, "reused", json_true());
    else if (variant->plan && !variant->twin)
        json_object_set_new(trial, "device",
                            json_string(variant->device ? variant->device : job->device->info.id));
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
    if (ok)
        job->least_spill_bytes = fmin(job->least_spill_bytes,
                                      json_get_number(variant->resources, "spill_bytes", INFINITY));
    if (!is_new)
        job->best_ms = INFINITY;
    for (int i = is_new ? variant->number : 0; i < job->trials.count; i++)
        if (job->trials.items[i]->status == TRIAL_OK)
            job->best_ms = fmin(job->best_ms, job->trials.items[i]->time_ms.median);
}

static int write_record(Job *job, const Variant *variant) {
    const JobHooks *hooks = job->hooks;
    int r = hooks->record_trial(hooks->host.context, variant->number, variant->record, job->diag);
    job->store_failed |= r < 0;
    return r < 0 ? r : 0;
}

int trial_record(Job *job, Variant *variant) {
    take_in(job, variant);
    json_decref(variant->record);
    variant->record = trial_to_json(job, variant);
    int r = write_record(job, variant);
    if (r < 0)
        return r;
    kept_keep_launch(job, variant, variant->record);
    job_report(job);
    return 0;
}

int trials_overturn(Job *job, const Variant *failed) {
    int r = 0;
    vec_each (it, &job->trials) {
        Variant *trial = *it;
        if (r < 0 || !streq(trial->identity.hex, failed->identity.hex))
            continue;
        trial->status = failed->status;
        trial->reason = failed->reason;
        r = trial_record(job, trial);
    }
    return r;
}

int trials_rescale(Job *job, double factor) {
    int r = 0;
    job->best_ms *= factor;
    vec_each (it, &job->trials) {
        Variant *trial = *it;
        if (r < 0 || trial->status != TRIAL_OK)
            continue;
        trial->time_ms = estimate_scale(trial->time_ms, factor);
        json_object_set_new(trial->record, "time_ms", json_real(trial->time_ms.median));
        json_object_set_new(trial->record, "ci95_ms", estimate_interval_to_json(trial->time_ms));
        r = write_record(job, trial);
    }
    return r;
}

void trial_read_time(Job *job, Variant *variant, const json_t *trial) {
    const json_t *interval = json_object_get(trial, "ci95_ms");
    const char *forgiven = json_get_string(trial, "forgiven", NULL);
    variant->time_ms = (Estimate){json_get_number(trial, "time_ms", 0),
                                  json_number_value(json_array_get(interval, 0)),
                                  json_number_value(json_array_get(interval, 1))};
    variant->forgiven = forgiven ? arena_strdup(&job->arena, forgiven) : NULL;
    variant->n_samples = (int)json_get_int(trial, "samples", 0);
    variant->stopped_early = json_get_bool(trial, "stopped_early", false);
}

/* A trial that makes no sense keeps its number, and counts for nothing. */
void trials_resume(Job *job) {
    size_t i;
    json_t *trial;
    json_array_foreach (job->hooks->prior_trials, i, trial) {
        Variant *variant = variant_from_json(job, trial);
        TrialStatus status = variant ? trial_status_of(trial) : TRIAL_PRUNED;
        if (!variant)
            variant = variant_new(job, &(Candidate){0});
        if (status != TRIAL_OK)
            variant_fail(job, variant, status, "%s", json_get_string(trial, "reason", ""));
        trial_read_time(job, variant, trial);
        variant->record = json_deep_copy(trial);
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
