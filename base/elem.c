#include "base/elem.h"

#include <math.h>
#include <string.h>

#define AS_INFO(id, ...) [ELEM_##id] = {__VA_ARGS__},
const ElemInfo elem_info[ELEM_COUNT] = {ELEM_TYPES(AS_INFO)};

#define AS_NAME(id, word) [ROUNDING_##id] = (word),
const char *const rounding_names[ROUNDING_COUNT] = {ROUNDINGS(AS_NAME)};

enum { TF32_SPARE_BITS = 13 };

bool elem_from_name(const char *name, ElemType *ret_type) {
    for (ElemType type = 0; type < ELEM_COUNT; type++) {
        if (strcmp(name, elem_name(type)) == 0) {
            *ret_type = type;
            return true;
        }
    }
    return false;
}

static float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float f16_to_float(uint16_t bits) {
    uint32_t sign = (uint32_t)(bits & 0x8000) << 16, rest = bits & 0x7fff;
    if (rest < 0x400)
        return (sign ? -0x1p-24f : 0x1p-24f) * (float)rest;
    uint32_t rebias = rest >= 0x7c00 ? 255 - 31 : 127 - 15;
    return float_from_bits(sign | ((rest << 13) + (rebias << 23)));
}

float bf16_to_float(uint16_t bits) {
    return float_from_bits((uint32_t)bits << 16);
}

/* The bits, less the sign, of what a narrow float overflows to. */
static uint32_t overflow_bits(ElemType type) {
    const ElemInfo *info = &elem_info[type];
    return type == ELEM_F8E4M3 ? 0x7f
                               : ((1u << info->exponent_bits) - 1) << (info->precision_bits - 1);
}

/* Rounds to a narrow float, and gives its sign, exponent and fraction side by side. */
static inline uint32_t narrow(double value, ElemType type) {
    int fraction_bits = elem_info[type].precision_bits - 1;
    uint64_t bits = (Scalar){.f = value}.u;
    uint32_t sign = (uint32_t)(bits >> 63) << (elem_info[type].exponent_bits + fraction_bits);
    uint32_t overflow = overflow_bits(type);
    if (isnan(value))
        return sign | overflow | 1 << (fraction_bits - 1);

    int exponent = (int)(bits >> 52 & 0x7ff) - 1022 - elem_least_exponent(type);
    int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53)
        return sign;
    uint64_t significand = (bits & ((1ull << 52) - 1)) | 1ull << 52;
    uint64_t odd = significand >> dropped & 1;
    uint64_t kept = (significand + (1ull << (dropped - 1)) - 1 + odd) >> dropped;
    /* The leading bit of `kept` adds the last 1 to the exponent, and a carry adds another. */
    uint64_t magnitude = kept + (exponent < 1 ? 0 : (uint64_t)(exponent - 1) << fraction_bits);
    return sign | (magnitude < overflow ? magnitude : overflow);
}

uint16_t f16_from_double(double value) {
    return narrow(value, ELEM_F16);
}

uint16_t bf16_from_double(double value) {
    return narrow(value, ELEM_BF16);
}

/* A float as it lies in memory, and back. */
static uint64_t encode(double value, ElemType type) {
    float single = (float)value;
    uint32_t bits;
    switch (type) {
    case ELEM_F64:
        return (Scalar){.f = value}.u;
    case ELEM_F32:
        memcpy(&bits, &single, sizeof bits);
        return bits;
    case ELEM_TF32:
        return narrow(value, type) << TF32_SPARE_BITS;
    default:
        return narrow(value, type);
    }
}

static double decode(uint64_t bits, ElemType type) {
    switch (type) {
    case ELEM_F64:
        return (Scalar){.u = bits}.f;
    case ELEM_F32:
        return float_from_bits(bits);
    case ELEM_TF32:
        return float_from_bits(bits >> TF32_SPARE_BITS << TF32_SPARE_BITS);
    case ELEM_F16:
        return f16_to_float(bits);
    case ELEM_BF16:
        return bf16_to_float(bits);
    case ELEM_F8E5M2:
        return f16_to_float(bits << 8);
    default: /* An f16 with the same exponent and fraction fields is 2^8 times smaller. */
        return (bits & 0x7f) == 0x7f
                   ? f16_to_float(bits << 8)
                   : 0x1p8 * f16_to_float((bits & 0x80) << 8 | (bits & 0x7f) << 7);
    }
}

double elem_greatest(ElemType type) {
    if (type == ELEM_F8E4M3)
        return 448;
    return ldexp(2 - ldexp(2, -elem_info[type].precision_bits), 1 - elem_least_exponent(type));
}

Scalar scalar_lowest(ElemType type) {
    return (Scalar){.u = elem_is_signed(type) ? ~scalar_highest(type).u : 0};
}

Scalar scalar_highest(ElemType type) {
    if (type == ELEM_BOOL)
        return (Scalar){.u = 1};
    return (Scalar){.u = UINT64_MAX >> (64 - 8 * elem_bytes(type) + elem_is_signed(type))};
}

static Scalar wrap(uint64_t bits, ElemType type) {
    if (type == ELEM_BOOL)
        return (Scalar){.u = bits != 0};
    int spare = 64 - 8 * elem_bytes(type);
    if (elem_is_signed(type))
        return (Scalar){.i = (int64_t)(bits << spare) >> spare};
    return (Scalar){.u = bits << spare >> spare};
}

static double round_float(double value, ElemType type) {
    if (elem_is_narrow_float(type))
        return decode(encode(value, type), type);
    return type == ELEM_F32 ? (float)value : value;
}

static double integer_to_float(Scalar value, ElemType from, ElemType to) {
    bool negative = elem_is_signed(from) && value.i < 0;
    uint64_t magnitude = negative ? -value.u : value.u;
    /* Bits that a double would round away are folded into one, so the value is rounded once. */
    if (to != ELEM_F64 && magnitude >> 53 && magnitude & 0x7ff)
        magnitude = (magnitude & ~0x7ffull) | 0x800;
    return round_float(negative ? -(double)magnitude : (double)magnitude, to);
}

static Scalar float_to_integer(double value, ElemType to) {
    Scalar lowest = scalar_lowest(to), highest = scalar_highest(to);
    if (isnan(value))
        return (Scalar){0};
    if (value <= (double)lowest.i)
        return lowest;
    if (value >= (double)highest.u)
        return highest;
    return elem_is_signed(to) ? (Scalar){.i = (int64_t)value} : (Scalar){.u = (uint64_t)value};
}

Scalar scalar_convert(Scalar value, ElemType from, ElemType to) {
    if (elem_is_float(to))
        return (Scalar){.f = elem_is_float(from) ? round_float(value.f, to)
                                                 : integer_to_float(value, from, to)};
    if (!elem_is_float(from))
        return wrap(value.u, to);
    return to == ELEM_BOOL ? (Scalar){.u = value.f != 0} : float_to_integer(value.f, to);
}

static long double round_to_whole(long double x, Rounding rounding) {
    switch (rounding) {
    case ROUNDING_FLOOR:
        return floorl(x);
    case ROUNDING_CEIL:
        return ceill(x);
    case ROUNDING_TRUNC:
        return truncl(x);
    case ROUNDING_AWAY:
        return roundl(x);
    case ROUNDING_ODD:
        return x == floorl(x) ? x : 2 * floorl(x / 2) + 1;
    default:
        return nearbyintl(x);
    }
}

/* A long double holds every value of every type. */
Scalar scalar_round(Scalar value, ElemType from, ElemType to, Rounding rounding, bool saturate) {
    long double x = elem_is_float(from)    ? value.f
                    : elem_is_signed(from) ? (long double)value.i
                                           : (long double)value.u;
    if (isfinite(x) && x != 0) {
        int exponent = ilogbl(x) > elem_least_exponent(to) ? ilogbl(x) : elem_least_exponent(to);
        long double ulp = ldexpl(1, exponent + 1 - elem_info[to].precision_bits);
        x = round_to_whole(x / ulp, rounding) * ulp;
        saturate |= rounding == ROUNDING_TRUNC || rounding == ROUNDING_ODD ||
                    rounding == (x > 0 ? ROUNDING_FLOOR : ROUNDING_CEIL);
    }
    if (fabsl(x) > elem_greatest(to))
        x = copysignl(saturate ? elem_greatest(to) : INFINITY, x);
    return (Scalar){.f = round_float((double)x, to)};
}

/* Copies of a constant size compile to one move. The host is little-endian. */
static void copy_element(void *to, const void *from, int bytes) {
    if (bytes == 4)
        memcpy(to, from, 4);
    else if (bytes == 8)
        memcpy(to, from, 8);
    else if (bytes == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, 1);
}

Scalar scalar_load(const void *array, int64_t index, ElemType type) {
    Scalar raw = {0};
    copy_element(&raw, (const char *)array + index * elem_bytes(type), elem_bytes(type));
    return elem_is_float(type) ? (Scalar){.f = decode(raw.u, type)} : wrap(raw.u, type);
}

void scalar_store(void *array, int64_t index, ElemType type, Scalar value) {
    if (elem_is_float(type))
        value.u = encode(value.f, type);
    copy_element((char *)array + index * elem_bytes(type), &value, elem_bytes(type));
}
