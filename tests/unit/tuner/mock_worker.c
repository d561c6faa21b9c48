/* mock_worker.c: a real worker with one more device, "mock": the CPU, but with the times and the
 * faults that the JSON in $MOCK_SCRIPT gives it. A variant is known by the tile that divides its
 * grid. The script has an object for each tile, or "*" for the rest:
 *
 *     ms, cold_ms     the time of a launch, and of one right after an eviction
 *     wait_ms         loading it takes so long, without using the processor
 *     jitter          the share by which that varies at random
 *     lucky_launches  so many first launches take a tenth
 *     spared          `slow_from` does not slow it
 *     fault_at        that launch fails
 *     spoil           "all", "small" or "large": on those grids, adds 1 to tensor 1's first element
 *     overrun         writes just before tensor 1
 *     compiler        "hangs", "aborts", or "cautious", which aborts unless max_threads is 1
 *
 * At its top, `slow_launches` first launches of the process take ten times as long, as do the runs
 * of samples from `busy_from` to before `busy_until`, which count as disturbed, and likewise all
 * while no more than `busy_loads` variants have been loaded. Those from `slow_from` to before
 * `slow_until` take three times as long unnoticed, and each run takes `drift` longer than the last.
 * There are `devices` of them. `driver` names the driver. The file `compilations` gets a line for
 * each, and the file `overlaps` gets a line if a launch meets a launch or a compilation. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/rng.h"
#include "compiler/compile.h"
#include "tuner/worker/serve.h"

enum { LARGE_GRID = 8 };

typedef struct Mock {
    Module *real;
    const json_t *role;
    int64_t n_launches;
} Mock;

static json_t *script;
static int64_t n_launches, n_runs, n_loads;
static bool evicted, is_busy;

static const json_t *role_of(const LaunchPlan *plan) {
    const Formula *grid = plan->grid[0];
    CLEANUP(freep) char *tile = xformat("%d", grid->right ? (int)grid->right->value : 0);
    const json_t *role = json_object_get(script, tile);
    return role ? role : json_object_get(script, "*");
}

/* Gives a descriptor that holds the lock. */
static int claim(int lock) {
    int fd = open(json_get_string(script, "overlaps", ""), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd >= 0 && flock(fd, lock | LOCK_NB) < 0)
        dprintf(fd, "overlap\n");
    return fd;
}

int __real_compile_kernel(const IrKernel *, const CompileOptions *, Diag *, Artifact *);
int __wrap_compile_kernel(const IrKernel *kernel, const CompileOptions *options, Diag *diag,
                          Artifact *ret_artifact);

int __wrap_compile_kernel(const IrKernel *kernel, const CompileOptions *options, Diag *diag,
                          Artifact *ret_artifact) {
    CLEANUP(closep) int lock = claim(LOCK_SH);
    const char *fate = json_get_string(role_of(&kernel->plan), "compiler", "");
    CLEANUP(closep)
    int log = open(json_get_string(script, "compilations", ""), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (log >= 0)
        dprintf(log, "\n");
    if (streq(fate, "hangs"))
        pause();
    if (streq(fate, "aborts") ||
        (streq(fate, "cautious") && bindings_get(options->schedule, "max_threads", 0) != 1)) {
        fputs("LLVM ERROR: Cannot select\n", stderr);
        abort();
    }
    return __real_compile_kernel(kernel, options, diag, ret_artifact);
}

static void mock_list(Arena *arena, DeviceInfos *devices, Diag *absence) {
    for (int i = 0; i < json_get_int(script, "devices", 1); i++) {
        cpu_backend.list(arena, devices, absence);
        DeviceInfo *device = &devices->items[devices->count - 1];
        device->class_slug = device->backend = "mock";
        device->id = i == 0 ? "mock" : arena_format(arena, "mock:%d", i);
        device->environment = json_get_string(script, "driver", "");
    }
}

static int mock_load(const DeviceInfo *device, const LaunchPlan *plan, const void *code,
                     size_t code_bytes, Diag *diag, Module **ret_module) {
    Module *real;
    int r = cpu_backend.load(device, plan, code, code_bytes, diag, &real);
    if (r < 0)
        return r;
    Mock *mock = xmalloc(sizeof *mock);
    *mock = (Mock){real, role_of(plan)};
    n_loads++;
    usleep((useconds_t)json_get_int(mock->role, "wait_ms", 0) * 1000);
    *ret_module = (Module *)mock;
    return 0;
}

static void mock_unload(Module *module) {
    cpu_backend.unload(((Mock *)module)->real);
    free(module);
}

static double scripted_ms(const Mock *mock) {
    Rng rng = {clock_now_ns()};
    double ms = json_get_number(mock->role, "ms", 1);
    if (evicted)
        ms = json_get_number(mock->role, "cold_ms", ms);
    if (mock->n_launches <= json_get_int(mock->role, "lucky_launches", 0))
        ms /= 10;
    if (n_launches <= json_get_int(script, "slow_launches", 0) || is_busy)
        ms *= 10;
    if (n_runs >= json_get_int(script, "slow_from", 0) &&
        n_runs < json_get_int(script, "slow_until", 0) &&
        !json_get_bool(mock->role, "spared", false))
        ms *= 3;
    ms *= 1 + json_get_number(script, "drift", 0) * (double)n_runs;
    return ms * (1 + json_get_number(mock->role, "jitter", 0) * (2 * rng_unit(&rng) - 1));
}

static int mock_launch(Module *module, const LaunchArgs *args, int count, Diag *diag,
                       int64_t *ret_ns) {
    CLEANUP(closep) int lock = claim(LOCK_EX);
    Mock *mock = (Mock *)module;
    n_launches += count;
    mock->n_launches += count;
    if (mock->n_launches >= json_get_int(mock->role, "fault_at", INT64_MAX))
        return diag_fail(diag, -ECHILD, "met an illegal address");
    int r = cpu_backend.launch(mock->real, args, count, diag, ret_ns);

    const char *spoil = json_get_string(mock->role, "spoil", "");
    if (streq(spoil, "all") || streq(spoil, args->launch.grid[0] >= LARGE_GRID ? "large" : "small"))
        *(float *)args->args[1] += 1;
    if (json_get_bool(mock->role, "overrun", false))
        ((float *)args->args[1])[-1] = 0;
    *ret_ns = (int64_t)(scripted_ms(mock) * count * 1e6);
    evicted = false;
    return r;
}

static void mock_evict(const DeviceInfo *device, const void *memory, size_t bytes) {
    cpu_backend.evict(device, memory, bytes);
    evicted = true;
}

static Disturbance mock_sense(const DeviceInfo *device, bool has_run, Diag *diag) {
    (void)device;
    bool was_busy = is_busy;
    n_runs += !has_run;
    is_busy = !has_run && n_runs >= json_get_int(script, "busy_from", 0) &&
              n_runs < json_get_int(script, "busy_until", 0);
    is_busy |= !has_run && n_loads <= json_get_int(script, "busy_loads", -1);
    return was_busy ? diag_fail(diag, DISTURBED_BY_SLOWDOWN, "it is busy") : UNDISTURBED;
}

int main(void) {
    static const Backend mock_backend = {"mock",      mock_list,  mock_load, mock_unload,
                                         mock_launch, mock_evict, mock_sense};
    static const Backend *const backends[] = {&mock_backend, &cpu_backend, NULL};
    const char *text = getenv("MOCK_SCRIPT");
    script = json_loads(text ? text : "{}", 0, NULL);
    int status = worker_serve(backends);
    json_decref(script);
    return status;
}
