#include "compiler/target/target.h"

#include <errno.h>
#include <strings.h>

/* A row is a level of the x86-64 psABI, and perhaps some instructions for dots. */
#define X86_ROW(level, suffix, more, more_features, ...)         \
    {.name = "x86-64-" #level suffix,                            \
     .family = FAMILY_CPU,                                       \
     .triple = "x86_64-unknown-linux-gnu",                       \
     .processor = "x86-64-" #level,                              \
     .llvm_features = (more),                                    \
     .features = FEATURES_##level | (more_features),             \
     .warp_lanes = 32,                                           \
     .needs = (const char *const[]){NEEDS_##level, __VA_ARGS__}, \
     .vector_bits = BITS_##level,                                \
     .vector_registers = BITS_##level == 512 ? 32 : 16,          \
     .max_scratch_bytes = 1 << 30}

/* Each row has the lowest PTX version that has what we use, so that the oldest drivers read it. */
#define NVIDIA_ROW(sm, ptx, driver, shared_kib, more_features)                       \
    {                                                                                \
        .name = "sm_" #sm, .family = FAMILY_NVIDIA, .triple = "nvptx64-nvidia-cuda", \
        .processor = "sm_" #sm, .llvm_features = "+ptx" #ptx,                        \
        .features = FEATURE_FMA | FEATURE_F16C | (more_features), .warp_lanes = 32,  \
        .capability = (sm), .driver_version = (driver), .thread_registers = 255,     \
        .block_registers = 64 << 10, .static_shared_bytes = 48 << 10,                \
        .dynamic_shared_bytes = (shared_kib) << 10, .banks = {                       \
            128,                                                                     \
            {1, 2, 4}                                                                \
        }                                                                            \
    }

/* A dispatch counts threads in 32 bits on each axis. `unit_kib` is the thousands of registers in
 * what a block runs on: a compute unit, or on RDNA a pair of them. */
#define AMD_ROW(row_name, chip, kind, waves, vgprs, unit_kib, lds_kib, more_features, ...) \
    {.name = row_name,                                                                     \
     .family = FAMILY_AMD,                                                                 \
     .triple = "amdgcn-amd-amdhsa",                                                        \
     .processor = chip,                                                                    \
     .features = FEATURE_FMA | FEATURE_F16C | (more_features),                             \
     .warp_lanes = (waves) & 32 ? 32 : 64,                                                 \
     .thread_registers = (vgprs),                                                          \
     .block_registers = (unit_kib) << 10,                                                  \
     .static_shared_bytes = 48 << 10,                                                      \
     .dynamic_shared_bytes = (lds_kib) << 10,                                              \
     .launch = {{1024, 1024, 1024},                                                        \
                1024,                                                                      \
                {UINT32_MAX, UINT32_MAX, UINT32_MAX},                                      \
                INT64_MAX,                                                                 \
                {INT32_MAX, UINT16_MAX, UINT16_MAX}},                                      \
     .amd.generation = (kind),                                                             \
     .amd.wave_sizes = (waves),                                                            \
     .amd.code_object_version = 6,                                                         \
     __VA_ARGS__}
#define BANKS_32 .banks = {128, {1, 2, 4 ^ 16}}
#define BANKS_64 .banks = {256, {1, 2, 4 ^ 8, 4 ^ 16}}
#define BOTH_MODES .amd.modes = {MODE_ANY, MODE_ANY}
#define CDNA_ROW(chip, kind, lds_kib, features, ...)                                            \
    AMD_ROW(chip, chip, kind, 64, 512, 128, lds_kib, features, .llvm_features = "", BOTH_MODES, \
            __VA_ARGS__)
#define RADEON_ROW(chip, kind, waves, unit_kib, features, ...)                                   \
    AMD_ROW(chip, chip, kind, waves, 256, unit_kib, 64, features, .llvm_features = "", BANKS_32, \
            __VA_ARGS__)
#define GFX1250_ROW(row_name, features, ...)                                                     \
    AMD_ROW(row_name, "gfx1250", AMD_GFX125, 32, 1024, 128, 320, features, BANKS_64, BOTH_MODES, \
            __VA_ARGS__)

enum {
    SINCE_AMPERE = FEATURE_ASYNC_COPY | FEATURE_WIDE_MMA | FEATURE_TF32_MMA,
    SINCE_HOPPER = SINCE_AMPERE | FEATURE_CLUSTERS
};

#define NEEDS_v2 "sse4.2", "popcnt"
#define NEEDS_v3 "avx2", "fma", "bmi", "bmi2"
#define NEEDS_v4 "avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512cd"

enum { BITS_v2 = 128, BITS_v3 = 256, BITS_v4 = 512 };
enum {
    FEATURES_v2 = 0,
    FEATURES_v3 = FEATURE_FMA | FEATURE_F16C,
    FEATURES_v4 = FEATURES_v3 | FEATURE_SCALE,
};

static const Target targets[] = {
    X86_ROW(v2, "", "", 0, NULL),
    X86_ROW(v3, "", "", 0, NULL),
    X86_ROW(v3, "-vnni", "+avxvnni", FEATURE_VNNI, "avxvnni", NULL),
    X86_ROW(v4, "", "", 0, NULL),
    X86_ROW(v4, "-vnni", "+avx512vnni", FEATURE_VNNI, "avx512vnni", NULL),
    X86_ROW(v4, "-bf16", "+avx512vnni,+avx512bf16", FEATURE_VNNI | FEATURE_BF16_DOT, "avx512vnni",
            "avx512bf16", NULL),
    NVIDIA_ROW(75, 65, 10020, 64, 0),
    NVIDIA_ROW(80, 70, 11000, 163, SINCE_AMPERE),
    NVIDIA_ROW(86, 71, 11010, 99, SINCE_AMPERE),
    NVIDIA_ROW(89, 84, 12040, 99, SINCE_AMPERE | FEATURE_F8_MMA),
    NVIDIA_ROW(90, 80, 12000, 227, SINCE_HOPPER | FEATURE_WGMMA),
    NVIDIA_ROW(100, 86, 12070, 227, SINCE_HOPPER | FEATURE_F8_MMA),
    NVIDIA_ROW(120, 87, 12080, 99, SINCE_HOPPER | FEATURE_F8_MMA),
    RADEON_ROW("gfx9-generic", AMD_GCN5, 64, 64, 0, .amd.modes[MODE_XNACK] = MODE_ANY,
               .amd.members = " gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c "),
    CDNA_ROW("gfx90a", AMD_CDNA2, 64, 0, BANKS_32),
    CDNA_ROW("gfx9-4-generic", AMD_CDNA3, 64, 0, BANKS_32, .amd.members = " gfx942 gfx950 "),
    CDNA_ROW("gfx942", AMD_CDNA3, 64, FEATURE_TF32_MMA, BANKS_32),
    CDNA_ROW("gfx950", AMD_CDNA4, 160, FEATURE_F8_MMA, BANKS_64),
    RADEON_ROW("gfx10-1-generic", AMD_RDNA1, 32, 128, 0, .amd.modes[MODE_XNACK] = MODE_ANY,
               .amd.members = " gfx1010 gfx1011 gfx1012 gfx1013 "),
    RADEON_ROW("gfx10-3-generic", AMD_RDNA2, 32, 128, 0,
               .amd.members = " gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 "),
    RADEON_ROW("gfx11-generic", AMD_RDNA3, 32 + 64, 128, 0,
               .amd.members = " gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 "),
    RADEON_ROW("gfx1100", AMD_RDNA3, 32 + 64, 192, 0),
    RADEON_ROW("gfx12-generic", AMD_RDNA4, 32 + 64, 192, FEATURE_F8_MMA,
               .amd.members = " gfx1200 gfx1201 "),
    RADEON_ROW("gfx1201", AMD_RDNA4, 32 + 64, 192, FEATURE_F8_MMA),
    /* The first stepping gets some LDS instructions with two addresses wrong. */
    GFX1250_ROW("gfx1250-a0", FEATURE_F8_MMA, .llvm_features = "-load-store-opt",
                .amd.base = "gfx1250"),
    GFX1250_ROW("gfx1250", FEATURE_F8_MMA, .llvm_features = ""),
};

const Target *target_at(int index) {
    return index >= 0 && (size_t)index < COUNT_OF(targets) ? &targets[index] : NULL;
}

/* The built-in takes only a literal. It also checks that the system saves the registers. */
static bool host_has(const char *feature) {
#define HAS(name) (streq(feature, name) && __builtin_cpu_supports(name))
    return HAS("sse4.2") || HAS("popcnt") || HAS("avx2") || HAS("fma") || HAS("bmi") ||
           HAS("bmi2") || HAS("avx512f") || HAS("avx512vl") || HAS("avx512bw") || HAS("avx512dq") ||
           HAS("avx512cd") || HAS("avxvnni") || HAS("avx512vnni") || HAS("avx512bf16");
#undef HAS
}

bool target_runs_here(const Target *target) {
    if (target->family != FAMILY_CPU)
        return false;
    for (const char *const *feature = target->needs; *feature; feature++)
        if (!host_has(*feature))
            return false;
    return true;
}

const Target *target_host(void) {
    const Target *best = &targets[0];
    for (size_t i = 1; i < COUNT_OF(targets); i++)
        if (target_runs_here(&targets[i]))
            best = &targets[i];
    return best;
}

int target_find(const char *name, Diag *diag, const Target **ret_target) {
    if (strcasecmp(name, "host") == 0) {
        *ret_target = target_host();
        return 0;
    }
    CLEANUP(text_done) Text names = {0};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        if (strcasecmp(name, targets[i].name) == 0) {
            *ret_target = &targets[i];
            return 0;
        }
        text_printf(&names, ", %s", targets[i].name);
    }
    return diag_fail(diag, -ENOENT, "there is no target \"%.100s\"; the targets are: host%s", name,
                     text_string(&names));
}
