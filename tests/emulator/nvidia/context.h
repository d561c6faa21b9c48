/* context.h: what all of the stand-in CUDA driver knows. */
#pragma once
#include "tests/emulator/driver/context.h"
#include "tests/emulator/nvidia/driver_api.h"
#include "tests/emulator/nvidia/gpus.h"

enum { MAX_BLOCK_THREADS = 1024, MAX_BLOCK_Z = 64, MAX_GRID_YZ = 65535, SM_REGISTERS = 65536 };

static inline int max_block_shared_bytes(const Chip *chip) {
    return (chip->shared_kib_per_sm - chip->reserved_kib_per_block) << 10;
}
