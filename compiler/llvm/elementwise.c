#include "compiler/llvm/elementwise.h"

#include <assert.h>
#include <stdlib.h>

#include "compiler/llvm/maths.h"
#include "compiler/llvm/rounding.h"

static LLVMValueRef binary_intrinsic(Emitter *e, const char *name, LLVMValueRef a, LLVMValueRef b) {
    LLVMTypeRef type = LLVMTypeOf(a);
    return emit_intrinsic(e, name, &type, 1, (LLVMValueRef[]){a, b}, 2);
}

static LLVMValueRef int_like(Emitter *e, ElemType elem, LLVMValueRef like, int64_t value) {
    return emit_const(e, elem, emit_lanes(like), (Scalar){.i = value});
}

/* For a divisor that is not 0, nor -1 if signed. */
static LLVMValueRef divide_safely(Emitter *e, ElemType elem, LLVMValueRef a, LLVMValueRef b) {
    bool is_signed = elem_is_signed(elem);
    if (emit_lanes(a) == 1 || elem_bytes(elem) == 8 || LLVMIsConstant(b))
        return LLVMBuildBinOp(e->builder, is_signed ? LLVMSDiv : LLVMUDiv, a, b, "");
    /* Vector units divide only floats. One with more bits than the integers have never rounds a
     * quotient up to the next whole number. */
    ElemType through = elem_bytes(elem) == 4 ? ELEM_F64 : ELEM_F32;
    LLVMValueRef dividend = emit_convert(e, a, elem, through);
    LLVMValueRef quotient =
        LLVMBuildFDiv(e->builder, dividend, emit_convert(e, b, elem, through), "");
    return LLVMBuildCast(e->builder, is_signed ? LLVMFPToSI : LLVMFPToUI, quotient, LLVMTypeOf(a),
                         "");
}

/* The divisors that can trap become 1. That gives the right remainder, 0, and a quotient that only
 * needs multiplying by the real divisor. */
static LLVMValueRef divide(Emitter *e, Opcode code, ElemType elem, LLVMValueRef a, LLVMValueRef b) {
    LLVMBuilderRef builder = e->builder;
    LLVMValueRef one = int_like(e, elem, b, 1);
    LLVMValueRef shifted = elem_is_signed(elem) ? LLVMBuildAdd(builder, b, one, "") : b;
    LLVMValueRef traps = LLVMBuildICmp(builder, LLVMIntULE, shifted, one, "");
    LLVMValueRef divisor = LLVMBuildSelect(builder, traps, one, b, "");
    LLVMValueRef quotient = divide_safely(e, elem, a, divisor);
    if (code == OP_REM)
        return LLVMBuildSub(builder, a, LLVMBuildMul(builder, quotient, divisor, ""), "");
    return LLVMBuildMul(builder, quotient, LLVMBuildSelect(builder, traps, b, one, ""), "");
}

static LLVMValueRef shift(Emitter *e, LLVMOpcode op, ElemType elem, LLVMValueRef a,
                          LLVMValueRef b) {
    LLVMValueRef mask = int_like(e, elem, b, 8 * elem_bytes(elem) - 1);
    return LLVMBuildBinOp(e->builder, op, a, LLVMBuildAnd(e->builder, b, mask, ""), "");
}

/* A bool is an unsigned integer of one bit. */
static LLVMValueRef integer_op(Emitter *e, Opcode code, ElemType elem, LLVMValueRef a,
                               LLVMValueRef b) {
    LLVMBuilderRef builder = e->builder;
    bool is_signed = elem_is_signed(elem);
    switch (code) {
    case OP_ADD:
        return LLVMBuildAdd(builder, a, b, "");
    case OP_SUB:
        return LLVMBuildSub(builder, a, b, "");
    case OP_MUL:
        return LLVMBuildMul(builder, a, b, "");
    case OP_DIV:
    case OP_REM:
        return divide(e, code, elem, a, b);
    case OP_MIN:
        return binary_intrinsic(e, is_signed ? "llvm.smin" : "llvm.umin", a, b);
    case OP_MAX:
        return binary_intrinsic(e, is_signed ? "llvm.smax" : "llvm.umax", a, b);
    case OP_NEG:
        return LLVMBuildNeg(builder, a, "");
    case OP_ABS:
        return is_signed ? binary_intrinsic(e, "llvm.abs", a, LLVMConstNull(e->i1)) : a;
    case OP_AND:
        return LLVMBuildAnd(builder, a, b, "");
    case OP_OR:
        return LLVMBuildOr(builder, a, b, "");
    case OP_XOR:
        return LLVMBuildXor(builder, a, b, "");
    case OP_NOT:
        return LLVMBuildNot(builder, a, "");
    case OP_SHL:
        return shift(e, LLVMShl, elem, a, b);
    case OP_SHR:
        return shift(e, is_signed ? LLVMAShr : LLVMLShr, elem, a, b);
    case OP_EQ:
        return LLVMBuildICmp(builder, LLVMIntEQ, a, b, "");
    case OP_NE:
        return LLVMBuildICmp(builder, LLVMIntNE, a, b, "");
    case OP_LT:
        return LLVMBuildICmp(builder, is_signed ? LLVMIntSLT : LLVMIntULT, a, b, "");
    case OP_LE:
        return LLVMBuildICmp(builder, is_signed ? LLVMIntSLE : LLVMIntULE, a, b, "");
    default:
        abort(); /* the verifier admits no other op on integers */
    }
}

/* Lets a multiply and an add fuse. No other fast-math flag is ever set. */
static LLVMValueRef contractible(LLVMValueRef value) {
    if (LLVMIsAInstruction(value))
        LLVMSetFastMathFlags(value, LLVMFastMathAllowContract);
    return value;
}

static LLVMValueRef float_op(const Floats *f, Opcode code, LLVMValueRef a, LLVMValueRef b) {
    switch (code) {
    case OP_ADD:
        return contractible(f_add(f, a, b));
    case OP_SUB:
        return contractible(f_sub(f, a, b));
    case OP_MUL:
        return contractible(f_mul(f, a, b));
    case OP_DIV:
        return f_div(f, a, b);
    case OP_REM:
        /* On a CPU this is libm's fmod for each lane. On a GPU it would not be exact. */
        return f->e->target->family == FAMILY_CPU ? LLVMBuildFRem(f->builder, a, b, "")
                                                  : maths_remainder(f, a, b);
    case OP_MIN:
        return binary_intrinsic(f->e, "llvm.minnum", a, b);
    case OP_MAX:
        return binary_intrinsic(f->e, "llvm.maxnum", a, b);
    case OP_NEG:
        return f_neg(f, a);
    case OP_ABS:
        return f_abs(f, a);
    case OP_FLOOR:
        return f_unary(f, "llvm.floor", a);
    case OP_CEIL:
        return f_unary(f, "llvm.ceil", a);
    case OP_ROUND:
        return f_unary(f, "llvm.roundeven", a);
    case OP_SQRT:
        return f_unary(f, "llvm.sqrt", a);
    case OP_RSQRT:
        return f_div(f, f_const(f, 1), f_unary(f, "llvm.sqrt", a));
    case OP_EXP:
        return maths_exp(f, a);
    case OP_LOG:
        return maths_log(f, a);
    case OP_TANH:
        return maths_tanh(f, a);
    case OP_SIN:
        return maths_sin(f, a);
    case OP_COS:
        return maths_cos(f, a);
    case OP_EXP2:
        return maths_exp2(f, a);
    case OP_LOG2:
        return maths_log2(f, a);
    case OP_TAN:
        return maths_tan(f, a);
    case OP_SINH:
        return maths_sinh(f, a);
    case OP_COSH:
        return maths_cosh(f, a);
    case OP_POW:
        return maths_pow(f, a, b);
    case OP_EQ:
        return LLVMBuildFCmp(f->builder, LLVMRealOEQ, a, b, "");
    case OP_NE:
        return LLVMBuildFCmp(f->builder, LLVMRealUNE, a, b, "");
    case OP_LT:
        return LLVMBuildFCmp(f->builder, LLVMRealOLT, a, b, "");
    case OP_LE:
        return LLVMBuildFCmp(f->builder, LLVMRealOLE, a, b, "");
    default:
        abort(); /* the verifier admits no other op on floats */
    }
}

LLVMValueRef emit_elementwise(Emitter *e, Opcode code, ElemType from, ElemType to,
                              const LLVMValueRef *operands) {
    assert(op_info[code].traits & TRAIT_ELEMENTWISE);
    LLVMValueRef a = operands[0];
    if (code == OP_SELECT)
        return LLVMBuildSelect(e->builder, a, operands[1], operands[2], "");
    if (code == OP_CONVERT)
        return emit_convert(e, a, from, to);
    if (code == OP_BITCAST)
        return LLVMBuildBitCast(e->builder, a, emit_type(e, to, emit_lanes(a)), "");
    if (code == OP_FMA)
        return emit_rounded_op(e, code, from, ROUNDING_RINT, operands);

    bool binary = op_info[code].n_leading == 2;
    if (!elem_is_float(from))
        return integer_op(e, code, from, a, binary ? operands[1] : NULL);

    Floats f = floats_of(e, from == ELEM_F64 ? ELEM_F64 : ELEM_F32, emit_lanes(a));
    a = emit_convert(e, a, from, f.elem);
    LLVMValueRef b = binary ? emit_convert(e, operands[1], from, f.elem) : NULL;
    LLVMValueRef result = float_op(&f, code, a, b);
    return to == ELEM_BOOL ? result : emit_convert(e, result, f.elem, to);
}

LLVMValueRef emit_multiply_add(Emitter *e, ElemType elem, LLVMValueRef a, LLVMValueRef b,
                               LLVMValueRef c) {
    if (!elem_is_float(elem))
        return LLVMBuildAdd(e->builder, LLVMBuildMul(e->builder, a, b, ""), c, "");
    Floats f = floats_of(e, elem, emit_lanes(a));
    return f_mul_add(&f, a, b, c);
}
