/* Floating-point arithmetic. It is done in doubles: a sum, product, quotient or root of narrower
 * floats that is rounded to a double first still rounds to the right result. */
#include <fenv.h>

#include "tests/emulator/ptx/real.h"
#include "tests/emulator/ptx/warp.h"

#define REALWISE(name, expression)                                                             \
    static void name(UNUSED const Opcode *op, double *out, const double *xs, const double *ys, \
                     const double *zs) {                                                       \
        for (int lane = 0; lane < LANES; lane++) {                                             \
            UNUSED double x = xs[lane], y = ys[lane], z = zs[lane];                            \
            out[lane] = (expression);                                                          \
        }                                                                                      \
    }

static void unpack(const Opcode *op, int source, const uint64_t *row, int part,
                   double *ret_values) {
    Type type = real_scalar_type(op->types[source < op->narrow_sources]);
    int shift = part * type_info[type].bits;
    if (type == TYPE_f32 && !has(op, M(ftz))) {
        for (int lane = 0; lane < LANES; lane++)
            ret_values[lane] = single_from_bits(row[lane] >> shift);
        return;
    }
    for (int lane = 0; lane < LANES; lane++) {
        uint64_t bits = row[lane] >> shift;
        ret_values[lane] = real_from_bits(has(op, M(ftz)) ? real_flush(bits, type) : bits, type);
    }
}

static void pack(const Opcode *op, const double *values, int part, uint64_t *row) {
    Type type = real_scalar_type(op->types[0]);
    int shift = part * type_info[type].bits;
    bool plain = !has(op, M(ftz) | M(sat) | M(relu));
    for (int lane = 0; lane < LANES; lane++) {
        uint64_t bits = real_to_bits(plain ? values[lane] : real_clamp(op, values[lane]), type);
        row[lane] |= (!plain && has(op, M(ftz)) ? real_flush(bits, type) : bits) << shift;
    }
}

void run_realwise(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    bool directed = has(op, M(rz) | M(rm) | M(rp));
    if (directed)
        fesetround(has(op, M(rz)) ? FE_TOWARDZERO : has(op, M(rm)) ? FE_DOWNWARD : FE_UPWARD);
    Row packed = {0};
    for (int part = 0; part < type_info[op->types[0]].count; part++) {
        double values[3][LANES], results[LANES];
        const double *sources[3];
        /* Missing sources repeat the last one. */
        for (int i = 0; i < 3; i++) {
            bool repeated = i > 0 && in[i] == in[i - 1];
            if (!repeated)
                unpack(op, i, in[i], part, values[i]);
            sources[i] = repeated ? sources[i - 1] : values[i];
        }
        op->form->realwise(op, results, sources[0], sources[1], sources[2]);
        pack(op, results, part, packed);
    }
    memcpy(out, packed, sizeof packed);
    if (directed)
        fesetround(FE_TONEAREST);
}

/* For 16-bit floats, whose product is exact. An inexact sum is made odd, so that it is no tie when
 * it is rounded again. */
static double narrow_fma(double x, double y, double z) {
    double product = x * y, sum = product + z, from_z = sum - product;
    double error = (product - (sum - from_z)) + (z - from_z);
    bool is_odd = (Scalar){.f = sum}.u & 1;
    return isfinite(sum) && error != 0 && !is_odd ? nextafter(sum, error * INFINITY) : sum;
}

static double fused(const Opcode *op, double x, double y, double z) {
    int bits = type_info[op->types[0]].bits;
    return bits == 64   ? fma(x, y, z)
           : bits == 32 ? fmaf((float)x, (float)y, (float)z)
                        : narrow_fma(x, y, z);
}

/* What a GEMM spends its time in. */
static void fma_single(UNUSED const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    for (int lane = 0; lane < LANES; lane++)
        out[lane] =
            single_to_bits(fmaf(single_from_bits(in[0][lane]), single_from_bits(in[1][lane]),
                                single_from_bits(in[2][lane])));
}

/* -0 is below +0, and NaN loses unless the instruction has .NaN. */
static double least(const Opcode *op, double x, double y) {
    if (isnan(x) || isnan(y))
        return has(op, M(NaN)) ? NAN : isnan(x) ? y : x;
    return x < y || (x == y && signbit(x)) ? x : y;
}

/* An approximate instruction is made about as poor as the manual allows, so that code which needs
 * more than is promised fails here too. This one keeps `bits` significant bits. */
static double chopped(double exact, int bits) {
    uint64_t dropped = (UINT64_C(1) << (53 - bits)) - 1;
    return isnan(exact) ? exact : (Scalar){.u = (Scalar){.f = exact}.u & ~dropped}.f;
}

/* This one has an absolute error below 2^-22. */
static double coarse(double exact) {
    return trunc(exact * 0x1p22) * 0x1p-22;
}

/* For f64 only the upper word of the result is computed. */
static double estimate(const Opcode *op, double exact) {
    return chopped(exact, op->types[0] != TYPE_f64 ? 24 : has(op, M(ftz)) ? 21 : 52);
}

/* div.approx multiplies by a reciprocal, which underflows for the largest divisors. */
static double quick_quotient(double x, double y) {
    return chopped(fabs(y) > 0x1p126 ? x * copysign(0, y) : x / y, 24);
}

REALWISE(add, x + y)
REALWISE(subtract, x - y)
REALWISE(multiply, (x * y))
REALWISE(multiply_add, fused(op, x, y, z))
REALWISE(divide, x / y)
REALWISE(reciprocal, 1 / x)
REALWISE(root, sqrt(x))
REALWISE(negate, -x)
REALWISE(absolute, fabs(x))
REALWISE(copy_sign, copysign(y, x))
REALWISE(minimum, least(op, x, y))
REALWISE(maximum, -least(op, -x, -y))
REALWISE(divide_approx, quick_quotient(x, y))
REALWISE(divide_full, estimate(op, x / y))
REALWISE(reciprocal_approx, estimate(op, 1 / x))
REALWISE(root_approx, estimate(op, sqrt(x)))
REALWISE(reciprocal_root_approx, estimate(op, 1 / sqrt(x)))
REALWISE(exp2_approx, estimate(op, exp2(x)))
REALWISE(log2_approx, x > 0.5 && x < 2 ? coarse(log2(x)) : estimate(op, log2(x)))
REALWISE(sin_approx, coarse(sin(x)))
REALWISE(cos_approx, coarse(cos(x)))
REALWISE(tanh_approx, chopped(tanh(x), 12))

static void is_infinite(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    for (int lane = 0; lane < LANES; lane++)
        out[lane] = isinf(real_from_bits(in[0][lane], op->types[0])) != 0;
}

static void is_finite(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    for (int lane = 0; lane < LANES; lane++)
        out[lane] = isfinite(real_from_bits(in[0][lane], op->types[0])) != 0;
}

static bool comes_out(const Opcode *op, double x, double y) {
    return op->outcomes & (x < y    ? OUTCOME_LESS
                           : x == y ? OUTCOME_EQUAL
                           : x > y  ? OUTCOME_GREATER
                                    : OUTCOME_UNORDERED);
}

/* Where the comparison holds, a float gets 1 and an integer all ones, in each half of a pair. */
static void set_to_truth(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    int parts = type_info[op->types[1]].count;
    uint64_t truth = type_info[op->types[0]].class == CLASS_F
                         ? real_to_bits(1, real_scalar_type(op->types[0]))
                     : parts == 2 ? UINT16_MAX
                                  : UINT32_MAX;
    Row packed = {0};
    for (int part = 0; part < parts; part++) {
        double x[LANES], y[LANES];
        unpack(op, 0, in[0], part, x);
        unpack(op, 1, in[1], part, y);
        for (int lane = 0; lane < LANES; lane++)
            packed[lane] |= comes_out(op, x[lane], y[lane]) ? truth << 16 * part : 0;
    }
    memcpy(out, packed, sizeof packed);
}

static bool prepare_set(Opcode *op) {
    prepare_comparison(op);
    op->narrow_sources = 2;
    return op->outcomes && op->n_types == 2 && type_info[op->types[1]].class == CLASS_F;
}

/* A packed comparison has a predicate for each half. */
static void compare(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const Opcode *op = instruction->op;
    int parts = instruction->n_destinations;
    for (int part = 0; part < parts; part++) {
        double x[LANES], y[LANES];
        unpack(op, 0, row_of(warp, instruction, parts), part, x);
        unpack(op, 1, row_of(warp, instruction, parts + 1), part, y);
        Row holds;
        for (int lane = 0; lane < LANES; lane++)
            holds[lane] = comes_out(op, x[lane], y[lane]);
        write_row(row_of(warp, instruction, part), holds, mask);
    }
}

static bool prepare_rounded(Opcode *op) {
    return op->n_types == 1 && has(op, FLOAT_ROUNDINGS);
}

/* An f32 result and last source, after 16-bit ones. */
static bool prepare_mixed(Opcode *op) {
    op->narrow_sources = strlen(op->form->operands) - 2;
    return op->n_types == 2 && op->types[0] == TYPE_f32 && op->types[1] != TYPE_f32;
}

#define HALVES (T(f16) | T(f16x2))
#define BRAINS (T(bf16) | T(bf16x2))
#define FTZ_SAT (M(ftz) | M(sat))

// clang-format off
#define ARITHMETIC(root, function)                                                                 \
    {root, 0, FLOAT_ROUNDINGS | FTZ_SAT, T(f32), "dss", .realwise = (function)},                         \
    {root, 0, FLOAT_ROUNDINGS, T(f64), "dss", .realwise = (function)},                                   \
    {root, 0, M(rn) | FTZ_SAT, HALVES, "dss", .realwise = (function)},                             \
    {root, 0, M(rn), BRAINS, "dss", .realwise = (function), .sm = 90},                             \
    {root, 0, FLOAT_ROUNDINGS | M(ftz), T(f32x2), "dss", .realwise = (function), .sm = 100}
#define SIGN(root, function)                                                                       \
    {root, 0, M(ftz), FLOATS | HALVES, "ds", .realwise = (function)},                              \
    {root, 0, 0, BRAINS, "ds", .realwise = (function), .sm = 80}
#define EXTREME(root, function)                                                                    \
    {root, 0, M(ftz), FLOATS, "dss", .realwise = (function)},                                    \
    {root, 0, M(ftz) | M(NaN), T(f32) | HALVES | BRAINS, "dss", .realwise = (function), .sm = 80}
#define ROUNDED(root, optional, types, operands, function, ...)                                    \
    {root, 0, FLOAT_ROUNDINGS | (optional), types, operands, .realwise = (function),                     \
     .prepare = prepare_rounded, __VA_ARGS__}
#define MIXED(root, operands, function)                                                            \
    {root, 0, FLOAT_ROUNDINGS | M(sat), T(f32) | T(f16) | T(bf16), operands, .realwise = (function),     \
     .sm = 100, .prepare = prepare_mixed}
#define APPROXIMATE(root, types, function, ...)                                                    \
    {root, M(approx), M(ftz), types, "ds", .realwise = (function), __VA_ARGS__}
// clang-format on

const Form float_forms[] = {
    ARITHMETIC("add", add),
    ARITHMETIC("sub", subtract),
    ARITHMETIC("mul", multiply),
    {"fma", M(rn), 0, T(f32), "dsss", fma_single},
    ROUNDED("fma", FTZ_SAT, FLOATS, "dsss", multiply_add),
    ROUNDED("fma", M(ftz), T(f32x2), "dsss", multiply_add, .sm = 100),
    {"fma", M(rn), FTZ_SAT, HALVES, "dsss", .realwise = multiply_add},
    {"fma", M(rn), M(ftz) | M(relu), HALVES | BRAINS, "dsss", .realwise = multiply_add, .sm = 80},
    MIXED("add", "dss", add),
    MIXED("sub", "dss", subtract),
    MIXED("fma", "dsss", multiply_add),
    ROUNDED("div", M(ftz), FLOATS, "dss", divide),
    ROUNDED("rcp", M(ftz), FLOATS, "ds", reciprocal),
    ROUNDED("sqrt", M(ftz), FLOATS, "ds", root),
    SIGN("neg", negate),
    SIGN("abs", absolute),
    {"copysign", 0, 0, FLOATS, "dss", .realwise = copy_sign},
    EXTREME("min", minimum),
    EXTREME("max", maximum),
    {"div", M(approx), M(ftz), T(f32), "dss", .realwise = divide_approx},
    {"div", M(full), M(ftz), T(f32), "dss", .realwise = divide_full},
    APPROXIMATE("rcp", FLOATS, reciprocal_approx),
    APPROXIMATE("sqrt", T(f32), root_approx),
    APPROXIMATE("rsqrt", FLOATS, reciprocal_root_approx),
    APPROXIMATE("ex2", T(f32), exp2_approx),
    APPROXIMATE("ex2", HALVES, exp2_approx, .version = 70),
    APPROXIMATE("tanh", BRAINS, tanh_approx, .sm = 90),
    APPROXIMATE("ex2", BRAINS, exp2_approx, .sm = 90),
    APPROXIMATE("lg2", T(f32), log2_approx),
    APPROXIMATE("sin", T(f32), sin_approx),
    APPROXIMATE("cos", T(f32), cos_approx),
    APPROXIMATE("tanh", T(f32) | HALVES, tanh_approx, .version = 70),
    {"testp", M(infinite), 0, FLOATS, "ds", is_infinite},
    {"testp", M(finite), 0, FLOATS, "ds", is_finite},
    {"set", 0, COMPARISONS | M(ftz), FLOATS | HALVES | BRAINS | T(u32) | T(s32), "dss",
     set_to_truth, .prepare = prepare_set},
    {"setp", 0, COMPARISONS | M(ftz), FLOATS | HALVES, "Dss", .execute = compare,
     .prepare = prepare_comparison},
    {"setp", 0, COMPARISONS, BRAINS, "Dss", .execute = compare, .sm = 90,
     .prepare = prepare_comparison},
    {0},
};
