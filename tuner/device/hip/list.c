/* list.c: the GPUs that HIP shows this process. Nothing here makes a queue on one. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "compiler/target/narrow.h"
#include "tuner/device/hip/gpu.h"

enum { NAME_BYTES = 256, UUID_BYTES = 16 };

typedef struct Identity {
    const Hip *hip;
    int device;
    Target *target;
    KfdGpu files;
} Identity;

static const char *name_of(const Hip *hip, int device, Arena *arena) {
    char *name = arena_alloc(arena, NAME_BYTES);
    hip->hipDeviceGetName(name, NAME_BYTES - 1, device);
    return name;
}

static bool is_emulated(const char *name) {
    return starts_with(name, "Emulated ");
}

static const char *bus_id_of(const Hip *hip, int device, Arena *arena) {
    char *id = arena_alloc(arena, NAME_BYTES);
    hip->hipDeviceGetPCIBusId(id, NAME_BYTES - 1, device);
    return id;
}

KfdGpu hip_find_files(const Hip *hip, int device, Arena *arena) {
    const char *root = is_emulated(name_of(hip, device, arena)) ? getenv("EMULATED_SYSFS") : "";
    return root ? kfd_find(arena, root, bus_id_of(hip, device, arena)) : (KfdGpu){0};
}

/* Its bytes are hexadecimal digits, as ROCR_VISIBLE_DEVICES takes them. Many Radeons have none. */
static const char *uuid_of(const Identity *id, Arena *arena) {
    char digits[UUID_BYTES + 1] = "";
    if (id->hip->hipDeviceGetUuid)
        id->hip->hipDeviceGetUuid(digits, id->device);
    if (strspn(digits, "0123456789abcdef") == UUID_BYTES)
        return arena_format(arena, "GPU-%s", digits);
    return arena_format(arena, "PCI-%s", bus_id_of(id->hip, id->device, arena));
}

static int choose_target(Identity *id, Arena *arena, Diag *diag) {
    const Hip *hip = id->hip;
    const char *target_id;
    int r = hip_target_id(hip, id->device, arena, diag, &target_id);
    if (r < 0)
        return r;
    if (target_select(arena, target_id, diag, &id->target) < 0)
        return diag_fail(diag, -ENODEV, "no target suits %s", target_id);
    return target_set_code_object_version(id->target, hip_code_object_version(hip), diag);
}

/* On RDNA, HIP counts pairs of them unless a variable tells it not to, so the driver comes first.
 */
static int compute_units(const Identity *id, int multiprocessors) {
    AmdGeneration generation = id->target->amd.generation;
    bool is_paired = generation >= AMD_RDNA1 && generation <= AMD_RDNA4;
    return id->files.compute_units ?: multiprocessors << is_paired;
}

/* The attribute's number follows from its place in a list that has grown in the middle. */
static int pci_id(const Identity *id) {
    if (id->files.pci_id || id->hip->release < HIP_DEVICE_PCI_ID_SINCE)
        return id->files.pci_id;
    return hip_attribute(id->hip, id->device, HIP_DEVICE_PCI_ID) & 0xffff;
}

/* The name has no part in it, since one card has several, by release and by container. */
static const char *class_slug(const Identity *id, const DeviceInfo *info, Arena *arena) {
    CLEANUP(text_done) Text slug = {0};
    text_printf(&slug, "hip-%s%04x-%s", info->is_emulated ? "emulated-" : "", pci_id(id),
                id->target->processor);
    for (AmdModeId mode = 0; mode < MODE_COUNT; mode++)
        if (id->target->amd.modes[mode] == MODE_ON)
            text_printf(&slug, "-%s", target_mode_names[mode]);
    text_printf(&slug, "-%dcu", compute_units(id, info->units));
    if (id->files.memory_partitions > 1)
        text_printf(&slug, "-nps%d", id->files.memory_partitions);
    return arena_strdup(arena, text_string(&slug));
}

static const char *environment(const Identity *id, Arena *arena) {
    CLEANUP(text_done) Text driver = {0};
    kfd_print_driver(&id->files, &driver);
    return arena_format(arena, "driver %s%swith HIP %d.%d.%d", text_string(&driver),
                        driver.length ? " " : "", id->hip->release / 100, id->hip->release % 100,
                        id->hip->patch);
}

/* HIP tells only of L2, which on MI300X is a 64th of the cache behind it. Where the driver
 * does not describe that either, HIP says 0, and the largest that a product has is assumed. */
static int64_t last_cache_bytes(const Identity *id) {
    enum { MOST_L2_BYTES = 8 << 20 };
    int64_t l2_bytes = hip_attribute(id->hip, id->device, HIP_DEVICE_L2_BYTES) ?: MOST_L2_BYTES;
    int64_t l3_bytes = id->files.l3_bytes ?: hip_infinity_cache_bytes(id->target, l2_bytes);
    return MAX(l2_bytes, l3_bytes);
}

static int add_device(const Hip *hip, int device, Arena *arena, Diag *diag, DeviceInfos *devices) {
    Identity id = {hip, device, .files = hip_find_files(hip, device, arena)};
    size_t memory_bytes = 0;
    int r = choose_target(&id, arena, diag);
    if (r < 0)
        return r;
    if (hip_check(hip, hip->hipDeviceTotalMem(&memory_bytes, device), "describing it", diag) < 0)
        return diag_fail(diag, -ENODEV, "the HIP runtime %s", diag_message(diag));
    DeviceInfo info = {
        .id = arena_format(arena, "%s:%d", hip_driver.name, device),
        .backend = hip_driver.name,
        .name = name_of(hip, device, arena),
        .arch = id.target->name,
        .code_object_version = id.target->amd.code_object_version,
        .environment = environment(&id, arena),
        .uuid = uuid_of(&id, arena),
        .memory_bytes = (int64_t)memory_bytes,
        .cache_bytes = last_cache_bytes(&id),
        .units = hip_attribute(hip, device, HIP_DEVICE_MULTIPROCESSORS),
        .is_gpu = true,
    };
    info.is_emulated = is_emulated(info.name);
    info.flush_bytes = FLUSH_TIMES_CACHE * info.cache_bytes;
    info.class_slug = class_slug(&id, &info, arena);
    info.rated = hip_rating(hip, device, id.target, compute_units(&id, info.units));
    vec_push(arena, devices, info);
    return 0;
}

void hip_list(Arena *arena, DeviceInfos *devices, Diag *absence) {
    Hip hip;
    int count = 0;
    if (hip_load(absence, &hip) < 0)
        return;
    if (hip.hipGetDeviceCount(&count) || count == 0)
        diag_set(absence, "the HIP runtime finds no GPU");
    for (int device = 0; device < count; device++) {
        CLEANUP(diag_done) Diag diag = {0};
        if (add_device(&hip, device, arena, &diag, devices) < 0)
            driver_leave_out(&hip_driver, device, &diag, absence);
    }
}
