/* backend.c: a run worker's GPU, of either vendor: its self-test, its flushes and timed launches.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/compile.h"
#include "compiler/front/front.h"
#include "tuner/device/gpu/card.h"
#include "tuner/device/gpu/stopwatch.h"

/* The driver's own state is the process's too. */
static struct {
    Card card; /* zeroed until the GPU is found */
    bool is_attached, is_open;
    Stopwatch stopwatch;
    void *flush_memory;
} gpu;

static int check(DriverResult result, const char *doing, Diag *diag) {
    return gpu.card.driver->check(result, doing, diag);
}

/* Memory. */

static int allocate(size_t bytes, const char *what, Diag *diag, void **ret_memory) {
    return card_allocate(&gpu.card, bytes, what, diag, ret_memory);
}

static void release(void *memory) {
    if (memory)
        gpu.card.driver->release(memory);
}

static int upload(void *to, const void *from, size_t bytes, Diag *diag) {
    return check(bytes ? gpu.card.driver->upload(to, from, bytes) : 0, "copying to the GPU", diag);
}

static int download(void *to, const void *from, size_t bytes, Diag *diag) {
    return check(bytes ? gpu.card.driver->download(to, from, bytes) : 0, "copying from the GPU",
                 diag);
}

static int copy(void *to, const void *from, size_t bytes, Diag *diag) {
    return check(bytes ? gpu.card.driver->copy(to, from, bytes) : 0, "copying on the GPU", diag);
}

static int flush(Diag *diag) {
    size_t bytes = (size_t)gpu.card.info->flush_bytes;
    if (bytes == 0)
        return 0;
    int r = gpu.flush_memory ? 0 : allocate(bytes, "flushing its cache", diag, &gpu.flush_memory);
    if (r < 0)
        return r;
    return check(gpu.card.driver->fill(gpu.flush_memory, 0, bytes), "flushing the cache", diag);
}

/* Modules. */

struct Module {
    GpuCode code;
    bool has_run;
};

static void unload(Module *module) {
    if (module)
        card_unload(&gpu.card, &module->code);
    free(module);
}

DEFINE_CLEANUP(Module *, unload)

static int load(const DeviceInfo *device, const LaunchPlan *plan, const void *code,
                size_t code_bytes, Diag *diag, Module **ret_module) {
    (void)device;
    CLEANUP(unloadp) Module *module = xcalloc(1, sizeof *module);
    int r = card_load(&gpu.card, plan, code, code_bytes, diag, &module->code);
    if (r == 0)
        *ret_module = TAKE(module);
    return r;
}

static Resources resources(const Module *module) {
    return module->code.resources;
}

/* A first launch is not gated: the driver may wait for the device as it makes room for spills. */
static int launch(Module *module, const LaunchArgs *args, int count, Diag *diag, int64_t *ret_ns) {
    const int64_t *grid = args->launch.grid;
    *ret_ns = 0;
    if (grid[0] == 0 || grid[1] == 0 || grid[2] == 0)
        return 0;
    CLEANUP(arena_done) Arena arena = {0};
    GpuLaunch aimed;
    int r = card_aim(&gpu.card, &arena, &module->code, args, diag, &aimed);
    if (r < 0 || (r = stopwatch_start(&gpu.stopwatch, module->has_run, diag)) < 0)
        return r;
    for (int i = 0; r == 0 && i < count; i++)
        r = card_queue(&gpu.card, &aimed, diag);
    module->has_run = true;
    return stopwatch_stop(&gpu.stopwatch, diag, ret_ns) ?: r;
}

/* The device. */

static int find(const DeviceInfo *info, Diag *diag) {
    return gpu.card.info ? 0 : card_find(info, diag, &gpu.card);
}

static Disturbance sense(const DeviceInfo *info, bool has_run, Diag *diag) {
    (void)has_run;
    if (find(info, diag) < 0)
        return UNDISTURBED;
    if (gpu.card.driver->is_shared(gpu.is_attached))
        return diag_fail(diag, DISTURBED_BY_SHARING, "another process is on %s", info->id);
    const char *cause = gpu.card.driver->slowdown();
    return cause ? diag_fail(diag, DISTURBED_BY_SLOWDOWN, "%s is throttled by %s", info->id, cause)
                 : UNDISTURBED;
}

static int compile_probe(Arena *arena, Diag *diag, Artifact *ret_probe) {
    static const char source[] = "@launch(64) @grid(1) kernel " PROBE_SYMBOL
                                 "(word: tensor<i32>[1]) { word[0] = " PROBE_MARK " }";
    const Bindings none = {0};
    const Target *target;
    const Kernel *kernel;
    Program *program;
    IrKernel *ir;
    int r;
    if ((r = device_target(arena, gpu.card.info, diag, &target)) < 0 ||
        (r = program_parse(arena, source, strlen(source), diag, &program)) < 0 ||
        (r = program_check(arena, program, NULL, diag, &kernel)) < 0)
        return r;
    Specialisation how = {&none, &none, target->warp_lanes, target};
    CompileOptions options = {.target = target, .schedule = &none, .emit = EMIT_BIN};
    r = kernel_lower(arena, kernel, &how, diag, &ir);
    return r < 0 ? r : compile_kernel(ir, &options, diag, ret_probe);
}

static int make_probe(Arena *arena, Diag *diag, Artifact *ret_probe) {
    const char *text = gpu.card.driver->probe;
    if (!text)
        return compile_probe(arena, diag, ret_probe);
    *ret_probe = (Artifact){
        .plan = {.symbol = PROBE_SYMBOL, .threads = 1}, .code = text, .code_bytes = strlen(text)};
    vec_push(arena, &ret_probe->plan.params, {.kind = PARAM_TENSOR});
    return 0;
}

/* A kernel that cannot be at fault, so that no variant is blamed for a broken GPU. */
static int probe(Diag *diag) {
    CLEANUP(arena_done) Arena arena = {0};
    Artifact code = {0};
    CLEANUP(unloadp) Module *module = NULL;
    void *word = NULL;
    int32_t found = 0;
    int64_t ns;
    int r = make_probe(&arena, diag, &code);
    if (r < 0 ||
        (r = load(gpu.card.info, &code.plan, code.code, code.code_bytes, diag, &module)) < 0 ||
        (r = allocate(sizeof found, "a test", diag, &word)) < 0)
        return r;
    if ((r = upload(word, &found, sizeof found, diag)) == 0 &&
        (r = launch(module, &(LaunchArgs){&word, NULL, {{1, 1, 1}}}, 1, diag, &ns)) == 0)
        r = download(&found, word, sizeof found, diag);
    release(word);
    if (r == 0 && found != strtol(PROBE_MARK, NULL, 10))
        return diag_fail(diag, -ENODEV, "gave a wrong answer");
    return r;
}

static int attach(Diag *diag) {
    int r = gpu.card.driver->attach(gpu.card.info, diag);
    gpu.is_attached = r == 0;
    return r < 0 ? r : stopwatch_init(&gpu.stopwatch, gpu.card.driver, diag);
}

static int open_gpu(const DeviceInfo *info, Diag *diag) {
    int r = find(info, diag);
    if (r < 0 || gpu.is_open)
        return r;
    if (!gpu.is_attached)
        r = attach(diag);
    if (r == 0)
        r = probe(diag);
    gpu.is_open = r == 0;
    if (r == 0 || r == -EBUSY || r == -ENOMEM)
        return r;
    return diag_fail(diag, -ENODEV, "its self-test %s", diag_message(diag));
}

static const GpuCalls calls = {.open = open_gpu,
                               .resources = resources,
                               .flush = flush,
                               .allocate = allocate,
                               .release = release,
                               .upload = upload,
                               .download = download,
                               .copy = copy};

#define ANY_GPU .load = load, .unload = unload, .launch = launch, .sense = sense, .gpu = &calls

const Backend cuda_backend = {.name = "cuda", .list = cuda_list, ANY_GPU};
const Backend hip_backend = {.name = "hip", .list = hip_list, ANY_GPU};
