/* timing.c: how many launches make a sample, and how many samples a time.
 *
 * Trials are seconds or minutes apart, and a device's speed drifts by more than the best variants
 * differ. So a *yardstick*, a variant near the best, is timed again beside each trial. Its time now
 * over its recorded time is the device's *pace*, and the trial's samples are divided by that. */
#include <math.h>

#include "base/json.h"
#include "tuner/job/state.h"

enum { MOST_BATCH = 2000, LEAST_SAMPLES = 6, LEAST_SLOW_SAMPLES = 3, MOST_TRIAL_SAMPLES = 30 };
/* A GPU's events tick too coarsely for one short launch, and its cache is quick to flush. */
enum { MOST_COLD_GPU_BATCH = 16 };
enum { MOST_RETAKEN_RUNS = 3 };

/* A sample is at least this long, so that neither the clock nor one wake-up shows in it. */
static const double trial_sample_ms = 0.1, playoff_sample_ms = 0.3;
/* A launch that is longer than this gains nothing from a warm-up. */
static const double warm_up_below_ms = 5;
/* A trial only has to find the finalists. The play-off then measures them closely. */
static const double tight_share = 0.02, trial_ms = 20, slow_trial_ms = 1000;
/* Noise only adds time, so a variant whose best launch is this far behind after one run of samples,
 * or after more, has lost. */
static const double losing_ratios[] = {1.3, 1.1};
/* Paces within the first ratio are steady. Past the second, a run between them has no known pace.
 */
static const double steady_ratio = 1.01, jump_ratio = 1.5;
/* A yardstick gives way to a variant that takes this share of its time, and so costs less. */
static const double succeeding_share = 0.75;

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

/* As many samples as are taken in a row. */
static int take_run(Job *job, Variant *variant, double estimate_ms, Samples *samples) {
    return take_samples(job, variant, estimate_ms, trial_sample_ms,
                        estimate_ms < warm_up_below_ms ? 3 : 1, samples);
}

/* The pace. */

static double spread(double a, double b) {
    return fmax(a / b, b / a);
}

/* Gives 0 or a negative errno. A yardstick that fails leaves the pace as it was. */
static int measure_pace(Job *job) {
    Pace *pace = &job->pace;
    Variant *yardstick = pace->yardstick;
    Samples samples = {0};
    if (!yardstick || yardstick->status != TRIAL_OK)
        return 0;
    int r = take_run(job, yardstick, yardstick->time_ms.median, &samples);
    if (r <= 0)
        return r;
    double now = samples_estimate(&samples).median / yardstick->time_ms.median;
    pace->is_steady = spread(now, pace->now) <= steady_ratio;
    pace->now = now;
    pace->least = fmin(pace->least, now);
    pace->most = fmax(pace->most, now);
    return 0;
}

static bool would_succeed(const Job *job, double time_ms) {
    const Variant *yardstick = job->pace.yardstick;
    return !yardstick || yardstick->status != TRIAL_OK ||
           time_ms < succeeding_share * yardstick->time_ms.median;
}

int pace_consider(Job *job, Variant *variant) {
    if (variant->status != TRIAL_OK || variant->twin ||
        !would_succeed(job, variant->time_ms.median))
        return 0;
    int r = variants_compile(job, &variant, 1);
    if (r == 0 && variant->status == TRIAL_OK)
        job->pace.yardstick = variant;
    return r;
}

/* Trials. */

typedef struct Timing {
    Samples samples; /* at a pace of 1 */
    double estimate_ms, spent_ms, clocked_ms;
    int n_runs, n_retaken;
} Timing;

static bool has_lost(const Job *job, const Timing *timing) {
    return samples_least(&timing->samples) > losing_ratios[timing->n_runs > 1] * job->best_ms;
}

/* Every later trial inherits the error of a yardstick, so one is given more samples. */
static bool is_known(const Job *job, const Timing *timing) {
    const Samples *samples = &timing->samples;
    Estimate time_ms = samples_estimate(samples);
    if (samples->count < LEAST_SAMPLES)
        return samples->count >= LEAST_SLOW_SAMPLES &&
               timing->spent_ms >= (would_succeed(job, time_ms.median) ? slow_trial_ms : trial_ms);
    return samples->count >= MOST_TRIAL_SAMPLES || timing->spent_ms >= trial_ms ||
           estimate_is_tight(time_ms, tight_share);
}

/* Adds a run that has just been taken, at the mean of the paces before and after it. */
static int add_run(Job *job, Timing *timing, const Samples *run) {
    timing->clocked_ms = fmin(timing->clocked_ms, samples_least(run));
    double before = job->pace.now;
    int r = timing->n_runs > 0 && job->pace.is_steady ? 0 : measure_pace(job);
    if (r < 0)
        return r;
    if (spread(before, job->pace.now) > jump_ratio && timing->n_retaken++ < MOST_RETAKEN_RUNS) {
        job->n_discarded += run->count;
        return 1;
    }
    for (int i = 0; i < run->count; i++) {
        samples_add(&timing->samples, run->values[i] / sqrt(before * job->pace.now));
        timing->spent_ms += fmax(run->values[i], trial_sample_ms);
    }
    timing->n_runs++;
    return 1;
}

/* The checked launch woke the threads and fetched the code. A short one may be mostly that, and a
 * long one that is far behind is all the timing that a loser needs. */
static int begin_timing(Job *job, Variant *variant, Timing *timing) {
    Samples first = {0};
    timing->estimate_ms = variant->launch_ms;
    if (variant->launch_ms < warm_up_below_ms) {
        int r = take_samples(job, variant, variant->launch_ms, 0, 2, &first);
        timing->estimate_ms = samples_least(&first);
        return r;
    }
    if (variant->launch_ms < 100 || variant->launch_ms < 2 * job->best_ms * job->pace.now)
        return 1;
    samples_add(&first, variant->launch_ms);
    return add_run(job, timing, &first);
}

int time_variant(Job *job, Variant *variant) {
    Timing timing = {.clocked_ms = INFINITY};
    int n_disturbed = job->n_disturbed;
    int r = begin_timing(job, variant, &timing);
    while (r > 0 && (timing.n_runs == 0 || !((variant->stopped_early = has_lost(job, &timing)) ||
                                             is_known(job, &timing)))) {
        Samples run = {0};
        if ((r = take_run(job, variant, timing.estimate_ms, &run)) > 0)
            r = add_run(job, &timing, &run);
    }
    if (r <= 0)
        return r;
    variant->time_ms = samples_estimate(&timing.samples);
    variant->clocked_ms = timing.clocked_ms;
    variant->n_samples = timing.samples.count;
    variant->is_disturbed = job->n_disturbed > n_disturbed || timing.n_retaken > MOST_RETAKEN_RUNS;
    job->pace.is_skewed |= variant->is_disturbed && !job->pace.yardstick;
    return 1;
}

int time_once(Job *job, Variant *variant, Samples *samples) {
    double estimate_ms = samples->count > 0 ? samples_least(samples) : variant->time_ms.low;
    return take_samples(job, variant, estimate_ms, playoff_sample_ms, 1, samples);
}
