/* Conversions between element types, as scalar_convert() defines them. What LLVM would turn into a
 * runtime call or into one operation per lane is open-coded. */
#include <math.h>

#include "compiler/llvm/elementwise.h"
#include "compiler/llvm/floats.h"

enum { F32_FRACTION_BITS = 23, F32_LEAST_EXPONENT = -126 };

/* A narrow float whose exponent has fewer bits than that of f32. */
typedef struct Format {
    int dropped_bits;                       /* of an f32's fraction */
    int sign_shift;                         /* from its sign bit to an f32's */
    int32_t rebias;                         /* between the two exponent fields, as an f32's bits */
    int32_t smallest_normal, overflow, nan; /* its own bits */
    double least_normal, least;
} Format;

static int32_t bits_in(ElemType type, double value) {
    int32_t bits = 0;
    scalar_store(&bits, 0, type, (Scalar){.f = value});
    return bits;
}

static Format format_of(ElemType type) {
    int fraction_bits = elem_info[type].precision_bits - 1, exponent = elem_least_exponent(type);
    return (Format){
        .dropped_bits = F32_FRACTION_BITS - fraction_bits,
        .sign_shift = 32 - 8 * elem_bytes(type),
        .rebias = (exponent - F32_LEAST_EXPONENT) << F32_FRACTION_BITS,
        .smallest_normal = 1 << fraction_bits,
        .overflow = bits_in(type, INFINITY),
        .nan = bits_in(type, NAN),
        .least_normal = ldexp(1, exponent),
        .least = ldexp(1, exponent - fraction_bits),
    };
}

/* bf16 and tf32 are the leading bits of an f32. */
static bool has_f32_range(ElemType type) {
    return elem_least_exponent(type) == F32_LEAST_EXPONENT;
}

static LLVMValueRef bits_below(const Floats *f, LLVMValueRef bits, int64_t limit) {
    return LLVMBuildICmp(f->builder, LLVMIntSLT, bits, bits_const(f, limit), "");
}

static LLVMTypeRef half_type(const Floats *f) {
    LLVMTypeRef half = LLVMHalfTypeInContext(f->e->context);
    return f->lanes == 1 ? half : LLVMVectorType(half, f->lanes);
}

/* No step has a denormal operand, which would be slow. */
static LLVMValueRef decode(const Floats *f, LLVMValueRef bits, ElemType from) {
    Format format = format_of(from);
    LLVMValueRef size = bits_op(f, bits, LLVMAnd, INT32_MAX >> format.sign_shift);
    LLVMValueRef shifted = bits_op(f, size, LLVMShl, format.dropped_bits);
    LLVMValueRef special = bits_op(f, shifted, LLVMOr, bits_in(ELEM_F32, INFINITY));
    LLVMValueRef normal =
        bits_to_float(f, f_select(f, bits_below(f, size, format.overflow),
                                  bits_op(f, shifted, LLVMAdd, format.rebias), special));
    LLVMValueRef steps = LLVMBuildSIToFP(f->builder, size, LLVMTypeOf(normal), "");
    LLVMValueRef denormal = f_mul(f, steps, f_const(f, format.least));
    LLVMValueRef x = f_select(f, bits_below(f, size, format.smallest_normal), denormal, normal);
    return f_flip_sign(f, x, bits_op(f, bits, LLVMShl, format.sign_shift));
}

static LLVMValueRef widen_f16(const Floats *f, LLVMValueRef bits) {
    LLVMValueRef half = LLVMBuildBitCast(f->builder, bits, half_type(f), "");
    return LLVMBuildFPExt(f->builder, half, emit_type(f->e, ELEM_F32, f->lanes), "");
}

/* Moves the fields into an f16. For f8e4m3 that is 2^8 times too small, and NaN is not yet NaN. */
static LLVMValueRef widen_through_f16(const Floats *f, LLVMValueRef value, ElemType from) {
    Floats halves = *f;
    halves.bits = ELEM_I16;
    LLVMValueRef bits = LLVMBuildSExt(f->builder, value, emit_type(f->e, ELEM_I16, f->lanes), "");
    if (from == ELEM_F8E5M2)
        return widen_f16(f, bits_op(&halves, bits, LLVMShl, 8));
    LLVMValueRef shifted = bits_op(&halves, bits, LLVMShl, 7);
    /* Only the seven ones of a NaN carry into the top bit of the exponent. */
    LLVMValueRef carry =
        bits_op(&halves, bits_op(&halves, shifted, LLVMAnd, 0x3f80), LLVMAdd, 0x80);
    bits = LLVMBuildOr(f->builder, bits_op(&halves, shifted, LLVMAnd, ~0x4000),
                       bits_op(&halves, carry, LLVMAnd, 0x4000), "");
    return f_mul(f, widen_f16(f, bits), f_const(f, 0x1p8));
}

/* From a narrow float to f32. */
static LLVMValueRef widen(const Floats *f, LLVMValueRef value, ElemType from) {
    if (!has_f32_range(from) && f->e->target->features & FEATURE_F16C)
        return from == ELEM_F16 ? widen_f16(f, value) : widen_through_f16(f, value, from);
    LLVMValueRef bits =
        LLVMBuildZExtOrBitCast(f->builder, value, emit_type(f->e, ELEM_I32, f->lanes), "");
    if (from == ELEM_TF32)
        return bits_to_float(f, bits_op(f, bits, LLVMAnd, -(1 << format_of(from).dropped_bits)));
    return from == ELEM_BF16 ? bits_to_float(f, bits_op(f, bits, LLVMShl, 16))
                             : decode(f, bits, from);
}

/* bits / 2^dropped, to nearest-even. */
static LLVMValueRef shift_rounding(const Floats *f, LLVMValueRef bits, int dropped) {
    LLVMValueRef odd = bits_op(f, bits_op(f, bits, LLVMLShr, dropped), LLVMAnd, 1);
    LLVMValueRef nearly_half = bits_op(f, bits, LLVMAdd, (1 << (dropped - 1)) - 1);
    return bits_op(f, LLVMBuildAdd(f->builder, nearly_half, odd, ""), LLVMLShr, dropped);
}

static LLVMValueRef encode(const Floats *f, LLVMValueRef x, ElemType to) {
    Format format = format_of(to);
    /* The next value after the greatest has the bits of an overflow. */
    double greatest = elem_greatest(to);
    double too_large = greatest + ldexp(2, ilogb(greatest) - elem_info[to].precision_bits);
    LLVMValueRef size = f_at_most(f, f_abs(f, x), too_large);
    LLVMValueRef rebiased = bits_op(f, bits_of(f, size), LLVMSub, format.rebias);
    LLVMValueRef normal = shift_rounding(f, rebiased, format.dropped_bits);
    /* The last bit of this is worth the least denormal, so the sum does the rounding. */
    LLVMValueRef shifter = f_const(f, ldexp(format.least, F32_FRACTION_BITS));
    LLVMValueRef sum = bits_of(f, f_add(f, size, shifter));
    LLVMValueRef denormal = LLVMBuildSub(f->builder, sum, bits_of(f, shifter), "");

    LLVMValueRef bits =
        f_select(f, f_is(f, size, LLVMRealOLT, format.least_normal), denormal, normal);
    bits = f_select(f, f_is_nan(f, x), bits_const(f, format.nan), bits);
    LLVMValueRef sign = bits_op(f, bits_of(f, x), LLVMAnd, INT32_MIN);
    return LLVMBuildOr(f->builder, bits, bits_op(f, sign, LLVMLShr, format.sign_shift), "");
}

static LLVMValueRef encode_leading_bits(const Floats *f, LLVMValueRef x, ElemType to) {
    Format format = format_of(to);
    LLVMValueRef rounded = shift_rounding(f, bits_of(f, x), format.dropped_bits);
    if (to == ELEM_TF32)
        rounded = bits_op(f, rounded, LLVMShl, format.dropped_bits);
    return f_select(f, f_is_nan(f, x), bits_const(f, format.nan), rounded);
}

/* From f32 to a narrow float. */
static LLVMValueRef narrow(const Floats *f, LLVMValueRef x, ElemType to) {
    LLVMTypeRef type = emit_type(f->e, to, f->lanes);
    if (to == ELEM_F16 && f->e->target->features & FEATURE_F16C) {
        LLVMValueRef half = LLVMBuildFPTrunc(f->builder, x, half_type(f), "");
        return LLVMBuildBitCast(f->builder, half, type, "");
    }
    LLVMValueRef bits = has_f32_range(to) ? encode_leading_bits(f, x, to) : encode(f, x, to);
    return LLVMBuildTruncOrBitCast(f->builder, bits, type, "");
}

/* From f64 to f32, toward zero, with the last bit set if anything was lost. Rounding that again to
 * a narrower float gives what one rounding would. */
static LLVMValueRef round_to_odd(const Floats *f, LLVMValueRef x) {
    LLVMBuilderRef b = f->builder;
    LLVMValueRef nearest = LLVMBuildFPTrunc(b, x, emit_type(f->e, ELEM_F32, f->lanes), "");
    LLVMValueRef back = f_abs(f, LLVMBuildFPExt(b, nearest, LLVMTypeOf(x), ""));
    LLVMValueRef size = f_abs(f, x);
    LLVMValueRef bits = bits_of(f, nearest);
    LLVMValueRef grew = LLVMBuildFCmp(b, LLVMRealOGT, back, size, "");
    bits = LLVMBuildAdd(b, bits, LLVMBuildSExt(b, grew, LLVMTypeOf(bits), ""), "");
    LLVMValueRef inexact = LLVMBuildFCmp(b, LLVMRealONE, back, size, "");
    bits = LLVMBuildOr(b, bits, LLVMBuildZExt(b, inexact, LLVMTypeOf(bits), ""), "");
    return bits_to_float(f, bits);
}

/* Rounds a 64-bit integer in the same way to one that an f64 holds exactly. */
static LLVMValueRef round_integer_to_odd(const Floats *f, LLVMValueRef value, ElemType from) {
    const int64_t lost = 0x7ff, exact = (int64_t)1 << 53;
    LLVMValueRef carry = bits_op(f, bits_op(f, value, LLVMAnd, lost), LLVMAdd, lost);
    LLVMValueRef odd = bits_op(f, LLVMBuildOr(f->builder, value, carry, ""), LLVMAnd, ~lost);
    int64_t below_zero = elem_is_signed(from) ? exact : 0;
    LLVMValueRef fits =
        LLVMBuildICmp(f->builder, LLVMIntULT, bits_op(f, value, LLVMAdd, below_zero),
                      bits_const(f, exact + below_zero), "");
    return f_select(f, fits, value, odd);
}

static LLVMValueRef integer_to_float(Emitter *e, LLVMValueRef value, ElemType from, ElemType to) {
    int lanes = emit_lanes(value);
    /* An integer that f32 has to round overflows the narrow floats that have less range. */
    bool rounds_again = elem_is_narrow_float(to) && has_f32_range(to) && elem_bytes(from) >= 4;
    ElemType through = to == ELEM_F64 || rounds_again ? ELEM_F64 : ELEM_F32;
    Floats f = floats_of(e, through, lanes);
    if (rounds_again && elem_bytes(from) == 8)
        value = round_integer_to_odd(&f, value, from);
    LLVMOpcode cast = elem_is_signed(from) ? LLVMSIToFP : LLVMUIToFP;
    value = LLVMBuildCast(e->builder, cast, value, emit_type(e, through, lanes), "");
    return emit_convert(e, value, through, to);
}

/* Clamps before it converts, since LLVM's conversion of a value out of range is poison. */
static LLVMValueRef float_to_integer(const Floats *f, LLVMValueRef x, ElemType to) {
    Scalar highest = scalar_highest(to);
    int bits = 8 * elem_bytes(to) - elem_is_signed(to);
    double lowest = (double)scalar_lowest(to).i, too_high = ldexp(1, bits);
    double below = too_high - ldexp(too_high, -1 - f->fraction_bits);
    LLVMValueRef clamped = f_at_most(f, f_at_least(f, x, lowest), below);
    clamped = f_select(f, f_is_nan(f, x), f_const(f, 0), clamped);

    /* Processors convert to i32 and i64, and to little else. */
    ElemType through = elem_bytes(to) < 4 ? ELEM_I32 : to;
    LLVMOpcode cast = elem_is_signed(through) ? LLVMFPToSI : LLVMFPToUI;
    LLVMTypeRef type = emit_type(f->e, through, f->lanes);
    LLVMValueRef value = LLVMBuildCast(f->builder, cast, clamped, type, "");
    if (bits > f->fraction_bits + 1)
        value = f_select(f, f_is(f, x, LLVMRealOGE, too_high),
                         emit_const(f->e, through, f->lanes, highest), value);
    return emit_convert(f->e, value, through, to);
}

LLVMValueRef emit_convert(Emitter *e, LLVMValueRef value, ElemType from, ElemType to) {
    if (from == to)
        return value;
    int lanes = emit_lanes(value);
    LLVMTypeRef type = emit_type(e, to, lanes);
    if (!elem_is_float(from)) {
        if (elem_is_float(to))
            return integer_to_float(e, value, from, to);
        if (to == ELEM_BOOL)
            return LLVMBuildIsNotNull(e->builder, value, "");
        return LLVMBuildIntCast2(e->builder, value, type, elem_is_signed(from), "");
    }

    Floats single = floats_of(e, ELEM_F32, lanes);
    if (elem_is_narrow_float(from))
        return emit_convert(e, widen(&single, value, from), ELEM_F32, to);
    Floats f = floats_of(e, from, lanes);
    if (to == ELEM_BOOL)
        return f_is(&f, value, LLVMRealUNE, 0);
    if (!elem_is_float(to))
        return float_to_integer(&f, value, to);
    if (elem_is_narrow_float(to))
        return narrow(&single, from == ELEM_F64 ? round_to_odd(&single, value) : value, to);
    return LLVMBuildFPCast(e->builder, value, type, "");
}
