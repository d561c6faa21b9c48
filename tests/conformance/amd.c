#include "tests/conformance/amd.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "compiler/compile.h"
#include "compiler/target/narrow.h"
#include "tests/conformance/gpu_run.h"
#include "tests/emulator/amd/hip_api.h"
#include "tuner/device/hip/runtime.h"

static const struct {
    const char *name, *processor;
    int lanes; /* if not the row's own */
} emulated[AMD_EMULATED_COUNT] = {
    {"gfx942", "gfx942"},
    {"gfx1100", "gfx1100"},
    {"gfx1201", "gfx1201"},
    {"gfx90a", "gfx90a"},
    {"gfx950", "gfx950"},
    {"gfx1250", "gfx1250"},
    {"gfx1100-wave64", "gfx1100", 64},
    {"gfx1201-wave64", "gfx1201", 64},
};

static void *library;
static Arena targets;

#define HIP(name) ((__typeof__(name) *)dlsym(library, #name))

static int check(hipError_t result, const char *doing, Diag *diag) {
    return result ? diag_fail(diag, -ECHILD, "failed while %s: %s", doing,
                              HIP(hipGetErrorName)(result))
                  : 0;
}

static int open_stand_in(Diag *diag) {
    CLEANUP(text_done) Text gpus = {0};
    each_index (i, AMD_EMULATED_COUNT)
        text_printf(&gpus, "%s%s", i ? "," : "", emulated[i].processor);
    setenv("EMULATED_GPUS", gpus.data, true);
    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("HIP_VISIBLE_DEVICES");
    unsetenv("ROCR_VISIBLE_DEVICES");
    CLEANUP(freep) char *path = file_beside_program("emulator/libamdhip64.so.7");
    library = dlopen(path, RTLD_NOW);
    return library ? 0 : diag_fail(diag, -ENODEV, "%s", dlerror());
}

static int amd_load(const Executor *executor, const Bindings *schedule, Diag *diag,
                    Loaded *loaded) {
    Artifact artifact;
    CompileOptions options = {&executor->target, schedule, EMIT_BIN};
    int r = compile_kernel(loaded->kernel, &options, diag, &artifact);
    if (r < 0 || (!library && (r = open_stand_in(diag)) < 0))
        return r;
    hipModule_t module = NULL;
    hipFunction_t function = NULL;
    hipError_t result = HIP(hipSetDevice)(executor->ordinal) ?: HIP(hipModuleLoadData)(&module, artifact.code)
        ?: HIP(hipModuleGetFunction)(&function, module, artifact.plan.symbol);
    loaded->plan = artifact.plan;
    loaded->module = module;
    loaded->function = function;
    return check(result, "loading", diag);
}

static void amd_unload(Loaded *loaded) {
    if (loaded->module)
        HIP(hipModuleUnload)(loaded->module);
}

static int upload(const void *data, size_t bytes, Diag *diag, uint64_t *ret_address) {
    void *memory = NULL;
    hipError_t result = HIP(hipMalloc)(&memory, bytes) ?: HIP(hipMemcpyHtoD)(memory, data, bytes);
    *ret_address = (uintptr_t)memory;
    return check(result, "copying in", diag);
}

static int download(uint64_t address, size_t bytes, Diag *diag, void *ret_data) {
    return check(HIP(hipMemcpyDtoH)(ret_data, (void *)address, bytes), "copying back", diag);
}

static void release(uint64_t address) {
    HIP(hipFree)((void *)address);
}

static int launch(const Loaded *loaded, const int64_t grid[3], void **args, Diag *diag) {
    const LaunchPlan *plan = &loaded->plan;
    CLEANUP(freep) void **arguments = xcalloc(plan->params.count + 1, sizeof(void *));
    each_index (i, plan->params.count)
        arguments[i] = plan->params.items[i].kind == PARAM_TENSOR ? &args[i] : args[i];
    unsigned lds = plan->dynamic_shared ? plan->shared_bytes : 0;
    hipError_t result =
        plan->cooperative
            ? HIP(hipModuleLaunchCooperativeKernel)(loaded->function, grid[0], grid[1], grid[2],
                                                    plan->threads, 1, 1, lds, NULL, arguments)
            : HIP(hipModuleLaunchKernel)(loaded->function, grid[0], grid[1], grid[2], plan->threads,
                                         1, 1, lds, NULL, arguments, NULL);
    return check(result ?: HIP(hipDeviceSynchronize)(), "running", diag);
}

static GpuCalls calls = {0, upload, download, release, launch};

static int amd_run(Loaded *loaded, const Run *run, Diag *diag) {
    return gpu_run(&calls, loaded, run, diag);
}

static Executor executor_of(const char *name, const char *target_id) {
    CLEANUP(diag_done) Diag diag = {0};
    Target *target;
    cr_assert_eq(target_select(&targets, target_id, &diag, &target), 0, "%s", diag_message(&diag));
    return (Executor){name,
                      *target,
                      .runs_here = true,
                      .tuned = true,
                      .load = amd_load,
                      .run = amd_run,
                      .unload = amd_unload};
}

Executor amd_emulated(int index) {
    CLEANUP(diag_done) Diag diag = {0};
    Executor executor = executor_of(emulated[index].name, emulated[index].processor);
    executor.ordinal = index;
    if (emulated[index].lanes)
        cr_assert_eq(target_set_lanes(&executor.target, emulated[index].lanes, &diag), 0);
    return executor;
}

/* The calls are then those of the runtime that the tuner would use. */
Executor amd_device(void) {
    CLEANUP(diag_done) Diag diag = {0};
    Hip hip;
    const char *id = NULL;
    cr_assert(hip_load(&diag, &hip) == 0 && hip_target_id(&hip, 0, &targets, &diag, &id) == 0, "%s",
              diag_message(&diag));
    library = hip.library;
    Executor executor = executor_of("amd-gpu", id);
    cr_assert_eq(
        target_set_code_object_version(&executor.target, hip_code_object_version(&hip), &diag), 0,
        "%s", diag_message(&diag));
    calls.guard_bytes = REAL_GPU_GUARD_BYTES;
    return executor;
}
