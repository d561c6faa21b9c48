/* filter.h: the system calls that a worker may make.
 *
 * The filter lists what is allowed. Any other call fails with an errno and kills nothing, so a
 * driver that can do without it goes on; where the kernel can ask the daemon (warden.h), the log
 * also names the call. */
#pragma once
#include "tuner/sandbox/sandbox.h"

/* Needs PR_SET_NO_NEW_PRIVS. `guards_sockets` says that a wall keeps Unix sockets out of reach as
 * it does files. The listener is -1 if the kernel has none to give. */
int filter_install(Duty duty, bool guards_sockets, Diag *diag, int *ret_listener);

/* Whether the call acts on the process or thread that its first argument names, and is allowed if
 * that is one of the worker's own. */
bool filter_is_aimed(int call);
