/* Initialisation, errors and primary contexts. */
#include "tests/emulator/nvidia/context.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tests/emulator/driver/queue.h"

/* An entry of CUDA_VISIBLE_DEVICES is an index, or the start of a UUID. */
static const Gpu *find_visible(const Gpu *gpus, int count, const char *entry) {
    int64_t index;
    if (parse_int64(entry, &index))
        return index >= 0 && index < count ? &gpus[index] : NULL;
    const Gpu *found = NULL;
    for (const Gpu *gpu = gpus; gpu < gpus + count && strlen(entry) > strlen("GPU-"); gpu++) {
        if (!starts_with(gpu_uuid_text(gpu, false).text, entry) &&
            !(gpu->is_mig && starts_with(gpu_uuid_text(gpu, true).text, entry)))
            continue;
        if (found)
            return NULL;
        found = gpu;
    }
    return found;
}

/* The list ends at its first bad entry, and is void if it repeats one. */
static Status find_devices(void) {
    static Gpu gpus[SCRIPT_MAX_GPUS];
    int count = gpus_find(gpus);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    for (int i = 0; !visible && i < count; i++)
        driver_add_device(&gpus[i], gpus[i].memory_bytes);
    CLEANUP(freep) char *copy = visible ? xstrdup(visible) : NULL;
    unsigned seen = 0;
    for (char *rest = copy, *entry; (entry = strsep(&rest, ","));) {
        const Gpu *gpu = find_visible(gpus, count, entry + strspn(entry, " "));
        if (!gpu)
            break;
        if (seen >> (gpu - gpus) & 1)
            return CUDA_ERROR_INVALID_DEVICE;
        seen |= 1u << (gpu - gpus);
        driver_add_device(gpu, gpu->memory_bytes);
    }
    return CUDA_SUCCESS;
}

static Status fault_error(Fault fault) {
    return fault == FAULT_STRAY        ? CUDA_ERROR_ILLEGAL_ADDRESS
           : fault == FAULT_MISALIGNED ? CUDA_ERROR_MISALIGNED_ADDRESS
                                       : CUDA_ERROR_LAUNCH_FAILED;
}

const Driver driver = {find_devices, .blocking_variable = "CUDA_LAUNCH_BLOCKING", fault_error};

CUresult cuInit(unsigned flags) {
    return driver_start(flags);
}

CUresult cuDeviceGetCount(int *ret_count) {
    return driver_count_devices(ret_count);
}

CUresult cuDriverGetVersion(int *ret_version) {
    *ret_version = driver_version();
    return CUDA_SUCCESS;
}

static CUresult describe_error(CUresult error, int column, const char **ret_text) {
#define AS_ROW(name, number, text) {number, {"CUDA_ERROR_" #name, text}},
    static const struct {
        CUresult error;
        const char *texts[2];
    } rows[] = {{CUDA_SUCCESS, {"CUDA_SUCCESS", "no error"}}, CUDA_ERRORS(AS_ROW)};
    *ret_text = NULL;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].error == error)
            *ret_text = rows[i].texts[column];
    return *ret_text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **ret_name) {
    return describe_error(error, 0, ret_name);
}

CUresult cuGetErrorString(CUresult error, const char **ret_text) {
    return describe_error(error, 1, ret_text);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *ret_context, CUdevice device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (call.error || context_sticky_error())
        return call.error ?: context_sticky_error();
    call.context->users++;
    *ret_context = call.context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (call.error || !call.context->users)
        return call.error ?: CUDA_ERROR_INVALID_CONTEXT;
    if (--call.context->users == 0)
        context_clear(call.context);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (!call.error)
        context_clear(call.context);
    return call.error;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *ret_flags, int *ret_active) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (call.error)
        return call.error;
    *ret_flags = 0;
    *ret_active = call.context->users > 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    CLEANUP(call_end) Call call = call_begin_anywhere();
    if (!call.error)
        context_make_current(context);
    return call.error;
}

CUresult cuCtxGetCurrent(CUcontext *ret_context) {
    CLEANUP(call_end) Call call = call_begin_anywhere();
    if (!call.error)
        *ret_context = call.context;
    return call.error;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *ret_id) {
    CLEANUP(call_end) Call call = call_begin_anywhere();
    call.context = context ?: call.context;
    if (call.error || !call.context || !call.context->users)
        return call.error ?: CUDA_ERROR_INVALID_CONTEXT;
    *ret_id = 1 + call.context->ordinal + call.context->lives * SCRIPT_MAX_GPUS;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *ret_device) {
    CLEANUP(call_end) Call call = call_begin();
    if (!call.error)
        *ret_device = call.context->ordinal;
    return call.error;
}

CUresult cuCtxSynchronize(void) {
    return stream_finish_all();
}
