#include "compiler/gpu/nvidia/assembly.h"

#include <assert.h>

void assembly_done(Assembly *a) {
    text_done(&a->code);
    arena_done(&a->arena);
}

int assembly_out(Assembly *a, LLVMTypeRef type, LLVMValueRef *place) {
    assert(a->inputs.count == 0);
    vec_push(&a->arena, &a->outputs, {place, type});
    return a->outputs.count - 1;
}

int assembly_in_out(Assembly *a, LLVMValueRef *place) {
    int number = assembly_out(a, LLVMTypeOf(*place), place);
    a->outputs.items[number].is_read = true;
    return number;
}

int assembly_in(Assembly *a, LLVMValueRef value) {
    vec_push(&a->arena, &a->inputs, value);
    return a->outputs.count + a->inputs.count - 1;
}

void assembly_list(Assembly *a, int first, int count) {
    for (int i = 0; i < count; i++)
        text_printf(&a->code, "%s$%d", i ? ", " : count > 1 ? "{" : "", first + i);
    text_puts(&a->code, count > 1 ? "}" : "");
}

static char constraint_for(const Emitter *e, LLVMTypeRef type) {
    if (LLVMGetTypeKind(type) == LLVMFloatTypeKind)
        return 'f';
    unsigned bits = LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(e->module), type);
    return bits == 1 ? 'b' : bits == 16 ? 'h' : bits == 32 ? 'r' : 'l';
}

static LLVMTypeRef result_type(Assembly *a) {
    LLVMTypeRef *types = arena_array(&a->arena, LLVMTypeRef, a->outputs.count);
    for (int i = 0; i < a->outputs.count; i++)
        types[i] = a->outputs.items[i].type;
    if (a->outputs.count <= 1)
        return a->outputs.count ? types[0] : a->e->void_type;
    return LLVMStructTypeInContext(a->e->context, types, a->outputs.count, false);
}

/* An output that is read too becomes one more input, tied to it. */
static void list_constraints(Assembly *a, AssemblyEffects effects, Text *out) {
    vec_each (output, &a->outputs)
        text_printf(out, ",=%c", constraint_for(a->e, output->type));
    vec_each (input, &a->inputs)
        text_printf(out, ",%c", constraint_for(a->e, LLVMTypeOf(*input)));
    for (int i = 0; i < a->outputs.count; i++) {
        if (a->outputs.items[i].is_read) {
            text_printf(out, ",%d", i);
            assembly_in(a, *a->outputs.items[i].place);
        }
    }
    text_puts(out, effects == ASSEMBLY_PURE ? "" : ",~{memory}");
}

void assembly_call(Assembly *a, AssemblyEffects effects) {
    Emitter *e = a->e;
    CLEANUP(text_done) Text constraints = {0};
    list_constraints(a, effects, &constraints);
    LLVMTypeRef *types = arena_array(&a->arena, LLVMTypeRef, a->inputs.count);
    for (int i = 0; i < a->inputs.count; i++)
        types[i] = LLVMTypeOf(a->inputs.items[i]);
    LLVMTypeRef type = LLVMFunctionType(result_type(a), types, a->inputs.count, false);
    LLVMValueRef code = LLVMGetInlineAsm(type, a->code.data, a->code.length, constraints.data + 1,
                                         constraints.length - 1, effects != ASSEMBLY_PURE, false,
                                         LLVMInlineAsmDialectATT, false);
    LLVMValueRef call =
        LLVMBuildCall2(e->builder, type, code, a->inputs.items, a->inputs.count, "");
    if (effects == ASSEMBLY_TOGETHER) {
        static const char name[] = "convergent";
        unsigned kind = LLVMGetEnumAttributeKindForName(name, sizeof name - 1);
        LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex,
                                 LLVMCreateEnumAttribute(e->context, kind, 0));
    }
    for (int i = 0; i < a->outputs.count; i++)
        *a->outputs.items[i].place =
            a->outputs.count == 1 ? call : LLVMBuildExtractValue(e->builder, call, i, "");
}

LLVMValueRef nvvm_call(Emitter *e, const char *name, LLVMValueRef *args, int count) {
    CLEANUP(freep) char *whole = xformat("llvm.nvvm.%s", name);
    return emit_intrinsic(e, whole, NULL, 0, args, count);
}
