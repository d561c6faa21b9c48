/* Long division: the divisor is doubled up to the dividend and then halved back, and is taken away
 * wherever it fits. Every step is exact. */
#include <math.h>

#include "compiler/llvm/flow.h"
#include "compiler/llvm/maths.h"

static LLVMValueRef at_most(const Floats *f, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildFCmp(f->builder, LLVMRealOLE, a, b, "");
}

/* Goes on at the top of a loop, and gives that block. */
static LLVMBasicBlockRef begin_loop(Emitter *e) {
    LLVMBasicBlockRef top = emit_new_block(e);
    emit_fall_into(e, top);
    return top;
}

static void repeat(Emitter *e, LLVMBasicBlockRef top, LLVMBasicBlockRef after) {
    LLVMBuildBr(e->builder, top);
    LLVMPositionBuilderAtEnd(e->builder, after);
}

LLVMValueRef maths_remainder(const Floats *f, LLVMValueRef x, LLVMValueRef y) {
    Emitter *e = f->e;
    LLVMValueRef dividend = f_abs(f, x), divisor = f_abs(f, y);
    LLVMValueRef defined =
        emit_both(e, f_is(f, dividend, LLVMRealOLT, INFINITY), f_is(f, divisor, LLVMRealOGT, 0));
    LLVMValueRef rest = emit_variable_of(e, f_select(f, defined, dividend, f_const(f, NAN)));
    LLVMValueRef step = emit_variable_of(e, divisor);
    LLVMBasicBlockRef done = emit_if(e, at_most(f, divisor, emit_get(e, rest)));

    LLVMBasicBlockRef top = begin_loop(e);
    LLVMValueRef doubled = f_mul(f, emit_get(e, step), f_const(f, 2));
    LLVMBasicBlockRef after = emit_if(e, at_most(f, doubled, dividend));
    emit_set(e, step, doubled);
    repeat(e, top, after);

    top = begin_loop(e);
    LLVMValueRef part = emit_get(e, step), left = emit_get(e, rest);
    after = emit_if(e, at_most(f, divisor, part));
    emit_set(e, rest, f_select(f, at_most(f, part, left), f_sub(f, left, part), left));
    emit_set(e, step, f_mul(f, part, f_const(f, 0.5)));
    repeat(e, top, after);

    emit_fall_into(e, done);
    return f_flip_sign(f, emit_get(e, rest), bits_of(f, x));
}
