#include "tests/emulator/amd/ir/lanewise.h"

#include <float.h>
#include <math.h>
#include <sys/param.h>

#include "base/elem.h"

typedef union Single {
    uint32_t u;
    float f;
} Single;

double float_value(uint64_t bits, Format format) {
    switch (format) {
    case FORMAT_F16:
        return f16_to_float(bits);
    case FORMAT_BF16:
        return bf16_to_float(bits);
    case FORMAT_F32:
        return (Single){bits}.f;
    default:
        return (Scalar){.u = bits}.f;
    }
}

uint64_t float_bits(double value, Format format) {
    switch (format) {
    case FORMAT_F16:
        return f16_from_double(value);
    case FORMAT_BF16:
        return bf16_from_double(value);
    case FORMAT_F32:
        return (Single){.f = (float)value}.u;
    default:
        return (Scalar){.f = value}.u;
    }
}

/* The expression sees a lane's inputs as a, b and c. Its value is cut to the result's width. */
#define LANEWISE(name, ...)                                                                   \
    static void name(const Op *shared_op, int n, uint64_t *restrict out,                      \
                     const uint64_t *const in[3]) {                                           \
        const Op op = *shared_op;                                                             \
        const uint64_t *first = in[0], *second = in[1], *third = in[2];                       \
        const uint64_t mask = low_bits(op.kind.bits);                                         \
        _Pragma("omp simd") for (int i = 0; i < n; i++) {                                     \
            __attribute__((unused)) const uint64_t a = first[i], b = second[i], c = third[i]; \
            out[i] = (uint64_t)(__VA_ARGS__) & mask;                                          \
        }                                                                                     \
    }

#define SIGNED(x) sign_extend(x, op.from.bits)
#define REAL(x) float_value(x, op.from.format)
#define F32(x) ((Single){(uint32_t)(x)}.f)
#define FROM_F32(x) ((Single){.f = (x)}.u)
#define SHIFT (b & (op.kind.bits <= 32 ? 31 : 63))
#define SIGN_BIT (mask ^ mask >> 1)
#define HOLDS(x, y)                              \
    ((op.number & ((x) == (y)  ? OUTCOME_EQUAL   \
                   : (x) > (y) ? OUTCOME_GREATER \
                   : (x) < (y) ? OUTCOME_LESS    \
                               : OUTCOME_UNORDERED)) != 0)

static uint64_t divide_signed(int64_t a, int64_t b) {
    return b == 0 ? UINT64_MAX : b == -1 ? -(uint64_t)a : (uint64_t)(a / b);
}

static uint64_t clamp_signed(__int128 value, int bits) {
    int64_t most = low_bits(bits - 1);
    return value > most ? most : value < -most - 1 ? -most - 1 : (int64_t)value;
}

/* The low half of high:low, moved right. */
static uint64_t funnel(uint64_t high, uint64_t low, int shift, int bits) {
    return ((unsigned __int128)high << bits | low) >> shift;
}

static uint64_t reverse_bits(uint64_t value) {
    uint64_t reversed = 0;
    set_each (bit, value)
        reversed |= (uint64_t)1 << (63 - bit);
    return reversed;
}

/* v_perm_b32: each byte of the selector picks a byte of high:low, or a sign, or 0 or 0xff. */
static uint32_t permute_bytes(uint64_t high, uint64_t low, uint32_t selector) {
    uint64_t bytes = high << 32 | low;
    uint32_t result = 0;
    for (int at = 0; at < 32; at += 8) {
        int pick = selector >> at & 0xff;
        uint8_t byte = pick < 8    ? bytes >> 8 * pick
                       : pick < 12 ? -(bytes >> (16 * (pick - 8) + 15) & 1)
                                   : (uint64_t)-(pick > 12);
        result |= (uint32_t)byte << at;
    }
    return result;
}

// clang-format off
LANEWISE(move, a)
LANEWISE(add, a + b)
LANEWISE(subtract, a - b)
LANEWISE(multiply, a * b)
LANEWISE(add_scaled, a + (uint64_t)SIGNED(b) * op.number)
LANEWISE(divide, b ? a / b : UINT64_MAX)
LANEWISE(signed_divide, divide_signed(SIGNED(a), SIGNED(b)))
LANEWISE(modulo, b ? a % b : a)
LANEWISE(signed_modulo, a - divide_signed(SIGNED(a), SIGNED(b)) * b)
LANEWISE(shift_left, a << SHIFT)
LANEWISE(shift_right, a >> SHIFT)
LANEWISE(signed_shift_right, SIGNED(a) >> SHIFT)
LANEWISE(both, a & b)
LANEWISE(not_both, ~(a & b))
LANEWISE(either, a | b)
LANEWISE(differ, a ^ b)
LANEWISE(choose, a ? b : c)
LANEWISE(latter, b)
LANEWISE(compare, HOLDS(a, b))
LANEWISE(signed_compare, HOLDS(SIGNED(a), SIGNED(b)))
LANEWISE(order, (a > b) - (a < b))
LANEWISE(signed_order, (SIGNED(a) > SIGNED(b)) - (SIGNED(a) < SIGNED(b)))
LANEWISE(least, MIN(a, b))
LANEWISE(most, MAX(a, b))
LANEWISE(signed_least, SIGNED(a) < SIGNED(b) ? a : b)
LANEWISE(signed_most, SIGNED(a) > SIGNED(b) ? a : b)
LANEWISE(magnitude, a & SIGN_BIT ? -a : a)
LANEWISE(add_clamped, b > mask - a ? mask : a + b)
LANEWISE(subtract_clamped, a > b ? a - b : 0)
LANEWISE(signed_add_clamped, clamp_signed((__int128)SIGNED(a) + SIGNED(b), op.kind.bits))
LANEWISE(signed_subtract_clamped, clamp_signed((__int128)SIGNED(a) - SIGNED(b), op.kind.bits))
LANEWISE(add_overflows, b > low_bits(op.from.bits) - a)
LANEWISE(subtract_overflows, b > a)
LANEWISE(multiply_overflows, (unsigned __int128)a * b > low_bits(op.from.bits))
LANEWISE(signed_add_overflows, (__int128)SIGNED(a) + SIGNED(b) != SIGNED(a + b))
LANEWISE(signed_subtract_overflows, (__int128)SIGNED(a) - SIGNED(b) != SIGNED(a - b))
LANEWISE(signed_multiply_overflows, (__int128)SIGNED(a) * SIGNED(b) != SIGNED(a * b))
LANEWISE(funnel_left, funnel(a, b, op.kind.bits - c % op.kind.bits, op.kind.bits))
LANEWISE(funnel_right, funnel(a, b, c % op.kind.bits, op.kind.bits))
LANEWISE(count_ones, __builtin_popcountll(a))
LANEWISE(leading_zeros, op.kind.bits - (a ? 64 - __builtin_clzll(a) : 0))
LANEWISE(trailing_zeros, a ? __builtin_ctzll(a) : op.kind.bits)
LANEWISE(swap_bytes, __builtin_bswap64(a) >> (64 - op.kind.bits))
LANEWISE(swap_bits, reverse_bits(a) >> (64 - op.kind.bits))
LANEWISE(permute, permute_bytes(a, b, c))
LANEWISE(extend, SIGNED(a))
LANEWISE(field, a | (b >> (op.number & 63) & low_bits(op.number >> 8 & 127)) << (op.number >> 16))
// clang-format on

/* These saturate and give 0 for NaN, as the hardware's conversions do. */
static uint64_t to_signed(double value, int bits) {
    double limit = ldexp(1, bits - 1);
    return isnan(value)      ? 0
           : value >= limit  ? low_bits(bits - 1)
           : value <= -limit ? ~low_bits(bits - 1)
                             : (uint64_t)(int64_t)value;
}

static uint64_t to_unsigned(double value, int bits) {
    return value >= ldexp(1, bits) ? UINT64_MAX : value >= 1 ? (uint64_t)value : 0;
}

/* Bits that a double cannot hold stick to its last one, so that a narrower float rounds once. */
static uint64_t from_integer(uint64_t size, bool negative, Format format) {
    if (format != FORMAT_F64 && size >> 53)
        size = (size | ((size & 0x7ff) + 0x7ff)) & ~(uint64_t)0x7ff;
    return float_bits(negative ? -(double)size : (double)size, format);
}

/* As llvm.is.fpclass numbers them: two kinds of NaN, then from -infinity up to infinity. */
static int class_of(uint64_t bits, Kind kind) {
    uint64_t infinity = float_bits(INFINITY, kind.format), least_normal = infinity & -infinity;
    uint64_t size = bits & low_bits(kind.bits - 1);
    if (size > infinity)
        return (size & least_normal >> 1) != 0;
    int rank = (size > 0) + (size >= least_normal) + (size == infinity);
    return size == bits ? 6 + rank : 5 - rank;
}

// clang-format off
LANEWISE(negate, a ^ SIGN_BIT)
LANEWISE(clear_sign, a & ~SIGN_BIT)
LANEWISE(copy_sign, (a & ~SIGN_BIT) | (b & SIGN_BIT))
LANEWISE(real_compare, HOLDS(REAL(a), REAL(b)))
LANEWISE(is_of_class, b >> class_of(a, op.from) & 1)
LANEWISE(real_resize, float_bits(REAL(a), op.kind.format))
LANEWISE(real_to_signed, to_signed(REAL(a), op.kind.bits))
LANEWISE(real_to_unsigned, to_unsigned(REAL(a), op.kind.bits))
LANEWISE(unsigned_to_real, from_integer(a, false, op.kind.format))
LANEWISE(signed_to_real, from_integer(SIGNED(a) < 0 ? -(uint64_t)SIGNED(a) : a, SIGNED(a) < 0, op.kind.format))
LANEWISE(scale, float_bits(ldexp(REAL(a), (int32_t)b), op.kind.format))
LANEWISE(real, float_bits(((const Operation *)op.detail)->real(REAL(a), REAL(b), REAL(c)), op.kind.format))
LANEWISE(single_add, FROM_F32(F32(a) + F32(b)))
LANEWISE(single_subtract, FROM_F32(F32(a) - F32(b)))
LANEWISE(single_multiply, FROM_F32(F32(a) * F32(b)))
LANEWISE(single_compare, HOLDS(F32(a), F32(b)))
__attribute__((target_clones("fma", "default")))
LANEWISE(single_fused, FROM_F32(fmaf(F32(a), F32(b), F32(c))))
    // clang-format on

    /* A zero of either sign is the smaller of the two, if it is negative. */
    static double smaller(double a, double b) {
    return a < b || (a == b && signbit(a)) || isnan(b) ? a : b;
}

/* The transcendental unit neither takes nor gives an f32 that is subnormal. */
static double flush(double value) {
    return fabs(value) < FLT_MIN ? copysign(0, value) : value;
}

#define FUNCTION(name, ...)                                        \
    static double name(double a, __attribute__((unused)) double b, \
                       __attribute__((unused)) double c) {         \
        return __VA_ARGS__;                                        \
    }

// clang-format off
FUNCTION(sum, a + b)
FUNCTION(difference, a - b)
FUNCTION(product, a * b)
FUNCTION(legacy_product, a == 0 || b == 0 ? 0 : a * b)
FUNCTION(quotient, a / b)
FUNCTION(rest, fmod(a, b))
FUNCTION(least_number, smaller(a, b))
FUNCTION(most_number, -smaller(-a, -b))
FUNCTION(least_or_nan, isunordered(a, b) ? NAN : smaller(a, b))
FUNCTION(most_or_nan, isunordered(a, b) ? NAN : -smaller(-a, -b))
FUNCTION(root, sqrt(a))
FUNCTION(round_down, floor(a))
FUNCTION(round_up, ceil(a))
FUNCTION(round_inward, trunc(a))
FUNCTION(round_even, rint(a))
FUNCTION(round_outward, round(a))
FUNCTION(power_of_two, exp2(a))
FUNCTION(binary_logarithm, log2(a))
FUNCTION(unit_reciprocal, flush(1 / flush(a)))
FUNCTION(unit_root, sqrt(flush(a)))
FUNCTION(unit_reciprocal_root, 1 / sqrt(flush(a)))
FUNCTION(unit_power_of_two, flush(exp2(a)))
FUNCTION(unit_logarithm, log2(flush(a)))
FUNCTION(unit_sine, sin(2 * M_PI * remainder(a, 1)))
FUNCTION(unit_cosine, cos(2 * M_PI * remainder(a, 1)))
FUNCTION(fraction, a - floor(a))
FUNCTION(median, fmax(fmin(a, b), fmin(fmax(a, b), c)))

static const Operation operations[] = {
    {"add", 2, add}, {"move", 1, move}, {"field", 2, field}, {"index", 2, add_scaled},
    {"fma", 3, real, single_fused, fma}, {"fmuladd", 3, real, single_fused, fma},
    {"fadd", 2, real, single_add, sum}, {"fsub", 2, real, single_subtract, difference},
    {"fmul", 2, real, single_multiply, product},
    {"select", 3, choose}, {"xchg", 2, latter}, {"sub", 2, subtract}, {"mul", 2, multiply},
    {"and", 2, both}, {"nand", 2, not_both}, {"or", 2, either}, {"xor", 2, differ},
    {"shl", 2, shift_left}, {"lshr", 2, shift_right}, {"ashr", 2, signed_shift_right},
    {"icmp", 2, compare}, {"icmp.signed", 2, signed_compare},
    {"fcmp", 2, real_compare, single_compare}, {"ucmp", 2, order}, {"scmp", 2, signed_order},
    {"udiv", 2, divide}, {"sdiv", 2, signed_divide}, {"urem", 2, modulo}, {"srem", 2, signed_modulo},
    {"umin", 2, least}, {"umax", 2, most}, {"smin", 2, signed_least}, {"smax", 2, signed_most},
    {"abs", 1, magnitude}, {"uadd.sat", 2, add_clamped}, {"usub.sat", 2, subtract_clamped},
    {"sadd.sat", 2, signed_add_clamped}, {"ssub.sat", 2, signed_subtract_clamped},
    {"uadd.overflows", 2, add_overflows}, {"sadd.overflows", 2, signed_add_overflows},
    {"usub.overflows", 2, subtract_overflows}, {"ssub.overflows", 2, signed_subtract_overflows},
    {"umul.overflows", 2, multiply_overflows}, {"smul.overflows", 2, signed_multiply_overflows},
    {"fshl", 3, funnel_left}, {"fshr", 3, funnel_right}, {"ctpop", 1, count_ones},
    {"ctlz", 1, leading_zeros}, {"cttz", 1, trailing_zeros}, {"bswap", 1, swap_bytes},
    {"bitreverse", 1, swap_bits}, {"amdgcn.perm", 3, permute}, {"ptrmask", 2, both},

    {"sext", 1, extend}, {"fpext", 1, real_resize}, {"fptrunc", 1, real_resize},
    {"fptosi", 1, real_to_signed}, {"fptoui", 1, real_to_unsigned},
    {"sitofp", 1, signed_to_real}, {"uitofp", 1, unsigned_to_real},

    {"fneg", 1, negate}, {"fabs", 1, clear_sign}, {"copysign", 2, copy_sign},
    {"is.fpclass", 2, is_of_class}, {"canonicalize", 1, real_resize}, {"ldexp", 2, scale},
    {"fdiv", 2, real, NULL, quotient}, {"frem", 2, real, NULL, rest}, {"sqrt", 1, real, NULL, root},
    {"minnum", 2, real, NULL, least_number}, {"maxnum", 2, real, NULL, most_number},
    {"minimumnum", 2, real, NULL, least_number}, {"maximumnum", 2, real, NULL, most_number},
    {"minimum", 2, real, NULL, least_or_nan}, {"maximum", 2, real, NULL, most_or_nan},
    {"floor", 1, real, NULL, round_down}, {"ceil", 1, real, NULL, round_up},
    {"trunc", 1, real, NULL, round_inward}, {"round", 1, real, NULL, round_outward},
    {"roundeven", 1, real, NULL, round_even}, {"rint", 1, real, NULL, round_even},
    {"nearbyint", 1, real, NULL, round_even},
    {"exp2", 1, real, NULL, power_of_two}, {"log2", 1, real, NULL, binary_logarithm},
    {"amdgcn.rcp", 1, real, NULL, unit_reciprocal}, {"amdgcn.sqrt", 1, real, NULL, unit_root},
    {"amdgcn.rsq", 1, real, NULL, unit_reciprocal_root},
    {"amdgcn.exp2", 1, real, NULL, unit_power_of_two}, {"amdgcn.log", 1, real, NULL, unit_logarithm},
    {"amdgcn.sin", 1, real, NULL, unit_sine}, {"amdgcn.cos", 1, real, NULL, unit_cosine},
    {"amdgcn.fmul.legacy", 2, real, NULL, legacy_product},
    {"amdgcn.fract", 1, real, NULL, fraction}, {"amdgcn.fmed3", 3, real, NULL, median},
};
// clang-format on

const Operation *operation_find(const char *name) {
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (*operations[i].name == *name && streq(operations[i].name, name))
            return &operations[i];
    return NULL;
}

void operation_apply(const Operation *operation, Op *op) {
    bool is_quick = operation->single && op->from.format == FORMAT_F32;
    op->lanewise = is_quick ? operation->single : operation->any;
    op->detail = operation;
}
