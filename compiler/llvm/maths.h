/* maths.h: elementary functions in f32 and f64, open-coded on any number of lanes.
 *
 * They call no library, so every back end can use them. Each is within 4 ulp on all inputs, with or
 * without fused multiply-add, and treats zeros, denormals, infinities and NaN as C does.
 *
 * Each reduces its argument to a short interval and evaluates a polynomial there. The coefficients
 * come from Remez's exchange algorithm, run in 200-bit arithmetic on 600 Chebyshev nodes to
 * minimise the relative error of the whole function. The error given beside a polynomial is that of
 * its rounded coefficients. */
#pragma once
#include "compiler/llvm/floats.h"

LLVMValueRef maths_exp(const Floats *f, LLVMValueRef x);
LLVMValueRef maths_exp2(const Floats *f, LLVMValueRef x);
LLVMValueRef maths_log2(const Floats *f, LLVMValueRef x);
LLVMValueRef maths_log(const Floats *f, LLVMValueRef x);
LLVMValueRef maths_sinh(const Floats *f, LLVMValueRef x);
LLVMValueRef maths_cosh(const Floats *f, LLVMValueRef x);
LLVMValueRef maths_tanh(const Floats *f, LLVMValueRef x);
LLVMValueRef maths_pow(const Floats *f, LLVMValueRef x, LLVMValueRef y);
/* These three branch around a slow path for arguments past 2^20, so they end in a new basic block.
 */
LLVMValueRef maths_sin(const Floats *f, LLVMValueRef x);
LLVMValueRef maths_cos(const Floats *f, LLVMValueRef x);
LLVMValueRef maths_tan(const Floats *f, LLVMValueRef x);
/* C's fmod, exactly, for one lane. The builder ends in a new basic block. */
LLVMValueRef maths_remainder(const Floats *f, LLVMValueRef x, LLVMValueRef y);
