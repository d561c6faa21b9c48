/* tunectl's commands for jobs that the client measures, for lookups, and for devices. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/service/tunectl_support.h"

/* T=7 fails, and otherwise a larger T is faster; W does not matter. Gives the job's id. */
static const char *measure_a_job(TestDaemon *daemon) {
    Arena *arena = &daemon->folder.arena;
    const char *request = folder_write(
        &daemon->folder, "request.json",
        "\xef\xbb\xbf{\"language\": \"external\", \"name\": \"ops.copy\", \"device\": \"lab\",\r\n"
        "\"shape\": {\"N\": 64, \"dtype\": \"f16\"}, \"strategy\": \"exhaustive\",\r\n"
        "\"space\": {\"T\": [1, 2, 7, 8, 99], \"W\": [1, 2]}, \"require\": [\"T <= N\"]}");
    char *job = arena_strdup(arena, tunectl(daemon, 0, "submit", request).out);
    job[strcspn(job, "\n")] = '\0';
    char *rest = arena_strdup(arena, tunectl(daemon, 0, "ask", job, "--count", "99").out);
    for (char *line; (line = strtok_r(rest, "\n", &rest));) {
        const char *trial = strsep(&line, " ");
        long t = strtol(line + strlen("T="), NULL, 10);
        const char *answer =
            t == 7 ? "--error=odd \033[2Jsize" : arena_format(arena, "--time-ms=%ld", 8 / t);
        tunectl(daemon, 0, "tell", job, "--trial", trial, answer);
    }
    cr_assert_str_empty(tunectl(daemon, 0, "ask", job).out);
    return job;
}

Test(tunectl_fleet, measures_a_job_explains_it_and_looks_it_up) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    const char *job = measure_a_job(&daemon), *report = tunectl(&daemon, 0, "job", job).out;
    for (const char *const *part =
             STRINGS("8.00 ms", "1.00 ms", "Every legal configuration was tried", "100%",
                     "x slower", "Hardly at all: W", "2  not tried", "2  crashed    odd [2Jsize",
                     "1 other variant is as fast");
         *part; part++)
        require_text(report, *part);
    tunectl(&daemon, 2, "tell", job, "--trial", "0");
    require_text(tunectl(&daemon, 1, "tell", job, "--trial=99", "--time-ms=1").err,
                 "unknown trial");

    const char *shape = "--shape=N=128,dtype=f16";
    tunectl(&daemon, 3, "best", "ops.copy", "--device=lab", shape);
    tunectl(&daemon, 3, "best", "ops.copy", "--device=lab", shape, "--nearest", "--as-of=0");
    require_text(tunectl(&daemon, 0, "best", "ops.copy", "--device=lab", shape, "--nearest").out,
                 "nearest: tuned and timed for N=64,dtype=f16");
    require_text(tunectl(&daemon, 0, "misses").out, "3      ops.copy  N=128,dtype=f16  lab");
    require_text(tunectl(&daemon, 0, "results", "--device=lab").out, "1.00 ms  T=8,W=1");
    const char *keys =
        folder_write(&daemon.folder, "keys.json",
                     "{\"keys\": [{\"kernel\": \"ops.copy\", \"device\": \"lab\", "
                     "\"shape\": {\"N\": 64, \"dtype\": \"f16\"}}, {\"kernel\": \"x\"}]}");
    require_text(tunectl(&daemon, 3, "lookup", keys).out, "on lab: T=8,W=1 (exact)\nmiss\n");
}

Test(tunectl_fleet, drains_a_device_and_does_not_stall_on_it) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    const char *file = folder_write(&daemon.folder, "k.tile", BLEND_KERNEL);
    require_text(tunectl(&daemon, 0, "drain", "cpu").out, "cpu is drained");
    const char *report = tunectl(&daemon, 0, "tune", file, "--shape", "N=64", "--nearest").out;
    for (const char *const *part = STRINGS("queued", "W=16", "default: ", "[4,1,1]"); *part; part++)
        require_text(report, *part);
    cr_assert_null(strstr(tunectl(&daemon, 0, "resume", "cpu").out, "drain"));
    require_text(tunectl(&daemon, 1, "drain", "cuda:7").err, "cuda:7");
}
