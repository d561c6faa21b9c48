/* Verdicts on a simulated device that drifts, jitters and stalls. */
#include "tuner/search/duel.h"

#include <criterion/criterion.h>
#include <math.h>

#include "base/rng.h"

typedef struct Machine {
    Rng rng;
    double ratio, jitter;
    double pace;
    int samples_left;
} Machine;

/* Jitter has a long tail, and one sample in ten is stalled to several times its length. */
static double sample(Machine *machine, double ms) {
    machine->samples_left--;
    machine->pace *= 1 + 0.01 * (rng_unit(&machine->rng) - 0.5);
    double stall = rng_unit(&machine->rng) < 0.1 ? 4 * rng_unit(&machine->rng) : 0;
    return ms * machine->pace * (1 + stall - machine->jitter * log(1 - rng_unit(&machine->rng)));
}

static int play_round(void *context, int round, int depth, double ret_ms[2]) {
    Machine *machine = context;
    ret_ms[0] = ret_ms[1] = INFINITY;
    for (int turn = 0; turn < 2 * depth; turn++) {
        int side = (round + turn) % 2;
        ret_ms[side] = fmin(ret_ms[side], sample(machine, side ? machine->ratio : 1));
    }
    return 0;
}

static bool is_out_of_time(void *machine) {
    return ((const Machine *)machine)->samples_left <= 0;
}

/* Of 300 duels under a limit of 3%. */
static int count_verdicts(Verdict verdict, double ratio, double jitter, int samples) {
    int count = 0;
    for (uint64_t seed = 0; seed < 300; seed++) {
        Machine machine = {{seed}, ratio, jitter, 1, samples};
        Duel duel;
        cr_assert_eq(duel_run(&(Referee){1.03, &machine, play_round, is_out_of_time}, &duel), 0);
        count += duel.verdict == verdict;
    }
    return count;
}

Test(duel, noise_alone_convicts_nobody) {
    cr_expect_eq(count_verdicts(VERDICT_SLOWER, 1, 0.02, 5000), 0);
    cr_expect_eq(count_verdicts(VERDICT_SLOWER, 1, 0.3, 5000), 0);
    cr_expect_eq(count_verdicts(VERDICT_SLOWER, 1.02, 0.05, 5000), 0);
    cr_expect_eq(count_verdicts(VERDICT_SAME, 1, 0.02, 5000), 300);
}

Test(duel, a_real_slowdown_is_found_under_noise_of_its_own_size_and_more) {
    cr_expect_eq(count_verdicts(VERDICT_SLOWER, 1.05, 0.05, 5000), 300);
    cr_expect_geq(count_verdicts(VERDICT_SLOWER, 1.1, 0.3, 5000), 297);
    cr_expect_eq(count_verdicts(VERDICT_FASTER, 0.8, 0.02, 5000), 300);
}

Test(duel, says_when_the_time_was_too_short) {
    cr_expect_geq(count_verdicts(VERDICT_UNDECIDED, 1, 0.3, 0), 270);
    cr_expect_leq(count_verdicts(VERDICT_SLOWER, 1, 0.3, 0), 1);
}
