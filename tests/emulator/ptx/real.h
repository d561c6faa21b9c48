/* real.h: the floats of PTX as doubles, which hold every one of them exactly. */
#pragma once
#include <math.h>
#include <string.h>

#include "base/elem.h"
#include "tests/emulator/ptx/opcode.h"

/* The type of each value in a packed float, or else the type itself. */
static inline Type real_scalar_type(Type type) {
    return type == TYPE_f16x2    ? TYPE_f16
           : type == TYPE_bf16x2 ? TYPE_bf16
           : type == TYPE_f32x2  ? TYPE_f32
           : type == TYPE_e4m3x2 ? TYPE_e4m3
           : type == TYPE_e5m2x2 ? TYPE_e5m2
                                 : type;
}

static inline float single_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* NaN becomes the one that the hardware makes. */
static inline uint32_t single_to_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? INT32_MAX : bits;
}

/* As f16_to_float(), in a form that vectorises. */
static inline float half_value(uint16_t bits) {
    uint32_t shifted = (uint32_t)(bits & 0x8000) << 16 | (bits & 0x7fff) << 13;
    return single_from_bits(shifted | ((bits & 0x7c00) == 0x7c00 ? 0x7f800000 : 0)) * 0x1p112f;
}

/* It has no infinity, and one NaN of each sign. */
static inline float e4m3_value(uint8_t bits) {
    return (bits & 0x7f) == 0x7f ? NAN : half_value((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256;
}

/* A tf32 is an f32 whose low 13 bits are ignored. */
enum { TF32_UNIT = 1 << 13 };

/* To nearest, with ties away from zero or to even. */
static inline uint32_t tf32_round(uint32_t bits, bool ties_away) {
    uint32_t half = TF32_UNIT / 2 - (!ties_away && !(bits & TF32_UNIT));
    return (isnan(single_from_bits(bits)) ? INT32_MAX : bits + half) & -TF32_UNIT;
}

static inline double real_from_bits(uint64_t bits, Type type) {
    return type == TYPE_f32    ? single_from_bits(bits)
           : type == TYPE_f64  ? (Scalar){.u = bits}.f
           : type == TYPE_f16  ? half_value(bits)
           : type == TYPE_tf32 ? single_from_bits(bits & -TF32_UNIT)
           : type == TYPE_e4m3 ? e4m3_value(bits)
           : type == TYPE_e5m2 ? half_value(bits << 8)
                               : bf16_to_float(bits);
}

/* Rounds to nearest, but for f32, which follows the host's rounding mode. */
static inline uint64_t real_to_bits(double value, Type type) {
    return type == TYPE_f32   ? single_to_bits((float)value)
           : type == TYPE_f64 ? (Scalar){.f = value}.u
           : isnan(value)     ? INT16_MAX
           : type == TYPE_f16 ? f16_from_double(value)
                              : bf16_from_double(value);
}

/* Turns a subnormal into a zero of its sign, as .ftz does. */
static inline uint64_t real_flush(uint64_t bits, Type type) {
    uint64_t exponent = real_to_bits(INFINITY, type), sign = real_to_bits(-0.0, type);
    return bits & exponent ? bits : bits & sign;
}

/* Applies .sat or .relu, if the instruction has one. */
static inline double real_clamp(const Opcode *op, double value) {
    if (has(op, M(sat)))
        return value > 0 ? fmin(value, 1) : 0;
    return has(op, M(relu)) && value < 0 ? 0 : value;
}
