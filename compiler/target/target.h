/* target.h: the table of targets: every limit and feature that the compiler and the pruner use. */
#pragma once
#include "base/diag.h"

typedef enum TargetFamily { FAMILY_CPU, FAMILY_NVIDIA } TargetFamily;

enum {
    FEATURE_FMA = 1 << 0,        /* fused multiply-add */
    FEATURE_F16C = 1 << 1,       /* converts between f16 and f32 */
    FEATURE_SCALE = 1 << 2,      /* multiplies by a power of two, as vscalef does */
    FEATURE_ASYNC_COPY = 1 << 3, /* from global to shared memory, past the registers */
    FEATURE_WIDE_MMA = 1 << 4,   /* mma.sync of depth 16 for f16 and bf16, and 32 for bytes */
};

typedef struct Target {
    const char *name;
    TargetFamily family;
    const char *triple, *processor, *llvm_features; /* as LLVM has them */
    unsigned features;
    int warp_lanes; /* ctx.lanes */

    /* A CPU's. */
    const char *const *needs; /* NULL-terminated, as __builtin_cpu_supports has them */
    int vector_bits, vector_registers;
    int64_t max_scratch_bytes; /* for the tiles of one block */

    /* A GPU's. */
    int capability;     /* 86 for sm_86; later devices run its code too */
    int driver_version; /* the oldest that reads its code, as cuDriverGetVersion() has it */
    int thread_registers, block_registers;
    int64_t static_shared_bytes, dynamic_shared_bytes; /* for one block */
} Target;

/* "host" is the best row that this machine can run. -ENOENT, listing the rows, for other names. */
int target_find(const char *name, Diag *diag, const Target **ret_target);
const Target *target_host(void);
/* CPUs come first, and each family goes from its oldest row to its newest. NULL past the last. */
const Target *target_at(int index);
/* Whether this machine's CPU runs its code. */
bool target_runs_here(const Target *target);
