#include "base/elem.h"

#include <math.h>
#include <string.h>

#define AS_INFO(id, ...) [ELEM_##id] = {__VA_ARGS__},
const ElemInfo elem_info[ELEM_COUNT] = {ELEM_TYPES(AS_INFO)};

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

/* Rounds to a 16-bit float that has `fraction_bits` after the point. */
static uint16_t narrow(double value, int fraction_bits) {
    uint64_t bits = (Scalar){.f = value}.u;
    uint16_t sign = bits >> 48 & 0x8000, infinity = 0x7fff >> fraction_bits << fraction_bits;
    if (isnan(value))
        return sign | infinity | 1 << (fraction_bits - 1);

    int bias = (1 << (14 - fraction_bits)) - 1;
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + bias;
    int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53)
        return sign;
    uint64_t significand = (bits & ((1ull << 52) - 1)) | 1ull << 52;
    uint64_t odd = significand >> dropped & 1;
    uint64_t kept = (significand + (1ull << (dropped - 1)) - 1 + odd) >> dropped;
    /* The leading bit of `kept` adds the last 1 to the exponent, and a carry adds another. */
    uint64_t magnitude = kept + (exponent < 1 ? 0 : (uint64_t)(exponent - 1) << fraction_bits);
    return sign | (magnitude < infinity ? magnitude : infinity);
}

uint16_t f16_from_double(double value) {
    return narrow(value, 10);
}

uint16_t bf16_from_double(double value) {
    return narrow(value, 7);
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
    switch (type) {
    case ELEM_F16:
        return f16_to_float(f16_from_double(value));
    case ELEM_BF16:
        return bf16_to_float(bf16_from_double(value));
    case ELEM_F32:
        return (float)value;
    default:
        return value;
    }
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
    switch (type) {
    case ELEM_F16:
        return (Scalar){.f = f16_to_float(raw.u)};
    case ELEM_BF16:
        return (Scalar){.f = bf16_to_float(raw.u)};
    case ELEM_F32:
        return (Scalar){.f = float_from_bits(raw.u)};
    case ELEM_F64:
        return raw;
    default:
        return wrap(raw.u, type);
    }
}

void scalar_store(void *array, int64_t index, ElemType type, Scalar value) {
    if (type == ELEM_F16) {
        value.u = f16_from_double(value.f);
    } else if (type == ELEM_BF16) {
        value.u = bf16_from_double(value.f);
    } else if (type == ELEM_F32) {
        float single = (float)value.f;
        memcpy(&value, &single, sizeof single);
    }
    copy_element((char *)array + index * elem_bytes(type), &value, elem_bytes(type));
}
