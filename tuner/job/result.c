#include <math.h>
#include <string.h>
#include <time.h>

#include "base/json.h"
#include "tuner/job/state.h"

/* A result whose times are in doubt answers requests for this long, and is then tuned again. */
enum { DOUBTED_SECONDS = 600 };
/* No drift makes a device this much slower than it was. */
static const double doubted_pace = 2;

json_t *estimate_interval_to_json(Estimate estimate) {
    return json_pack("[f, f]", estimate.low, estimate.high);
}

static json_t *search_to_json(const Job *job, const Playoff *playoff) {
    const json_t *request = job->request->canonical;
    int64_t left_out = search_left_out(job->search);
    int n_timeouts = 0, n_reused = 0;
    vec_each (trial, &job->trials) {
        n_timeouts += (*trial)->status == TRIAL_TIMEOUT;
        n_reused += json_get_bool((*trial)->record, "reused", false);
    }
    return json_pack(
        "{s:O, s:O, s:O, s:i, s:i, s:i, s:i, s:b, s:b, s:b, s:o, s:i}", "strategy",
        json_object_get(request, "strategy"), "budget", json_object_get(request, "budget"), "seed",
        json_object_get(request, "seed"), "trials", job->trials.count, "timeouts", n_timeouts,
        "reused_trials", n_reused, "recalled_trials", search_recalled(job->search), "exhausted",
        search_exhausted(job->search) && !job->cut_short, "schedules_exhausted",
        search_exhausted_schedules(job->search), "stopped_early", search_stopped_early(job->search),
        "left_out", left_out < 0 ? json_null() : json_integer(left_out), "rounds", playoff->rounds);
}

static void warn_of_work_left(const Job *job, json_t *warnings) {
    vec_each (trial, &job->trials) {
        if ((*trial)->status != TRIAL_WRONG || !strstr((*trial)->reason ?: "", DOES_MORE))
            continue;
        CLEANUP(text_done) Text config = {0};
        bindings_print(&(*trial)->candidate.config, &config);
        json_array_append_new(
            warnings, json_sprintf("%s was outvoted, but only for changing elements that the "
                                   "winner leaves alone; give expect to tell which is right",
                                   text_string(&config)));
        return;
    }
}

/* The winner may be the reference itself, and then it is the others that were forgiven. */
static json_t *warnings_to_json(const Job *job, const Playoff *playoff) {
    json_t *warnings = json_copy(json_object_get(playoff->audit, "warnings"));
    const char *forgiven = NULL;
    vec_each (trial, &job->trials)
        if (!forgiven && (*trial)->status == TRIAL_OK)
            forgiven = (*trial)->forgiven;
    if (forgiven && !playoff->winner->forgiven)
        json_array_append_new(warnings, json_sprintf("in another variant, %s", forgiven));
    warn_of_work_left(job, warnings);
    return warnings;
}

static json_t *verification_to_json(const Job *job, const Playoff *playoff) {
    const json_t *audit = playoff->audit;
    return json_pack("{s:O, s:O, s:o, s:O, s:O}", "checks", json_object_get(audit, "checks"),
                     "evidence", json_object_get(audit, "evidence"), "warnings",
                     warnings_to_json(job, playoff), "rtol", json_object_get(audit, "rtol"), "atol",
                     json_object_get(audit, "atol"));
}

static json_t *find_doubt(const Job *job, const Playoff *playoff) {
    if (job->disturbance || job->n_disturbed > 0)
        return json_sprintf("the times may be off: %s", job->disturbance
                                                            ? job->disturbance
                                                            : "a device that helped was disturbed");
    if (playoff->pace > doubted_pace)
        return json_sprintf("the times may be off: the device took %.1f times as long in the "
                            "play-off as in the trials",
                            playoff->pace);
    return NULL;
}

static json_t *measurement_to_json(const Job *job, const Playoff *playoff) {
    json_t *doubt = find_doubt(job, playoff);
    return json_pack("{s:o?, s:o?, s:I, s:i, s:i, s:f}", "warning", doubt, "expires_at",
                     doubt ? json_integer(time(NULL) + DOUBTED_SECONDS) : NULL, "flush_bytes",
                     (json_int_t)(job->request->cold ? job->device->info.flush_bytes : 0),
                     "discarded_samples", job->n_discarded, "disturbed_samples", job->n_disturbed,
                     "drift", job->pace.most / job->pace.least - 1);
}

static double per_nanosecond(const Playoff *playoff, const char *work) {
    return json_get_number(playoff->audit, work, NAN) / (playoff->time_ms.median * 1e6);
}

/* An emulated device's times are no speed, and so are no share of one. */
static json_t *peak_to_json(const Job *job, const Playoff *playoff) {
    json_t *peak = json_deep_copy(json_object_get(playoff->audit, "peak"));
    double scale = job->device->info.is_emulated ? NAN : 1;
    if (!json_is_object(peak))
        return json_null();
    json_object_set_new(peak, "compute_share",
                        json_finite(scale * per_nanosecond(playoff, "flops") /
                                    json_get_number(peak, "gflops", NAN)));
    json_object_set_new(
        peak, "bandwidth_share",
        json_finite(scale * per_nanosecond(playoff, "bytes") / json_get_number(peak, "gbps", NAN)));
    return peak;
}

int result_make(Job *job, const Playoff *playoff, JobOutcome *outcome) {
    const Kernel *kernel = job->source->kernel;
    const DeviceInfo *device = &job->device->info;
    const Variant *winner = playoff->winner;
    LaunchPlan plan;
    Launch launch;
    int r = variant_resolve(job, winner, &job->arena, job->diag, &plan, &launch);
    if (r < 0)
        return r;

    const struct {
        const char *name;
        json_t *value;
    } members[] = {
        {"config", bindings_to_json(&winner->candidate.config)},
        {"schedule", bindings_to_json(&winner->candidate.schedule)},
        {"time_ms", json_real(playoff->time_ms.median)},
        {"ci95_ms", estimate_interval_to_json(playoff->time_ms)},
        {"default_config", bindings_to_json(&playoff->baseline->candidate.config)},
        {"default_time_ms", json_real(playoff->default_time_ms)},
        {"gflops", json_finite(per_nanosecond(playoff, "flops"))},
        {"gbps", json_finite(per_nanosecond(playoff, "bytes"))},
        {"peak", peak_to_json(job, playoff)},
        {"tie", json_boolean(playoff->tie)},
        {"finalists", json_incref(playoff->finalists)},
        {"verified", json_boolean(json_get_bool(playoff->audit, "verified", false))},
        {"verification", verification_to_json(job, playoff)},
        {"conditions", json_deep_copy(job->request->conditions)},
        {"search", search_to_json(job, playoff)},
        {"measurement", measurement_to_json(job, playoff)},
        {"emulated", json_boolean(device->is_emulated)},
        {"environment", json_string(request_environment(job->request))},
        {"artifact", json_string(hash_bytes(winner->code.data, winner->code.length).hex)},
        {"launch", launch_to_json(&plan, &launch)},
        {"plan", json_incref(winner->plan)},
    };
    outcome->result = json_pack(
        "{s:s, s:s, s:s*, s:s*, s:s}", "kernel", kernel->id.hex, "name", kernel->name, "language",
        kernel->foreign ? language_info[kernel_language(kernel)].name : NULL, "export",
        streq(kernel->symbol, kernel->name) ? NULL : kernel->symbol, "device", device->class_slug);
    json_object_update_new(outcome->result, json_deep_copy(job->request->key));
    for (size_t i = 0; i < COUNT_OF(members); i++)
        json_object_set_new(outcome->result, members[i].name, members[i].value);
    variant_describe(winner, outcome->result);
    text_append(&outcome->artifact, winner->code.data, winner->code.length);
    return 0;
}
