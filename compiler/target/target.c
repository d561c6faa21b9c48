#include "compiler/target/target.h"

#include <errno.h>
#include <strings.h>

#define X86_ROW(row_name, ...)             \
    {.name = row_name,                     \
     .family = FAMILY_CPU,                 \
     .triple = "x86_64-unknown-linux-gnu", \
     .processor = row_name,                \
     .llvm_features = "",                  \
     .warp_lanes = 32,                     \
     .max_scratch_bytes = 1 << 30,         \
     __VA_ARGS__}

/* Each row has the lowest PTX version that has what we use, so that the oldest drivers read it. */
#define NVIDIA_ROW(sm, ptx, driver, shared_kib, more_features) \
    {.name = "sm_" #sm,                                        \
     .family = FAMILY_NVIDIA,                                  \
     .triple = "nvptx64-nvidia-cuda",                          \
     .processor = "sm_" #sm,                                   \
     .llvm_features = "+ptx" #ptx,                             \
     .features = FEATURE_FMA | FEATURE_F16C | (more_features), \
     .warp_lanes = 32,                                         \
     .capability = (sm),                                       \
     .driver_version = (driver),                               \
     .thread_registers = 255,                                  \
     .block_registers = 64 << 10,                              \
     .static_shared_bytes = 48 << 10,                          \
     .dynamic_shared_bytes = (shared_kib) << 10}

enum { SINCE_AMPERE = FEATURE_ASYNC_COPY | FEATURE_WIDE_MMA };

static const char *const v2_needs[] = {"sse4.2", "popcnt", NULL};
static const char *const v3_needs[] = {"avx2", "fma", "bmi", "bmi2", NULL};
static const char *const v4_needs[] = {"avx512f",  "avx512vl", "avx512bw",
                                       "avx512dq", "avx512cd", NULL};

static const Target targets[] = {
    X86_ROW("x86-64-v2", .needs = v2_needs, .vector_bits = 128, .vector_registers = 16),
    X86_ROW("x86-64-v3", .needs = v3_needs, .features = FEATURE_FMA | FEATURE_F16C,
            .vector_bits = 256, .vector_registers = 16),
    X86_ROW("x86-64-v4", .needs = v4_needs, .features = FEATURE_FMA | FEATURE_F16C | FEATURE_SCALE,
            .vector_bits = 512, .vector_registers = 32),
    NVIDIA_ROW(75, 65, 10020, 64, 0),
    NVIDIA_ROW(80, 70, 11000, 163, SINCE_AMPERE),
    NVIDIA_ROW(86, 71, 11010, 99, SINCE_AMPERE),
    NVIDIA_ROW(89, 78, 11080, 99, SINCE_AMPERE),
    NVIDIA_ROW(90, 78, 11080, 227, SINCE_AMPERE),
    NVIDIA_ROW(100, 86, 12070, 227, SINCE_AMPERE),
    NVIDIA_ROW(120, 87, 12080, 99, SINCE_AMPERE),
};

const Target *target_at(int index) {
    return index >= 0 && (size_t)index < COUNT_OF(targets) ? &targets[index] : NULL;
}

/* The built-in takes only a literal. It also checks that the system saves the registers. */
static bool host_has(const char *feature) {
#define HAS(name) (streq(feature, name) && __builtin_cpu_supports(name))
    return HAS("sse4.2") || HAS("popcnt") || HAS("avx2") || HAS("fma") || HAS("bmi") ||
           HAS("bmi2") || HAS("avx512f") || HAS("avx512vl") || HAS("avx512bw") || HAS("avx512dq") ||
           HAS("avx512cd");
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
