#include "base/cores.h"

#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

enum { MOST_CORES = 4096 };

int cores_allowed(void) {
    cpu_set_t allowed[MOST_CORES / CPU_SETSIZE];
    long count = sched_getaffinity(0, sizeof allowed, allowed) == 0
                     ? CPU_COUNT_S(sizeof allowed, allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)MAX(1, count);
}
