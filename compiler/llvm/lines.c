/* Back ends move freely between functions, so marks all have one provisional scope. At the end each
 * instruction moves to the scope of the function that it is in. */
#include "compiler/llvm/lines.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

/* LLVM's DebugDirectivesOnly, which its C interface does not name. PTX then has `.loc` and no
 * DWARF, which would make the driver compile it for debugging. */
enum { EMISSION_DIRECTIVES_ONLY = 3, DWARF_VERSION = 4 };

static LLVMMetadataRef describe_function(LLVMDIBuilderRef builder, LLVMMetadataRef file,
                                         const char *name, size_t length, bool is_defined) {
    LLVMMetadataRef type =
        LLVMDIBuilderCreateSubroutineType(builder, file, NULL, 0, LLVMDIFlagZero);
    return LLVMDIBuilderCreateFunction(builder, file, name, length, "", 0, file, 1, type, false,
                                       is_defined, 1, LLVMDIFlagZero, true);
}

static LLVMMetadataRef provisional_scope(Emitter *e, const char *kernel) {
    CLEANUP(freep) char *name = xformat("%s.tile", kernel);
    LLVMDIBuilderRef builder = LLVMCreateDIBuilder(e->module);
    LLVMMetadataRef file = LLVMDIBuilderCreateFile(builder, name, strlen(name), "", 0);
    LLVMMetadataRef scope = describe_function(builder, file, "", 0, false);
    LLVMDisposeDIBuilder(builder);
    return scope;
}

void lines_mark(Emitter *e, const IrKernel *kernel, SourcePos pos) {
    if (!kernel->hints.line_info || pos.line == 0)
        return;
    if (!e->line_scope)
        e->line_scope = provisional_scope(e, kernel->name);
    LLVMSetCurrentDebugLocation2(
        e->builder,
        LLVMDIBuilderCreateDebugLocation(e->context, pos.line, pos.column, e->line_scope, NULL));
}

/* Line 0 is for code that stands for nothing in the source. */
static void move_to_scope(Emitter *e, LLVMValueRef function, LLVMMetadataRef scope) {
    LLVMSetSubprogram(function, scope);
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        for (LLVMValueRef at = LLVMGetFirstInstruction(block); at;
             at = LLVMGetNextInstruction(at)) {
            LLVMMetadataRef mark = LLVMInstructionGetDebugLoc(at);
            unsigned line = mark ? LLVMDILocationGetLine(mark) : 0;
            unsigned column = mark ? LLVMDILocationGetColumn(mark) : 0;
            LLVMInstructionSetDebugLoc(
                at, LLVMDIBuilderCreateDebugLocation(e->context, line, column, scope, NULL));
        }
    }
}

static void add_flag(Emitter *e, const char *name, int value) {
    LLVMAddModuleFlag(e->module, LLVMModuleFlagBehaviorWarning, name, strlen(name),
                      LLVMValueAsMetadata(emit_i32(e, value)));
}

void lines_finish(Emitter *e) {
    static const char producer[] = "tunerd";
    if (!e->line_scope)
        return;
    LLVMMetadataRef file = LLVMDIScopeGetFile(TAKE(e->line_scope));
    LLVMDIBuilderRef builder = LLVMCreateDIBuilder(e->module);
    int kind = e->target->family == FAMILY_NVIDIA ? EMISSION_DIRECTIVES_ONLY
                                                  : LLVMDWARFEmissionLineTablesOnly;
    LLVMDIBuilderCreateCompileUnit(builder, LLVMDWARFSourceLanguageC, file, producer,
                                   strlen(producer), true, "", 0, 0, "", 0, kind, 0, false, false,
                                   "", 0, "", 0);
    for (LLVMValueRef function = LLVMGetFirstFunction(e->module); function;
         function = LLVMGetNextFunction(function)) {
        size_t length;
        const char *name = LLVMGetValueName2(function, &length);
        if (!LLVMIsDeclaration(function))
            move_to_scope(e, function, describe_function(builder, file, name, length, true));
    }
    LLVMDIBuilderFinalize(builder);
    LLVMDisposeDIBuilder(builder);
    add_flag(e, "Debug Info Version", (int)LLVMDebugMetadataVersion());
    add_flag(e, "Dwarf Version", DWARF_VERSION);
}
