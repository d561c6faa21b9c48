#include "tuner/device/contention.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

enum { WAKING_NS = 200000 };

/* A schedstat file has the time on a processor, the time waiting for one, and a count. */
static int64_t read_wait_ns(int thread) {
    char line[96] = {0};
    CLEANUP(freep) char *path = xformat("/proc/self/task/%d/schedstat", thread);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *second = fd >= 0 && read(fd, line, sizeof line - 1) > 0 ? strchr(line, ' ') : NULL;
    return second ? strtoll(second, NULL, 10) : 0;
}

static void read_threads(Contention *contention) {
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return;
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        ThreadWait wait = {(int)strtol(entry->d_name, NULL, 10)};
        if (wait.thread <= 0)
            continue;
        wait.waited_ns = read_wait_ns(wait.thread);
        vec_push(&contention->arena, &contention->threads, wait);
    }
    closedir(tasks);
}

static void contention_done(Contention *contention) {
    arena_done(&contention->arena);
    *contention = (Contention){0};
}

void contention_begin(Contention *contention) {
    contention_done(contention);
    read_threads(contention);
    contention->began_ns = clock_now_ns();
}

/* A thread that is new had not waited. */
static int64_t waited_before(const Contention *contention, int thread) {
    vec_each (wait, &contention->threads)
        if (wait->thread == thread)
            return wait->waited_ns;
    return 0;
}

double contention_end(Contention *contention) {
    CLEANUP(contention_done) Contention now = {0};
    read_threads(&now);
    int64_t longest_ns = 0, elapsed_ns = clock_now_ns() - contention->began_ns;
    vec_each (wait, &now.threads) {
        int64_t waited_ns = wait->waited_ns - waited_before(contention, wait->thread);
        longest_ns = waited_ns > longest_ns ? waited_ns : longest_ns;
    }
    contention_done(contention);
    return longest_ns > WAKING_NS ? (double)longest_ns / (double)elapsed_ns : 0;
}
