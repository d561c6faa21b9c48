/* emitter.h: one LLVM module under construction, and the helpers that every back end uses.
 *
 * An IR element is held in an LLVM value of one lane, which is a plain scalar, or of several, which
 * is a vector. A bool is an i1, and f16 and bf16 are their bits in an i16, because LLVM turns some
 * operations on its own 16-bit floats into calls that old runtimes lack. */
#pragma once
#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

#include "base/elem.h"
#include "compiler/compile.h"

typedef struct Emitter {
    const Target *target;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTargetMachineRef machine;
    LLVMTypeRef i1, i8, i32, i64, pointer, void_type;
    LLVMMetadataRef line_scope; /* see lines.h */
    char *error;                /* the first error that LLVM reported */
} Emitter;

/* Safe to call again, from any thread. */
void llvm_register_targets(void);
/* Consumes `error`, and gives -EPROTO. */
int llvm_fail(Diag *diag, const char *doing, LLVMErrorRef error);

/* The Emitter must stay where it is until emitter_done(). */
int emitter_init(Emitter *e, const Target *target, Diag *diag);
void emitter_done(Emitter *e);
/* Writes the module as it stands, as LLVM assembly. */
void emitter_print(const Emitter *e, Text *out);
/* Verifies the module and runs `passes`, in the syntax of `opt`. */
int emitter_optimise(Emitter *e, const char *passes, Diag *diag);
/* Writes EMIT_LLVM, EMIT_ASM or EMIT_BIN. The last two leave the module changed. */
int emitter_write(Emitter *e, EmitKind kind, Diag *diag, Text *out);
/* One after the other. */
int emitter_finish(Emitter *e, const char *passes, EmitKind kind, Diag *diag, Text *out);

/* Adds a function with the target's attributes, and moves the builder into its first block. */
LLVMValueRef emit_function(Emitter *e, const char *name, LLVMTypeRef result, LLVMTypeRef *params,
                           int n_params);
/* The same for a function that only this module calls, and that has no result. */
LLVMValueRef emit_helper(Emitter *e, const char *name, LLVMTypeRef *params, int n_params);
void emit_attribute(Emitter *e, LLVMValueRef function, LLVMAttributeIndex at, const char *name);
void emit_metadata(Emitter *e, LLVMValueRef instruction, const char *kind, LLVMMetadataRef *items,
                   int count);
/* Promises that what a load reads never changes while the code runs. */
void emit_mark_invariant(Emitter *e, LLVMValueRef load);

LLVMTypeRef emit_type(Emitter *e, ElemType elem, int lanes);
int emit_lanes(LLVMValueRef value);
LLVMValueRef emit_const(Emitter *e, ElemType elem, int lanes, Scalar value);
LLVMValueRef emit_i32(Emitter *e, int32_t value);
LLVMValueRef emit_i64(Emitter *e, int64_t value);
/* Repeats a scalar; a value that has those lanes already is given back. */
LLVMValueRef emit_splat(Emitter *e, LLVMValueRef value, int lanes);

/* Calls an intrinsic, such as "llvm.sqrt", with the types that it is overloaded on. */
LLVMValueRef emit_intrinsic(Emitter *e, const char *name, LLVMTypeRef *overloads, int n_overloads,
                            LLVMValueRef *args, int n_args);
/* Calls a function by name, and declares it from the arguments if the module lacks it. */
LLVMValueRef emit_call(Emitter *e, const char *name, LLVMTypeRef result, LLVMValueRef *args,
                       int n_args);
