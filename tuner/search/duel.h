/* duel.h: whether a candidate is slower than a baseline by more than a limit, from noisy times.
 *
 * A *heat* is some rounds. Each gives one ratio, of times that were taken side by side, so drift
 * cancels, and the heat gives the median ratio with its interval. An interval that lies below the
 * limit clears the candidate. One above it convicts only if the next heat's does too, since many
 * looks would in the end find a chance. While the limit lies inside, rounds get deeper: each time
 * in them is the least of more samples, since noise only adds. */
#pragma once
#include "tuner/search/statistics.h"

typedef enum Verdict { VERDICT_UNDECIDED, VERDICT_FASTER, VERDICT_SAME, VERDICT_SLOWER } Verdict;

typedef struct Referee {
    double limit; /* the largest ratio that passes, such as 1.03 */
    void *context;
    /* Times each side `depth` times, in turns, and gives each one's least: the baseline's, then the
     * candidate's. A negative errno ends the duel with it. */
    int (*play_round)(void *context, int round, int depth, double ret_ms[2]);
    bool (*is_out_of_time)(void *context);
} Referee;

/* The estimates are the last heat's. */
typedef struct Duel {
    Verdict verdict;
    Estimate ratio, time_ms[2];
    int rounds; /* of all heats */
} Duel;

/* `round` is 0 at the start of each heat. */
int duel_run(const Referee *referee, Duel *ret_duel);
