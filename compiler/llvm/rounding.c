#include "compiler/llvm/rounding.h"

#include <math.h>
#include <stdio.h>

#include "compiler/llvm/elementwise.h"
#include "compiler/llvm/floats.h"
#include "compiler/llvm/flow.h"

static LLVMValueRef has_sign(const Floats *f, LLVMValueRef x) {
    return emit_compare(f->e, LLVMIntSLT, bits_of(f, x), bits_const(f, 0));
}

static LLVMValueRef is_finite(const Floats *f, LLVMValueRef x) {
    return f_is(f, f_abs(f, x), LLVMRealOLT, INFINITY);
}

static LLVMValueRef as_count(const Floats *f, LLVMValueRef condition) {
    return LLVMBuildZExt(f->builder, condition, emit_type(f->e, f->bits, f->lanes), "");
}

/* From the nearest value to the one that `ceil`, `trunc` or `odd` wants. `error` has the sign of
 * the exact value minus the nearest; NaN counts as 0. */
static LLVMValueRef redirect(const Floats *f, LLVMValueRef nearest, LLVMValueRef error,
                             Rounding rounding) {
    Emitter *e = f->e;
    LLVMValueRef bits = bits_of(f, nearest), outward = f_flip_sign(f, error, bits);
    LLVMValueRef inward_step = emit_sub(e, bits, as_count(f, f_is(f, outward, LLVMRealOLT, 0)));
    if (rounding == ROUNDING_CEIL) {
        LLVMValueRef outward_step =
            emit_add(e, bits, as_count(f, f_is(f, outward, LLVMRealOGT, 0)));
        return bits_to_float(f, f_select(f, has_sign(f, nearest), inward_step, outward_step));
    }
    if (rounding == ROUNDING_ODD)
        inward_step =
            LLVMBuildOr(f->builder, inward_step, as_count(f, f_is(f, error, LLVMRealONE, 0)), "");
    return bits_to_float(f, inward_step);
}

/* Gives the rounded sum and leaves in *ret_error exactly what it lacks (Knuth's TwoSum). */
static LLVMValueRef two_sum(const Floats *f, LLVMValueRef a, LLVMValueRef b,
                            LLVMValueRef *ret_error) {
    LLVMValueRef sum = f_add(f, a, b), b_part = f_sub(f, sum, a);
    LLVMValueRef a_error = f_sub(f, a, f_sub(f, sum, b_part));
    *ret_error = f_add(f, a_error, f_sub(f, b, b_part));
    return sum;
}

/* Rounding this again, to two bits fewer or more, gives what one rounding of the sum would. */
static LLVMValueRef sum_to_odd(const Floats *f, LLVMValueRef a, LLVMValueRef b) {
    LLVMValueRef error, sum = two_sum(f, a, b, &error);
    return redirect(f, sum, error, ROUNDING_ODD);
}

/* Whether a magnitude that loses the low bits `mask` goes up to the next step. */
static LLVMValueRef rounds_up(Emitter *e, LLVMValueRef bits, LLVMValueRef mask,
                              LLVMValueRef negative, Rounding rounding) {
    LLVMBuilderRef b = e->builder;
    LLVMValueRef lost = LLVMBuildAnd(b, bits, mask, ""), inexact = LLVMBuildIsNotNull(b, lost, "");
    switch (rounding) {
    case ROUNDING_FLOOR:
        return emit_both(e, inexact, negative);
    case ROUNDING_CEIL:
        return emit_both(e, inexact, LLVMBuildNot(b, negative, ""));
    case ROUNDING_AWAY:
        return emit_compare(e, LLVMIntUGT, lost, emit_sub(e, mask, lost));
    case ROUNDING_ODD: {
        LLVMValueRef step = LLVMBuildNeg(b, LLVMBuildNot(b, mask, ""), "");
        return emit_both(e, inexact, LLVMBuildIsNull(b, LLVMBuildAnd(b, bits, step, ""), ""));
    }
    default:
        return LLVMConstNull(LLVMTypeOf(inexact));
    }
}

/* An integer, rounded to the precision of `to`, as one of f's floats. */
static LLVMValueRef round_integer(const Floats *f, LLVMValueRef value, ElemType from, ElemType to,
                                  Rounding rounding) {
    Emitter *e = f->e;
    int precision = elem_info[to].precision_bits;
    if (8 * elem_bytes(from) <= precision)
        return emit_convert(e, value, from, f->elem);
    Floats whole = floats_of(e, elem_bytes(from) == 8 ? ELEM_F64 : ELEM_F32, f->lanes);
    ElemType size_type = elem_bytes(from) == 8 ? ELEM_U64 : ELEM_U32;
    LLVMValueRef size = emit_convert(e, value, from, size_type);
    LLVMValueRef negative = emit_compare(e, elem_is_signed(from) ? LLVMIntSLT : LLVMIntULT, size,
                                         bits_const(&whole, 0));
    size = f_select(f, negative, LLVMBuildNeg(f->builder, size, ""), size);
    LLVMValueRef mask = bits_op(&whole, size, LLVMLShr, precision);
    for (int shift = 1; shift < whole.width - precision; shift *= 2)
        mask = LLVMBuildOr(f->builder, mask, bits_op(&whole, mask, LLVMLShr, shift), "");

    LLVMValueRef kept = LLVMBuildAnd(f->builder, size, LLVMBuildNot(f->builder, mask, ""), "");
    LLVMValueRef up = rounds_up(e, size, mask, negative, rounding);
    LLVMValueRef step = f_select(f, up, bits_op(&whole, mask, LLVMAdd, 1), bits_const(&whole, 0));
    LLVMValueRef y = emit_convert(e, kept, size_type, f->elem);
    y = f_add(f, y, emit_convert(e, step, size_type, f->elem));
    return f_select(f, negative, f_neg(f, y), y);
}

/* A magnitude, rounded to the steps of a less precise type. A denormal of that type is first moved
 * up among its least normal numbers, which have the same steps. */
static LLVMValueRef round_size(const Floats *f, LLVMValueRef size, LLVMValueRef negative,
                               ElemType to, Rounding rounding) {
    int64_t step = INT64_C(1) << (f->fraction_bits + 1 - elem_info[to].precision_bits);
    LLVMValueRef lift = NULL;
    if (elem_least_exponent(to) > elem_least_exponent(f->elem)) {
        double least_normal = ldexp(1, elem_least_exponent(to));
        lift = f_select(f, f_is(f, size, LLVMRealOLT, least_normal), f_const(f, least_normal),
                        f_const(f, 0));
        size = sum_to_odd(f, size, lift);
    }
    LLVMValueRef bits = bits_of(f, size), kept = bits_op(f, bits, LLVMAnd, -step);
    LLVMValueRef up = rounds_up(f->e, bits, bits_const(f, step - 1), negative, rounding);
    size = bits_to_float(f, f_select(f, up, bits_op(f, kept, LLVMAdd, step), kept));
    return lift ? f_sub(f, size, lift) : size;
}

/* Keeps finite magnitudes from overflowing in the directions that never do. */
static LLVMValueRef limit_size(const Floats *f, LLVMValueRef size, LLVMValueRef negative,
                               ElemType to, Rounding rounding) {
    if (rounding == ROUNDING_RINT || rounding == ROUNDING_AWAY)
        return size;
    LLVMValueRef stops = is_finite(f, size);
    if (rounding == ROUNDING_FLOOR || rounding == ROUNDING_CEIL)
        stops = emit_both(f->e, stops,
                          rounding == ROUNDING_CEIL ? negative
                                                    : LLVMBuildNot(f->builder, negative, ""));
    return f_select(f, stops, f_at_most(f, size, elem_greatest(to)), size);
}

LLVMValueRef emit_round_to(Emitter *e, LLVMValueRef value, ElemType from, ElemType to,
                           Rounding rounding, bool saturate) {
    bool is_nearest = rounding == ROUNDING_RINT;
    if (is_nearest && !elem_is_float(from) && elem_greatest(to) > 0x1p64)
        return emit_convert(e, value, from, to);
    Floats f =
        floats_of(e, from == ELEM_F64 || to == ELEM_F64 ? ELEM_F64 : ELEM_F32, emit_lanes(value));
    bool is_plain = is_nearest || elem_is_float(from) || from == ELEM_BOOL;
    LLVMValueRef x = is_plain ? emit_convert(e, value, from, f.elem)
                              : round_integer(&f, value, from, to, rounding);
    LLVMValueRef negative = has_sign(&f, x), size = f_abs(&f, x);
    size = saturate ? f_at_most(&f, size, elem_greatest(to))
                    : limit_size(&f, size, negative, to, rounding);
    if (!is_nearest && elem_is_float(from) && to != f.elem)
        size = f_select(&f, f_is_nan(&f, x), size, round_size(&f, size, negative, to, rounding));
    return emit_convert(e, f_flip_sign(&f, size, bits_of(&f, x)), f.elem, to);
}

/* a * b + c of f32 values, as an f64 that is rounded to odd. The product is exact. */
static LLVMValueRef widely_fused(const Floats *f, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
    Floats wide = floats_of(f->e, ELEM_F64, f->lanes);
    LLVMValueRef product = emit_convert(f->e, a, f->elem, ELEM_F64);
    product = f_mul(&wide, product, emit_convert(f->e, b, f->elem, ELEM_F64));
    return sum_to_odd(&wide, product, emit_convert(f->e, c, f->elem, ELEM_F64));
}

/* With one rounding on every target. One that has no instruction for it calls libm for an f64. */
static LLVMValueRef fused(const Floats *f, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
    if (!f->fused && f->elem == ELEM_F32)
        return emit_convert(f->e, widely_fused(f, a, b, c), ELEM_F64, ELEM_F32);
    LLVMTypeRef type = LLVMTypeOf(a);
    return emit_intrinsic(f->e, "llvm.fma", &type, 1, (LLVMValueRef[]){a, b, c}, 3);
}

/* A finite number as significand * 2^exponent, where the first is 0 or of size 1 up to 2. */
typedef struct Parts {
    LLVMValueRef significand, exponent;
} Parts;

static Parts parts_of(const Floats *f, LLVMValueRef x) {
    enum { LIFT = 64 };
    LLVMValueRef is_small = f_is(f, f_abs(f, x), LLVMRealOLT, 1);
    x = f_select(f, is_small, f_mul(f, x, f_const(f, ldexp(1, LIFT))), x);
    int64_t field = (int64_t)(2 * f->bias + 1) << f->fraction_bits;
    LLVMValueRef rest = bits_op(f, bits_of(f, x), LLVMAnd, ~field);
    rest = bits_to_float(f, bits_op(f, rest, LLVMOr, (int64_t)f->bias << f->fraction_bits));
    LLVMValueRef biased = bits_op(f, bits_of(f, f_abs(f, x)), LLVMLShr, f->fraction_bits);
    LLVMValueRef bias =
        f_select(f, is_small, bits_const(f, f->bias + LIFT), bits_const(f, f->bias));
    return (Parts){f_select(f, f_is(f, x, LLVMRealOEQ, 0), x, rest), emit_sub(f->e, biased, bias)};
}

/* x / 2^exponent, but no further from 1 than it takes to be all or nothing beside a product. */
static LLVMValueRef scaled_down(const Floats *f, LLVMValueRef x, LLVMValueRef exponent) {
    enum { FURTHEST = 300 };
    Parts parts = parts_of(f, x);
    LLVMValueRef left = emit_sub(f->e, parts.exponent, exponent);
    left = emit_min(f->e, emit_max(f->e, left, bits_const(f, -FURTHEST)), bits_const(f, FURTHEST));
    return f_mul(f, parts.significand, bits_to_power(f, bits_op(f, left, LLVMAdd, f->bias)));
}

/* The sign of a * b + c - nearest, in f64. Scaled so that nothing overflows or underflows, the four
 * terms are added exactly, into parts that do not overlap (Shewchuk's expansions). */
static LLVMValueRef fma_error(const Floats *f, const LLVMValueRef *x, LLVMValueRef nearest) {
    Parts a = parts_of(f, x[0]), b = parts_of(f, x[1]);
    LLVMValueRef exponent = emit_add(f->e, a.exponent, b.exponent), terms[4];
    terms[1] = f_mul(f, a.significand, b.significand);
    terms[0] = fused(f, a.significand, b.significand, f_neg(f, terms[1]));
    terms[2] = scaled_down(f, x[2], exponent);
    terms[3] = scaled_down(f, f_neg(f, nearest), exponent);
    for (int next = 2; next < 4; next++)
        for (int i = 0; i < next; i++)
            terms[next] = two_sum(f, terms[next], terms[i], &terms[i]);
    LLVMValueRef error = terms[0];
    for (int i = 1; i < 4; i++)
        error = f_select(f, f_is(f, terms[i], LLVMRealOEQ, 0), error, terms[i]);
    error = f_select(f, is_finite(f, nearest), error, f_neg(f, nearest));
    for (int i = 0; i < 3; i++)
        error = f_select(f, is_finite(f, x[i]), error, f_const(f, 0));
    return error;
}

static LLVMValueRef directed_fma(const Floats *f, const LLVMValueRef *x, Rounding rounding) {
    /* This also gives an exact zero the sign that it has when rounding down. */
    if (rounding == ROUNDING_FLOOR) {
        LLVMValueRef negated[] = {f_neg(f, x[0]), x[1], f_neg(f, x[2])};
        return f_neg(f, directed_fma(f, negated, ROUNDING_CEIL));
    }
    if (f->elem == ELEM_F32)
        return emit_round_to(f->e, widely_fused(f, x[0], x[1], x[2]), ELEM_F64, ELEM_F32, rounding,
                             false);
    LLVMValueRef nearest = fused(f, x[0], x[1], x[2]);
    return redirect(f, nearest, fma_error(f, x, nearest), rounding);
}

/* Small arguments are scaled up, so that the remainder cannot underflow. */
static LLVMValueRef directed_sqrt(const Floats *f, LLVMValueRef x, Rounding rounding) {
    LLVMValueRef nearest = f_unary(f, "llvm.sqrt", x);
    LLVMValueRef scale = f_select(f, f_is(f, x, LLVMRealOLT, 1),
                                  f_const(f, ldexp(1, 2 * f->fraction_bits)), f_const(f, 1));
    LLVMValueRef root = f_mul(f, nearest, scale), square = f_mul(f, f_mul(f, x, scale), scale);
    return redirect(f, nearest, fused(f, f_neg(f, root), root, square),
                    rounding == ROUNDING_CEIL ? rounding : ROUNDING_TRUNC);
}

/* PTX has the direction as part of the instruction. */
static LLVMValueRef directed_in_ptx(const Floats *f, Opcode code, Rounding rounding,
                                    LLVMValueRef *x) {
    static const char *const suffixes[] = {
        [ROUNDING_FLOOR] = "rm", [ROUNDING_CEIL] = "rp", [ROUNDING_TRUNC] = "rz"};
    char name[32];
    snprintf(name, sizeof name, "llvm.nvvm.%s.%s.%c", op_info[code].name, suffixes[rounding],
             f->elem == ELEM_F32 ? 'f' : 'd');
    return emit_intrinsic(f->e, name, NULL, 0, x, op_info[code].n_leading);
}

LLVMValueRef emit_rounded_op(Emitter *e, Opcode code, ElemType elem, Rounding rounding,
                             const LLVMValueRef *operands) {
    Floats f = floats_of(e, elem == ELEM_F64 ? ELEM_F64 : ELEM_F32, emit_lanes(operands[0]));
    LLVMValueRef x[3] = {0};
    for (int i = 0; i < op_info[code].n_leading; i++)
        x[i] = emit_convert(e, operands[i], elem, f.elem);
    if (rounding == ROUNDING_RINT)
        return emit_convert(e, fused(&f, x[0], x[1], x[2]), f.elem, elem);
    LLVMValueRef y = e->target->family == FAMILY_NVIDIA ? directed_in_ptx(&f, code, rounding, x)
                     : code == OP_FMA                   ? directed_fma(&f, x, rounding)
                                                        : directed_sqrt(&f, x[0], rounding);
    /* Two roundings in one direction are as good as one. */
    return elem == f.elem ? y : emit_round_to(e, y, f.elem, elem, rounding, false);
}
