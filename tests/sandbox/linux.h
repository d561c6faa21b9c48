/* linux.h: makes this machine's kernel look like a lesser one, to the test's process and to all
 * that it starts from then on. A test is skipped if the real kernel lacks what it needs. */
#pragma once
#include <stdbool.h>

void linux_needs_landlock(void);
/* Also takes CAP_SYS_ADMIN away unless `may_be_root`, so that only user namespaces are left. */
void linux_needs_namespaces(bool may_be_root);

void linux_lose_landlock(void);
void linux_lose_namespaces(void);
void linux_lose_seccomp(void);
/* Landlock as in Linux 5.13. This takes the one listener that a process's filters can have, as some
 * container runtimes do. */
void linux_age_landlock(void);
