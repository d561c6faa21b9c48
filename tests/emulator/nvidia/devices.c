/* What the driver says of a device. */
#include <stdio.h>
#include <string.h>

#include "tests/emulator/nvidia/context.h"
#include "tests/emulator/ptx/module.h"

/* Small, so that flushing it is quick. */
enum { L2_BYTES = 256 << 10, N_ATTRIBUTES = 148 };

/* By CUdevice_attribute. Whatever is left out is 0, as an absent feature is. */
static int attribute_of(const Gpu *gpu, int attribute) {
    const Chip *chip = gpu->chip;
    const int values[N_ATTRIBUTES] = {
        [1] = MAX_BLOCK_THREADS,
        [2] = MAX_BLOCK_THREADS,
        [3] = MAX_BLOCK_THREADS,
        [4] = MAX_BLOCK_Z,
        [5] = INT32_MAX, /* the grid's x */
        [6] = MAX_GRID_YZ,
        [7] = MAX_GRID_YZ,
        [8] = MAX_STATIC_SHARED_BYTES,
        [9] = 64 << 10, /* constant memory */
        [10] = LANES,
        [12] = SM_REGISTERS,
        [13] = CLOCK_MHZ * 1000,
        [16] = gpu->multiprocessors,
        [19] = true, /* maps host memory */
        [33] = gpu->pci_bus,
        [36] = MEMORY_MHZ * 1000,
        [37] = chip->bus_bits,
        [38] = L2_BYTES,
        [39] = chip->threads_per_sm,
        [41] = true, /* unified addressing */
        [75] = chip->sm / 10,
        [76] = chip->sm % 10,
        [81] = chip->shared_kib_per_sm << 10,
        [82] = SM_REGISTERS,
        [95] = true, /* cooperative launches */
        [97] = max_block_shared_bytes(chip),
        [106] = chip->blocks_per_sm,
        [111] = chip->reserved_kib_per_block << 10,
        [120] = chip->sm >= 90, /* cluster launches */
        [127] = chip->sm >= 90, /* tensor maps */
        [139] = chip->pci_device << 16 | PCI_VENDOR_NVIDIA,
        [140] = PCI_SUBSYSTEM << 16 | PCI_VENDOR_NVIDIA,
    };
    return values[attribute];
}

/* A driver refuses the attributes that came after it. */
static int known_attributes(void) {
    int version = driver_version();
    return version >= 13000 ? N_ATTRIBUTES : version >= 12080 ? 144 : version >= 12000 ? 128 : 112;
}

CUresult cuDeviceGetAttribute(int *ret_value, int attribute, CUdevice device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (call.error || attribute < 1 || attribute >= known_attributes())
        return call.error ?: CUDA_ERROR_INVALID_VALUE;
    *ret_value = attribute_of(call.context->gpu, attribute);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *ret_device, int ordinal) {
    CLEANUP(call_end) Call call = call_begin_on(ordinal);
    if (!call.error)
        *ret_device = ordinal;
    return call.error;
}

CUresult cuDeviceGetName(char *ret_name, int size, CUdevice device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (!call.error)
        snprintf(ret_name, size, "%s", call.context->gpu->name);
    return call.error;
}

CUresult cuDeviceGetPCIBusId(char *ret_id, int size, CUdevice device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (!call.error)
        snprintf(ret_id, size, "0000:%02X:00.0", call.context->gpu->pci_bus);
    return call.error;
}

static CUresult get_uuid(uint8_t ret_uuid[16], CUdevice device, bool of_slice) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (!call.error)
        memcpy(ret_uuid, of_slice ? call.context->gpu->uuid : call.context->gpu->card_uuid, 16);
    return call.error;
}

CUresult cuDeviceGetUuid(uint8_t ret_uuid[16], CUdevice device) {
    return get_uuid(ret_uuid, device, false);
}

CUresult cuDeviceGetUuid_v2(uint8_t ret_uuid[16], CUdevice device) {
    return get_uuid(ret_uuid, device, true);
}

CUresult cuDeviceTotalMem_v2(size_t *ret_bytes, CUdevice device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (!call.error)
        *ret_bytes = call.context->gpu->memory_bytes;
    return call.error;
}
