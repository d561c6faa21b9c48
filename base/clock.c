#include "base/clock.h"

#include <time.h>

int64_t clock_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t clock_deadline_ns(double seconds) {
    return seconds < 1e9 ? clock_now_ns() + (int64_t)(seconds * 1e9) : INT64_MAX;
}

void stopwatch_set(Stopwatch *watch, bool runs) {
    if (watch->runs == runs)
        return;
    int64_t now_ns = clock_now_ns();
    watch->total_ns += runs ? 0 : now_ns - watch->since_ns;
    watch->since_ns = now_ns;
    watch->runs = runs;
}

double stopwatch_seconds(const Stopwatch *watch) {
    return (double)(watch->total_ns + (watch->runs ? clock_now_ns() - watch->since_ns : 0)) * 1e-9;
}
