/* playoff.c: the best few, the default and the incumbent, timed in turns.
 * The best of many noisy times is lucky, and trials are minutes apart on a device that drifts. Here
 * every round times each finalist once, and finalists are compared round by round. */
#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "tuner/job/state.h"

enum {
    FASTEST_FINALISTS = 6,
    MOST_FINALISTS = FASTEST_FINALISTS + 4,
    LEAST_ROUNDS = 11,
    LEAST_SLOW_ROUNDS = 5,
    /* From here on the interval of a median leaves the extremes out. */
    TELLING_ROUNDS = 9,
};

/* A trial this near the best may only have been unlucky. */
static const double contending_ratio = 1.3;
/* Within the first ratio is a tie. So is anything that noise cannot tell from it, up to the second.
 */
static const double tie_ratio = 1.02, noisy_tie_ratio = 1.03;
/* An interval knows neither that the leader is the luckiest of several, nor how times move from one
 * job to the next. So the stored result keeps its place until it is this far behind. */
static const double unseating_ratio = 1.05;
/* A finalist that is this far behind in every round is timed no more. */
static const double hopeless_ratio = 1.15;
static const double slow_round_seconds = 0.5;
/* Rounds past the least are played for a share of what the trials took, within these bounds. */
static const double share_of_timing = 0.25, least_seconds = 0.1, most_seconds = 3;
/* Where only noise would give the win to one that is behind, this many times as long. */
static const double overtime_ratio = 3;
/* Trials that are this far from the play-off's times are brought to its pace. */
static const double rescaling_ratio = 1.05;

typedef struct Finalist {
    Variant *variant;
    Samples samples;
    Estimate ratio; /* to the leader, round by round */
    Estimate time_ms;
    bool is_incumbent, is_baseline, is_out, is_tied;
} Finalist;

/* In the order that breaks ties: the incumbent, the baseline, then as the space has them. */
typedef struct Field {
    int count;
    Finalist finalists[MOST_FINALISTS];
} Field;

/* Choosing the finalists. */

static Finalist *find_finalist(Field *field, const Variant *variant) {
    for (int i = 0; i < field->count; i++)
        if (streq(field->finalists[i].variant->identity.hex, variant->identity.hex))
            return &field->finalists[i];
    return NULL;
}

static Finalist *enter(Field *field, Variant *variant) {
    Finalist *finalist = find_finalist(field, variant);
    if (!finalist)
        *(finalist = &field->finalists[field->count++]) = (Finalist){.variant = variant};
    return finalist;
}

static bool comes_before(const Job *job, const Variant *a, const Variant *b) {
    return candidate_compare(&job->space, &a->candidate, &b->candidate) < 0;
}

/* Among the ok trials up to `limit_ms` whose code is not in the field. */
static Variant *pick(const Job *job, Field *field, double limit_ms, bool by_time) {
    Variant *best = NULL;
    vec_each (it, &job->trials) {
        Variant *trial = *it;
        if (trial->status != TRIAL_OK || trial->time_ms.low > limit_ms ||
            find_finalist(field, trial))
            continue;
        if (!best || (by_time && trial->time_ms.low != best->time_ms.low
                          ? trial->time_ms.low < best->time_ms.low
                          : comes_before(job, trial, best)))
            best = trial;
    }
    return best;
}

/* The search begins with the default configuration. If that failed, the next trial stands in. */
static Variant *find_baseline(const Job *job) {
    vec_each (trial, &job->trials)
        if ((*trial)->status == TRIAL_OK)
            return *trial;
    return NULL;
}

/* What slows the yardstick may spare other variants, as a busy core spares those with one thread,
 * and their trials then look better than they are. The clock alone is never too kind. */
static Variant *find_fastest_by_clock(const Job *job) {
    Variant *best = NULL;
    vec_each (it, &job->trials) {
        Variant *trial = *it;
        if (trial->status == TRIAL_OK && trial->clocked_ms > 0 &&
            (!best || trial->clocked_ms < best->clocked_ms))
            best = trial;
    }
    return best;
}

static int in_tie_order(const void *a, const void *b, void *job) {
    return comes_before(job, ((const Finalist *)a)->variant, ((const Finalist *)b)->variant) ? -1
                                                                                             : 1;
}

static void choose_field(Job *job, Variant *incumbent, Variant *baseline, Field *field) {
    if (incumbent && incumbent->status == TRIAL_OK)
        enter(field, incumbent)->is_incumbent = true;
    enter(field, baseline)->is_baseline = true;
    int n_seeded = field->count;
    /* The best trial may be lucky, so it is the second that says who else is near enough. */
    double limit_ms = INFINITY;
    Variant *variant;
    for (int i = 0; i < FASTEST_FINALISTS && (variant = pick(job, field, limit_ms, true)); i++) {
        enter(field, variant);
        if (i == 1)
            limit_ms = contending_ratio * variant->time_ms.median;
    }
    if ((variant = find_fastest_by_clock(job)))
        enter(field, variant);
    /* When many are level, chance picks those, so the one that would win their tie comes too. */
    if ((variant = pick(job, field, tie_ratio * job->best_ms, false)))
        enter(field, variant);
    qsort_r(field->finalists + n_seeded, field->count - n_seeded, sizeof(Finalist), in_tie_order,
            job);
}

/* The rounds. */

/* The one that does best against all the others, round by round. */
static const Finalist *find_leader(const Field *field) {
    const Finalist *end = field->finalists + field->count, *leader = field->finalists;
    double least = INFINITY;
    for (const Finalist *it = field->finalists; it < end; it++) {
        double product = it->is_out ? INFINITY : 1;
        for (const Finalist *other = field->finalists; other < end; other++)
            product *= other->is_out ? 1 : samples_ratio(&it->samples, &other->samples).median;
        if (product < least) {
            least = product;
            leader = it;
        }
    }
    return leader;
}

/* An incumbent is beaten only by the verdict of all the rounds. */
static bool is_beaten(const Finalist *finalist, int rounds, bool is_slow) {
    double low = finalist->ratio.low;
    if (rounds >= TELLING_ROUNDS && !finalist->is_incumbent)
        return low > tie_ratio;
    return rounds >= (is_slow ? 3 : LEAST_SLOW_ROUNDS) ? low > hopeless_ratio : is_slow && low > 2;
}

/* Drops the beaten, and gives whether it is clear of everyone else if they tie with the leader.
 * Times follow from the ratios, so those of finalists that saw different rounds still compare. */
static bool review(Field *field, int rounds, bool is_slow, bool is_disturbed) {
    const Finalist *leader = find_leader(field);
    Estimate lead_ms = samples_estimate(&leader->samples);
    double tenure = is_disturbed ? hopeless_ratio : unseating_ratio;
    bool is_clear = true;
    for (Finalist *it = field->finalists; it < field->finalists + field->count; it++) {
        Estimate own_ms = samples_estimate(&it->samples);
        Estimate ratio = it->ratio = samples_ratio(&it->samples, &leader->samples);
        it->time_ms = estimate_scale(own_ms, lead_ms.median * ratio.median / own_ms.median);
        it->is_out |= is_beaten(it, rounds, is_slow);
        double margin = it->is_incumbent ? tenure : tie_ratio;
        it->is_tied = !it->is_out && ratio.low <= margin &&
                      (ratio.median <= noisy_tie_ratio || it->is_incumbent);
        is_clear &= it->is_out || ratio.low > margin || ratio.high <= margin;
    }
    return is_clear;
}

static const Finalist *baseline_of(const Field *field) {
    return field->finalists + !field->finalists[0].is_baseline;
}

/* Only an incumbent may win with a longer time than the baseline's, and the two then count as
 * equal. */
static const Finalist *find_winner(const Field *field) {
    const Finalist *baseline = baseline_of(field);
    for (const Finalist *it = field->finalists; it < field->finalists + field->count; it++)
        if (it->is_tied && (it->is_incumbent || it->time_ms.median <= baseline->time_ms.median))
            return it;
    return baseline;
}

/* Gives how many rounds there were, or 0 if a finalist failed. Each begins with another finalist.
 */
static int play_rounds(Job *job, Field *field) {
    double began = job->seconds[TIMING];
    double allowed = fmax(least_seconds, fmin(share_of_timing * began, most_seconds));
    for (int rounds = 1;; rounds++) {
        double round_began = job->seconds[TIMING];
        for (int i = 0; i < field->count; i++) {
            Finalist *finalist = &field->finalists[(rounds + i) % field->count];
            int r = finalist->is_out ? 1 : time_once(job, finalist->variant, &finalist->samples);
            if (r <= 0)
                return r;
        }
        bool is_slow = job->seconds[TIMING] - round_began > slow_round_seconds;
        bool is_clear = review(field, rounds, is_slow, job->n_disturbed > 0);
        double overtime = find_winner(field)->ratio.median > tie_ratio ? overtime_ratio : 1;
        bool is_over = is_clear || job->seconds[TIMING] - began > overtime * allowed;
        if (rounds == MOST_SAMPLES ||
            (is_over && rounds >= (is_slow ? LEAST_SLOW_ROUNDS : LEAST_ROUNDS)))
            return rounds;
    }
}

static int by_time(const void *a, const void *b) {
    return ((const Finalist *)a)->time_ms.median < ((const Finalist *)b)->time_ms.median ? -1 : 1;
}

static json_t *field_to_json(Field field) {
    json_t *array = json_array();
    qsort(field.finalists, field.count, sizeof(Finalist), by_time);
    for (const Finalist *it = field.finalists; it < field.finalists + field.count; it++) {
        json_t *item = json_pack("{s:o, s:o, s:f, s:o, s:b}", "config",
                                 bindings_to_json(&it->variant->candidate.config), "schedule",
                                 bindings_to_json(&it->variant->candidate.schedule), "time_ms",
                                 it->time_ms.median, "ci95_ms",
                                 estimate_interval_to_json(it->time_ms), "tied", it->is_tied);
        variant_describe(it->variant, item);
        json_array_append_new(array, item);
    }
    return array;
}

static void declare(const Field *field, Playoff *playoff) {
    const Finalist *baseline = baseline_of(field), *winner = find_winner(field);
    Samples paces = {0};
    int n_tied = 0;
    for (const Finalist *it = field->finalists; it < field->finalists + field->count; it++) {
        n_tied += it->is_tied;
        samples_add(&paces, it->time_ms.median / it->variant->time_ms.median);
    }
    playoff->pace = samples_estimate(&paces).median;
    playoff->winner = winner->variant;
    playoff->time_ms = winner->time_ms;
    playoff->default_time_ms = fmax(baseline->time_ms.median, winner->time_ms.median);
    playoff->tie = n_tied > 1;
    playoff->finalists = field_to_json(*field);
}

/* Failures. */

/* Gives 1 if no finalist has failed. */
static int overturn_failures(Job *job, const Field *field) {
    int all_ok = 1;
    for (const Finalist *it = field->finalists; it < field->finalists + field->count; it++) {
        all_ok &= it->variant->status == TRIAL_OK;
        int r = it->variant->status == TRIAL_OK ? 0 : trials_overturn(job, it->variant);
        if (r < 0)
            return r;
    }
    return all_ok;
}

/* Gives 1 if it ends with a winner that passes its audit. */
static int play(Job *job, Field *field, Playoff *playoff) {
    Variant *variants[MOST_FINALISTS];
    for (int i = 0; i < field->count; i++)
        variants[i] = field->finalists[i].variant;
    int r = variants_compile(job, variants, field->count);
    if (r < 0 || (r = overturn_failures(job, field)) <= 0)
        return r;
    if ((r = playoff->rounds = play_rounds(job, field)) > 0) {
        declare(field, playoff);
        r = session_check(job, playoff->winner, &playoff->audit);
    }
    return r < 0 ? r : overturn_failures(job, field);
}

/* The incumbent was checked under other conditions, or by another build, so it is checked again. */
static int admit_incumbent(Job *job, Variant **ret_incumbent) {
    Variant *incumbent =
        job->hooks->incumbent ? variant_from_json(job, job->hooks->incumbent) : NULL;
    *ret_incumbent = incumbent;
    if (!incumbent)
        return 0;
    vec_each (trial, &job->trials) {
        if (candidate_compare(&job->space, &(*trial)->candidate, &incumbent->candidate) == 0) {
            *ret_incumbent = *trial;
            return 0;
        }
    }
    int r = variants_compile(job, &incumbent, 1);
    if (r < 0 || incumbent->status != TRIAL_OK || (r = session_check(job, incumbent, NULL)) <= 0)
        return r;
    r = time_variant(job, incumbent);
    /* If it has overturned every trial, it stands in for them. */
    return r > 0 && !find_baseline(job) ? trial_record(job, incumbent) : r;
}

int playoff_run(Job *job, Playoff *playoff) {
    Variant *incumbent = NULL, *baseline;
    int r = find_baseline(job) ? admit_incumbent(job, &incumbent) : 0;
    if (r < 0)
        return r;
    while ((baseline = find_baseline(job))) {
        Field field = {0};
        choose_field(job, incumbent, baseline, &field);
        playoff->baseline = baseline;
        if ((r = play(job, &field, playoff)) < 0)
            return r;
        if (r > 0)
            return fmax(playoff->pace, 1 / playoff->pace) > rescaling_ratio
                       ? trials_rescale(job, playoff->pace)
                       : 0;
        playoff_done(playoff);
    }
    return 0;
}

void playoff_done(Playoff *playoff) {
    json_decref(playoff->finalists);
    json_decref(playoff->audit);
    *playoff = (Playoff){0};
}
