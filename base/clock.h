/* clock.h: time. */
#pragma once
#include <stdint.h>

/* Nanoseconds on a clock that never steps, for durations and deadlines. */
int64_t clock_now_ns(void);
/* The moment `seconds` from now on that clock. It saturates, so any length is safe. */
int64_t clock_deadline_ns(double seconds);
