#include "compiler/llvm/emitter.h"

#include <assert.h>
#include <errno.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/Support.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/llvm/lines.h"

enum { MOST_ARGUMENTS = 24 };

static void register_once(void) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    /* There is no other way to say either. Addresses in shared memory need only 32 bits. And ops
     * must stay in our order: a dot's products, sunk into a later block, come out in another one
     * that holds every factor in registers at once. */
    static const char *const options[] = {"tunerd", "-nvptx-short-ptr",
                                          "-instcombine-code-sinking=false"};
    LLVMParseCommandLineOptions(COUNT_OF(options), options, NULL);
}

void llvm_register_targets(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_once);
}

int llvm_fail(Diag *diag, const char *doing, LLVMErrorRef error) {
    char *message = LLVMGetErrorMessage(error);
    diag_set(diag, "LLVM failed while %s: %s", doing, message);
    LLVMDisposeErrorMessage(message);
    return -EPROTO;
}

static int fail_with_message(Diag *diag, const char *doing, char *message) {
    diag_set(diag, "LLVM failed while %s: %.2000s", doing, message);
    LLVMDisposeMessage(message);
    return -EPROTO;
}

/* With a handler in place LLVM reports success after an error, so the error is kept here. */
static void on_diagnostic(LLVMDiagnosticInfoRef info, void *context) {
    Emitter *e = context;
    if (LLVMGetDiagInfoSeverity(info) == LLVMDSError && !e->error)
        e->error = LLVMGetDiagInfoDescription(info);
}

int emitter_init(Emitter *e, const Target *target, Diag *diag) {
    *e = (Emitter){.target = target};
    llvm_register_targets();
    LLVMTargetRef llvm_target;
    char *message;
    if (LLVMGetTargetFromTriple(target->triple, &llvm_target, &message))
        return fail_with_message(diag, "finding the target", message);
    e->machine = LLVMCreateTargetMachine(llvm_target, target->triple, target->processor,
                                         target->llvm_features, LLVMCodeGenLevelDefault,
                                         LLVMRelocPIC, LLVMCodeModelSmall);
    e->context = LLVMContextCreate();
    LLVMContextSetDiagnosticHandler(e->context, on_diagnostic, e);
    e->module = LLVMModuleCreateWithNameInContext("tunerd", e->context);
    e->builder = LLVMCreateBuilderInContext(e->context);
    LLVMSetTarget(e->module, target->triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(e->machine);
    LLVMSetModuleDataLayout(e->module, layout);
    LLVMDisposeTargetData(layout);

    e->i1 = LLVMInt1TypeInContext(e->context);
    e->i8 = LLVMInt8TypeInContext(e->context);
    e->i32 = LLVMInt32TypeInContext(e->context);
    e->i64 = LLVMInt64TypeInContext(e->context);
    e->pointer = LLVMPointerTypeInContext(e->context, 0);
    e->void_type = LLVMVoidTypeInContext(e->context);
    return 0;
}

void emitter_done(Emitter *e) {
    if (e->context) {
        LLVMDisposeBuilder(e->builder);
        LLVMDisposeModule(e->module);
        LLVMContextDispose(e->context);
        LLVMDisposeTargetMachine(e->machine);
    }
    LLVMDisposeMessage(e->error);
    *e = (Emitter){0};
}

void emitter_print(const Emitter *e, Text *out) {
    char *text = LLVMPrintModuleToString(e->module);
    text_puts(out, text);
    LLVMDisposeMessage(text);
}

int emitter_optimise(Emitter *e, const char *passes, Diag *diag) {
    char *message = NULL;
    lines_finish(e);
    if (LLVMVerifyModule(e->module, LLVMReturnStatusAction, &message))
        return fail_with_message(diag, "verifying the module", message);
    LLVMDisposeMessage(message);

    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(e->module, passes, e->machine, options);
    LLVMDisposePassBuilderOptions(options);
    return error ? llvm_fail(diag, "optimising", error) : 0;
}

int emitter_write(Emitter *e, EmitKind kind, Diag *diag, Text *out) {
    if (kind == EMIT_LLVM) {
        emitter_print(e, out);
    } else {
        char *message;
        LLVMMemoryBufferRef buffer;
        LLVMCodeGenFileType type = kind == EMIT_ASM ? LLVMAssemblyFile : LLVMObjectFile;
        if (LLVMTargetMachineEmitToMemoryBuffer(e->machine, e->module, type, &message, &buffer))
            return fail_with_message(diag, "generating code", message);
        text_append(out, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
        LLVMDisposeMemoryBuffer(buffer);
    }
    return e->error ? fail_with_message(diag, "generating code", TAKE(e->error)) : 0;
}

int emitter_finish(Emitter *e, const char *passes, EmitKind kind, Diag *diag, Text *out) {
    int r = emitter_optimise(e, passes, diag);
    return r < 0 ? r : emitter_write(e, kind, diag, out);
}

void emit_attribute(Emitter *e, LLVMValueRef function, LLVMAttributeIndex at, const char *name) {
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    assert(kind != 0);
    LLVMAddAttributeAtIndex(function, at, LLVMCreateEnumAttribute(e->context, kind, 0));
}

LLVMValueRef emit_function(Emitter *e, const char *name, LLVMTypeRef result, LLVMTypeRef *params,
                           int n_params) {
    LLVMValueRef function =
        LLVMAddFunction(e->module, name, LLVMFunctionType(result, params, n_params, false));
    emit_attribute(e, function, LLVMAttributeFunctionIndex, "nounwind");
    if (e->target->family == FAMILY_CPU) {
        /* Without both, LLVM splits 512-bit vectors on some processors. */
        char bits[16];
        snprintf(bits, sizeof bits, "%d", e->target->vector_bits);
        LLVMAddTargetDependentFunctionAttr(function, "min-legal-vector-width", bits);
        LLVMAddTargetDependentFunctionAttr(function, "prefer-vector-width", bits);
    }
    LLVMPositionBuilderAtEnd(e->builder, LLVMAppendBasicBlockInContext(e->context, function, ""));
    return function;
}

LLVMValueRef emit_helper(Emitter *e, const char *name, LLVMTypeRef *params, int n_params) {
    LLVMValueRef function = emit_function(e, name, e->void_type, params, n_params);
    LLVMSetLinkage(function, LLVMInternalLinkage);
    return function;
}

void emit_metadata(Emitter *e, LLVMValueRef instruction, const char *kind, LLVMMetadataRef *items,
                   int count) {
    LLVMSetMetadata(
        instruction, LLVMGetMDKindIDInContext(e->context, kind, strlen(kind)),
        LLVMMetadataAsValue(e->context, LLVMMDNodeInContext2(e->context, items, count)));
}

void emit_mark_invariant(Emitter *e, LLVMValueRef load) {
    emit_metadata(e, load, "invariant.load", NULL, 0);
}

LLVMTypeRef emit_type(Emitter *e, ElemType elem, int lanes) {
    LLVMTypeRef type = elem == ELEM_F32    ? LLVMFloatTypeInContext(e->context)
                       : elem == ELEM_F64  ? LLVMDoubleTypeInContext(e->context)
                       : elem == ELEM_BOOL ? e->i1
                                           : LLVMIntTypeInContext(e->context, 8 * elem_bytes(elem));
    return lanes == 1 ? type : LLVMVectorType(type, lanes);
}

int emit_lanes(LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? (int)LLVMGetVectorSize(type) : 1;
}

LLVMValueRef emit_const(Emitter *e, ElemType elem, int lanes, Scalar value) {
    LLVMTypeRef type = emit_type(e, elem, 1);
    if (elem == ELEM_F32 || elem == ELEM_F64)
        return emit_splat(e, LLVMConstReal(type, value.f), lanes);
    uint64_t bits = 0;
    scalar_store(&bits, 0, elem, value);
    return emit_splat(e, LLVMConstInt(type, elem == ELEM_BOOL ? bits != 0 : bits, false), lanes);
}

LLVMValueRef emit_i32(Emitter *e, int32_t value) {
    return LLVMConstInt(e->i32, (uint32_t)value, false);
}

LLVMValueRef emit_i64(Emitter *e, int64_t value) {
    return LLVMConstInt(e->i64, (uint64_t)value, false);
}

LLVMValueRef emit_splat(Emitter *e, LLVMValueRef value, int lanes) {
    if (emit_lanes(value) == lanes)
        return value;
    LLVMValueRef poison = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), lanes));
    LLVMValueRef first = LLVMBuildInsertElement(e->builder, poison, value, emit_i32(e, 0), "");
    return LLVMBuildShuffleVector(e->builder, first, poison,
                                  LLVMConstNull(LLVMVectorType(e->i32, lanes)), "");
}

static LLVMValueRef call(Emitter *e, LLVMValueRef function, LLVMValueRef *args, int n_args) {
    return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, args, n_args, "");
}

LLVMValueRef emit_intrinsic(Emitter *e, const char *name, LLVMTypeRef *overloads, int n_overloads,
                            LLVMValueRef *args, int n_args) {
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    assert(id != 0);
    return call(e, LLVMGetIntrinsicDeclaration(e->module, id, overloads, n_overloads), args,
                n_args);
}

LLVMValueRef emit_call(Emitter *e, const char *name, LLVMTypeRef result, LLVMValueRef *args,
                       int n_args) {
    LLVMValueRef function = LLVMGetNamedFunction(e->module, name);
    if (!function) {
        LLVMTypeRef params[MOST_ARGUMENTS];
        assert(n_args <= MOST_ARGUMENTS);
        for (int i = 0; i < n_args; i++)
            params[i] = LLVMTypeOf(args[i]);
        function =
            LLVMAddFunction(e->module, name, LLVMFunctionType(result, params, n_args, false));
        emit_attribute(e, function, LLVMAttributeFunctionIndex, "nounwind");
    }
    return call(e, function, args, n_args);
}
