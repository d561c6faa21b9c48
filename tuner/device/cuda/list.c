/* list.c: the GPUs that the driver shows this process. Nothing here creates a context. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "tuner/device/cuda/gpu.h"

enum { CLASS_MEMORY_BITS = 3 };

typedef struct Identity {
    CudaDevice device;
    char name[256], bus_id[32];
    const char *uuid;
    bool is_slice;
    size_t memory_bytes;
} Identity;

static int identify(const Cuda *cuda, int ordinal, Arena *arena, Diag *diag, Identity *id) {
    uint8_t uuid[16];
    *id = (Identity){0};
    CudaResult result = cuda->cuDeviceGet(&id->device, ordinal);
    if (result || (result = cuda->cuDeviceGetName(id->name, sizeof id->name - 1, id->device)) ||
        (result = cuda->cuDeviceGetUuid(uuid, id->device)) ||
        (result = cuda->cuDeviceTotalMem(&id->memory_bytes, id->device))) {
        cuda_check(cuda, result, "describing the GPU", diag);
        return diag_fail(diag, -ENODEV, "the NVIDIA driver %s", diag_message(diag));
    }
    cuda->cuDeviceGetPCIBusId(id->bus_id, sizeof id->bus_id - 1, id->device);
    id->is_slice = strstr(id->name, " MIG ") != NULL;

    CLEANUP(text_done) Text text = {0};
    text_puts(&text, id->is_slice ? "MIG-" : "GPU-");
    for (int i = 0; i < 16; i++)
        text_printf(&text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
    id->uuid = arena_strdup(arena, text_string(&text));
    return 0;
}

/* Each driver keeps a little more or less for itself, so 79.1 and 79.6 GiB are both 80. */
static int64_t nominal_gib(size_t bytes) {
    int64_t gib = (int64_t)((bytes - 1) >> 30) + 1, step = 1;
    while (gib > step << CLASS_MEMORY_BITS)
        step *= 2;
    return (gib + step - 1) / step * step;
}

/* The name has no part in it, since one card has several, by driver and by container. */
static const char *class_slug(const Cuda *cuda, const Identity *id, const DeviceInfo *info,
                              Arena *arena) {
    unsigned pci_id = (unsigned)cuda_attribute(cuda, id->device, CUDA_DEVICE_PCI_ID);
    if (!pci_id)
        pci_id = nvml_pci_id(nvml_find(id->bus_id, id->uuid));
    return arena_format(arena, "cuda-%s%04x-sm%d-%dsm-%" PRId64 "g%s",
                        info->is_emulated ? "emulated-" : "", pci_id >> 16,
                        cuda_capability(cuda, id->device), info->units,
                        nominal_gib(id->memory_bytes), id->is_slice ? "-mig" : "");
}

static const char *environment(const Cuda *cuda, Arena *arena) {
    CLEANUP(text_done) Text release = {0};
    nvml_print_driver(&release);
    return arena_format(arena, "driver %s%sCUDA %d.%d", text_string(&release),
                        release.length ? " with " : "with ", cuda->version / 1000,
                        cuda->version % 1000 / 10);
}

static int add_device(const Cuda *cuda, int ordinal, Arena *arena, Diag *diag,
                      DeviceInfos *devices) {
    Identity id;
    const Target *target;
    int r = identify(cuda, ordinal, arena, diag, &id);
    if (r < 0 || (r = cuda_target(cuda, id.device, diag, &target)) < 0)
        return r;
    int64_t cache_bytes = cuda_attribute(cuda, id.device, CUDA_DEVICE_L2_BYTES);
    DeviceInfo info = {
        .id = arena_format(arena, "%s:%d", cuda_driver.name, ordinal),
        .backend = cuda_driver.name,
        .name = arena_strdup(arena, id.name),
        .arch = target->name,
        .environment = environment(cuda, arena),
        .uuid = id.uuid,
        .memory_bytes = (int64_t)id.memory_bytes,
        .cache_bytes = cache_bytes,
        .flush_bytes = FLUSH_TIMES_CACHE * cache_bytes,
        .units = cuda_attribute(cuda, id.device, CUDA_DEVICE_MULTIPROCESSORS),
        .is_gpu = true,
        .is_emulated = starts_with(id.name, "Emulated "),
        .rated = cuda_rating(cuda, id.device),
    };
    info.class_slug = class_slug(cuda, &id, &info, arena);
    vec_push(arena, devices, info);
    return 0;
}

void cuda_list(Arena *arena, DeviceInfos *devices, Diag *absence) {
    Cuda cuda;
    int count = 0;
    if (cuda_load(absence, &cuda) < 0)
        return;
    if (cuda.cuDeviceGetCount(&count) || count == 0)
        diag_set(absence, "the NVIDIA driver finds no GPU");
    for (int ordinal = 0; ordinal < count; ordinal++) {
        CLEANUP(diag_done) Diag diag = {0};
        if (add_device(&cuda, ordinal, arena, &diag, devices) < 0)
            driver_leave_out(&cuda_driver, ordinal, &diag, absence);
    }
}

int cuda_find(const DeviceInfo *info, Diag *diag, Cuda *ret_cuda, CudaDevice *ret_device,
              NvmlGpu *ret_monitor) {
    CLEANUP(arena_done) Arena arena = {0};
    Identity id;
    int r = cuda_load(diag, ret_cuda);
    if (r < 0 || (r = identify(ret_cuda, driver_ordinal(info), &arena, diag, &id)) < 0)
        return r;
    *ret_device = id.device;
    *ret_monitor = nvml_find(id.bus_id, id.uuid);
    return 0;
}
