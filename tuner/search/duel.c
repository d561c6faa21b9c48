#include "tuner/search/duel.h"

/* Six is the fewest whose range holds the median with 95% confidence. */
enum { FIRST_ROUNDS = 21, LATER_ROUNDS = 41, LEAST_ROUNDS = 6, MOST_DEPTH = 16 };

static int play_heat(const Referee *referee, int rounds, int depth, Duel *duel) {
    Samples times[2] = {0};
    for (int round = 0; round < rounds; round++) {
        if (round >= LEAST_ROUNDS && referee->is_out_of_time(referee->context))
            break;
        double ms[2];
        int r = referee->play_round(referee->context, round, depth, ms);
        if (r < 0)
            return r;
        samples_add(&times[0], ms[0]);
        samples_add(&times[1], ms[1]);
        duel->rounds++;
    }
    duel->ratio = samples_ratio(&times[1], &times[0]);
    duel->time_ms[0] = samples_estimate(&times[0]);
    duel->time_ms[1] = samples_estimate(&times[1]);
    return 0;
}

/* Once the time is up, it is enough that it is surely slower, and likely past the limit. */
static Verdict read_heat(Estimate ratio, double limit, bool is_late) {
    if (ratio.high <= limit)
        return ratio.high < 1 / limit ? VERDICT_FASTER : VERDICT_SAME;
    return ratio.low > limit || (is_late && ratio.low > 1 && ratio.median > limit)
               ? VERDICT_SLOWER
               : VERDICT_UNDECIDED;
}

int duel_run(const Referee *referee, Duel *ret_duel) {
    Duel duel = {0};
    bool is_accused = false;
    for (int depth = 1;;) {
        int r = play_heat(referee, depth == 1 ? FIRST_ROUNDS : LATER_ROUNDS, depth, &duel);
        if (r < 0)
            return r;
        bool is_late = referee->is_out_of_time(referee->context);
        duel.verdict = read_heat(duel.ratio, referee->limit, is_late);
        if (duel.verdict == VERDICT_SLOWER ? is_accused
                                           : duel.verdict != VERDICT_UNDECIDED || is_late)
            break;
        is_accused = duel.verdict == VERDICT_SLOWER;
        depth *= !is_accused && depth < MOST_DEPTH ? 2 : 1;
    }
    *ret_duel = duel;
    return 0;
}
