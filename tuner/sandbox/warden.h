/* warden.h: the daemon's answers to the calls that a worker's filter does not allow by itself.
 * The caller waits meanwhile. A call aimed at one of the worker's own threads or children goes on;
 * any other fails, and is logged once. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

enum { WARDEN_MOST_LINES = 8 };

typedef struct Warden {
    int listener; /* from sandbox_enter(), or -1 */
    int logged[WARDEN_MOST_LINES], n_logged;
} Warden;

/* Answers one call, once the listener is readable. The worker leads its process group. */
void warden_answer(Warden *warden, pid_t worker);
