/* calls.c: NVIDIA's GpuDriver. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "tuner/device/cuda/arguments.h"
#include "tuner/device/cuda/gpu.h"

enum { ERROR_LOG_BYTES = 1024 };

static Cuda cuda;
static CudaDevice device;
static NvmlGpu monitor;

static int check(DriverResult result, const char *doing, Diag *diag) {
    return cuda_check(&cuda, result, doing, diag);
}

/* The device. */

static int find(const DeviceInfo *info, Diag *diag, GpuLimits *ret_limits) {
    int r = cuda_find(info, diag, &cuda, &device, &monitor);
    if (r < 0)
        return r;
    *ret_limits = (GpuLimits){
        .shared_bytes = cuda_attribute(&cuda, device, CUDA_DEVICE_MAX_SHARED_BYTES),
        .unit_threads = cuda_attribute(&cuda, device, CUDA_DEVICE_THREADS_PER_MULTIPROCESSOR),
        .launches_cooperatively = cuda_attribute(&cuda, device, CUDA_DEVICE_COOPERATIVE_LAUNCH),
    };
    for (int axis = 0; axis < 3; axis++)
        ret_limits->grid_blocks[axis] =
            cuda_attribute(&cuda, device, CUDA_DEVICE_MAX_GRID_X + axis);
    return 0;
}

static bool is_shared(bool is_attached) {
    return nvml_is_shared(monitor, is_attached);
}

static const char *slowdown(void) {
    return nvml_slowdown(monitor);
}

static int attach(const DeviceInfo *info, Diag *diag) {
    CudaContext *context;
    CudaResult result = cuda.cuDevicePrimaryCtxRetain(&context, device);
    if (result == CUDA_DEVICE_UNAVAILABLE)
        return diag_fail(diag, -EBUSY, "%s is in exclusive use, or takes no contexts", info->id);
    int r = check(result ?: cuda.cuCtxSetCurrent(context), "creating a context", diag);
    if (r == -ENOMEM)
        return diag_fail(diag, r, "%s is out of memory: none of its %" PRId64 " bytes are free",
                         info->id, info->memory_bytes);
    return r;
}

/* Memory. */

static CudaAddress address_of(const void *memory) {
    return (uintptr_t)memory;
}

static void *memory_at(CudaAddress address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as numbers
    return (void *)(uintptr_t)address;
}

static DriverResult allocate(size_t bytes, void **ret_memory) {
    CudaAddress address = 0;
    CudaResult result = cuda.cuMemAlloc(&address, bytes);
    *ret_memory = memory_at(address);
    return result;
}

static DriverResult release(void *memory) {
    return cuda.cuMemFree(address_of(memory));
}

static DriverResult count_memory(size_t *ret_free, size_t *ret_total) {
    return cuda.cuMemGetInfo(ret_free, ret_total);
}

static DriverResult upload(void *to, const void *from, size_t bytes) {
    return cuda.cuMemcpyHtoD(address_of(to), from, bytes);
}

static DriverResult download(void *to, const void *from, size_t bytes) {
    return cuda.cuMemcpyDtoH(to, address_of(from), bytes);
}

static DriverResult copy(void *to, const void *from, size_t bytes) {
    return cuda.cuMemcpyDtoDAsync(address_of(to), address_of(from), bytes, NULL);
}

static DriverResult fill(void *to, uint8_t value, size_t bytes) {
    return cuda.cuMemsetD8Async(address_of(to), value, bytes, NULL);
}

static DriverResult synchronise(void) {
    return cuda.cuCtxSynchronize();
}

/* Code. */

static int function_attribute(const GpuCode *code, int attribute) {
    int value = 0;
    cuda.cuFuncGetAttribute(&value, attribute, code->function);
    return value;
}

/* Asking for the function makes even a lazy driver load it. */
static int load(GpuCode *code, Diag *diag) {
    char log[ERROR_LOG_BYTES + 1] = "";
    int options[] = {CUDA_JIT_ERROR_LOG, CUDA_JIT_ERROR_LOG_BYTES};
    void *values[] = {log, memory_at(ERROR_LOG_BYTES)};
    CudaModule *module = NULL;
    CudaFunction *function = NULL;
    CudaResult result = cuda.cuModuleLoadDataEx(&module, text_string(&code->bytes),
                                                COUNT_OF(options), options, values);
    if (result == CUDA_INVALID_PTX)
        return diag_fail(diag, strstr(log, "too much shared data") ? -ENOSPC : -ENOEXEC,
                         "the driver refused the PTX: %s", log);
    if (result == CUDA_UNSUPPORTED_PTX_VERSION)
        return diag_fail(diag, -ENOEXEC,
                         "the CUDA Toolkit is newer than the driver, which has CUDA %d.%d and "
                         "cannot read its PTX",
                         cuda.version / 1000, cuda.version % 1000 / 10);
    code->module = module;
    int r = check(result ?: cuda.cuModuleGetFunction(&function, module, code->plan->symbol),
                  "loading the code", diag);
    if (r < 0)
        return r;
    code->function = function;
    code->resources = (Resources){
        .registers = function_attribute(code, CUDA_FUNCTION_REGISTERS),
        .spill_bytes = function_attribute(code, CUDA_FUNCTION_LOCAL_BYTES),
        .shared_bytes = function_attribute(code, CUDA_FUNCTION_STATIC_SHARED_BYTES),
    };
    return 0;
}

static DriverResult prepare(const GpuCode *code, int *ret_blocks) {
    int threads = code->plan->threads;
    CudaResult result = 0;
    *ret_blocks = 0;
    if (code->dynamic_shared_bytes > 0)
        result = cuda.cuFuncSetAttribute(code->function, CUDA_FUNCTION_MAX_DYNAMIC_SHARED_BYTES,
                                         (int)code->dynamic_shared_bytes);
    if (result || threads > function_attribute(code, CUDA_FUNCTION_MAX_THREADS))
        return result;
    return cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(ret_blocks, code->function, threads,
                                                            code->dynamic_shared_bytes);
}

static DriverResult unload(void *module) {
    return cuda.cuModuleUnload(module);
}

static DriverResult find_variable(void *module, const char *name, void **ret_memory,
                                  size_t *ret_bytes) {
    CudaAddress address = 0;
    CudaResult result = cuda.cuModuleGetGlobal(&address, ret_bytes, module, name);
    *ret_memory = memory_at(address);
    return result;
}

static int arrange(Arena *arena, const LaunchPlan *plan, void *const *args, Diag *diag,
                   void ***ret_params) {
    return cuda_arguments(&cuda, arena, plan, args, diag, ret_params);
}

static DriverResult queue(const GpuCode *code, const unsigned grid[3], void **params) {
    unsigned x = plan_threads_along(code->plan, 0), y = plan_threads_along(code->plan, 1),
             z = plan_threads_along(code->plan, 2);
    if (code->plan->cooperative)
        return cuda.cuLaunchCooperativeKernel(code->function, grid[0], grid[1], grid[2], x, y, z,
                                              code->dynamic_shared_bytes, NULL, params);
    return cuda.cuLaunchKernel(code->function, grid[0], grid[1], grid[2], x, y, z,
                               code->dynamic_shared_bytes, NULL, params, NULL);
}

/* Time. */

static DriverResult make_event(void **ret_event) {
    CudaEvent *event = NULL;
    CudaResult result = cuda.cuEventCreate(&event, 0);
    *ret_event = event;
    return result;
}

static DriverResult record(void *event) {
    return cuda.cuEventRecord(event, NULL);
}

static DriverResult elapsed(void *start, void *end, float *ret_ms) {
    return cuda.cuEventElapsedTime(ret_ms, start, end);
}

static DriverResult make_gate(void **ret_word, void **ret_address) {
    CudaAddress address = 0;
    CudaResult result = cuda.cuMemHostAlloc(ret_word, sizeof(uint32_t), CUDA_HOST_MEMORY_MAPPED)
                            ?: cuda.cuMemHostGetDevicePointer(&address, *ret_word, 0);
    *ret_address = memory_at(address);
    return result;
}

static DriverResult wait_until_at_least(void *address, uint32_t value) {
    return cuda.cuStreamWaitValue32(NULL, address_of(address), value, CUDA_WAIT_UNTIL_AT_LEAST);
}

const GpuDriver cuda_driver = {
    .name = "cuda",
    .list = cuda_list,
    GPU_DRIVER_CALLS,
    .probe = ".version 6.5\n.target sm_75\n.address_size 64\n"
             ".visible .entry " PROBE_SYMBOL "(.param .u64 word)\n{\n"
             "\t.reg .b64 %rd<2>;\n\t.reg .b32 %r<1>;\n"
             "\tld.param.u64 %rd0, [word];\n\tcvta.to.global.u64 %rd1, %rd0;\n"
             "\tmov.u32 %r0, " PROBE_MARK ";\n\tst.global.u32 [%rd1], %r0;\n\tret;\n}\n",
};
