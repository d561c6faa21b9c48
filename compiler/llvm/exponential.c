/* exp and log, and the functions that are built on them. */
#include <math.h>
#include <stdio.h>

#include "compiler/llvm/flow.h"
#include "compiler/llvm/maths.h"

typedef struct Constants {
    double ln2[2]; /* the first part is so short that its product with an exponent is exact */
    double two_thirds[2];     /* to twice the precision */
    double exp_low, exp_high; /* past these, exp is 0 and infinite */
    double tanh_high;         /* past this, tanh is 1 */
    Polynomial exp;           /* e^r = 1 + r P(r), for |r| <= ln 2 / 2 */
    Polynomial expm1;         /* e^r - 1 = r + r^2 P(r), likewise */
    Polynomial atanh;         /* 2 atanh s = 2s + 2/3 s^3 + s^5 P(s^2), for |s| <= 0.172 */
} Constants;

static const Constants for_f32 = {
    .ln2 = {0x1.62e4p-1, 0x1.7f7d1cp-20},
    .two_thirds = {0x1.555556p-1, -0x1.555556p-26},
    .exp_low = -104,
    .exp_high = 89,
    .tanh_high = 10,
    /* Errors: 2^-23.3, 2^-25.8 and 2^-36.7. */
    .exp = {5, {0x1.fffff6p-1, 0x1.fffdc4p-2, 0x1.555a7p-3, 0x1.573b4ap-5, 0x1.0fa776p-7}},
    .expm1 = {5, {0x1.fffffep-2, 0x1.5554bp-3, 0x1.555674p-5, 0x1.1227f6p-7, 0x1.6bebfcp-10}},
    .atanh = {3, {0x1.999ap-2, 0x1.245288p-2, 0x1.dfa094p-3}},
};

static const Constants for_f64 = {
    .ln2 = {0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43},
    .two_thirds = {0x1.5555555555555p-1, 0x1.5555555555555p-55},
    .exp_low = -746,
    .exp_high = 710,
    .tanh_high = 20,
    /* Errors: 2^-56.1, 2^-59.7 and 2^-65.3. */
    .exp = {11,
            {0x1p0, 0x1.000000000000bp-1, 0x1.55555555554b2p-3, 0x1.55555555500e1p-5,
             0x1.111111112fc29p-7, 0x1.6c16c18583319p-10, 0x1.a01a0110ef353p-13,
             0x1.a01996eb1c7bep-16, 0x1.71df49e1db094p-19, 0x1.28b002c9dc1e3p-22,
             0x1.ad58ec6dc05bfp-26}},
    .expm1 = {11,
              {0x1p-1, 0x1.5555555555559p-3, 0x1.555555555553ep-5, 0x1.111111110f6aap-7,
               0x1.6c16c16c1f153p-10, 0x1.a01a01afe9a5fp-13, 0x1.a01a017b9d017p-16,
               0x1.71ddf841feaa2p-19, 0x1.27e5364e9bbbcp-22, 0x1.af5ee855ab88cp-26,
               0x1.1ee8a4679dd9fp-29}},
    .atanh = {7,
              {0x1.9999999999b32p-2, 0x1.2492492457a28p-2, 0x1.c71c722db5682p-3,
               0x1.745ce9c5ef4c4p-3, 0x1.3b1ef1be68305p-3, 0x1.0f7f5bfdf7f41p-3,
               0x1.0e481bc5fdfe9p-3}},
};

static const Constants *constants(const Floats *f) {
    return f->elem == ELEM_F32 ? &for_f32 : &for_f64;
}

/* x * 2^n by AVX-512's instruction for it, which handles overflow and denormals. Lanes where `test`
 * is under `least` are masked off, and give 0. */
static LLVMValueRef scale_natively(const Floats *f, LLVMValueRef x, LLVMValueRef n,
                                   LLVMValueRef test, double least) {
    /* LLVM cannot split the instruction itself. */
    if (f->lanes * f->width > f->e->target->vector_bits) {
        Floats half = floats_of(f->e, f->elem, f->lanes / 2);
        LLVMValueRef halves[2];
        for (int i = 0, at = 0; i < 2; i++, at += half.lanes)
            halves[i] = scale_natively(&half, emit_slice(f->e, x, at, half.lanes, NULL),
                                       emit_slice(f->e, n, at, half.lanes, NULL),
                                       emit_slice(f->e, test, at, half.lanes, NULL), least);
        return emit_join(f->e, halves[0], halves[1]);
    }
    LLVMValueRef mask = f_is(f, test, LLVMRealUGE, least);
    mask = LLVMBuildBitCast(f->builder, mask, LLVMIntTypeInContext(f->e->context, f->lanes), "");
    if (f->lanes < 8)
        mask = LLVMBuildZExt(f->builder, mask, f->e->i8, "");
    char name[64];
    int bits = f->lanes * f->width;
    snprintf(name, sizeof name, "llvm.x86.avx512.mask.scalef.p%c.%d", f->width == 32 ? 's' : 'd',
             bits);
    LLVMValueRef current_rounding = emit_i32(f->e, 4);
    LLVMValueRef args[] = {x, n, f_const(f, 0), mask, current_rounding};
    return emit_intrinsic(f->e, name, NULL, 0, args, bits == 512 ? 5 : 4);
}

static bool can_scale_natively(const Floats *f) {
    const Target *target = f->e->target;
    int bits = f->lanes * f->width;
    return target->features & FEATURE_SCALE && bits >= 128 && (bits & (bits - 1)) == 0;
}

/* x * 2^n, given n + 2 * bias. It takes two factors, since 2^n alone may be out of range. */
static LLVMValueRef scale_by_halves(const Floats *f, LLVMValueRef x, LLVMValueRef biased) {
    LLVMValueRef half = bits_op(f, biased, LLVMLShr, 1);
    LLVMValueRef rest = LLVMBuildSub(f->builder, biased, half, "");
    x = f_mul(f, x, bits_to_power(f, half));
    return f_mul(f, x, bits_to_power(f, rest));
}

/* e^(x + tail), where `tail` is NULL or far below 1; or with `binary`, 2^x. */
typedef struct Power {
    LLVMValueRef x, tail;
    bool binary;
} Power;

/* The power is 2^n times this. */
static LLVMValueRef significand_of(const Floats *f, Power power, LLVMValueRef n) {
    const Constants *c = constants(f);
    LLVMValueRef r = power.binary ? f_mul(f, f_sub(f, power.x, n), f_const(f, M_LN2))
                                  : f_reduce(f, power.x, n, c->ln2, 2);
    if (power.tail)
        r = f_add(f, r, power.tail);
    return f_mul_add(f, f_polynomial(f, &c->exp, r), r, f_const(f, 1));
}

/* Masked attention scores are hugely negative, and a multiply that underflows takes a microcode
 * assist on many processors. So such lanes get their 0 from a mask, or from factors that are 0. */
static LLVMValueRef any_power(const Floats *f, Power power) {
    const Constants *c = constants(f);
    bool native = can_scale_natively(f);
    double unit = power.binary ? M_LOG2E : 1;
    LLVMValueRef given = power.x;
    double least = c->exp_low * unit;
    power.x = f_at_most(f, power.x, c->exp_high * unit);
    if (!native)
        power.x = f_select(f, f_is(f, given, LLVMRealOLT, least),
                           f_const(f, -2 * f->bias * M_LN2 * unit), power.x);

    Rounded n = f_round_product(f, power.x, power.binary ? 1 : M_LOG2E, 2 * f->bias);
    LLVMValueRef y = significand_of(f, power, n.value);
    return native ? scale_natively(f, y, n.value, given, least) : scale_by_halves(f, y, n.bits);
}

/* The same bits as any_power() gives, if those are a normal number's. */
static LLVMValueRef normal_power(const Floats *f, Power power) {
    Rounded n = f_round_product(f, power.x, power.binary ? 1 : M_LOG2E, 0);
    LLVMValueRef y = bits_of(f, significand_of(f, power, n.value));
    return bits_to_float(f, emit_add(f->e, y, bits_op(f, n.bits, LLVMShl, f->fraction_bits)));
}

/* A register's worth of i1s, of which one is set if any lane is NaN or past the limit in magnitude.
 * It works on the bits, which leaves the floating-point units to the polynomial. */
static LLVMValueRef find_large(const Floats *f, LLVMValueRef x, double limit) {
    Emitter *e = f->e;
    LLVMValueRef most = bits_of(f, f_abs(f, LLVMBuildFreeze(f->builder, x, "")));
    int lanes = f->lanes;
    while (lanes % 2 == 0 && lanes * f->width > e->target->vector_bits) {
        lanes /= 2;
        most = emit_max(e, emit_slice(e, most, 0, lanes, NULL),
                        emit_slice(e, most, lanes, lanes, NULL));
    }
    Floats folded = floats_of(e, f->elem, lanes);
    return emit_compare(e, LLVMIntSGT, most, bits_of(&folded, f_const(&folded, limit)));
}

/* Without an instruction that scales, the ends of the range cost 5 of 13 floating-point operations.
 * A CPU branches round them where no lane is near an end. */
static LLVMValueRef power_of(const Floats *f, Power power) {
    Emitter *e = f->e;
    if (e->target->family != FAMILY_CPU || f->lanes == 1 || can_scale_natively(f))
        return any_power(f, power);
    LLVMValueRef result = emit_variable(e, LLVMTypeOf(power.x));
    LLVMBasicBlockRef usual = emit_new_block(e), rare = emit_new_block(e), done = emit_new_block(e);
    double limit = (f->bias - 2) * (power.binary ? 1 : M_LN2);
    emit_branch_if_any(e, find_large(f, power.x, limit), rare, usual);
    LLVMPositionBuilderAtEnd(e->builder, rare);
    emit_set(e, result, any_power(f, power));
    LLVMBuildBr(e->builder, done);
    LLVMPositionBuilderAtEnd(e->builder, usual);
    emit_set(e, result, normal_power(f, power));
    emit_fall_into(e, done);
    return emit_get(e, result);
}

LLVMValueRef maths_exp(const Floats *f, LLVMValueRef x) {
    return power_of(f, (Power){.x = x});
}

LLVMValueRef maths_exp2(const Floats *f, LLVMValueRef x) {
    return power_of(f, (Power){.x = x, .binary = true});
}

/* (e^x - 1) / 2^shift, for x >= 0, which loses nothing near 0. */
static LLVMValueRef scaled_expm1(const Floats *f, LLVMValueRef x, int shift) {
    const Constants *c = constants(f);
    Rounded n = f_round_product(f, x, M_LOG2E, f->bias - shift);
    LLVMValueRef r = f_reduce(f, x, n.value, c->ln2, 2);
    LLVMValueRef expm1_r = f_mul_add(f, f_mul(f, r, r), f_polynomial(f, &c->expm1, r), r);
    LLVMValueRef power = bits_to_power(f, n.bits);
    return f_mul_add(f, power, expm1_r, f_sub(f, power, f_const(f, ldexp(1, -shift))));
}

/* tanh |x| = t / (t + 2) with t = e^(2|x|) - 1. */
LLVMValueRef maths_tanh(const Floats *f, LLVMValueRef x) {
    LLVMValueRef magnitude = f_at_most(f, f_abs(f, x), constants(f)->tanh_high);
    LLVMValueRef t = scaled_expm1(f, f_add(f, magnitude, magnitude), 0);
    return f_flip_sign(f, f_div(f, t, f_add(f, t, f_const(f, 2))), bits_of(f, x));
}

/* (e^|x| - 1) / 4, which is finite a little past where sinh and cosh overflow. */
static LLVMValueRef quarter_expm1(const Floats *f, LLVMValueRef x) {
    return scaled_expm1(f, f_at_most(f, f_abs(f, x), constants(f)->exp_high + 0.6), 2);
}

/* sinh |x| = (t + t / (t + 1)) / 2 with t = e^|x| - 1. */
LLVMValueRef maths_sinh(const Floats *f, LLVMValueRef x) {
    LLVMValueRef q = quarter_expm1(f, x);
    LLVMValueRef ratio = f_div(f, q, f_add(f, q, f_const(f, 0.25)));
    LLVMValueRef y = f_mul_add(f, ratio, f_const(f, 0.5), f_add(f, q, q));
    LLVMValueRef is_tiny = f_is(f, f_abs(f, x), LLVMRealOLT, ldexp(1, -f->fraction_bits));
    return f_select(f, is_tiny, x, f_flip_sign(f, y, bits_of(f, x)));
}

LLVMValueRef maths_cosh(const Floats *f, LLVMValueRef x) {
    LLVMValueRef quarter = f_add(f, quarter_expm1(f, x), f_const(f, 0.25));
    return f_mul_add(f, quarter, f_const(f, 2), f_div(f, f_const(f, 0.125), quarter));
}

/* A positive number as 2^exponent (1 + fraction), with 1 + fraction in [sqrt(1/2), sqrt(2)). */
typedef struct Split {
    LLVMValueRef exponent, fraction;
} Split;

static Split split_exponent(const Floats *f, LLVMValueRef x) {
    LLVMBuilderRef b = f->builder;
    LLVMValueRef denormal = f_is(f, x, LLVMRealOLT, ldexp(1, 1 - f->bias));
    x = f_select(f, denormal, f_mul(f, x, f_const(f, ldexp(1, f->fraction_bits))), x);

    LLVMValueRef lowest = bits_of(f, f_const(f, M_SQRT1_2));
    LLVMValueRef above = LLVMBuildSub(b, bits_of(f, x), lowest, "");
    LLVMValueRef within = bits_op(f, above, LLVMAnd, ((int64_t)1 << f->fraction_bits) - 1);
    LLVMValueRef significand = bits_to_float(f, LLVMBuildAdd(b, within, lowest, ""));

    /* Through i32, because AVX2 cannot convert i64 lanes. */
    LLVMValueRef exponent = bits_op(f, above, LLVMAShr, f->fraction_bits);
    exponent = LLVMBuildTruncOrBitCast(b, exponent, emit_type(f->e, ELEM_I32, f->lanes), "");
    exponent = LLVMBuildSIToFP(b, exponent, LLVMTypeOf(x), "");
    exponent = f_select(f, denormal, f_sub(f, exponent, f_const(f, f->fraction_bits)), exponent);
    return (Split){exponent, f_sub(f, significand, f_const(f, 1))};
}

/* `usual` where x is positive and finite, and else what log x is. */
static LLVMValueRef with_log_limits(const Floats *f, LLVMValueRef x, LLVMValueRef usual) {
    LLVMValueRef y = f_select(f, f_is(f, x, LLVMRealOEQ, INFINITY), x, usual);
    y = f_select(f, f_is(f, x, LLVMRealOEQ, 0), f_const(f, -INFINITY), y);
    return f_select(f, f_is(f, x, LLVMRealULT, 0), f_const(f, NAN), y);
}

/* log(1 + u) - u + addend. log(1 + u) = 2 atanh s, with s = u / (2 + u). Since 2s = u - su, the
 * leading term is the exact u, and the division's rounding touches only this correction. */
static LLVMValueRef log_correction(const Floats *f, LLVMValueRef u, LLVMValueRef addend) {
    const Constants *c = constants(f);
    LLVMValueRef s = f_div(f, u, f_add(f, u, f_const(f, 2)));
    LLVMValueRef z = f_mul(f, s, s);
    LLVMValueRef series =
        f_mul_add(f, z, f_polynomial(f, &c->atanh, z), f_const(f, c->two_thirds[0]));
    return f_mul_add(f, s, f_mul_add(f, z, series, f_neg(f, u)), addend);
}

LLVMValueRef maths_log(const Floats *f, LLVMValueRef x) {
    const Constants *c = constants(f);
    Split split = split_exponent(f, x);
    LLVMValueRef y =
        log_correction(f, split.fraction, f_mul(f, split.exponent, f_const(f, c->ln2[1])));
    y = f_mul_add(f, split.exponent, f_const(f, c->ln2[0]), f_add(f, y, split.fraction));
    return with_log_limits(f, x, y);
}

LLVMValueRef maths_log2(const Floats *f, LLVMValueRef x) {
    Split split = split_exponent(f, x);
    LLVMValueRef y = f_add(f, log_correction(f, split.fraction, f_const(f, -0.0)), split.fraction);
    return with_log_limits(f, x, f_mul_add(f, y, f_const(f, M_LOG2E), split.exponent));
}

/* An unevaluated sum, with about twice the precision of one float (Dekker's arithmetic). */
typedef struct Pair {
    LLVMValueRef high, low;
} Pair;

/* Exact, if `large` is 0 or has the larger exponent. */
static Pair exact_sum(const Floats *f, LLVMValueRef large, LLVMValueRef small) {
    LLVMValueRef sum = f_add(f, large, small);
    return (Pair){sum, f_sub(f, small, f_sub(f, sum, large))};
}

/* Two parts whose products need no rounding, but for the last bit of low * low in f64. */
static Pair halves(const Floats *f, LLVMValueRef x) {
    int64_t mask = -((int64_t)1 << (f->fraction_bits / 2 + 1));
    LLVMValueRef high = bits_to_float(f, bits_op(f, bits_of(f, x), LLVMAnd, mask));
    return (Pair){high, f_sub(f, x, high)};
}

static Pair exact_product(const Floats *f, LLVMValueRef a, LLVMValueRef b) {
    LLVMValueRef product = f_mul(f, a, b);
    if (f->fused)
        return (Pair){product, f_mul_add(f, a, b, f_neg(f, product))};
    Pair x = halves(f, a), y = halves(f, b);
    LLVMValueRef error = f_mul_add(f, x.high, y.high, f_neg(f, product));
    error = f_mul_add(f, x.low, y.high, error);
    error = f_mul_add(f, x.high, y.low, error);
    return (Pair){product, f_mul_add(f, x.low, y.low, error)};
}

/* `a` must be 0 or the larger. */
static Pair pair_add(const Floats *f, Pair a, Pair b) {
    Pair sum = exact_sum(f, a.high, b.high);
    return (Pair){sum.high, f_add(f, sum.low, f_add(f, a.low, b.low))};
}

static Pair pair_mul(const Floats *f, Pair a, Pair b) {
    Pair product = exact_product(f, a.high, b.high);
    product.low = f_mul_add(f, a.low, b.high, f_mul_add(f, a.high, b.low, product.low));
    return product;
}

static Pair pair_quotient(const Floats *f, LLVMValueRef a, Pair b) {
    LLVMValueRef quotient = f_div(f, a, b.high);
    Pair back = exact_product(f, quotient, b.high);
    LLVMValueRef rest = f_sub(f, f_sub(f, a, back.high), back.low);
    rest = f_mul_add(f, f_neg(f, quotient), b.low, rest);
    return (Pair){quotient, f_div(f, rest, b.high)};
}

/* log x with about 11 bits to spare: exp turns the absolute error of y log x, which can be as large
 * as 745, into a relative one. */
static Pair precise_log(const Floats *f, LLVMValueRef x) {
    const Constants *c = constants(f);
    LLVMValueRef two = f_const(f, 2), nothing = f_const(f, -0.0);
    Split split = split_exponent(f, x);
    Pair s = pair_quotient(f, split.fraction, exact_sum(f, two, split.fraction));
    Pair z = pair_mul(f, s, s);

    Pair series = {f_mul(f, z.high, f_polynomial(f, &c->atanh, z.high)), nothing};
    series =
        pair_add(f, (Pair){f_const(f, c->two_thirds[0]), f_const(f, c->two_thirds[1])}, series);
    series = pair_add(f, (Pair){two, nothing}, pair_mul(f, z, series));

    Pair whole = {f_mul(f, split.exponent, f_const(f, c->ln2[0])), NULL};
    whole.low = f_mul(f, split.exponent, f_const(f, c->ln2[1]));
    Pair sum = pair_add(f, whole, pair_mul(f, s, series));
    sum = exact_sum(f, sum.high, sum.low);
    return (Pair){with_log_limits(f, x, sum.high), sum.low};
}

static LLVMValueRef has_fraction(const Floats *f, LLVMValueRef x) {
    return LLVMBuildFCmp(f->builder, LLVMRealONE, f_unary(f, "llvm.floor", x), x, "");
}

/* Turns |x|^y into x^y. */
static LLVMValueRef with_pow_cases(const Floats *f, LLVMValueRef x, LLVMValueRef y,
                                   LLVMValueRef power) {
    LLVMBuilderRef b = f->builder;
    LLVMValueRef fractional = has_fraction(f, y);
    LLVMValueRef not_even = has_fraction(f, f_mul(f, y, f_const(f, 0.5)));
    LLVMValueRef odd = LLVMBuildAnd(b, not_even, LLVMBuildNot(b, fractional, ""), "");
    power = f_select(f, odd, f_flip_sign(f, power, bits_of(f, x)), power);

    LLVMValueRef negative = f_is(f, x, LLVMRealOLT, 0);
    negative = LLVMBuildAnd(b, negative, f_is(f, x, LLVMRealOGT, -INFINITY), "");
    power = f_select(f, LLVMBuildAnd(b, negative, fractional, ""), f_const(f, NAN), power);

    LLVMValueRef one = f_is(f, x, LLVMRealOEQ, 1);
    one = LLVMBuildOr(b, one, f_is(f, y, LLVMRealOEQ, 0), "");
    return f_select(f, one, f_const(f, 1), power);
}

LLVMValueRef maths_pow(const Floats *f, LLVMValueRef x, LLVMValueRef y) {
    /* 2^64 is even, and takes every |x| but 1 to 0 or infinity, just as an infinite y does. */
    y = f_at_least(f, f_at_most(f, y, 0x1p64), -0x1p64);
    Pair logarithm = precise_log(f, f_abs(f, x));
    Pair product = exact_product(f, logarithm.high, y);
    LLVMValueRef tail = f_mul_add(f, logarithm.low, y, product.low);
    LLVMValueRef in_range = f_is(f, f_abs(f, product.high), LLVMRealOLT, -constants(f)->exp_low);
    tail = f_select(f, in_range, tail, f_const(f, 0));
    return with_pow_cases(f, x, y, power_of(f, (Power){.x = product.high, .tail = tail}));
}
