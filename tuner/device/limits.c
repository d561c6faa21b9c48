#include "tuner/device/limits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum { MOST_FILE_BYTES = 1 << 16 };

typedef double ReadLimit(const char *folder);

/* Number `index` of a file; NAN if it is absent, "max" or -1. */
static double read_number(const char *folder, const char *name, int index) {
    CLEANUP(freep) char *path = xformat("%s/%s", folder, name);
    CLEANUP(text_done) Text text = {0};
    CLEANUP(diag_done) Diag diag = {0};
    if (file_read(path, MOST_FILE_BYTES, &diag, &text) < 0)
        return NAN;
    char *at = (char *)text_string(&text);
    double number = 0;
    for (int i = 0; i <= index; i++)
        number = strtod(at, &at);
    return number > 0 ? number : NAN;
}

static double read_memory(const char *folder) {
    return fmin(read_number(folder, "memory.max", 0),
                read_number(folder, "memory.limit_in_bytes", 0));
}

static double read_cpus(const char *folder) {
    return fmin(read_number(folder, "cpu.max", 0) / read_number(folder, "cpu.max", 1),
                read_number(folder, "cpu.cfs_quota_us", 0) /
                    read_number(folder, "cpu.cfs_period_us", 0));
}

/* In a container the group's own folder may be absent, and the top one stands for it. */
static double least_up_from(const char *root, const char *controllers, char *group,
                            ReadLimit *read) {
    double least = INFINITY;
    for (;;) {
        CLEANUP(freep) char *folder = xformat("%s/sys/fs/cgroup/%s%s", root, controllers, group);
        least = fmin(least, read(folder));
        char *slash = strrchr(group, '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

static double least_limit(const char *root, ReadLimit *read) {
    CLEANUP(freep) char *path = xformat("%s/proc/self/cgroup", root);
    CLEANUP(text_done) Text text = {0};
    CLEANUP(diag_done) Diag diag = {0};
    double least = INFINITY;
    if (file_read(path, MOST_FILE_BYTES, &diag, &text) < 0)
        return least;
    /* Lines are ID:CONTROLLERS:GROUP, with no controllers for version 2. */
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line)
            least = fmin(least, least_up_from(root, controllers, line, read));
    }
    return least;
}

double cgroup_memory_bytes(const char *root) {
    return least_limit(root, read_memory);
}

double cgroup_cpus(const char *root) {
    return least_limit(root, read_cpus);
}
