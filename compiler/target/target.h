/* target.h: the table of targets: every limit and feature that the compiler and the pruner use. */
#pragma once
#include "base/diag.h"

typedef enum TargetFamily { FAMILY_CPU } TargetFamily;

enum {
    FEATURE_FMA = 1 << 0,   /* fused multiply-add */
    FEATURE_F16C = 1 << 1,  /* converts between f16 and f32 */
    FEATURE_SCALE = 1 << 2, /* multiplies by a power of two, as vscalef does */
};

typedef struct Target {
    const char *name;
    TargetFamily family;
    const char *triple, *processor; /* as LLVM has them */
    const char *const *needs;       /* NULL-terminated, as __builtin_cpu_supports has them */
    unsigned features;
    int warp_lanes; /* ctx.lanes */
    int vector_bits, vector_registers;
    int64_t max_scratch_bytes; /* for the tiles of one block */
} Target;

/* "host" is the best row that this machine can run. -ENOENT, listing the rows, for other names. */
int target_find(const char *name, Diag *diag, const Target **ret_target);
const Target *target_host(void);
/* NULL past the last row. */
const Target *target_at(int index);
bool target_runs_here(const Target *target);
