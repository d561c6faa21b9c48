/* clock.h: time. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Nanoseconds on a clock that never steps, for durations and deadlines. */
int64_t clock_now_ns(void);
/* The moment `seconds` from now on that clock. It saturates, so any length is safe. */
int64_t clock_deadline_ns(double seconds);

/* Zeroed, it stands at 0. One thread works it, but any may ask whether it runs. */
typedef struct Stopwatch {
    _Atomic bool runs;
    int64_t since_ns, total_ns;
} Stopwatch;

void stopwatch_set(Stopwatch *watch, bool runs);
double stopwatch_seconds(const Stopwatch *watch);
