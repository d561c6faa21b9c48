/* contention.h: whether this process's threads had to wait for a processor. The kernel counts, for
 * each thread, the time that it was ready to run and did not. Where it does not, none is seen. */
#pragma once
#include <stdint.h>

#include "base/arena.h"

typedef struct ThreadWait {
    int thread;
    int64_t waited_ns;
} ThreadWait;

/* Zeroed, it is empty. */
typedef struct Contention {
    Arena arena;
    VEC(ThreadWait) threads;
    int64_t began_ns;
} Contention;

void contention_begin(Contention *contention);
/* The longest that one thread has waited since then, as a share of that time. It is 0 for a wait as
 * short as waking a thread can be. This leaves `contention` empty. */
double contention_end(Contention *contention);
