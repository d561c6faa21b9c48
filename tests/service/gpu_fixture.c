#include "tests/service/gpu_fixture.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

const char doubling_source[] = "@autotune(T in [32, 64, 128]) @launch(T)\n"
                               "kernel doubling(x: tensor<f32>[N], y: tensor<f32>[N]) {\n"
                               "  y[ctx.block.x * T :+ T] = 2.0 * x[ctx.block.x * T :+ T]\n"
                               "}\n";

const char *machine_folder(void) {
    const char *path = folder_path(&tunerd.folder, "machine");
    mkdir(path, 0700);
    return path;
}

void start_with_gpus(const char *gpus, const char *const *more) {
    if (tunerd.pid)
        cr_assert_eq(daemon_stop(&tunerd, SIGTERM), 0, "%s", daemon_log(&tunerd));
    CLEANUP(arena_done) Arena arena = {0};
    VEC(const char *) variables = {0};
    vec_push(&arena, &variables, format("TUNERD_SANDBOX_WRITE=%s", machine_folder()));
    for (; more && *more; more++)
        vec_push(&arena, &variables, *more);
    vec_push(&arena, &variables, NULL);
    daemon_start_with_gpus(&tunerd, gpus, variables.items);
}

const char *trouble_variable(const char *name) {
    return format("%s=%s/%s", name, machine_folder(), name);
}

void set_trouble(const char *name, bool is_on) {
    const char *path = format("%s/%s", machine_folder(), name);
    cr_assert_eq(is_on ? close(creat(path, 0600)) : unlink(path), 0);
}

json_t *doubling_request(int n, const char *more) {
    return body(doubling_source, "'shape': {'N': %d}%s%s", n, *more ? ", " : "", more);
}

json_t *device_at(int index) {
    return json_at(get("/v1/devices"), format("items.%d", index));
}

bool device_is(int index, const char *state) {
    return streq(string_at(device_at(index), "state"), state);
}

json_t *trials_of(const json_t *job) {
    return json_at(get("/v1/jobs/%s/trials", string_at(job, "id")), "items");
}

static bool file_has(const char *process, const char *name, const char *part) {
    CLEANUP(text_done) Text text = {0};
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(freep) char *path = xformat("%s/%s", process, name);
    return file_read(path, 1 << 24, &diag, &text) == 0 && strstr(text_string(&text), part);
}

int count_driver_users(void) {
    const char *parent = format("\nPPid:\t%d\n", tunerd.pid);
    glob_t processes;
    int count = 0;
    cr_assert_eq(glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &processes), 0);
    for (char **process = processes.gl_pathv; *process; process++)
        count += file_has(*process, "status", parent) && file_has(*process, "maps", "libcuda.so");
    globfree(&processes);
    return count;
}
