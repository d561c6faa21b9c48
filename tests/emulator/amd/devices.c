/* What the runtime says of a device. */
#include <stdio.h>
#include <string.h>

#include "tests/emulator/amd/gpus.h"
#include "tests/emulator/amd/hip_api.h"
#include "tests/emulator/driver/context.h"

enum { CLOCK_KHZ = 2100000, MEMORY_KHZ = 1300000, BLOCK_REGISTERS = 65536, NOWHERE = 0 };

/* A number: its hipDeviceAttribute_t, and its offsets in the two layouts of hipDeviceProp_t. */
typedef struct Fact {
    int attribute, offsets[2];
    int value;
    int since; /* the release that has the attribute, if not all do */
} Fact;

enum { N_FACTS = 31 };

typedef struct Facts {
    Fact all[N_FACTS];
} Facts;

static Facts facts_of(const Gpu *gpu) {
    const Processor *processor = gpu->processor;
    int lds_bytes = processor->lds_kib << 10;
    return (Facts){{
        {0, {740, 580}, gpu->sramecc == SETTING_ON},
        {3, {388, 400}, true}, /* maps host memory */
        {5, {308, 348}, CLOCK_KHZ},
        {10, {656, 688}, true},  /* cooperative launches */
        {16, {652, 396}, false}, /* integrated */
        {19, {340, 616}, gpu->l2_bytes},
        {23, {328, 360}, processor->major},
        {26, {284, 324}, MAX_GROUP_THREADS},
        {27, {288, 328}, MAX_GROUP_THREADS},
        {28, {292, 332}, MAX_GROUP_THREADS},
        {29, {296, 336}, INT32_MAX}, /* the grid's x, y and z */
        {30, {300, 340}, MAX_GRID_YZ},
        {31, {304, 344}, MAX_GRID_YZ},
        {56, {280, 320}, MAX_GROUP_THREADS},
        {57, {344, 624}, SIMDS * processor->simd_waves * processor->lanes},
        {59, {316, 612}, processor->bus_bits},
        {60, {312, 608}, MEMORY_KHZ},
        {61, {332, 364}, processor->minor},
        {63, {336, 388}, gpu->multiprocessors},
        {67, {368, 584}, gpu->pci_bus},
        {68, {372, 588}, 0}, /* pciDeviceID, which is the slot on the bus */
        {69, {364, 592}, 0}, /* the PCI domain */
        {71, {272, 304}, BLOCK_REGISTERS},
        {72, {NOWHERE}, BLOCK_REGISTERS, 600},
        {74, {264, 296}, lds_bytes},
        {87, {276, 308}, processor->lanes},
        {10002, {376, 1416}, lds_bytes},
        {10012, {768, 1468}, 1},         /* the silicon's revision */
        {10013, {NOWHERE}, true},        /* streams can wait for a value */
        {10017, {NOWHERE}, 100000, 503}, /* the wall clock, in kHz */
        {10020, {NOWHERE}, gpu->pci_id, 700},
    }};
}

hipError_t hipDeviceGetAttribute(int *ret_value, int attribute, int device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (call.error)
        return call.error;
    Facts facts = facts_of(call.context->gpu);
    for (const Fact *fact = facts.all; fact < facts.all + N_FACTS; fact++) {
        if (fact->attribute == attribute && rocm_release() >= fact->since) {
            *ret_value = fact->value;
            return hipSuccess;
        }
    }
    return hipErrorInvalidValue;
}

static hipError_t get_properties(char *properties, int device, bool is_new) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (call.error || !properties)
        return call.error ?: hipErrorInvalidValue;
    const Gpu *gpu = call.context->gpu;
    Facts facts = facts_of(gpu);
    memset(properties, 0, is_new ? HIP_PROPERTIES_R0600_BYTES : HIP_PROPERTIES_BYTES);
    for (const Fact *fact = facts.all; fact < facts.all + N_FACTS; fact++)
        if (fact->offsets[is_new] != NOWHERE)
            memcpy(properties + fact->offsets[is_new], &fact->value, sizeof fact->value);
    memcpy(properties, gpu->name, sizeof gpu->name);
    memcpy(properties + (is_new ? 288 : 256), &gpu->memory_bytes, sizeof gpu->memory_bytes);
    memcpy(properties + (is_new ? 1160 : 396), gpu->target_id, strlen(gpu->target_id) + 1);
    if (is_new)
        memcpy(properties + 256, gpu->uuid, 16);
    return hipSuccess;
}

hipError_t hipGetDeviceProperties(void *ret_properties, int device) {
    return get_properties(ret_properties, device, false);
}

static hipError_t get_new_properties(void *ret_properties, int device) {
    return get_properties(ret_properties, device, true);
}

/* The dynamic linker asks this for the function's address. */
static __typeof__(hipGetDevicePropertiesR0600) *find_new_properties(void) {
    return rocm_release() >= 600 ? get_new_properties : NULL;
}

hipError_t hipGetDevicePropertiesR0600(void *ret_properties, int device)
    __attribute__((ifunc("find_new_properties")));

hipError_t hipDeviceGet(int *ret_device, int ordinal) {
    CLEANUP(call_end) Call call = call_begin_on(ordinal);
    if (!call.error)
        *ret_device = call.context->ordinal;
    return call.error;
}

hipError_t hipDeviceGetName(char *ret_name, int size, int device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (call.error || size < 1)
        return call.error ?: hipErrorInvalidValue;
    snprintf(ret_name, size, "%s", call.context->gpu->name);
    return hipSuccess;
}

hipError_t hipDeviceGetPCIBusId(char *ret_id, int size, int device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (call.error || size < 1)
        return call.error ?: hipErrorInvalidValue;
    const Gpu *gpu = call.context->gpu;
    int length = snprintf(ret_id, size, "0000:%02x:00.%x", gpu->pci_bus, gpu->pci_function);
    return length < size ? hipSuccess : hipErrorInvalidValue;
}

/* Its bytes are hexadecimal digits, as text. */
hipError_t hipDeviceGetUuid(char ret_uuid[16], int device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (!call.error)
        memcpy(ret_uuid, call.context->gpu->uuid, 16);
    return call.error;
}

hipError_t hipDeviceTotalMem(size_t *ret_bytes, int device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (!call.error)
        *ret_bytes = call.context->memory.capacity;
    return call.error;
}
