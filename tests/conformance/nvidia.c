#include "tests/conformance/nvidia.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "compiler/compile.h"
#include "tests/conformance/gpu_run.h"
#include "tests/support/folder.h"
#include "tests/support/process.h"
#include "tuner/device/cuda/arguments.h"

static const char *const emulated_names[EMULATED_GPU_COUNT] = {"sm_75", "sm_80", "sm_90"};

static Cuda cuda;

static int check(CudaResult result, const char *doing, Diag *diag) {
    return cuda_check(&cuda, result, doing, diag);
}

/* Once the stand-in is loaded, its name stands for it and not for the system's driver. */
static int open_stand_in(Diag *diag) {
    CLEANUP(text_done) Text gpus = {0};
    each_index (i, EMULATED_GPU_COUNT)
        text_printf(&gpus, "%s%s", i ? "," : "", emulated_names[i]);
    setenv("EMULATED_GPUS", gpus.data, true);
    unsetenv("CUDA_VISIBLE_DEVICES");
    CLEANUP(freep) char *path = file_beside_program("emulator/libcuda.so.1");
    return dlopen(path, RTLD_NOW) ? cuda_load(diag, &cuda)
                                  : diag_fail(diag, -ENODEV, "%s", dlerror());
}

static int enter_context(int ordinal, Diag *diag) {
    CudaDevice device;
    CudaContext *context;
    if (!cuda.cuInit && open_stand_in(diag) < 0)
        return -ENODEV;
    CudaResult result =
        cuda.cuDeviceGet(&device, ordinal) ?: cuda.cuDevicePrimaryCtxRetain(&context, device);
    return check(result ?: cuda.cuCtxSetCurrent(context), "making a context", diag);
}

static int load_module(Loaded *loaded, const char *ptx, Diag *diag) {
    char log[1024] = "";
    int options[] = {CUDA_JIT_ERROR_LOG, CUDA_JIT_ERROR_LOG_BYTES};
    void *values[] = {log, (void *)sizeof log}; // NOLINT(performance-no-int-to-ptr)
    CudaModule *module;
    CudaFunction *function = NULL;
    if (check(cuda.cuModuleLoadDataEx(&module, ptx, 2, options, values), "loading", diag) < 0)
        return diag_fail(diag, -EBADMSG, "%s: %s", diag_message(diag), log);
    CudaResult result = cuda.cuModuleGetFunction(&function, module, loaded->plan.symbol);
    if (!result && loaded->plan.dynamic_shared)
        result = cuda.cuFuncSetAttribute(function, CUDA_FUNCTION_MAX_DYNAMIC_SHARED_BYTES,
                                         (int)loaded->plan.shared_bytes);
    loaded->module = module;
    loaded->function = function;
    return check(result, "preparing the kernel", diag);
}

static int nvidia_load(const Executor *executor, const Bindings *schedule, Diag *diag,
                       Loaded *loaded) {
    Artifact artifact;
    CompileOptions options = {&executor->target, schedule, EMIT_BIN};
    int r = compile_kernel(loaded->kernel, &options, diag, &artifact);
    if (r < 0)
        return r;
    loaded->plan = artifact.plan;
    if (!executor->runs_here) {
        CLEANUP(text_done) Text report = {0};
        return ptxas_assemble(&executor->target, artifact.code, diag, &report);
    }
    r = enter_context(executor->ordinal, diag);
    return r < 0 ? r : load_module(loaded, artifact.code, diag);
}

static void nvidia_unload(Loaded *loaded) {
    if (loaded->module)
        cuda.cuModuleUnload(loaded->module);
}

static int upload(const void *data, size_t bytes, Diag *diag, uint64_t *ret_address) {
    CudaAddress address = 0;
    CudaResult result = cuda.cuMemAlloc(&address, bytes) ?: cuda.cuMemcpyHtoD(address, data, bytes);
    *ret_address = address;
    return check(result, "copying in", diag);
}

static int download(uint64_t address, size_t bytes, Diag *diag, void *ret_data) {
    return check(cuda.cuMemcpyDtoH(ret_data, address, bytes), "copying back", diag);
}

static void release(uint64_t address) {
    cuda.cuMemFree(address);
}

static int launch(const Loaded *loaded, const int64_t grid[3], void **args, Diag *diag) {
    CLEANUP(arena_done) Arena arena = {0};
    const LaunchPlan *plan = &loaded->plan;
    unsigned shared = plan->dynamic_shared ? plan->shared_bytes : 0;
    void **arguments;
    int r = cuda_arguments(&cuda, &arena, plan, args, diag, &arguments);
    if (r < 0)
        return r;
    CudaResult result =
        plan->cooperative
            ? cuda.cuLaunchCooperativeKernel(loaded->function, grid[0], grid[1], grid[2],
                                             plan->threads, 1, 1, shared, NULL, arguments)
            : cuda.cuLaunchKernel(loaded->function, grid[0], grid[1], grid[2], plan->threads, 1, 1,
                                  shared, NULL, arguments, NULL);
    return check(result ?: cuda.cuCtxSynchronize(), "running", diag);
}

static GpuCalls calls = {0, upload, download, release, launch};

static int nvidia_run(Loaded *loaded, const Run *run, Diag *diag) {
    return gpu_run(&calls, loaded, run, diag);
}

static Executor executor_of(const char *name, const Target *target) {
    return (Executor){name,
                      *target,
                      .runs_here = true,
                      .tuned = true,
                      .load = nvidia_load,
                      .run = nvidia_run,
                      .unload = nvidia_unload};
}

Executor nvidia_emulated(int index) {
    CLEANUP(diag_done) Diag diag = {0};
    const Target *target;
    cr_assert_eq(target_find(emulated_names[index], &diag, &target), 0, "%s", diag_message(&diag));
    Executor executor = executor_of(target->name, target);
    executor.ordinal = index;
    return executor;
}

Executor nvidia_device(void) {
    CLEANUP(diag_done) Diag diag = {0};
    CudaDevice device;
    const Target *target;
    if (cuda_load(&diag, &cuda) < 0 ||
        check(cuda.cuDeviceGet(&device, 0), "finding device 0", &diag) < 0 ||
        cuda_target(&cuda, device, &diag, &target) < 0)
        cr_assert_fail("%s", diag_message(&diag));
    calls.guard_bytes = REAL_GPU_GUARD_BYTES;
    Executor executor = executor_of("gpu", target);
    /* A device may have less than the row that it runs, if its own is too new for the driver. */
    executor.target.dynamic_shared_bytes = MIN(
        target->dynamic_shared_bytes, cuda_attribute(&cuda, device, CUDA_DEVICE_MAX_SHARED_BYTES));
    return executor;
}

Executor nvidia_assembled(const Target *target) {
    return (Executor){"ptxas", *target, .load = nvidia_load};
}

bool ptxas_is_installed(void) {
    static int status = -1;
    if (status < 0) {
        CLEANUP(outcome_done) Outcome outcome = process_run(STRINGS("ptxas", "--version"), NULL);
        status = outcome.status;
    }
    return status == 0;
}

int ptxas_assemble(const Target *target, const char *ptx, Diag *diag, Text *out) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(outcome_done)
    Outcome outcome = process_run(
        STRINGS("ptxas", "--verbose", "--gpu-name",
                target->features & FEATURE_WGMMA ? "sm_90a" : target->name, "--output-file",
                folder_path(&folder, "k.cubin"), folder_write(&folder, "k.ptx", ptx)),
        NULL);
    text_puts(out, outcome.err.data);
    return outcome.status == 0 ? 0 : diag_fail(diag, -EBADMSG, "%s", outcome.err.data);
}
