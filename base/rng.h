/* rng.h: seeded random numbers (SplitMix64), the same on every machine. Not for secrets. */
#pragma once
#include <stdint.h>

typedef struct Rng {
    uint64_t state; /* the seed, at first */
} Rng;

static inline uint64_t rng_next(Rng *rng) {
    uint64_t z = rng->state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

/* In [0, bound). */
static inline uint64_t rng_below(Rng *rng, uint64_t bound) {
    return (uint64_t)((unsigned __int128)rng_next(rng) * bound >> 64);
}

/* In [0, 1). */
static inline double rng_unit(Rng *rng) {
    return (double)(rng_next(rng) >> 11) * 0x1p-53;
}
