/* cvt, from types[1] to types[0]. A long double holds every value of every type exactly. */
#include <float.h>
#include <sys/param.h>

#include "tests/emulator/ptx/real.h"

_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds a 64-bit integer");

#define WHOLE_ROUNDINGS (M(rni) | M(rzi) | M(rmi) | M(rpi))

static bool is_float(Type type) {
    return type_info[type].class == CLASS_F;
}

static long double integer_value(uint64_t bits, Width width) {
    bits = extend(bits, width);
    return width.sign ? (long double)(int64_t)bits : (long double)bits;
}

static uint64_t saturate(long double value, Width width) {
    uint64_t highest = width.mask - width.sign;
    if (value >= (long double)highest)
        return highest;
    if (value <= -(long double)width.sign)
        return -width.sign;
    return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

/* The nearest float, or its neighbour if that is on the side that the rounding forbids. */
static uint64_t round_to_float(const Opcode *op, long double exact, double nearest, Type type) {
    uint64_t bits = real_to_bits(nearest, type);
    if (has(op, M(rz) | M(rm) | M(rp))) {
        long double size = fabs(real_from_bits(bits, type));
        bool outward = has(op, exact < 0 ? M(rm) : M(rp));
        bits += outward ? size < fabsl(exact) : -(size > fabsl(exact));
    }
    if (has(op, M(satfinite)) && isinf(real_from_bits(bits, type)))
        bits--;
    return type == TYPE_f32 && has(op, M(ftz)) ? real_flush(bits, type) : bits;
}

static double read_float(const Opcode *op, uint64_t bits) {
    Type from = op->types[1];
    bool flushes = from == TYPE_f32 && has(op, M(ftz));
    double value = real_from_bits(flushes ? real_flush(bits, from) : bits, from);
    return has(op, M(rni))   ? rint(value)
           : has(op, M(rzi)) ? trunc(value)
           : has(op, M(rmi)) ? floor(value)
           : has(op, M(rpi)) ? ceil(value)
                             : value;
}

static void integer_to_integer(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    Width to = op->width, from = type_width(op->types[1]);
    bool saturates = has(op, M(sat));
    for (int lane = 0; lane < LANES; lane++)
        out[lane] = saturates ? saturate(integer_value(in[0][lane], from), to)
                              : extend(extend(in[0][lane], from), to);
}

static void integer_to_float(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    Type to = op->types[0];
    Width from = type_width(op->types[1]);
    ElemType elem = to == TYPE_f64   ? ELEM_F64
                    : to == TYPE_f32 ? ELEM_F32
                    : to == TYPE_f16 ? ELEM_F16
                                     : ELEM_BF16;
    for (int lane = 0; lane < LANES; lane++) {
        Scalar value = {.u = extend(in[0][lane], from)};
        double nearest = scalar_convert(value, from.sign ? ELEM_I64 : ELEM_U64, elem).f;
        out[lane] = has(op, M(sat)) ? real_to_bits(real_clamp(op, nearest), to)
                                    : round_to_float(op, integer_value(value.u, from), nearest, to);
    }
}

/* NaN gives 0, unless either type has 64 bits: then the manual says that it gives the top bit. */
static void float_to_integer(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    bool wide = op->types[1] == TYPE_f64 || type_bytes(op->types[0]) == 8;
    uint64_t for_nan = wide ? extend(op->width.mask / 2 + 1, op->width) : 0;
    for (int lane = 0; lane < LANES; lane++) {
        double value = read_float(op, in[0][lane]);
        out[lane] = isnan(value) ? for_nan : saturate(value, op->width);
    }
}

/* Into a pair, the first source goes to the upper half. */
static void float_to_float(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    Type to = real_scalar_type(op->types[0]);
    for (int lane = 0; lane < LANES; lane++) {
        uint64_t packed = 0;
        for (int part = 0; part < type_info[op->types[0]].count; part++) {
            double value = real_clamp(op, read_float(op, in[part][lane]));
            packed = packed << 16 | round_to_float(op, value, value, to);
        }
        out[lane] = packed;
    }
}

/* bf16 came in steps: from f32 on sm_80, to f32 in PTX 7.1, and the rest on sm_90. */
static void require_features(Opcode *op, Type to, Type from) {
    if (to == TYPE_bf16 || from == TYPE_bf16) {
        op->sm = to == TYPE_f32 || from == TYPE_f32 ? 80 : 90;
        op->version = to == TYPE_f32 ? 71 : 70;
    }
    if (has(op, M(relu)))
        op->sm = MAX(op->sm, 80);
    if (has(op, M(satfinite)))
        op->version = 81;
}

/* A conversion that can lose something must say how it rounds. */
static bool prepare(Opcode *op) {
    Type to = real_scalar_type(op->types[0]), from = op->types[1];
    require_features(op, to, from);
    if (op->n_types != 2 || type_info[from].count != 1)
        return false;
    if (is_float(to) && is_float(from)) {
        op->lanewise = float_to_float;
        return type_bytes(to) >= type_bytes(from) || has(op, FLOAT_ROUNDINGS);
    }
    op->lanewise = is_float(to)     ? integer_to_float
                   : is_float(from) ? float_to_integer
                                    : integer_to_integer;
    return has(op, FLOAT_ROUNDINGS) == is_float(to) && has(op, WHOLE_ROUNDINGS) == is_float(from);
}

static bool prepare_pair(Opcode *op) {
    return op->types[0] != TYPE_f32 && op->types[1] == TYPE_f32 && prepare(op);
}

static void to_tf32(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    for (int lane = 0; lane < LANES; lane++) {
        uint32_t bits = single_to_bits((float)real_clamp(op, single_from_bits(in[0][lane])));
        bits = has(op, M(rz)) ? bits & -TF32_UNIT : tf32_round(bits, has(op, M(rna)));
        out[lane] = bits - (has(op, M(satfinite)) && isinf(single_from_bits(bits)) ? TF32_UNIT : 0);
    }
}

static bool prepare_tf32(Opcode *op) {
    if (has(op, M(satfinite)))
        op->version = has(op, M(rna)) ? 81 : 86;
    return op->n_types == 2 && op->types[0] == TYPE_tf32 && op->types[1] == TYPE_f32;
}

/* To nearest even, and no further than the largest finite value. */
static uint8_t round_to_byte(double value, Type type) {
    int fraction_bits = type == TYPE_e4m3 ? 3 : 2, least_exponent = type == TYPE_e4m3 ? -6 : -14;
    if (isnan(value))
        return INT8_MAX;
    double size = fmin(fabs(value), type == TYPE_e4m3 ? 448 : 57344);
    int exponent = size < ldexp(1, least_exponent) ? least_exponent : ilogb(size);
    int units = (int)rint(ldexp(size, fraction_bits - exponent));
    return (signbit(value) ? 0x80 : 0) | (((exponent - least_exponent) << fraction_bits) + units);
}

/* From two f32, the first of which goes to the upper byte, or from one f16x2. */
static void to_bytes(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    Type to = real_scalar_type(op->types[0]), from = real_scalar_type(op->types[1]);
    for (int lane = 0; lane < LANES; lane++) {
        double high = real_from_bits(in[0][lane] >> (from == TYPE_f16 ? 16 : 0), from);
        double low = real_from_bits(in[1][lane], from);
        out[lane] =
            round_to_byte(real_clamp(op, high), to) << 8 | round_to_byte(real_clamp(op, low), to);
    }
}

static void from_bytes(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    Type from = real_scalar_type(op->types[1]);
    for (int lane = 0; lane < LANES; lane++) {
        double high = real_from_bits(in[0][lane] >> 8, from),
               low = real_from_bits(in[0][lane], from);
        out[lane] = real_to_bits(real_clamp(op, high), TYPE_f16) << 16 |
                    real_to_bits(real_clamp(op, low), TYPE_f16);
    }
}

static bool prepare_bytes(Opcode *op) {
    bool narrows = op->form->lanewise == to_bytes;
    return op->n_types == 2 && type_bytes(op->types[!narrows]) == 2 &&
           type_bytes(op->types[narrows]) == 4;
}

#define BYTE_PAIRS (T(e4m3x2) | T(e5m2x2))
#define LIMITS (M(relu) | M(satfinite))

const Form convert_forms[] = {
    {"cvt", 0, FLOAT_ROUNDINGS | WHOLE_ROUNDINGS | M(ftz) | M(sat) | LIMITS,
     T(u8) | T(s8) | INTEGERS | T(f16) | T(bf16) | FLOATS, "ds", .prepare = prepare},
    {"cvt", 0, M(rn) | M(rz) | LIMITS, T(f16x2) | T(bf16x2) | T(f32), "dss", .sm = 80,
     .prepare = prepare_pair},
    {"cvt", M(rna), M(satfinite), T(tf32) | T(f32), "ds", to_tf32, .sm = 80,
     .prepare = prepare_tf32},
    {"cvt", M(rn), LIMITS, T(tf32) | T(f32), "ds", to_tf32, .sm = 90, .prepare = prepare_tf32},
    {"cvt", M(rz), LIMITS, T(tf32) | T(f32), "ds", to_tf32, .sm = 90, .prepare = prepare_tf32},
    {"cvt", M(rn) | M(satfinite), M(relu), BYTE_PAIRS | T(f32), "dss", to_bytes, .sm = 89,
     .prepare = prepare_bytes},
    {"cvt", M(rn) | M(satfinite), M(relu), BYTE_PAIRS | T(f16x2), "ds", to_bytes, .sm = 89,
     .prepare = prepare_bytes},
    {"cvt", M(rn), M(relu), BYTE_PAIRS | T(f16x2), "ds", from_bytes, .sm = 89,
     .prepare = prepare_bytes},
    {0},
};
