/* gpus.h: the AMD GPUs and the release of ROCm that the environment describes. */
#pragma once
#include "tests/emulator/amd/ir/launch.h"
#include "tests/emulator/machine/script.h"

enum { MAX_GROUP_THREADS = 1024, MAX_GRID_YZ = 65536, SIMDS = 4 };

/* As an ELF header's flags have sramecc and xnack. */
typedef enum Setting { SETTING_ABSENT, SETTING_ANY, SETTING_OFF, SETTING_ON } Setting;

/* A processor. On RDNA a multiprocessor is a work-group processor, which is two compute units. */
typedef struct Processor {
    const char *name;
    int machine, generic_machine; /* EF_AMDGPU_MACH of it, and of its family or 0 */
    int major, minor, lanes;
    int lds_kib, bus_bits;
    int simd_waves, simd_vgprs;
    bool has_settings;
    Traits traits;
} Processor;

typedef struct Gpu {
    const Processor *processor;
    Setting sramecc, xnack;
    char name[128], target_id[64], uuid[17];
    int multiprocessors, l2_bytes;
    int pci_id, pci_bus, pci_function;
    uint64_t memory_bytes;
} Gpu;

/* Every device of the machine, whatever is visible. A partition is one. Gives their count. */
int amd_gpus_find(Gpu ret_gpus[SCRIPT_MAX_GPUS]);
/* As 603 for ROCm 6.3. */
int rocm_release(void);
