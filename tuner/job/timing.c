/* timing.c: how many launches make a sample, and how many samples a time. */
#include <math.h>

#include "base/json.h"
#include "tuner/job/state.h"

enum { MOST_BATCH = 2000, LEAST_SAMPLES = 6, MOST_TRIAL_SAMPLES = 30 };
/* A GPU's events tick too coarsely for one short launch, and its cache is quick to flush. */
enum { MOST_COLD_GPU_BATCH = 16 };

/* A sample is at least this long, so that neither the clock nor one wake-up shows in it. */
static const double trial_sample_ms = 0.1, playoff_sample_ms = 0.3;
/* A launch that is longer than this gains nothing from a warm-up. */
static const double warm_up_below_ms = 5;
/* A trial only has to find the finalists. The play-off then measures them closely. */
static const double tight_share = 0.02, trial_ms = 20, slow_trial_ms = 1000;
/* Noise only adds time, so a variant whose best launch is this far behind has lost. */
static const double losing_ratio = 1.3;

static int take_samples(Job *job, Variant *variant, double estimate_ms, double sample_ms, int count,
                        Samples *samples) {
    CLEANUP(message_done) Message reply = NO_MESSAGE;
    int most = !job->request->cold        ? MOST_BATCH
               : job->device->info.is_gpu ? MOST_COLD_GPU_BATCH
                                          : 1;
    int batch = (int)fmax(1, fmin(ceil(sample_ms / estimate_ms), most));
    json_t *request = json_pack("{s:s, s:i, s:i, s:b}", "op", "time", "samples", count, "batch",
                                batch, "warm_up", estimate_ms < warm_up_below_ms);
    int r = session_call(job, variant, request, TIMING, &reply);
    size_t i;
    json_t *sample;
    json_array_foreach (json_object_get(reply.json, "samples_ms"), i, sample)
        samples_add(samples, json_number_value(sample));
    return r;
}

static bool has_lost(const Job *job, const Samples *samples, double spent_ms) {
    return samples_least(samples) > losing_ratio * job->best_ms &&
           (samples->count >= 3 || spent_ms >= 10);
}

static bool is_known(const Samples *samples, double spent_ms) {
    if (samples->count < LEAST_SAMPLES)
        return samples->count >= 3 && spent_ms >= slow_trial_ms;
    return samples->count >= MOST_TRIAL_SAMPLES || spent_ms >= trial_ms ||
           estimate_is_tight(samples_estimate(samples), tight_share);
}

int time_variant(Job *job, Variant *variant) {
    Samples samples = {0};
    double estimate_ms = variant->launch_ms, spent_ms = 0;
    int r = 1;
    if (estimate_ms > 100 && estimate_ms > 2 * job->best_ms) {
        samples_add(&samples, estimate_ms);
        spent_ms = estimate_ms;
    } else if (estimate_ms < warm_up_below_ms) {
        /* The checked launch woke the threads and fetched the code, and may be mostly that. */
        Samples first = {0};
        if ((r = take_samples(job, variant, estimate_ms, 0, 2, &first)) <= 0)
            return r;
        estimate_ms = samples_least(&first);
    }

    while (samples.count == 0 || !((variant->stopped_early = has_lost(job, &samples, spent_ms)) ||
                                   is_known(&samples, spent_ms))) {
        int count = estimate_ms < warm_up_below_ms ? 3 : 1;
        if ((r = take_samples(job, variant, estimate_ms, trial_sample_ms, count, &samples)) <= 0)
            return r;
        for (int i = samples.count - count; i < samples.count; i++)
            spent_ms += fmax(samples.values[i], trial_sample_ms);
    }
    variant->time_ms = samples_estimate(&samples);
    variant->n_samples = samples.count;
    return 1;
}

int time_once(Job *job, Variant *variant, Samples *samples) {
    double estimate_ms = samples->count > 0 ? samples_least(samples) : variant->time_ms.low;
    return take_samples(job, variant, estimate_ms, playoff_sample_ms, 1, samples);
}
