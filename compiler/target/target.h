/* target.h: the table of targets: every limit and feature that the compiler and the pruner use. */
#pragma once
#include "base/diag.h"

typedef enum TargetFamily { FAMILY_CPU, FAMILY_NVIDIA, FAMILY_AMD } TargetFamily;

enum {
    FEATURE_FMA = 1 << 0,        /* fused multiply-add */
    FEATURE_F16C = 1 << 1,       /* converts between f16 and f32 */
    FEATURE_SCALE = 1 << 2,      /* multiplies by a power of two, as vscalef does */
    FEATURE_ASYNC_COPY = 1 << 3, /* from global to shared memory, past the registers */
    FEATURE_WIDE_MMA = 1 << 4,   /* mma.sync of depth 16 for f16 and bf16, and 32 for bytes */
    FEATURE_TF32_MMA = 1 << 5,   /* matrix instructions for tf32 */
    FEATURE_F8_MMA = 1 << 6,     /* and for f8e4m3 and f8e5m2, as the OCP defines them */
    FEATURE_VNNI = 1 << 10,     /* adds products of bytes, or of 16-bit integers, to 32-bit lanes */
    FEATURE_BF16_DOT = 1 << 11, /* and of bf16 pairs to f32 lanes */
    FEATURE_CLUSTERS = 1 << 12, /* thread-block clusters */
    FEATURE_WGMMA = 1 << 13,    /* and TMA; code that uses them runs on this capability alone */
};

/* The most that one launch may have. 0 is a limit that only the driver knows. */
typedef struct LaunchLimits {
    int64_t block_threads[3], flat_block_threads;
    int64_t grid_threads[3], flat_grid_threads;
    int64_t grid_blocks[3];
} LaunchLimits;

/* How a GPU's shared memory serves a warp: a line at a time, of banks of 4 bytes. */
typedef struct Banks {
    int line_bytes;
    /* The lanes whose 16-byte reads are served together differ by an XOR of some of these. Other
     * accesses go by runs of neighbouring lanes. */
    uint8_t wide_read_lanes[4];
} Banks;

typedef enum AmdGeneration {
    AMD_GCN5,
    AMD_CDNA2,
    AMD_CDNA3,
    AMD_CDNA4,
    AMD_RDNA1,
    AMD_RDNA2,
    AMD_RDNA3,
    AMD_RDNA4,
    AMD_GFX125,
} AmdGeneration;

/* What code asks of a mode that a target ID can name. A processor may have no such mode. */
typedef enum AmdMode { MODE_ABSENT, MODE_ANY, MODE_OFF, MODE_ON } AmdMode;
typedef enum AmdModeId { MODE_SRAMECC, MODE_XNACK, MODE_COUNT } AmdModeId;

typedef struct AmdFacts {
    AmdGeneration generation;
    const char *members; /* of a generic family: its processors, each between spaces */
    const char *base;    /* of an overlay: the row that it changes */
    int wave_sizes;      /* those that it can have, added up */
    AmdMode modes[MODE_COUNT];
    int code_object_version;
} AmdFacts;

/* A row, or a copy of one that has been narrowed: see narrow.h. */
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
    LaunchLimits launch;
    Banks banks;
    AmdFacts amd;

    /* Only a copy has these. */
    const char *row;           /* the name that target_select() takes to begin it anew */
    const char *export_symbol; /* for the kernel, in place of its name */
    const char *contract_set_key;
    int64_t contract_feature_bits;
} Target;

/* "host" is the best row that this machine can run. -ENOENT, listing the rows, for other names. */
int target_find(const char *name, Diag *diag, const Target **ret_target);
const Target *target_host(void);
/* CPUs come first, and each family goes from its oldest row to its newest. NULL past the last. */
const Target *target_at(int index);
/* Whether this machine's CPU runs its code. */
bool target_runs_here(const Target *target);
