/* limits.h: what control groups, of version 1 or 2, allow this process. A limit on any group above
 * its own counts too. `root` stands before /proc and /sys, and is "" outside tests. */
#pragma once

/* INFINITY where there is no limit. */
double cgroup_memory_bytes(const char *root);
double cgroup_cpus(const char *root);
