/* nvml.h: what the Driver API does not tell of a GPU: who else is on it, and whether it is slowed.
 * NVML is optional. Without it, or where it refuses, a GPU seems free and at full speed. */
#pragma once
#include <stdbool.h>

#include "base/diag.h"

typedef struct NvmlHandle NvmlHandle;

/* Zeroed, it knows nothing. */
typedef struct NvmlGpu {
    NvmlHandle *card;
    NvmlHandle *instance; /* the MIG slice, or the card itself if it is whole */
} NvmlGpu;

/* `uuid` starts with "GPU-" or "MIG-". NVML's own numbering ignores CUDA_VISIBLE_DEVICES. */
NvmlGpu nvml_find(const char *bus_id, const char *uuid);
/* Appends a release such as "580.65.06", or nothing. */
void nvml_print_driver(Text *out);
/* The device id above the vendor's, or 0. */
unsigned nvml_pci_id(NvmlGpu gpu);
/* Whether a process other than this one has a context on it. */
bool nvml_is_shared(NvmlGpu gpu, bool has_context);
/* What holds its clocks down, or NULL. */
const char *nvml_slowdown(NvmlGpu gpu);
