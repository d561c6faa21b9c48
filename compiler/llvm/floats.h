/* floats.h: a short notation for the code that open-codes maths on f32 or f64 lanes.
 *
 * `f_` functions work on floats and `bits_` functions on the integers of the same width. Nothing
 * here carries a fast-math flag, so LLVM keeps each rounding exactly where it is written. */
#pragma once
#include "compiler/llvm/emitter.h"

typedef struct Floats {
    Emitter *e;
    LLVMBuilderRef builder;
    ElemType elem, bits; /* f32 and i32, or f64 and i64 */
    int lanes;
    int width, fraction_bits, bias;
    bool fused; /* whether f_mul_add() rounds once */
} Floats;

/* Coefficients from the constant term up. */
typedef struct Polynomial {
    int count;
    double coefficients[11];
} Polynomial;

Floats floats_of(Emitter *e, ElemType elem, int lanes);

LLVMValueRef f_const(const Floats *f, double value);
LLVMValueRef f_add(const Floats *f, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef f_sub(const Floats *f, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef f_mul(const Floats *f, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef f_div(const Floats *f, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef f_neg(const Floats *f, LLVMValueRef x);
LLVMValueRef f_abs(const Floats *f, LLVMValueRef x);
/* An intrinsic of one operand, such as "llvm.floor". */
LLVMValueRef f_unary(const Floats *f, const char *intrinsic, LLVMValueRef x);
/* a * b + c. */
LLVMValueRef f_mul_add(const Floats *f, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c);
LLVMValueRef f_polynomial(const Floats *f, const Polynomial *p, LLVMValueRef x);

/* Compares with a constant. */
LLVMValueRef f_is(const Floats *f, LLVMValueRef x, LLVMRealPredicate predicate, double value);
LLVMValueRef f_is_nan(const Floats *f, LLVMValueRef x);
/* Either floats or bits. */
LLVMValueRef f_select(const Floats *f, LLVMValueRef condition, LLVMValueRef yes, LLVMValueRef no);
/* Clamps, and lets NaN through. Each is one instruction on x86. */
LLVMValueRef f_at_most(const Floats *f, LLVMValueRef x, double limit);
LLVMValueRef f_at_least(const Floats *f, LLVMValueRef x, double limit);
/* Negates `x` where the top bit of the integer `sign` is set. */
LLVMValueRef f_flip_sign(const Floats *f, LLVMValueRef x, LLVMValueRef sign);

/* The integer nearest to a product. The low bits of `bits` hold it plus an offset. */
typedef struct Rounded {
    LLVMValueRef value, bits;
} Rounded;

/* Rounds x * scale, which must be below 2^21 in magnitude, with no conversion instruction: adding
 * 1.5 * 2^fraction_bits pushes the fraction out of the significand. */
Rounded f_round_product(const Floats *f, LLVMValueRef x, double scale, int offset);
/* x - n * (parts[0] + parts[1] + ...), a part at a time, as Cody and Waite reduce arguments. */
LLVMValueRef f_reduce(const Floats *f, LLVMValueRef x, LLVMValueRef n, const double *parts,
                      int n_parts);

LLVMValueRef bits_of(const Floats *f, LLVMValueRef x);
LLVMValueRef bits_to_float(const Floats *f, LLVMValueRef bits);
LLVMValueRef bits_const(const Floats *f, int64_t value);
/* An LLVM binary operator, such as LLVMShl, with a constant on the right. */
LLVMValueRef bits_op(const Floats *f, LLVMValueRef bits, LLVMOpcode op, int64_t value);
/* The float whose exponent field is the low bits of `biased`, and whose fraction is 0. */
LLVMValueRef bits_to_power(const Floats *f, LLVMValueRef biased);
