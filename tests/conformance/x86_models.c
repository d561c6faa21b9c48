/* x86_models.c: AVX-512's dot instructions as plain arithmetic, after the pseudocode in Intel's
 * manual. The linker sends the compiler's calls of emit_intrinsic() here, so an executor whose name
 * starts with "host-512" runs the very code that is made for those instructions, on any host. */
#include <string.h>

#include "base/text.h"
#include "compiler/llvm/elementwise.h"
#include "compiler/llvm/flow.h"

enum { LANES = 16 };

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
LLVMValueRef __real_emit_intrinsic(Emitter *e, const char *name, LLVMTypeRef *overloads,
                                   int n_overloads, LLVMValueRef *args, int n_args);
LLVMValueRef __wrap_emit_intrinsic(Emitter *e, const char *name, LLVMTypeRef *overloads,
                                   int n_overloads, LLVMValueRef *args, int n_args);

/* Element `i` of each 32-bit lane, widened. */
static LLVMValueRef member(Emitter *e, LLVMValueRef vector, int i, ElemType from, ElemType to) {
    int group = 4 / elem_bytes(from), picks[LANES];
    for (int lane = 0; lane < LANES; lane++)
        picks[lane] = lane * group + i;
    vector = LLVMBuildBitCast(e->builder, vector, emit_type(e, from, LANES * group), "");
    return emit_convert(e, emit_shuffle(e, vector, vector, picks, LANES), from, to);
}

static LLVMValueRef add_products(Emitter *e, LLVMValueRef sums, const LLVMValueRef *factors,
                                 ElemType a, ElemType b) {
    ElemType wide = elem_is_float(a) ? ELEM_F32 : ELEM_I32;
    for (int i = 4 / elem_bytes(a) - 1; i >= 0; i--)
        sums = emit_multiply_add(e, wide, member(e, factors[0], i, a, wide),
                                 member(e, factors[1], i, b, wide), sums);
    return sums;
}

LLVMValueRef __wrap_emit_intrinsic(Emitter *e, const char *name, LLVMTypeRef *overloads,
                                   int n_overloads, LLVMValueRef *args, int n_args) {
    if (!starts_with(e->target->name, "host-512"))
        return __real_emit_intrinsic(e, name, overloads, n_overloads, args, n_args);
    if (streq(name, "llvm.x86.avx512.pmaddw.d.512"))
        return add_products(e, LLVMConstNull(emit_type(e, ELEM_I32, LANES)), args, ELEM_I16,
                            ELEM_I16);
    if (streq(name, "llvm.x86.avx512.vpdpwssd.512"))
        return add_products(e, args[0], args + 1, ELEM_I16, ELEM_I16);
    if (streq(name, "llvm.x86.avx512.vpdpbusd.512"))
        return add_products(e, args[0], args + 1, ELEM_U8, ELEM_I8);
    if (streq(name, "llvm.x86.avx512bf16.dpbf16ps.512"))
        return add_products(e, args[0], args + 1, ELEM_BF16, ELEM_BF16);
    return __real_emit_intrinsic(e, name, overloads, n_overloads, args, n_args);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
