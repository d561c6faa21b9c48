/* walls.h: two ways for a process to lose every path but those of a Reach, for good. */
#pragma once
#include "tuner/sandbox/reach.h"

/* From this ABI on, Landlock also decides which Unix sockets can be connected to. */
enum { LANDLOCK_ABI_WITH_SOCKETS = 9 };

/* Needs Linux 5.13 and PR_SET_NO_NEW_PRIVS, and no privilege. Gives the kernel's ABI. */
int wall_of_landlock(const Reach *reach, Diag *diag);

/* Moves to a new root that has only the grants, in new mount, network and IPC namespaces. Needs
 * CAP_SYS_ADMIN or user namespaces, and leaves capabilities that the caller must drop. `scratch` is
 * one of the grants. */
int wall_of_namespaces(const Reach *reach, const char *scratch, Diag *diag);
