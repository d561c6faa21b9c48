#include "tuner/device/cuda/nvml.h"

#include <dlfcn.h>
#include <unistd.h>

enum {
    NVML_SUCCESS = 0,
    NVML_INSUFFICIENT_SIZE = 7,
    DRIVER_VERSION_BYTES = 80,
    MOST_PROCESSES = 16
};

/* The power cap, 0x4, is not among these: a large GPU meets it under any heavy kernel, in use as in
 * tuning, and interleaving the finalists evens it out. */
enum { SLOWED_BY_HARDWARE = 0x8, SLOWED_BY_HEAT = 0x20 | 0x40, SLOWED_BY_POWER_BRAKE = 0x80 };

typedef struct PciInfo {
    char legacy_bus_id[16];
    unsigned domain, bus, device, pci_id, subsystem_id;
    char bus_id[32];
} PciInfo;

/* A process's record differs between releases, but always starts with the pid. */
typedef union Processes {
    unsigned first_pid;
    uint64_t room[8 * MOST_PROCESSES];
} Processes;

/* Any of these may be NULL. */
typedef struct Nvml {
    int (*driver_version)(char *ret_version, unsigned size);
    int (*by_bus_id)(const char *bus_id, NvmlHandle **ret_handle);
    int (*by_uuid)(const char *uuid, NvmlHandle **ret_handle);
    int (*pci_info)(NvmlHandle *card, PciInfo *ret_info);
    int (*processes)(NvmlHandle *instance, unsigned *count, Processes *ret_processes);
    int (*clock_reasons)(NvmlHandle *card, unsigned long long *ret_bits);
} Nvml;

static Nvml load(void) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    int (*init)(void) = library ? dlsym(library, "nvmlInit_v2") : NULL;
    if (!init || init() != NVML_SUCCESS)
        return (Nvml){0};
    return (Nvml){
        .driver_version = dlsym(library, "nvmlSystemGetDriverVersion"),
        .by_bus_id = dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2"),
        .by_uuid = dlsym(library, "nvmlDeviceGetHandleByUUID"),
        .pci_info = dlsym(library, "nvmlDeviceGetPciInfo_v3"),
        .processes = dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v3")
                         ?: dlsym(library, "nvmlDeviceGetComputeRunningProcesses"),
        .clock_reasons = dlsym(library, "nvmlDeviceGetCurrentClocksEventReasons")
                             ?: dlsym(library, "nvmlDeviceGetCurrentClocksThrottleReasons"),
    };
}

static const Nvml *nvml(void) {
    static Nvml calls;
    static bool is_loaded;
    if (!is_loaded)
        calls = load();
    is_loaded = true;
    return &calls;
}

static NvmlHandle *find(int (*by)(const char *, NvmlHandle **), const char *name) {
    NvmlHandle *handle = NULL;
    return by && by(name, &handle) == NVML_SUCCESS ? handle : NULL;
}

/* A slice does not fall back on its card, whose processes may be on other slices. */
NvmlGpu nvml_find(const char *bus_id, const char *uuid) {
    NvmlHandle *card = find(nvml()->by_bus_id, bus_id), *instance = find(nvml()->by_uuid, uuid);
    if (starts_with(uuid, "MIG-"))
        return (NvmlGpu){card, instance};
    return (NvmlGpu){card ? card : instance, instance ? instance : card};
}

void nvml_print_driver(Text *out) {
    char version[DRIVER_VERSION_BYTES];
    if (nvml()->driver_version && nvml()->driver_version(version, sizeof version) == NVML_SUCCESS)
        text_puts(out, version);
}

unsigned nvml_pci_id(NvmlGpu gpu) {
    PciInfo info;
    bool is_known =
        gpu.card && nvml()->pci_info && nvml()->pci_info(gpu.card, &info) == NVML_SUCCESS;
    return is_known ? info.pci_id : 0;
}

/* In a container NVML gives the host's pids, so a lone process is taken for this one if this one
 * has a context, whatever its number. */
bool nvml_is_shared(NvmlGpu gpu, bool has_context) {
    if (!gpu.instance || !nvml()->processes)
        return false;
    Processes processes = {0};
    unsigned count = MOST_PROCESSES;
    int result = nvml()->processes(gpu.instance, &count, &processes);
    if (result != NVML_SUCCESS)
        return result == NVML_INSUFFICIENT_SIZE;
    return count > 1 || (count == 1 && !has_context && processes.first_pid != (unsigned)getpid());
}

const char *nvml_slowdown(NvmlGpu gpu) {
    unsigned long long reasons = 0;
    if (!gpu.card || !nvml()->clock_reasons ||
        nvml()->clock_reasons(gpu.card, &reasons) != NVML_SUCCESS)
        return NULL;
    if (reasons & SLOWED_BY_HEAT)
        return "heat";
    if (reasons & SLOWED_BY_POWER_BRAKE)
        return "its power supply";
    return reasons & SLOWED_BY_HARDWARE ? "its hardware" : NULL;
}
