#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/emulator/nvidia/driver_api.h"
#include "tests/emulator/nvidia/gpus.h"
#include "tests/emulator/nvidia/nvml_api.h"

/* Past the greatest pid that Linux gives. */
enum { OTHER_PID = 1 << 23, CONTEXT_BYTES = 300 << 20 };

typedef struct NvmlHandle {
    const Gpu *gpu;
    bool is_slice;
} NvmlHandle;

static Gpu gpus[SCRIPT_MAX_GPUS];
static NvmlHandle handles[2 * SCRIPT_MAX_GPUS];
static int n_handles;
static atomic_int users;

static void find_handles(void) {
    for (int i = 0, count = gpus_find(gpus); i < count; i++) {
        handles[n_handles++] = (NvmlHandle){&gpus[i], false};
        if (gpus[i].is_mig)
            handles[n_handles++] = (NvmlHandle){&gpus[i], true};
    }
}

NvmlResult nvmlInit_v2(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_handles);
    users++;
    return NVML_SUCCESS;
}

NvmlResult nvmlShutdown(void) {
    if (!users)
        return NVML_ERROR_UNINITIALIZED;
    users--;
    return NVML_SUCCESS;
}

const char *nvmlErrorString(NvmlResult result) {
    static const char *const texts[] = {
        [NVML_SUCCESS] = "Success",
        [NVML_ERROR_UNINITIALIZED] = "Uninitialized",
        [NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
        [NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
        [NVML_ERROR_NOT_FOUND] = "Not Found",
        [NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
    };
    return result < COUNT_OF(texts) && texts[result] ? texts[result] : "Unknown Error";
}

NvmlResult nvmlSystemGetDriverVersion(char *ret_version, unsigned size) {
    if (!users)
        return NVML_ERROR_UNINITIALIZED;
    unsigned length = snprintf(ret_version, size, "%d.00.00", driver_branch());
    return length < size ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

NvmlResult nvmlDeviceGetHandleByUUID(const char *uuid, NvmlDevice *ret_device) {
    for (NvmlHandle *handle = handles; users && handle < handles + n_handles; handle++) {
        if (streq(gpu_uuid_text(handle->gpu, handle->is_slice).text, uuid)) {
            *ret_device = handle;
            return NVML_SUCCESS;
        }
    }
    return users ? NVML_ERROR_NOT_FOUND : NVML_ERROR_UNINITIALIZED;
}

NvmlResult nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, NvmlDevice *ret_device) {
    char *rest;
    if (strtoul(bus_id, &rest, 16) != 0 || *rest != ':')
        return NVML_ERROR_NOT_FOUND;
    long bus = strtol(rest + 1, &rest, 16);
    for (NvmlHandle *handle = handles; users && handle < handles + n_handles; handle++) {
        if (handle->gpu->pci_bus == bus && streq(rest, ":00.0")) {
            *ret_device = handle;
            return NVML_SUCCESS;
        }
    }
    return users ? NVML_ERROR_NOT_FOUND : NVML_ERROR_UNINITIALIZED;
}

static NvmlResult check(NvmlDevice device, bool needs_card) {
    if (!users)
        return NVML_ERROR_UNINITIALIZED;
    if ((uintptr_t)device - (uintptr_t)handles >= n_handles * sizeof(NvmlHandle))
        return NVML_ERROR_INVALID_ARGUMENT;
    return needs_card && device->is_slice ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

NvmlResult nvmlDeviceGetPciInfo_v3(NvmlDevice device, NvmlPciInfo *ret_info) {
    NvmlResult error = check(device, true);
    if (error)
        return error;
    uint8_t bus = device->gpu->pci_bus;
    *ret_info = (NvmlPciInfo){
        .bus = bus,
        .pci_device_id = device->gpu->chip->pci_device << 16 | PCI_VENDOR_NVIDIA,
        .pci_subsystem_id = PCI_SUBSYSTEM << 16 | PCI_VENDOR_NVIDIA,
    };
    snprintf(ret_info->legacy_bus_id, sizeof ret_info->legacy_bus_id, "0000:%02X:00.0", bus);
    snprintf(ret_info->bus_id, sizeof ret_info->bus_id, "00000000:%02X:00.0", bus);
    return NVML_SUCCESS;
}

NvmlResult nvmlDeviceGetClockInfo(NvmlDevice device, int clock, unsigned *ret_mhz) {
    NvmlResult error = check(device, true);
    if (!error)
        *ret_mhz = clock == NVML_CLOCK_MEM ? MEMORY_MHZ
                                           : CLOCK_MHZ >> script_file_exists("EMULATED_THROTTLED");
    return error;
}

NvmlResult nvmlDeviceGetCurrentClocksEventReasons(NvmlDevice device, unsigned long long *ret_bits) {
    NvmlResult error = check(device, true);
    if (!error)
        *ret_bits = script_file_exists("EMULATED_THROTTLED") ? NVML_REASON_THERMAL_SLOWDOWN : 0;
    return error;
}

NvmlResult nvmlDeviceGetCurrentClocksThrottleReasons(NvmlDevice device,
                                                     unsigned long long *ret_bits) {
    return nvmlDeviceGetCurrentClocksEventReasons(device, ret_bits);
}

/* Asks the stand-in CUDA driver, if the process has loaded it. */
static bool has_context(const Gpu *gpu) {
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!cuda)
        return false;
    __typeof__(cuDeviceGetUuid) *get_uuid = dlsym(cuda, "cuDeviceGetUuid");
    __typeof__(cuDevicePrimaryCtxGetState) *get_state = dlsym(cuda, "cuDevicePrimaryCtxGetState");
    uint8_t uuid[sizeof gpu->card_uuid];
    unsigned flags;
    int active = false;
    for (CUdevice device = 0; get_uuid(uuid, device) == CUDA_SUCCESS; device++)
        if (memcmp(uuid, gpu->card_uuid, sizeof uuid) == 0)
            get_state(device, &flags, &active);
    dlclose(cuda);
    return active;
}

NvmlResult nvmlDeviceGetComputeRunningProcesses_v3(NvmlDevice device, unsigned *count,
                                                   NvmlProcess *ret_processes) {
    NvmlResult error = check(device, false);
    if (error)
        return error;
    unsigned pids[2], room = *count, instance = device->gpu->is_mig ? 0 : UINT_MAX;
    *count = 0;
    if (script_file_exists("EMULATED_BUSY"))
        pids[(*count)++] = OTHER_PID;
    if (has_context(device->gpu))
        pids[(*count)++] = getpid();
    if (*count > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++)
        ret_processes[i] = (NvmlProcess){pids[i], CONTEXT_BYTES, instance, instance};
    return NVML_SUCCESS;
}
