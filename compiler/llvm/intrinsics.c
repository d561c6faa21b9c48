/* LLVM's C interface cannot ask whether a signature suits an intrinsic. So a call is written into a
 * module of its own, where the verifier says what is wrong with it. */
#include "compiler/llvm/intrinsics.h"

#include <errno.h>
#include <llvm-c/Analysis.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/llvm/flow.h"

enum { MOST_NAME_BYTES = 200, TRIAL_SECONDS = 60 };

static const struct {
    const char *word, *prefix;
} platforms[] = {[PLATFORM_CPU] = {"cpu", "llvm.x86."},
                 [PLATFORM_CUDA] = {"cuda", "llvm.nvvm."},
                 [PLATFORM_HIP] = {"hip", "llvm.amdgcn."}};

Platform platform_of(const Target *target) {
    return target->family == FAMILY_CPU      ? PLATFORM_CPU
           : target->family == FAMILY_NVIDIA ? PLATFORM_CUDA
                                             : PLATFORM_HIP;
}

/* Intrinsics want LLVM's own 16-bit floats. */
static LLVMTypeRef type_for(Emitter *e, const IrValue *value, int lanes) {
    ElemType elem = value->type.elem;
    LLVMTypeRef type = elem == ELEM_F16    ? LLVMHalfTypeInContext(e->context)
                       : elem == ELEM_BF16 ? LLVMBFloatTypeInContext(e->context)
                                           : emit_type(e, elem, 1);
    return lanes == 1 ? type : LLVMVectorType(type, lanes);
}

static LLVMTypeRef signature_of(Emitter *e, const IrOp *call, int lanes) {
    LLVMTypeRef params[IR_MOST_INPUTS];
    for (int i = 0; i < call->operands.count - 1; i++)
        params[i] = type_for(e, ir_operand(call, i), lanes);
    return LLVMFunctionType(type_for(e, ir_result(call), lanes), params, call->operands.count - 1,
                            false);
}

/* A constant stays one, since some intrinsics take nothing else. */
static LLVMValueRef constant_argument(Emitter *e, const IrValue *value, int lanes) {
    const IrValue *scalar = value->type.rank == 0 ? value : ir_splat_source(value);
    return scalar && ir_is(scalar, OP_CONST)
               ? emit_const(e, value->type.elem, lanes, scalar->op->attr.constant)
               : NULL;
}

static LLVMValueRef call_directly(Emitter *e, LLVMModuleRef module, const char *name,
                                  const IrOp *call, const LLVMValueRef *operands, int lanes) {
    LLVMTypeRef signature = signature_of(e, call, lanes);
    LLVMValueRef function = LLVMGetNamedFunction(module, name), args[IR_MOST_INPUTS];
    int count = call->operands.count - 1;
    for (int i = 0; i < count; i++) {
        const IrValue *operand = ir_operand(call, i);
        args[i] = LLVMBuildBitCast(e->builder, constant_argument(e, operand, lanes) ?: operands[i],
                                   type_for(e, operand, lanes), "");
    }
    function = function ?: LLVMAddFunction(module, name, signature);
    return LLVMBuildCall2(e->builder, signature, function, args, count, "");
}

/* Adds a function that loads the arguments, makes the call and stores the result. Gives the call.
 */
static LLVMValueRef write_trial(Emitter *e, LLVMModuleRef module, const char *name,
                                const IrOp *call, int lanes) {
    LLVMBasicBlockRef outer = LLVMGetInsertBlock(e->builder);
    LLVMMetadataRef line = LLVMGetCurrentDebugLocation2(e->builder);
    LLVMValueRef trial =
        LLVMAddFunction(module, "trial", LLVMFunctionType(e->void_type, &e->pointer, 1, false));
    LLVMPositionBuilderAtEnd(e->builder, LLVMAppendBasicBlockInContext(e->context, trial, ""));
    LLVMSetCurrentDebugLocation2(e->builder, NULL);
    LLVMValueRef memory = LLVMGetParam(trial, 0), operands[IR_MOST_INPUTS];
    for (int i = 0; i < call->operands.count - 1; i++) {
        operands[i] = LLVMBuildLoad2(
            e->builder, emit_type(e, ir_operand(call, i)->type.elem, lanes), memory, "");
        LLVMSetVolatile(operands[i], true);
    }
    LLVMValueRef result = call_directly(e, module, name, call, operands, lanes);
    LLVMBuildStore(e->builder, result, memory);
    LLVMBuildRetVoid(e->builder);
    if (outer)
        LLVMPositionBuilderAtEnd(e->builder, outer);
    else
        LLVMClearInsertionPosition(e->builder);
    LLVMSetCurrentDebugLocation2(e->builder, line);
    return result;
}

static LLVMAttributeRef attribute_of(LLVMValueRef function, const char *name) {
    return LLVMGetEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                       LLVMGetEnumAttributeKindForName(name, strlen(name)));
}

/* It touches no memory, has no other effect, and does not look at other threads. */
static bool is_pure(LLVMValueRef function) {
    LLVMAttributeRef memory = attribute_of(function, "memory");
    return memory && LLVMGetEnumAttributeValue(memory) == 0 && LLVMCountParams(function) > 0 &&
           !attribute_of(function, "convergent") && attribute_of(function, "willreturn");
}

/* What the verifier makes of a call. */
typedef struct Verdict {
    char name[MOST_NAME_BYTES + 64];      /* with the suffixes for the call's types */
    char complaint[MOST_NAME_BYTES + 64]; /* empty if the signature suits */
    bool is_pure;
} Verdict;

static void copy_line(char *to, size_t room, const char *from) {
    snprintf(to, room, "%.*s", (int)strcspn(from, "\n"), from);
}

static Verdict try_call(Emitter *e, const char *name, const IrOp *call, int lanes) {
    static const char hint[] = "Should be: ";
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext("", e->context);
    LLVMSetTarget(module, e->target->triple);
    LLVMValueRef function = LLVMGetCalledValue(write_trial(e, module, name, call, lanes));
    Verdict verdict = {.is_pure = is_pure(function)};
    char *message = NULL;
    LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
    const char *full_name = strstr(message, hint);
    copy_line(verdict.name, sizeof verdict.name, full_name ? full_name + strlen(hint) : name);
    copy_line(verdict.complaint, sizeof verdict.complaint, message);
    LLVMDisposeMessage(message);
    LLVMDisposeModule(module);
    return verdict;
}

static const char *base_name(const char *name, Text *out) {
    size_t length;
    const char *base = LLVMIntrinsicGetName(LLVMLookupIntrinsicID(name, strlen(name)), &length);
    text_append(out, base, length);
    return text_string(out);
}

/* A name without suffixes gets them. */
static Verdict judge_call(Emitter *e, const char *name, const IrOp *call, int lanes) {
    Verdict verdict = try_call(e, name, call, lanes);
    bool is_completed = starts_with(verdict.name, name) && verdict.name[strlen(name)] == '.';
    return is_completed ? try_call(e, verdict.name, call, lanes) : verdict;
}

LLVMValueRef intrinsic_call(Emitter *e, const char *name, const IrOp *call,
                            const LLVMValueRef *operands) {
    CLEANUP(text_done) Text base = {0};
    int lanes = emit_lanes(operands[0]);
    LLVMTypeRef type = emit_type(e, ir_result(call)->type.elem, lanes);
    Verdict whole = judge_call(e, base_name(name, &base), call, lanes);
    if (!*whole.complaint)
        return LLVMBuildBitCast(
            e->builder, call_directly(e, e->module, whole.name, call, operands, lanes), type, "");

    LLVMValueRef result = LLVMGetPoison(type);
    for (int lane = 0; lane < lanes && lanes > 1; lane++) {
        LLVMValueRef elements[IR_MOST_INPUTS] = {0}, index = emit_i32(e, lane);
        for (int i = 0; i < call->operands.count; i++)
            elements[i] = LLVMBuildExtractElement(e->builder, operands[i], index, "");
        result = LLVMBuildInsertElement(e->builder, result, intrinsic_call(e, name, call, elements),
                                        index, "");
    }
    return result;
}

/* LLVM ends the process when a target has no instruction for an intrinsic. */
static bool compiles(Emitter *e, const char *name, const IrOp *call) {
    pid_t child = fork();
    if (child == 0) {
        Diag diag = {0};
        Text code = {0};
        prctl(PR_SET_DUMPABLE, 0);
        close(STDERR_FILENO);
        alarm(TRIAL_SECONDS);
        write_trial(e, e->module, name, call, 1);
        _exit(emitter_finish(e, "function(early-cse)", EMIT_ASM, &diag, &code) < 0);
    }
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

typedef struct Checker {
    Emitter e;
    const IrKernel *kernel;
    bool has_target;
    Arena arena;
    VEC(const char *) compiled;
    Diag *diag;
    int error;
} Checker;

static const char *describe_call(Checker *c, const IrOp *call) {
    CLEANUP(text_done) Text text = {0};
    for (int i = 0; i < call->operands.count - 1; i++)
        text_printf(&text, "%s%s", i ? ", " : "", elem_name(ir_operand(call, i)->type.elem));
    return arena_format(&c->arena, "(%s) and gives %s", text_string(&text),
                        elem_name(ir_result(call)->type.elem));
}

static const char *describe_signature(Checker *c, unsigned id, const char *complaint) {
    /* The verifier takes parameters that are left over for a variadic intrinsic's. */
    if (LLVMIntrinsicIsOverloaded(id) && strstr(complaint, "variable arguments"))
        return "it takes more arguments than that";
    if (LLVMIntrinsicIsOverloaded(id))
        return arena_format(&c->arena, "LLVM says: %s", complaint);
    char *type = LLVMPrintTypeToString(LLVMIntrinsicGetType(c->e.context, id, NULL, 0));
    const char *text =
        arena_format(&c->arena, "its type is `%s`, and LLVM says: %s", type, complaint);
    LLVMDisposeMessage(type);
    return text;
}

static bool is_compiled(Checker *c, const char *name, const IrOp *call) {
    vec_each (known, &c->compiled)
        if (streq(*known, name))
            return true;
    vec_push(&c->arena, &c->compiled, arena_strdup(&c->arena, name));
    return compiles(&c->e, name, call);
}

/* What is wrong with the intrinsic, as the rest of a sentence, or NULL. */
static const char *find_fault(Checker *c, const char *name, Platform platform, const IrOp *call) {
    unsigned id = strlen(name) <= MOST_NAME_BYTES && starts_with(name, "llvm.")
                      ? LLVMLookupIntrinsicID(name, strlen(name))
                      : 0;
    if (id == 0)
        return "is not an intrinsic that LLVM knows";
    for (Platform other = 0; other < PLATFORM_COUNT; other++)
        if (other != platform && starts_with(name, platforms[other].prefix))
            return arena_format(&c->arena, "is for %s, not for %s", platforms[other].word,
                                platforms[platform].word);
    Verdict verdict = judge_call(&c->e, name, call, 1);
    if (*verdict.complaint)
        return arena_format(&c->arena, "does not fit the call on line %d, which takes %s; %s",
                            call->pos.line, describe_call(c, call),
                            describe_signature(c, id, verdict.complaint));
    if (!verdict.is_pure)
        return "is not pure: it has an effect, or depends on more than its arguments";
    if (c->has_target && platform == platform_of(c->e.target) &&
        !is_compiled(c, verdict.name, call))
        return arena_format(&c->arena, "cannot be compiled for %s", c->e.target->name);
    return NULL;
}

static void check_call(IrOp *op, void *context) {
    Checker *c = context;
    for (Platform platform = 0; op->code == OP_CALL && platform < PLATFORM_COUNT; platform++) {
        const IrCallee *callee = &c->kernel->callees.items[op->attr.entry];
        const char *name = callee->intrinsics[platform];
        const char *fault = name ? find_fault(c, name, platform, op) : NULL;
        if (fault) {
            diag_note(c->diag, callee->places[platform], "`%.*s` %s", MOST_NAME_BYTES, name, fault);
            c->error = -EINVAL;
        }
    }
}

int intrinsics_check(const IrKernel *kernel, const Target *target, Diag *diag) {
    if (kernel->callees.count == 0)
        return 0;
    Checker c = {.kernel = kernel, .has_target = target != NULL, .diag = diag};
    if ((c.error = emitter_init(&c.e, target ?: target_host(), diag)) == 0)
        ir_walk(kernel->body, check_call, &c);
    emitter_done(&c.e);
    arena_done(&c.arena);
    return c.error;
}
