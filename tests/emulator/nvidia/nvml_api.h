/* nvml_api.h: the part of NVML that the stand-in libnvidia-ml.so.1 has. Like the real one, it sees
 * every GPU whatever CUDA_VISIBLE_DEVICES says. It lists the calling process as running on a GPU
 * while that has a context there, and knows of no other but the one that EMULATED_BUSY scripts. */
#pragma once

typedef enum NvmlResult {
    NVML_SUCCESS,
    NVML_ERROR_UNINITIALIZED,
    NVML_ERROR_INVALID_ARGUMENT,
    NVML_ERROR_NOT_SUPPORTED,
    NVML_ERROR_NOT_FOUND = 6,
    NVML_ERROR_INSUFFICIENT_SIZE,
} NvmlResult;

enum { NVML_CLOCK_MEM = 2, NVML_REASON_THERMAL_SLOWDOWN = 0x20 };

typedef struct NvmlHandle *NvmlDevice;

typedef struct NvmlPciInfo {
    char legacy_bus_id[16];
    unsigned domain, bus, device, pci_device_id, pci_subsystem_id;
    char bus_id[32];
} NvmlPciInfo;

typedef struct NvmlProcess {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance, compute_instance;
} NvmlProcess;

NvmlResult nvmlInit_v2(void);
NvmlResult nvmlShutdown(void);
const char *nvmlErrorString(NvmlResult result);
NvmlResult nvmlSystemGetDriverVersion(char *ret_version, unsigned size);
NvmlResult nvmlDeviceGetHandleByUUID(const char *uuid, NvmlDevice *ret_device);
NvmlResult nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, NvmlDevice *ret_device);
/* These four are not supported on the handle of a MIG slice, only on that of its card. */
NvmlResult nvmlDeviceGetPciInfo_v3(NvmlDevice device, NvmlPciInfo *ret_info);
NvmlResult nvmlDeviceGetClockInfo(NvmlDevice device, int clock, unsigned *ret_mhz);
NvmlResult nvmlDeviceGetCurrentClocksEventReasons(NvmlDevice device, unsigned long long *ret_bits);
NvmlResult nvmlDeviceGetCurrentClocksThrottleReasons(NvmlDevice device,
                                                     unsigned long long *ret_bits);
NvmlResult nvmlDeviceGetComputeRunningProcesses_v3(NvmlDevice device, unsigned *count,
                                                   NvmlProcess *ret_processes);
