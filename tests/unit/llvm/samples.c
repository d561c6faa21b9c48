#include "tests/unit/llvm/samples.h"

#include <math.h>

#include "base/memory.h"

static const double float_edges[] = {
    0,
    0.5,
    1,
    1.5,
    2,
    2.5,
    3,
    0.1,
    M_PI_2,
    M_PI,
    1e30,
    INFINITY,
    NAN,
    /* Where conversions to integers saturate. */
    127.5,
    128,
    255.5,
    256,
    32768,
    65536,
    0x1p31 - 128,
    0x1p31 - 1,
    0x1p31,
    0x1p32 - 1,
    0x1p32,
    0x1p63,
    0x1p64,
    /* The least and the greatest of each type, and the last odd integers. */
    0x1p-25,
    0x1p-24,
    0x1p-14,
    65504,
    65520,
    0x1p-133,
    0x1.fep127,
    0x1p-149,
    0x1p-126,
    0x1.fffffep127,
    0x1p-1074,
    0x1p-1022,
    0x1.fffffffffffffp1023,
    0x1p24 - 1,
    0x1p53 - 1,
    /* Where exp overflows and vanishes. */
    88.7,
    88.8,
    103,
    104.5,
    709.7,
    709.8,
    745,
    746.5,
};

static const uint64_t integer_edges[] = {
    0,         1,          2,          3,
    7,         8,          16,         31,
    32,        33,         63,         64,
    127,       128,        255,        32767,
    32768,     65519,      65520,      (1u << 24) + 1,
    INT32_MAX, 1u << 31,   UINT32_MAX, (1ull << 53) + 1,
    INT64_MAX, 1ull << 63,
};

int sample_edges(ElemType type, Scalar edges[MAX_EDGES]) {
    int n = 0;
    if (elem_is_float(type)) {
        for (size_t i = 0; i < COUNT_OF(float_edges); i++) {
            edges[n++] = scalar_convert((Scalar){.f = float_edges[i]}, ELEM_F64, type);
            edges[n++] = scalar_convert((Scalar){.f = -float_edges[i]}, ELEM_F64, type);
        }
        return n;
    }
    for (size_t i = 0; i < COUNT_OF(integer_edges); i++) {
        edges[n++] = scalar_convert((Scalar){.u = integer_edges[i]}, ELEM_U64, type);
        edges[n++] = scalar_convert((Scalar){.u = -integer_edges[i]}, ELEM_U64, type);
    }
    return n;
}

/* A value that a second rounding would take the wrong way. */
static Scalar near_tie(Rng *rng, ElemType type) {
    static const ElemType narrow[] = {ELEM_F16, ELEM_BF16, ELEM_F32};
    int precision = elem_info[narrow[rng_below(rng, COUNT_OF(narrow))]].precision_bits;
    uint64_t tie = rng_next(rng) >> (63 - precision) | (uint64_t)1 << precision | 1;
    int64_t nudge = (int64_t)rng_below(rng, 3) - 1;
    bool negative = rng_below(rng, 2);
    if (!elem_is_float(type)) {
        uint64_t value = (tie << rng_below(rng, 64 - precision)) + nudge;
        return scalar_convert((Scalar){.u = negative ? -value : value}, ELEM_U64, type);
    }
    double value = ldexp(negative ? -(double)tie : (double)tie, (int)rng_below(rng, 48) - 40);
    uint64_t bits = 0;
    scalar_store(&bits, 0, type, scalar_convert((Scalar){.f = value}, ELEM_F64, type));
    bits += nudge;
    return scalar_load(&bits, 0, type);
}

Scalar sample_random(Rng *rng, ElemType type) {
    uint64_t bits = rng_next(rng);
    if (type == ELEM_BOOL)
        return (Scalar){.u = bits & 1};
    switch (rng_below(rng, 3)) {
    case 0:
        return scalar_load(&bits, 0, type);
    case 1:
        return scalar_convert((Scalar){.f = 200 * rng_unit(rng) - 100}, ELEM_F64, type);
    default:
        return near_tie(rng, type);
    }
}

double ulps_between(ElemType type, double got, long double exact) {
    if (isnan(got) || isnan(exact))
        return isnan(got) && isnan(exact) ? 0 : INFINITY;
    if (!signbit(got) != !signbit(exact))
        return INFINITY;
    if (exact == 0 || isinf(exact))
        return got == exact ? 0 : INFINITY;

    /* Past the greatest float everything is as one value, a step further on. */
    int bias = ilogb(elem_greatest(type));
    long double beyond = ldexpl(1, bias + 1);
    long double a = fminl(fabs(got), beyond), b = fminl(fabsl(exact), beyond);
    int exponent = (int)fmin(fmax(ilogbl(b), elem_least_exponent(type)), bias);
    return (double)ldexpl(fabsl(a - b), elem_info[type].precision_bits - 1 - exponent);
}
