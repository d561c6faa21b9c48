/* kfd.h: what HIP does not tell of a GPU, from the files of Linux's drivers for it: which product
 * it is, its last cache, who else is on it, and whether it is too hot. ROCm itself needs those
 * files, so containers have them. What is missing or unreadable is unknown, and no error. */
#pragma once
#include "base/arena.h"
#include "base/text.h"

/* Zeroed, it knows nothing. */
typedef struct KfdGpu {
    const char *root;
    const char *card; /* the folder of its PCI device, which all its partitions share */
    int64_t gpu_id;   /* the driver's number for it */
    int pci_id, compute_units;
    int64_t l3_bytes;
    int memory_partitions; /* the N of NPSN */
} KfdGpu;

/* `root` stands before /sys, and is "" outside tests. `bus_id` is as in "0000:c1:00.0", where a
 * partition has its number in place of the function's. */
KfdGpu kfd_find(Arena *arena, const char *root, const char *bus_id);
/* Whether a process other than this one has a queue on it. */
bool kfd_is_shared(const KfdGpu *gpu, bool has_queue);
/* Whether a sensor is at the temperature from which the firmware holds the clocks down. */
bool kfd_is_hot(const KfdGpu *gpu);
/* Appends the driver's release, such as "6.10.5", if it is not part of Linux itself. */
void kfd_print_driver(const KfdGpu *gpu, Text *out);
