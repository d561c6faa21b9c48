#include "tests/emulator/machine/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { HOST_ALIGNMENT = 4096, DEVICE_ALIGNMENT = 256, GAP_BYTES = 1 << 24 };

/* Shared by all devices, so that one's address is stray on another. The result is aligned as
 * drivers promise, and no better. */
static uint64_t fresh_address(size_t bytes) {
    static _Atomic uint64_t next = UINT64_C(0x200000000000);
    return atomic_fetch_add(&next, (bytes / GAP_BYTES + 2) * GAP_BYTES) + DEVICE_ALIGNMENT;
}

void memory_poison(void *data, size_t bytes) {
    const uint64_t poison = POISON;
    size_t whole = bytes - bytes % sizeof poison;
    for (size_t at = 0; at < whole; at += sizeof poison)
        memcpy((uint8_t *)data + at, &poison, sizeof poison);
    memcpy((uint8_t *)data + whole, &poison, bytes - whole);
}

static int count_at_or_before(const Memory *memory, uint64_t address) {
    int low = 0, high = memory->n_regions;
    while (low < high) {
        int middle = (low + high) / 2;
        if (memory->regions[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t memory_allocate(Memory *memory, size_t bytes, bool on_host) {
    void *data;
    if (bytes > memory->capacity - memory->used && !on_host)
        return 0;
    if (posix_memalign(&data, HOST_ALIGNMENT, bytes) != 0)
        return 0;
    memory_poison(data, bytes);
    memory->used += on_host ? 0 : bytes;

    uint64_t address = on_host ? (uintptr_t)data : fresh_address(bytes);
    int at = count_at_or_before(memory, address), after = memory->n_regions++ - at;
    memory->regions = xrealloc(memory->regions, memory->n_regions * sizeof(Region));
    memmove(&memory->regions[at + 1], &memory->regions[at], after * sizeof(Region));
    memory->regions[at] = (Region){address, bytes, data, on_host};
    return address;
}

bool memory_free(Memory *memory, uint64_t address, bool on_host) {
    int at = count_at_or_before(memory, address) - 1;
    if (at < 0 || memory->regions[at].address != address || memory->regions[at].on_host != on_host)
        return false;
    Region *region = &memory->regions[at];
    memory->used -= on_host ? 0 : region->bytes;
    free(region->data);
    memmove(region, region + 1, (--memory->n_regions - at) * sizeof(Region));
    memory->last_found = 0;
    return true;
}

const Region *memory_region_before(const Memory *memory, uint64_t address) {
    int count = count_at_or_before(memory, address);
    return count ? &memory->regions[count - 1] : NULL;
}

static bool holds(const Region *region, uint64_t address, size_t bytes) {
    uint64_t offset = address - region->address;
    return offset <= region->bytes && bytes <= region->bytes - offset;
}

uint8_t *memory_locate(Memory *memory, uint64_t address, size_t bytes) {
    if (memory->n_regions == 0)
        return NULL;
    const Region *region = &memory->regions[memory->last_found];
    if (!holds(region, address, bytes)) {
        region = memory_region_before(memory, address);
        if (!region || !holds(region, address, bytes))
            return NULL;
        memory->last_found = region - memory->regions;
    }
    return region->data + (address - region->address);
}

void memory_done(Memory *memory) {
    for (int i = 0; i < memory->n_regions; i++)
        free(memory->regions[i].data);
    free(memory->regions);
    *memory = (Memory){.capacity = memory->capacity};
}
