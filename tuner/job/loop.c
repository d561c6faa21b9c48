/* loop.c: the trials of a job, from the search's proposals to their records. */
#include <errno.h>
#include <math.h>
#include <sys/param.h>
#include <unistd.h>

#include "tuner/job/state.h"

/* A model proposes better with fewer answers out. */
enum { BATCH_PER_HELPER = 3, MOST_BATCH = 32, MOST_GUIDED_BATCH = 8, LOOK_MICROSECONDS = 500 };

/* Code is held for trials this near the best, which may reach the play-off. */
static const double held_ratio = 1.3;

static bool must_hold_code(const Job *job, const Variant *variant) {
    vec_each (founder, &job->founders)
        if (*founder == variant)
            return true;
    return variant->status == TRIAL_OK && (variant->number == 0 || variant == job->pace.yardstick ||
                                           variant->time_ms.low <= held_ratio * job->best_ms);
}

static void follow_twin(Variant *variant, const Variant *twin) {
    variant->status = twin->status;
    variant->reason = twin->reason;
    variant->forgiven = twin->forgiven;
    variant->time_ms = twin->time_ms;
    variant->n_samples = twin->n_samples;
    variant->stopped_early = twin->stopped_early;
}

/* Times a variant that has passed its checks and has no time yet, and records it either way. */
static int conclude(Job *job, Variant *variant) {
    int r = 0;
    if (variant->twin)
        follow_twin(variant, variant->twin);
    else if (variant->status == TRIAL_OK && variant->n_samples == 0)
        r = time_variant(job, variant);
    if (r < 0 || (r = trial_record(job, variant)) < 0)
        return r;
    const Variant *yardstick = job->pace.yardstick;
    if (yardstick && yardstick->status != TRIAL_OK) {
        job->pace.yardstick = NULL;
        r = trials_overturn(job, yardstick);
    }
    if (r < 0 || (r = pace_consider(job, variant)) < 0)
        return r;
    if (!must_hold_code(job, variant))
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

static int try_here(Job *job, Variant *variant) {
    int r = session_check(job, variant, NULL);
    if (r <= 0 || !job->is_electing)
        return r < 0 ? r : conclude(job, variant);
    return election_count(job, variant) ? conclude_election(job) : 0;
}

/* Takes in what assistants have finished or given back, until at most `most_away` are out. */
static int collect(Job *job, int most_away) {
    for (;;) {
        Variant *variant = team_collect(job);
        int r = !variant ? 0 : variant->device ? conclude(job, variant) : try_here(job, variant);
        if (r < 0 || (!variant && job->n_away <= most_away))
            return r;
        if (host_wants_stop(&job->hooks->host))
            return diag_fail(job->diag, -ECANCELED, "it was told to stop");
        if (!variant)
            usleep(LOOK_MICROSECONDS);
    }
}

static const Variant *find_twin(const Job *job, const Variant *variant) {
    for (Variant **earlier = job->variants.items; *earlier != variant; earlier++)
        if (streq((*earlier)->identity.hex, variant->identity.hex))
            return *earlier;
    return NULL;
}

static int try_twin(Job *job, Variant *variant, const Variant *twin) {
    int r = twin->is_away ? collect(job, 0) : 0;
    variant->twin = twin;
    variant->camp = twin->camp;
    if (r < 0 || twin->status != TRIAL_OK || !job->is_electing)
        return r < 0 ? r : conclude(job, variant);
    return election_count(job, variant) ? conclude_election(job) : 0;
}

static int try_variant(Job *job, Variant *variant) {
    const Variant *twin = variant->status == TRIAL_OK ? find_twin(job, variant) : NULL;
    if (twin)
        return try_twin(job, variant, twin);
    if (variant->status != TRIAL_OK || kept_recall_launch(job, variant))
        return conclude(job, variant);
    if (job->is_electing || variant->is_reused)
        return try_here(job, variant);
    team_open(job);
    return team_hand_out(job, variant) ? 0 : try_here(job, variant);
}

/* However short the time, a job tries something. */
static bool must_end(const Job *job) {
    return job->disagreed || (job_seconds_spent(job) >= job->request->budget.seconds &&
                              job->trials.count + job->voters.count > 0);
}

/* Batches. */

/* Zeroed, it is empty. It must not move. */
typedef struct Batch {
    int count;
    Variant *variants[MOST_BATCH];
    Compilation compilation;
} Batch;

static void batch_done(Batch *batch) {
    compilation_done(&batch->compilation);
    *batch = (Batch){0};
}

static int batch_size(const Job *job) {
    int width = node_width(job->tuner);
    if (job->request->strategy != STRATEGY_AUTO)
        return MIN(BATCH_PER_HELPER * width, MOST_BATCH);
    return MIN(MAX(MIN(2 * width, MOST_GUIDED_BATCH), team_size(job)), MOST_BATCH);
}

static int propose(Job *job, Batch *batch) {
    const Candidate *candidates[MOST_BATCH];
    batch->count = must_end(job) ? 0 : search_ask(job->search, batch_size(job), candidates);
    for (int i = 0; i < batch->count; i++)
        batch->variants[i] = variant_new(job, candidates[i]);
    return compilation_begin(&batch->compilation, job, batch->variants, batch->count);
}

/* A GPU tries each variant as soon as it has code, while the rest and the next batch compile. */
static int try_batch(Job *job, Batch *batch, Batch *next) {
    bool overlaps = job->device->info.is_gpu;
    int r = 0;
    for (int i = 0; r == 0 && i < batch->count && !must_end(job); i++) {
        r = compilation_await(&batch->compilation, overlaps ? batch->variants[i] : NULL);
        if (r == 0 && overlaps && i == batch->count / 2)
            r = propose(job, next);
        if (r == 0 && (r = collect(job, job->n_away)) == 0)
            r = try_variant(job, batch->variants[i]);
    }
    batch_done(batch);
    return r;
}

static int run_batches(Job *job, Batch *batch, Batch *next) {
    for (;;) {
        int r = batch->count == 0 ? propose(job, batch) : 0;
        if (r < 0 || (batch->count == 0 && job->voters.count == 0 && job->n_away == 0))
            return r;
        /* With nothing proposed, the search waits for the times of those that are out. */
        r = batch->count > 0 ? try_batch(job, batch, next)
            : job->n_away    ? collect(job, job->n_away - 1)
                             : conclude_election(job);
        if (r < 0)
            return r;
        Batch *emptied = batch;
        batch = next;
        next = emptied;
    }
}

int job_search(Job *job) {
    CLEANUP(batch_done) Batch first = {0}, second = {0};
    int r = run_batches(job, &first, &second);
    team_close(job);
    return r;
}
