/* memory.h: what a device can address: its own allocations, and host memory mapped into it.
 * Device addresses mean nothing to the host, lie far apart and are never used twice, so an overrun,
 * a use after free and a host pointer passed by mistake all miss. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Region {
    uint64_t address;
    size_t bytes;
    uint8_t *data;
    bool on_host; /* its address is `data`, and it takes none of the capacity */
} Region;

/* Zeroed but for `capacity`, it is ready for use. */
typedef struct Memory {
    size_t capacity, used;
    Region *regions; /* by address */
    int n_regions, last_found;
} Memory;

/* Gives the address of poisoned memory, or 0 if it does not fit. */
uint64_t memory_allocate(Memory *memory, size_t bytes, bool on_host);
/* False unless an allocation of that kind starts there. */
bool memory_free(Memory *memory, uint64_t address, bool on_host);
/* NULL unless one allocation holds all the bytes. */
uint8_t *memory_locate(Memory *memory, uint64_t address, size_t bytes);
/* The last allocation that starts at or before the address, or NULL. */
const Region *memory_region_before(const Memory *memory, uint64_t address);
void memory_done(Memory *memory);

/* Reads as NaN in every float type, and as a large number in every integer type past 8 bits. */
#define POISON UINT64_C(0x7fff7fff7fff7fff)
void memory_poison(void *data, size_t bytes);
