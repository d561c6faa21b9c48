#include "compiler/llvm/floats.h"

#include <assert.h>
#include <math.h>

Floats floats_of(Emitter *e, ElemType elem, int lanes) {
    assert(elem == ELEM_F32 || elem == ELEM_F64);
    return (Floats){
        .e = e,
        .builder = e->builder,
        .elem = elem,
        .bits = elem == ELEM_F32 ? ELEM_I32 : ELEM_I64,
        .lanes = lanes,
        .width = 8 * elem_bytes(elem),
        .fraction_bits = elem_info[elem].precision_bits - 1,
        .bias = elem == ELEM_F32 ? 127 : 1023,
        .fused = e->target->features & FEATURE_FMA,
    };
}

LLVMValueRef f_const(const Floats *f, double value) {
    Scalar rounded = scalar_convert((Scalar){.f = value}, ELEM_F64, f->elem);
    return emit_const(f->e, f->elem, f->lanes, rounded);
}

LLVMValueRef f_add(const Floats *f, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildFAdd(f->builder, a, b, "");
}

LLVMValueRef f_sub(const Floats *f, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildFSub(f->builder, a, b, "");
}

LLVMValueRef f_mul(const Floats *f, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildFMul(f->builder, a, b, "");
}

LLVMValueRef f_div(const Floats *f, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildFDiv(f->builder, a, b, "");
}

LLVMValueRef f_neg(const Floats *f, LLVMValueRef x) {
    return LLVMBuildFNeg(f->builder, x, "");
}

LLVMValueRef f_abs(const Floats *f, LLVMValueRef x) {
    return f_unary(f, "llvm.fabs", x);
}

LLVMValueRef f_unary(const Floats *f, const char *intrinsic, LLVMValueRef x) {
    LLVMTypeRef type = LLVMTypeOf(x);
    return emit_intrinsic(f->e, intrinsic, &type, 1, &x, 1);
}

LLVMValueRef f_mul_add(const Floats *f, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
    if (!f->fused)
        return f_add(f, f_mul(f, a, b), c);
    LLVMTypeRef type = LLVMTypeOf(a);
    return emit_intrinsic(f->e, "llvm.fma", &type, 1, (LLVMValueRef[]){a, b, c}, 3);
}

LLVMValueRef f_polynomial(const Floats *f, const Polynomial *p, LLVMValueRef x) {
    LLVMValueRef sum = f_const(f, p->coefficients[p->count - 1]);
    for (int i = p->count - 2; i >= 0; i--)
        sum = f_mul_add(f, sum, x, f_const(f, p->coefficients[i]));
    return sum;
}

LLVMValueRef f_is(const Floats *f, LLVMValueRef x, LLVMRealPredicate predicate, double value) {
    return LLVMBuildFCmp(f->builder, predicate, x, f_const(f, value), "");
}

LLVMValueRef f_is_nan(const Floats *f, LLVMValueRef x) {
    return f_is(f, x, LLVMRealUNO, 0);
}

LLVMValueRef f_select(const Floats *f, LLVMValueRef condition, LLVMValueRef yes, LLVMValueRef no) {
    return LLVMBuildSelect(f->builder, condition, yes, no, "");
}

LLVMValueRef f_at_most(const Floats *f, LLVMValueRef x, double limit) {
    return f_select(f, f_is(f, x, LLVMRealOGT, limit), f_const(f, limit), x);
}

LLVMValueRef f_at_least(const Floats *f, LLVMValueRef x, double limit) {
    return f_select(f, f_is(f, x, LLVMRealOLT, limit), f_const(f, limit), x);
}

LLVMValueRef f_flip_sign(const Floats *f, LLVMValueRef x, LLVMValueRef sign) {
    LLVMValueRef top = LLVMBuildAnd(f->builder, sign, bits_of(f, f_const(f, -0.0)), "");
    return bits_to_float(f, LLVMBuildXor(f->builder, bits_of(f, x), top, ""));
}

Rounded f_round_product(const Floats *f, LLVMValueRef x, double scale, int offset) {
    LLVMValueRef shifter = f_const(f, ldexp(1.5, f->fraction_bits) + offset);
    LLVMValueRef sum = f_mul_add(f, x, f_const(f, scale), shifter);
    LLVMValueRef value = f_sub(f, sum, shifter);
    return (Rounded){value, bits_of(f, sum)};
}

LLVMValueRef f_reduce(const Floats *f, LLVMValueRef x, LLVMValueRef n, const double *parts,
                      int n_parts) {
    for (int i = 0; i < n_parts; i++)
        x = f_mul_add(f, n, f_const(f, -parts[i]), x);
    return x;
}

LLVMValueRef bits_of(const Floats *f, LLVMValueRef x) {
    return LLVMBuildBitCast(f->builder, x, emit_type(f->e, f->bits, f->lanes), "");
}

LLVMValueRef bits_to_float(const Floats *f, LLVMValueRef bits) {
    return LLVMBuildBitCast(f->builder, bits, emit_type(f->e, f->elem, f->lanes), "");
}

LLVMValueRef bits_const(const Floats *f, int64_t value) {
    return emit_const(f->e, f->bits, f->lanes, (Scalar){.i = value});
}

LLVMValueRef bits_op(const Floats *f, LLVMValueRef bits, LLVMOpcode op, int64_t value) {
    return LLVMBuildBinOp(f->builder, op, bits, bits_const(f, value), "");
}

LLVMValueRef bits_to_power(const Floats *f, LLVMValueRef biased) {
    return bits_to_float(f, bits_op(f, biased, LLVMShl, f->fraction_bits));
}
