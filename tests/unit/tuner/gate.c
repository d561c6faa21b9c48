#include "tuner/gate.h"

#include <criterion/criterion.h>

#include "base/clock.h"

typedef struct Waiter {
    Stopwatch watch;
    Pass *ahead;
    int looks;
    double seconds;
} Waiter;

static bool let_in_at_the_third_look(void *context) {
    Waiter *waiter = context;
    double seconds = stopwatch_seconds(&waiter->watch);
    cr_expect(++waiter->looks == 1 || seconds == waiter->seconds);
    waiter->seconds = seconds;
    if (waiter->looks == 3)
        gate_leave(waiter->ahead);
    return false;
}

Test(gate, the_wait_for_a_turn_is_not_counted) {
    CLEANUP(diag_done) Diag diag = {0};
    Gate gate;
    Pass first, second;
    Waiter waiter = {.ahead = &first};
    Host host = {&waiter, let_in_at_the_third_look, .watch = &waiter.watch};
    gate_init(&gate, 1);
    cr_assert_eq(gate_enter(&gate, 1, NULL, &diag, &first), 0);
    stopwatch_set(&waiter.watch, true);
    cr_assert_eq(gate_enter(&gate, 1, &host, &diag, &second), 0);
    cr_expect(waiter.looks == 3 && waiter.watch.runs);
    gate_leave(&second);
}
