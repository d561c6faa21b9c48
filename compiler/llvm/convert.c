/* Conversions between element types, as scalar_convert() defines them. What LLVM would turn into a
 * runtime call or into one operation per lane is open-coded. */
#include <math.h>

#include "compiler/llvm/elementwise.h"
#include "compiler/llvm/floats.h"

enum {
    F16_DROPPED_BITS = 13,         /* of an f32's fraction */
    F16_REBIAS = (127 - 15) << 23, /* between the two exponent fields */
    F16_SMALLEST_NORMAL = 0x400,
    F16_INFINITY = 0x7c00,
    F16_NAN = 0x7e00,
    F16_SIGN = 0x8000,
    BF16_NAN = 0x7fc0,
};

static LLVMValueRef bits_below(const Floats *f, LLVMValueRef bits, int64_t limit) {
    return LLVMBuildICmp(f->builder, LLVMIntSLT, bits, bits_const(f, limit), "");
}

static LLVMTypeRef half_type(const Floats *f) {
    LLVMTypeRef half = LLVMHalfTypeInContext(f->e->context);
    return f->lanes == 1 ? half : LLVMVectorType(half, f->lanes);
}

/* No step has a denormal operand, which would be slow. */
static LLVMValueRef decode_f16(const Floats *f, LLVMValueRef bits) {
    LLVMValueRef size = bits_op(f, bits, LLVMAnd, F16_SIGN - 1);
    LLVMValueRef rebias = f_select(f, bits_below(f, size, F16_INFINITY), bits_const(f, F16_REBIAS),
                                   bits_const(f, 2 * F16_REBIAS));
    LLVMValueRef shifted = bits_op(f, size, LLVMShl, F16_DROPPED_BITS);
    LLVMValueRef normal = bits_to_float(f, LLVMBuildAdd(f->builder, shifted, rebias, ""));
    LLVMValueRef steps = LLVMBuildSIToFP(f->builder, size, LLVMTypeOf(normal), "");
    LLVMValueRef denormal = f_mul(f, steps, f_const(f, 0x1p-24));
    LLVMValueRef x = f_select(f, bits_below(f, size, F16_SMALLEST_NORMAL), denormal, normal);
    return f_flip_sign(f, x, bits_op(f, bits, LLVMShl, 16));
}

/* From f16 or bf16 to f32. */
static LLVMValueRef widen(const Floats *f, LLVMValueRef value, ElemType from) {
    if (from == ELEM_F16 && f->e->target->features & FEATURE_F16C) {
        LLVMValueRef half = LLVMBuildBitCast(f->builder, value, half_type(f), "");
        return LLVMBuildFPExt(f->builder, half, emit_type(f->e, ELEM_F32, f->lanes), "");
    }
    LLVMValueRef bits = LLVMBuildZExt(f->builder, value, emit_type(f->e, ELEM_I32, f->lanes), "");
    if (from == ELEM_F16)
        return decode_f16(f, bits);
    return bits_to_float(f, bits_op(f, bits, LLVMShl, 16));
}

/* bits / 2^dropped, to nearest-even. */
static LLVMValueRef shift_rounding(const Floats *f, LLVMValueRef bits, int dropped) {
    LLVMValueRef odd = bits_op(f, bits_op(f, bits, LLVMLShr, dropped), LLVMAnd, 1);
    LLVMValueRef nearly_half = bits_op(f, bits, LLVMAdd, (1 << (dropped - 1)) - 1);
    return bits_op(f, LLVMBuildAdd(f->builder, nearly_half, odd, ""), LLVMLShr, dropped);
}

static LLVMValueRef encode_f16(const Floats *f, LLVMValueRef x) {
    LLVMValueRef size = f_at_most(f, f_abs(f, x), 0x1p16);
    LLVMValueRef rebiased = bits_op(f, bits_of(f, size), LLVMSub, F16_REBIAS);
    LLVMValueRef normal = shift_rounding(f, rebiased, F16_DROPPED_BITS);
    /* The last bit of 0.5 is worth the smallest f16, so this sum does the rounding. */
    LLVMValueRef sum = bits_of(f, f_add(f, size, f_const(f, 0.5)));
    LLVMValueRef denormal = LLVMBuildSub(f->builder, sum, bits_of(f, f_const(f, 0.5)), "");

    LLVMValueRef bits = f_select(f, f_is(f, size, LLVMRealOLT, 0x1p-14), denormal, normal);
    bits = f_select(f, f_is_nan(f, x), bits_const(f, F16_NAN), bits);
    LLVMValueRef sign = bits_op(f, bits_op(f, bits_of(f, x), LLVMLShr, 16), LLVMAnd, F16_SIGN);
    return LLVMBuildOr(f->builder, bits, sign, "");
}

static LLVMValueRef encode_bf16(const Floats *f, LLVMValueRef x) {
    LLVMValueRef rounded = shift_rounding(f, bits_of(f, x), 16);
    return f_select(f, f_is_nan(f, x), bits_const(f, BF16_NAN), rounded);
}

/* From f32 to f16 or bf16. */
static LLVMValueRef narrow(const Floats *f, LLVMValueRef x, ElemType to) {
    LLVMTypeRef type = emit_type(f->e, to, f->lanes);
    if (to == ELEM_F16 && f->e->target->features & FEATURE_F16C) {
        LLVMValueRef half = LLVMBuildFPTrunc(f->builder, x, half_type(f), "");
        return LLVMBuildBitCast(f->builder, half, type, "");
    }
    LLVMValueRef bits = to == ELEM_F16 ? encode_f16(f, x) : encode_bf16(f, x);
    return LLVMBuildTrunc(f->builder, bits, type, "");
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
    /* An integer that f32 has to round is infinite in f16, but not in bf16. */
    ElemType through =
        to == ELEM_F64 || (to == ELEM_BF16 && elem_bytes(from) >= 4) ? ELEM_F64 : ELEM_F32;
    Floats f = floats_of(e, through, lanes);
    if (to == ELEM_BF16 && elem_bytes(from) == 8)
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
    if (elem_bytes(from) == 2)
        return emit_convert(e, widen(&single, value, from), ELEM_F32, to);
    Floats f = floats_of(e, from, lanes);
    if (to == ELEM_BOOL)
        return f_is(&f, value, LLVMRealUNE, 0);
    if (!elem_is_float(to))
        return float_to_integer(&f, value, to);
    if (elem_bytes(to) == 2)
        return narrow(&single, from == ELEM_F64 ? round_to_odd(&single, value) : value, to);
    return LLVMBuildFPCast(e->builder, value, type, "");
}
