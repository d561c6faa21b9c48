/* Initialisation, errors, and which devices a program sees. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/emulator/amd/gpus.h"
#include "tests/emulator/amd/hip_api.h"
#include "tests/emulator/driver/context.h"

/* An entry is an index, or "GPU-" and a UUID. */
static int find_visible(const Gpu *gpus, int count, const char *entry) {
    int64_t index;
    if (parse_int64(entry, &index))
        return index >= 0 && index < count ? index : -1;
    for (int i = 0; i < count && starts_with(entry, "GPU-"); i++)
        if (streq(entry + strlen("GPU-"), gpus[i].uuid))
            return i;
    return -1;
}

/* Keeps those that the list names, in its order. It ends at its first bad or repeated entry. */
static int keep_visible(Gpu *gpus, int count, const char *list) {
    if (!list)
        return count;
    CLEANUP(freep) char *copy = xstrdup(list);
    Gpu all[SCRIPT_MAX_GPUS];
    memcpy(all, gpus, count * sizeof *gpus);
    int kept = 0;
    unsigned seen = 0;
    for (char *rest = copy, *entry; (entry = strsep(&rest, ","));) {
        int index = find_visible(all, count, entry + strspn(entry, " "));
        if (index < 0 || seen >> index & 1)
            break;
        seen |= 1u << index;
        gpus[kept++] = all[index];
    }
    return kept;
}

/* HIP chooses among what ROCr, below it, shows. It heeds CUDA's variable if its own is not set. */
static Status find_devices(void) {
    static Gpu gpus[SCRIPT_MAX_GPUS];
    int count = keep_visible(gpus, amd_gpus_find(gpus), getenv("ROCR_VISIBLE_DEVICES"));
    count = keep_visible(gpus, count,
                         script_text("HIP_VISIBLE_DEVICES") ?: script_text("CUDA_VISIBLE_DEVICES"));
    for (int i = 0; i < count; i++)
        driver_add_device(&gpus[i], gpus[i].memory_bytes);
    return STATUS_OK;
}

static Status fault_error(Fault fault) {
    if (fault != FAULT_STRAY && fault != FAULT_ILLEGAL)
        return hipErrorLaunchFailure;
    fputs(fault == FAULT_STRAY ? "Memory access fault by GPU\n" : "Queue aborting with error\n",
          stderr);
    abort();
}

const Driver driver = {find_devices, .starts_itself = true, "HIP_LAUNCH_BLOCKING", fault_error};

hipError_t hipInit(unsigned flags) {
    return driver_start(flags);
}

hipError_t hipRuntimeGetVersion(int *ret_version) {
    enum { PATCH = 42134 };
    *ret_version = rocm_release() / 100 * 10000000 + rocm_release() % 100 * 100000 + PATCH;
    return hipSuccess;
}

hipError_t hipDriverGetVersion(int *ret_version) {
    return hipRuntimeGetVersion(ret_version);
}

const char *hipGetErrorName(hipError_t error) {
#define AS_NAME(name, number, text) \
    case number:                    \
        return "hipError" #name;
    switch (error) {
        HIP_ERRORS(AS_NAME)
    case hipSuccess:
        return "hipSuccess";
    }
    return "hipErrorUnknown";
}

const char *hipGetErrorString(hipError_t error) {
#define AS_TEXT(name, number, text) \
    case number:                    \
        return text;
    switch (error) {
        HIP_ERRORS(AS_TEXT)
    case hipSuccess:
        return "no error";
    }
    return "unknown error";
}

hipError_t hipGetDeviceCount(int *ret_count) {
    *ret_count = 0;
    return driver_count_devices(ret_count);
}

hipError_t hipSetDevice(int device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (!call.error)
        context_make_current(call.context);
    return call.error;
}

hipError_t hipGetDevice(int *ret_device) {
    CLEANUP(call_end) Call call = call_begin_anywhere();
    if (!call.error)
        *ret_device = call.context->ordinal;
    return call.error;
}

hipError_t hipDeviceReset(void) {
    CLEANUP(call_end) Call call = call_begin_anywhere();
    if (!call.error)
        context_clear(call.context);
    return call.error;
}
