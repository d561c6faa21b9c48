/* calls.c: AMD's GpuDriver. A stray access by a kernel makes HIP abort the process. */
#include <errno.h>

#include "compiler/target/code_object.h"
#include "tuner/device/hip/gpu.h"

_Static_assert((int)HIP_OUT_OF_MEMORY == DRIVER_OUT_OF_MEMORY &&
                   (int)HIP_LAUNCH_OUT_OF_RESOURCES == DRIVER_LAUNCH_OUT_OF_RESOURCES &&
                   (int)HIP_COOPERATIVE_TOO_LARGE == DRIVER_COOPERATIVE_LAUNCH_TOO_LARGE,
               "HIP's results are passed on as they are");

static Hip hip;
static int device;
static KfdGpu files;
static Arena paths;

static int check(DriverResult result, const char *doing, Diag *diag) {
    return hip_check(&hip, result, doing, diag);
}

/* The device. */

static int attribute(HipAttribute which) {
    return hip_attribute(&hip, device, which);
}

static int find(const DeviceInfo *info, Diag *diag, GpuLimits *ret_limits) {
    int r = hip_load(diag, &hip);
    if (r < 0)
        return r;
    device = driver_ordinal(info);
    files = hip_find_files(&hip, device, &paths);
    *ret_limits = (GpuLimits){
        .grid_blocks = {attribute(HIP_DEVICE_MAX_GRID_X), attribute(HIP_DEVICE_MAX_GRID_Y),
                        attribute(HIP_DEVICE_MAX_GRID_Z)},
        .shared_bytes = attribute(HIP_DEVICE_MAX_LDS_BYTES),
        .unit_threads = attribute(HIP_DEVICE_UNIT_THREADS),
        .launches_cooperatively =
            hip.hipModuleLaunchCooperativeKernel && attribute(HIP_DEVICE_COOPERATIVE_LAUNCH),
    };
    return 0;
}

static bool is_shared(bool is_attached) {
    return kfd_is_shared(&files, is_attached);
}

static const char *slowdown(void) {
    return kfd_is_hot(&files) ? "heat" : NULL;
}

static int attach(const DeviceInfo *info, Diag *diag) {
    (void)info;
    return check(hip.hipSetDevice(device), "choosing the GPU", diag);
}

/* Memory. */

static DriverResult allocate(size_t bytes, void **ret_memory) {
    return hip.hipMalloc(ret_memory, bytes);
}

static DriverResult release(void *memory) {
    return hip.hipFree(memory);
}

static DriverResult count_memory(size_t *ret_free, size_t *ret_total) {
    return hip.hipMemGetInfo(ret_free, ret_total);
}

static DriverResult upload(void *to, const void *from, size_t bytes) {
    return hip.hipMemcpy(to, from, bytes, HIP_TO_DEVICE);
}

static DriverResult download(void *to, const void *from, size_t bytes) {
    return hip.hipMemcpy(to, from, bytes, HIP_TO_HOST);
}

static DriverResult copy(void *to, const void *from, size_t bytes) {
    return hip.hipMemcpyDtoDAsync(to, (void *)from, bytes, NULL);
}

static DriverResult fill(void *to, uint8_t value, size_t bytes) {
    return hip.hipMemsetD8Async(to, value, bytes, NULL);
}

static DriverResult synchronise(void) {
    return hip.hipDeviceSynchronize();
}

/* Code. */

/* Releases differ in what they call a code object that is not for the device, or is malformed. */
static bool is_refusal(HipResult result) {
    return result == HIP_INVALID_IMAGE || result == HIP_NO_BINARY_FOR_GPU ||
           result == HIP_INVALID_KERNEL_FILE || result == HIP_INIT_FAILED;
}

static int load(GpuCode *code, Diag *diag) {
    const char *symbol = code->plan->symbol;
    CodeResources used;
    CodeObject object = {text_string(&code->bytes), code->bytes.length};
    if (code_object_resources(object, symbol, diag, &used) < 0)
        return -ENOEXEC;
    code->resources = (Resources){.registers = used.vgprs,
                                  .spill_bytes = used.scratch_bytes,
                                  .shared_bytes = used.lds_bytes,
                                  .amd = {true, used.sgprs, used.vgpr_spills, used.sgpr_spills}};
    HipModule *module = NULL;
    HipFunction *function = NULL;
    HipResult result = hip.hipModuleLoadData(&module, object.bytes);
    code->module = result ? NULL : module;
    result = result ?: hip.hipModuleGetFunction(&function, module, symbol);
    code->function = function;
    int r = check(result, "loading the code", diag);
    return is_refusal(result) ? diag_fail(diag, -ENOEXEC, "HIP %s", diag_message(diag)) : r;
}

static DriverResult prepare(const GpuCode *code, int *ret_blocks) {
    return hip.hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
        ret_blocks, code->function, code->plan->threads, code->dynamic_shared_bytes);
}

static DriverResult unload(void *module) {
    return hip.hipModuleUnload(module);
}

static DriverResult find_variable(void *module, const char *name, void **ret_memory,
                                  size_t *ret_bytes) {
    return hip.hipModuleGetGlobal(ret_memory, ret_bytes, module, name);
}

static int arrange(Arena *arena, const LaunchPlan *plan, void *const *args, Diag *diag,
                   void ***ret_params) {
    (void)diag;
    *ret_params = driver_point_at(arena, plan, args, 0);
    return 0;
}

static DriverResult queue(const GpuCode *code, const unsigned grid[3], void **params) {
    unsigned x = plan_threads_along(code->plan, 0), y = plan_threads_along(code->plan, 1),
             z = plan_threads_along(code->plan, 2);
    unsigned lds_bytes = code->dynamic_shared_bytes;
    if (code->plan->cooperative)
        return hip.hipModuleLaunchCooperativeKernel(code->function, grid[0], grid[1], grid[2], x, y,
                                                    z, lds_bytes, NULL, params);
    return hip.hipModuleLaunchKernel(code->function, grid[0], grid[1], grid[2], x, y, z, lds_bytes,
                                     NULL, params, NULL);
}

/* Time. */

/* An event's usual fence writes the caches back and empties them, which would be timed too. */
static DriverResult make_event(void **ret_event) {
    HipEvent *event = NULL;
    bool may_skip_fence = hip.release >= HIP_EVENT_WITHOUT_FENCE_SINCE;
    HipResult result =
        hip.hipEventCreateWithFlags(&event, may_skip_fence ? HIP_EVENT_WITHOUT_FENCE : 0);
    *ret_event = event;
    return result;
}

static DriverResult record(void *event) {
    return hip.hipEventRecord(event, NULL);
}

static DriverResult elapsed(void *start, void *end, float *ret_ms) {
    return hip.hipEventElapsedTime(ret_ms, start, end);
}

static DriverResult make_gate(void **ret_word, void **ret_address) {
    if (!attribute(HIP_DEVICE_HAS_GATES))
        return HIP_NOT_SUPPORTED;
    return hip.hipHostMalloc(ret_word, sizeof(uint32_t),
                             HIP_HOST_MEMORY_MAPPED | HIP_HOST_MEMORY_COHERENT)
               ?: hip.hipHostGetDevicePointer(ret_address, *ret_word, 0);
}

static DriverResult wait_until_at_least(void *address, uint32_t value) {
    return hip.hipStreamWaitValue32(NULL, address, value, HIP_WAIT_UNTIL_AT_LEAST, UINT32_MAX);
}

const GpuDriver hip_driver = {.name = "hip", .list = hip_list, GPU_DRIVER_CALLS};
