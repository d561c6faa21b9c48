/* child.h: processes with a time limit, which do not outlive the self-check. */
#pragma once
#include <sys/types.h>

#include "base/diag.h"

/* From now on SIGINT, SIGTERM and SIGHUP only end this process's waits. */
void child_catch_stops(void);
bool child_stop_was_asked(void);

/* As fork(), but the child is killed when its parent ends. */
int child_fork(Diag *diag, pid_t *ret_pid);
/* Starts a program, found as a shell would, with its output in the log. */
int child_start(const char *const *argv, Diag *diag, pid_t *ret_pid);
/* Leaves the status for child_wait(). */
bool child_has_ended(pid_t pid);
/* Gives the exit status. If the deadline or a stop comes first it kills the child, and the process
 * group that it leads. The message, such as "ran out of time", lacks a subject. */
int child_wait(pid_t pid, int64_t deadline_ns, Diag *diag);
/* child_start(), then child_wait(). The message names the program. */
int child_run(const char *const *argv, int64_t deadline_ns, Diag *diag);
