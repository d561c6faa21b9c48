/* assembly.h: PTX that LLVM has no intrinsic for, and the intrinsics that it has.
 *
 *     CLEANUP(assembly_done) Assembly a = {e};
 *     int sum = assembly_in_out(&a, &x);
 *     text_printf(&a.code, "add.f32 $%d, $%d, $%d;", sum, sum, assembly_in(&a, y));
 *     assembly_call(&a, ASSEMBLY_PURE);
 *
 * An operand's kind of register follows from its type. All outputs come before the first input. */
#pragma once
#include "compiler/llvm/flow.h"

typedef struct AssemblyOutput {
    LLVMValueRef *place;
    LLVMTypeRef type;
    bool is_read;
} AssemblyOutput;

typedef struct Assembly {
    Emitter *e;
    Text code;
    Arena arena;
    VEC(AssemblyOutput) outputs;
    VEC(LLVMValueRef) inputs;
} Assembly;

typedef enum AssemblyEffects {
    ASSEMBLY_PURE,
    ASSEMBLY_ON_MEMORY,
    ASSEMBLY_TOGETHER, /* on memory, and the lanes of a warp must come to it together */
} AssemblyEffects;

void assembly_done(Assembly *a);
/* These give the operand's number. assembly_call() writes the outputs to their places. */
int assembly_out(Assembly *a, LLVMTypeRef type, LLVMValueRef *place);
int assembly_in_out(Assembly *a, LLVMValueRef *place);
int assembly_in(Assembly *a, LLVMValueRef value);
/* Writes one operand, or several in braces. */
void assembly_list(Assembly *a, int first, int count);
void assembly_call(Assembly *a, AssemblyEffects effects);

/* Calls llvm.nvvm.NAME, which is overloaded on no type. */
LLVMValueRef nvvm_call(Emitter *e, const char *name, LLVMValueRef *args, int count);
