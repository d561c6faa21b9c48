/* backend.c: the open GPU: its context, its memory, its modules and their launches. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "tuner/device/cuda/arguments.h"
#include "tuner/device/cuda/gpu.h"

enum { ERROR_LOG_BYTES = 1024, PROBE_MARK = 0x5eed };

/* The driver's own state is the process's too. */
static struct {
    const DeviceInfo *info; /* NULL until the GPU is found */
    Cuda cuda;
    CudaDevice device;
    NvmlGpu monitor;
    bool has_context, is_open;
    Stopwatch stopwatch;
    void *flush_memory;
} gpu;

static const Cuda *const cuda = &gpu.cuda;

static int check(CudaResult result, const char *doing, Diag *diag) {
    return cuda_check(cuda, result, doing, diag);
}

static int device_attribute(int attribute) {
    return cuda_attribute(cuda, gpu.device, attribute);
}

/* Memory. */

static CudaAddress address_of(const void *memory) {
    return (uintptr_t)memory;
}

static int allocate(size_t bytes, const char *what, Diag *diag, void **ret_memory) {
    CudaAddress address = 0;
    size_t free_bytes = 0, total_bytes = 0;
    int r = check(cuda->cuMemAlloc(&address, bytes), "allocating memory", diag);
    if (r == -ENOMEM && !cuda->cuMemGetInfo(&free_bytes, &total_bytes))
        return diag_fail(diag, r,
                         "%s is out of memory: %s needs %zu bytes, and %zu of its %zu are free",
                         gpu.info->id, what, bytes, free_bytes, total_bytes);
    if (r == 0)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as numbers
        *ret_memory = (void *)(uintptr_t)address;
    return r;
}

static void release(void *memory) {
    if (memory)
        cuda->cuMemFree(address_of(memory));
}

static int upload(void *to, const void *from, size_t bytes, Diag *diag) {
    return check(bytes ? cuda->cuMemcpyHtoD(address_of(to), from, bytes) : 0, "copying to the GPU",
                 diag);
}

static int download(void *to, const void *from, size_t bytes, Diag *diag) {
    return check(bytes ? cuda->cuMemcpyDtoH(to, address_of(from), bytes) : 0,
                 "copying from the GPU", diag);
}

static int copy(void *to, const void *from, size_t bytes, Diag *diag) {
    return check(bytes ? cuda->cuMemcpyDtoDAsync(address_of(to), address_of(from), bytes, NULL) : 0,
                 "copying on the GPU", diag);
}

static int flush(Diag *diag) {
    size_t bytes = (size_t)gpu.info->flush_bytes;
    if (bytes == 0)
        return 0;
    int r = gpu.flush_memory ? 0 : allocate(bytes, "flushing its cache", diag, &gpu.flush_memory);
    if (r < 0)
        return r;
    return check(cuda->cuMemsetD8Async(address_of(gpu.flush_memory), 0, bytes, NULL),
                 "flushing the cache", diag);
}

/* Modules. */

struct Module {
    CudaModule *module;
    CudaFunction *function;
    const LaunchPlan *plan;
    unsigned dynamic_shared_bytes;
    Resources resources;
    bool has_run;
};

static void unload(Module *module) {
    if (module && module->module)
        cuda->cuModuleUnload(module->module);
    free(module);
}

DEFINE_CLEANUP(Module *, unload)

/* Asking for the function makes even a lazy driver load it. */
static int assemble(Module *module, const char *ptx, Diag *diag) {
    char log[ERROR_LOG_BYTES + 1] = "";
    int options[] = {CUDA_JIT_ERROR_LOG, CUDA_JIT_ERROR_LOG_BYTES};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an option's value takes the place of a pointer
    void *values[] = {log, (void *)(uintptr_t)ERROR_LOG_BYTES};
    CudaResult result =
        cuda->cuModuleLoadDataEx(&module->module, ptx, COUNT_OF(options), options, values);
    if (result == CUDA_INVALID_PTX)
        return diag_fail(diag, -ENOEXEC, "the driver refused the PTX: %s", log);
    return check(
        result
            ?: cuda->cuModuleGetFunction(&module->function, module->module, module->plan->symbol),
        "loading the code", diag);
}

static int function_attribute(const Module *module, int attribute) {
    int value = 0;
    cuda->cuFuncGetAttribute(&value, attribute, module->function);
    return value;
}

/* An older target's code may be past a newer device's limits, and only the driver knows how many
 * registers it takes. */
static int fit(Module *module, Diag *diag) {
    const LaunchPlan *plan = module->plan;
    Resources *used = &module->resources;
    module->dynamic_shared_bytes = plan->dynamic_shared ? (unsigned)plan->shared_bytes : 0;
    used->registers = function_attribute(module, CUDA_FUNCTION_REGISTERS);
    used->spill_bytes = function_attribute(module, CUDA_FUNCTION_LOCAL_BYTES);
    used->shared_bytes = function_attribute(module, CUDA_FUNCTION_STATIC_SHARED_BYTES) +
                         (int)module->dynamic_shared_bytes;
    int most_shared = device_attribute(CUDA_DEVICE_MAX_SHARED_BYTES);
    if (used->shared_bytes > most_shared)
        return diag_fail(diag, -ENOSPC, "needs %d bytes of shared memory, but %s has %d",
                         used->shared_bytes, gpu.info->id, most_shared);
    if (plan->cooperative && !device_attribute(CUDA_DEVICE_COOPERATIVE_LAUNCH))
        return diag_fail(diag, -ENOSPC, "@persistent needs cooperative launches, which %s lacks",
                         gpu.info->id);

    CudaResult result = 0;
    if (module->dynamic_shared_bytes > 0)
        result = cuda->cuFuncSetAttribute(module->function, CUDA_FUNCTION_MAX_DYNAMIC_SHARED_BYTES,
                                          (int)module->dynamic_shared_bytes);
    if (!result && plan->threads <= function_attribute(module, CUDA_FUNCTION_MAX_THREADS))
        result = cuda->cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &used->blocks_per_unit, module->function, plan->threads, module->dynamic_shared_bytes);
    if (result)
        return check(result, "sizing the launch", diag);
    if (used->blocks_per_unit == 0)
        return diag_fail(diag, -ENOSPC,
                         "a block of %d threads with %d registers each does not fit on %s",
                         plan->threads, used->registers, gpu.info->id);
    used->occupancy = (double)used->blocks_per_unit * plan->threads /
                      device_attribute(CUDA_DEVICE_THREADS_PER_MULTIPROCESSOR);
    return 0;
}

static int load(const DeviceInfo *device, const LaunchPlan *plan, const void *code,
                size_t code_bytes, Diag *diag, Module **ret_module) {
    (void)device;
    CLEANUP(text_done) Text ptx = {0};
    text_append(&ptx, code, code_bytes);
    CLEANUP(unloadp) Module *module = xcalloc(1, sizeof *module);
    module->plan = plan;
    int r = assemble(module, text_string(&ptx), diag);
    if (r < 0 || (r = fit(module, diag)) < 0)
        return r;
    *ret_module = TAKE(module);
    return 0;
}

static Resources resources(const Module *module) {
    return module->resources;
}

/* Launches. */

static int check_grid(const int64_t grid[3], Diag *diag) {
    for (int axis = 0; axis < 3; axis++) {
        int most = device_attribute(CUDA_DEVICE_MAX_GRID_X + axis);
        if (grid[axis] > most)
            return diag_fail(diag, -ENOSPC,
                             "the grid has %" PRId64 " blocks along %c, but %s allows %d",
                             grid[axis], "xyz"[axis], gpu.info->id, most);
    }
    return 0;
}

static CudaResult queue_launch(const Module *module, const int64_t grid[3], void **params) {
    unsigned x = (unsigned)grid[0], y = (unsigned)grid[1], z = (unsigned)grid[2];
    unsigned threads = (unsigned)module->plan->threads;
    if (module->plan->cooperative)
        return cuda->cuLaunchCooperativeKernel(module->function, x, y, z, threads, 1, 1,
                                               module->dynamic_shared_bytes, NULL, params);
    return cuda->cuLaunchKernel(module->function, x, y, z, threads, 1, 1,
                                module->dynamic_shared_bytes, NULL, params, NULL);
}

/* A first launch is not gated: the driver may wait for the device while it makes room for spills.
 */
static int launch(Module *module, const LaunchArgs *args, int count, Diag *diag, int64_t *ret_ns) {
    const int64_t *grid = args->launch.grid;

    *ret_ns = 0;
    if (grid[0] == 0 || grid[1] == 0 || grid[2] == 0)
        return 0;
    CLEANUP(arena_done) Arena arena = {0};
    void **params;
    int r = check_grid(grid, diag);
    if (r < 0 || (r = cuda_arguments(cuda, &arena, module->plan, args->args, diag, &params)) < 0 ||
        (r = stopwatch_start(&gpu.stopwatch, module->has_run, diag)) < 0)
        return r;

    CudaResult result = 0;
    for (int i = 0; !result && i < count; i++)
        result = queue_launch(module, grid, params);
    module->has_run = true;
    if ((r = stopwatch_stop(&gpu.stopwatch, diag, ret_ns)) < 0)
        return r;
    r = check(result, "launching", diag);
    bool does_not_fit = result == CUDA_OUT_OF_MEMORY || result == CUDA_LAUNCH_OUT_OF_RESOURCES ||
                        result == CUDA_COOPERATIVE_LAUNCH_TOO_LARGE;
    return does_not_fit ? diag_fail(diag, -ENOSPC, "the kernel %s", diag_message(diag)) : r;
}

/* The device. */

static int find(const DeviceInfo *info, Diag *diag) {
    int r = gpu.info ? 0 : cuda_find(info, diag, &gpu.cuda, &gpu.device, &gpu.monitor);
    if (r == 0)
        gpu.info = info;
    return r;
}

static Disturbance sense(const DeviceInfo *info, bool has_run, Diag *diag) {
    (void)has_run;
    if (find(info, diag) < 0)
        return UNDISTURBED;
    if (nvml_is_shared(gpu.monitor, gpu.has_context))
        return diag_fail(diag, DISTURBED_BY_SHARING, "another process is on %s", info->id);
    const char *cause = nvml_slowdown(gpu.monitor);
    return cause ? diag_fail(diag, DISTURBED_BY_SLOWDOWN, "%s is throttled by %s", info->id, cause)
                 : UNDISTURBED;
}

/* A kernel that cannot be at fault, so that a broken GPU is not blamed on one variant after
 * another.
 */
static int probe(Diag *diag) {
    CLEANUP(text_done) Text ptx = {0};
    text_printf(&ptx,
                ".version 6.5\n.target sm_75\n.address_size 64\n"
                ".visible .entry tunerd_probe(.param .u64 word)\n{\n"
                "\t.reg .b64 %%rd<2>;\n\t.reg .b32 %%r<1>;\n"
                "\tld.param.u64 %%rd0, [word];\n\tcvta.to.global.u64 %%rd1, %%rd0;\n"
                "\tmov.u32 %%r0, %d;\n\tst.global.u32 [%%rd1], %%r0;\n\tret;\n}\n",
                PROBE_MARK);
    LaunchPlan plan = {.symbol = "tunerd_probe",
                       .params = {.items = &(Param){.kind = PARAM_TENSOR}, .count = 1},
                       .threads = 1};
    CLEANUP(unloadp) Module *module = NULL;
    void *word = NULL;
    uint32_t found = 0;
    int64_t ns;
    int r = load(gpu.info, &plan, ptx.data, ptx.length, diag, &module);
    if (r < 0 || (r = allocate(sizeof found, "a test", diag, &word)) < 0)
        return r;
    if ((r = upload(word, &found, sizeof found, diag)) == 0 &&
        (r = launch(module, &(LaunchArgs){&word, NULL, {{1, 1, 1}}}, 1, diag, &ns)) == 0)
        r = download(&found, word, sizeof found, diag);
    release(word);
    return r == 0 && found != PROBE_MARK ? diag_fail(diag, -ENODEV, "gave a wrong answer") : r;
}

static int create_context(Diag *diag) {
    CudaContext *context;
    CudaResult result = cuda->cuDevicePrimaryCtxRetain(&context, gpu.device);
    if (result == CUDA_DEVICE_UNAVAILABLE)
        return diag_fail(diag, -EBUSY, "%s is in exclusive use, or takes no contexts",
                         gpu.info->id);
    gpu.has_context = !result;
    int r = check(result ?: cuda->cuCtxSetCurrent(context), "creating a context", diag);
    if (r == -ENOMEM)
        return diag_fail(diag, r, "%s is out of memory: none of its %" PRId64 " bytes are free",
                         gpu.info->id, gpu.info->memory_bytes);
    return r < 0 ? r : stopwatch_init(&gpu.stopwatch, cuda, diag);
}

static int open_gpu(const DeviceInfo *info, Diag *diag) {
    int r = find(info, diag);
    if (r < 0 || gpu.is_open)
        return r;
    if (!gpu.has_context)
        r = create_context(diag);
    if (r == 0)
        r = probe(diag);
    gpu.is_open = r == 0;
    if (r == 0 || r == -EBUSY || r == -ENOMEM)
        return r;
    return diag_fail(diag, -ENODEV, "its self-test %s", diag_message(diag));
}

const Backend cuda_backend = {
    .name = "cuda",
    .list = cuda_list,
    .load = load,
    .unload = unload,
    .launch = launch,
    .sense = sense,
    .gpu = &(const GpuCalls){.open = open_gpu,
                             .resources = resources,
                             .flush = flush,
                             .allocate = allocate,
                             .release = release,
                             .upload = upload,
                             .download = download,
                             .copy = copy},
};
