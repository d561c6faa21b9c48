/* gpus.h: the NVIDIA GPUs and the driver that the environment describes, for both stand-ins. */
#pragma once
#include "tests/emulator/machine/script.h"

enum { PCI_VENDOR_NVIDIA = 0x10de, PCI_SUBSYSTEM = 0x145f, CLOCK_MHZ = 1410, MEMORY_MHZ = 1215 };

/* The limits of a compute capability, and the PCI id of a card that has it. */
typedef struct Chip {
    int sm;
    int pci_device, bus_bits;
    int threads_per_sm, blocks_per_sm;
    int shared_kib_per_sm, reserved_kib_per_block;
} Chip;

typedef struct Gpu {
    const Chip *chip;
    char name[128];
    int multiprocessors, pci_bus;
    uint64_t memory_bytes;
    bool is_mig;
    uint8_t card_uuid[16], uuid[16]; /* they differ only for a MIG slice */
} Gpu;

/* Every GPU of the machine, whatever CUDA_VISIBLE_DEVICES says. Gives their count. */
int gpus_find(Gpu ret_gpus[SCRIPT_MAX_GPUS]);

typedef struct UuidText {
    char text[41];
} UuidText;

/* "GPU-…" for the card, or "MIG-…" for a slice of it. */
UuidText gpu_uuid_text(const Gpu *gpu, bool of_slice);

/* As cuDriverGetVersion gives it. */
int driver_version(void);
/* The newest PTX that it takes, as 78 for 7.8. */
int driver_ptx_version(void);
/* Such as 580. */
int driver_branch(void);
