/* process.h: runs programs from a test. A child is killed when the thread that started it ends, and
 * inherits none of the developer's own TUNERD_… settings. It sees no GPU, unless its environment
 * has EMULATED_GPUS or the test sets or removes CUDA_VISIBLE_DEVICES for it. */
#pragma once
#include <sys/types.h>

#include "base/clock.h"
#include "base/text.h"

/* A NULL-terminated list of strings: STRINGS("tunectl", "jobs"). */
#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Starts argv[0]: the program of that name in the build folder if there is one, else as a shell
 * would find it. `env` (or NULL) lists "NAME=VALUE" to set and "NAME" to remove. */
pid_t process_start(const char *const *argv, const char *const *env, int out_fd, int err_fd);
/* Gives the exit status, or 128 plus the signal that ended it. */
int process_wait(pid_t pid);
/* Leaves the status for process_wait(). */
bool process_has_ended(pid_t pid);

typedef struct Outcome {
    int status;    /* as process_wait() gives it */
    Text out, err; /* their `data` is never NULL */
} Outcome;

/* Runs a program to its end. */
Outcome process_run(const char *const *argv, const char *const *env);
void outcome_done(Outcome *outcome);

/* TUNERD_TEST_SCALE, by which a soak multiplies a test's cases; else 1. */
int test_scale(void);

/* Polls until the condition holds. The limit is long, as it only turns a hang into a failure. */
#define WAIT_UNTIL(condition)                                       \
    for (int64_t deadline_ = clock_deadline_ns(120); !(condition);) \
    pause_or_fail(deadline_, #condition)

void pause_or_fail(int64_t deadline_ns, const char *condition);
