/* rating.c: the figures are those of AMD's data sheets. */
#include "tuner/device/hip/gpu.h"

typedef struct Generation {
    int per_cycle[ARITHMETIC_COUNT]; /* multiply-adds of a compute unit, packed or dual-issued */
    int transfers;                   /* of its memory, in a cycle of the clock that HIP reports */
} Generation;

static const Generation generations[] = {
    [AMD_GCN5] = {{64}, 2},
    [AMD_CDNA2] = {{128, 64, 512}, 2},
    [AMD_CDNA3] = {{128, 64, 1024}, 4},
    [AMD_CDNA4] = {{128, 64, 2048}, 4},
    [AMD_RDNA1] = {{64, 4}, 16},
    [AMD_RDNA2] = {{64, 4}, 16},
    [AMD_RDNA3] = {{128, 0, 256}, 16},
    [AMD_RDNA4] = {{128, 0, 512}, 16},
};

Peak hip_rating(const Hip *hip, int device, const Target *target, int compute_units) {
    Peak peak = {0};
    if (target->amd.generation >= COUNT_OF(generations))
        return peak;
    const Generation *known = &generations[target->amd.generation];
    double gigacycles = 1e-6 * hip_attribute(hip, device, HIP_DEVICE_CLOCK_KHZ) * compute_units;
    for (int kind = 0; kind < ARITHMETIC_COUNT; kind++)
        peak.gflops[kind] = 2 * gigacycles * known->per_cycle[kind];
    /* A GPU within a CPU has the CPU's kind of memory. */
    if (!hip_attribute(hip, device, HIP_DEVICE_INTEGRATED))
        peak.gbps = 1e-6 * known->transfers *
                    hip_attribute(hip, device, HIP_DEVICE_MEMORY_CLOCK_KHZ) *
                    hip_attribute(hip, device, HIP_DEVICE_MEMORY_BUS_BITS) / 8;
    return peak;
}

/* No product that has one has less than 1 MiB of L2. */
int64_t hip_infinity_cache_bytes(const Target *target, int64_t l2_bytes) {
    static const struct {
        const char *processor;
        int64_t mib;
    } caches[] = {
        {"gfx942", 256}, {"gfx950", 256}, {"gfx1030", 128}, {"gfx1031", 96},
        {"gfx1032", 32}, {"gfx1034", 16}, {"gfx1100", 96},  {"gfx1101", 64},
        {"gfx1102", 32}, {"gfx1151", 32}, {"gfx1200", 32},  {"gfx1201", 64},
    };
    for (size_t i = 0; i < COUNT_OF(caches) && l2_bytes >= 1 << 20; i++)
        if (streq(caches[i].processor, target->processor))
            return caches[i].mib << 20;
    return 0;
}
