#include "tests/emulator/amd/ir/program.h"

#include <errno.h>
#include <llvm-c/BitReader.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/amd/ir/decoder.h"
#include "tests/emulator/amd/ir/wave.h"

/* Its context owns the module. */
typedef struct Parsed {
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMValueRef kernel; /* NULL if there is none */
} Parsed;

static void parsed_done(const Parsed *parsed) {
    LLVMContextDispose(parsed->context);
}

/* Without a handler, LLVM ends the process. */
static void ignore_error(LLVMDiagnosticInfoRef error, void *unused) {
    (void)error, (void)unused;
}

static Parsed parse(const Program *program) {
    Parsed parsed = {LLVMContextCreate()};
    LLVMContextSetDiagnosticHandler(parsed.context, ignore_error, NULL);
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(program->bitcode, program->bitcode_bytes, "", false);
    if (!LLVMParseBitcodeInContext2(parsed.context, buffer, &parsed.module))
        parsed.kernel = LLVMGetNamedFunction(parsed.module, program->name);
    LLVMDisposeMemoryBuffer(buffer);
    return parsed;
}

static char *print_instruction(LLVMValueRef instruction) {
    char *printed = LLVMPrintValueToString(instruction);
    char *text = xstrdup(printed + strspn(printed, " "));
    LLVMDisposeMessage(printed);
    return text;
}

char *program_line(const Program *program, int line) {
    CLEANUP(parsed_done) Parsed parsed = parse(program);
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(parsed.kernel); block;
         block = LLVMGetNextBasicBlock(block))
        for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
            if (--line == 0)
                return print_instruction(at);
    return xstrdup("");
}

void decoder_refuse(Decoder *d, const char *why) {
    if (d->failed)
        return;
    d->failed = true;
    CLEANUP(freep) char *text = d->instruction ? print_instruction(d->instruction) : NULL;
    diag_set(d->diag, "%s, line %d: %s: %s", d->program->name, d->line, why, text ?: "its heading");
}

static void read_argument(Wave *wave, const Op *op, LaneSet lanes) {
    uint64_t value = 0, *out = wave_row(wave, op->out[0]);
    memcpy(&value, wave->launch->arguments + op->number, howmany(op->kind.bits, 8));
    set_each (lane, lanes)
        out[lane] = op->kind.bits == 1 ? value & 1 : value;
}

static void decode_arguments(Decoder *d, LLVMValueRef kernel) {
    Program *program = d->program;
    for (LLVMValueRef param = LLVMGetFirstParam(kernel); param; param = LLVMGetNextParam(param)) {
        LLVMTypeRef type = LLVMTypeOf(param);
        Argument argument = {
            roundup(program->argument_bytes, LLVMABIAlignmentOfType(d->layout, type)),
            LLVMABISizeOfType(d->layout, type)};
        vec_push(&program->arena, &program->arguments, argument);
        program->argument_bytes = argument.offset + argument.bytes;
        Rows rows = rows_of(d, param);
        if (rows.count != 1)
            decoder_refuse(d, "only scalars and pointers are emulated as arguments");
        emit(d, "argument",
             (Op){read_argument, .kind = kind_of(d, type), .number = argument.offset}, rows,
             (Rows){0});
    }
}

/* The attribute is "LEAST,MOST", and the metadata has only the most. */
static uint32_t least_threads(LLVMValueRef kernel) {
    const char *key = "amdgpu-flat-work-group-size";
    unsigned length;
    LLVMAttributeRef sizes =
        LLVMGetStringAttributeAtIndex(kernel, LLVMAttributeFunctionIndex, key, strlen(key));
    return sizes ? strtoul(LLVMGetStringAttributeValue(sizes, &length), NULL, 10) : 1;
}

static const char *list_functions(Arena *arena, LLVMModuleRef module) {
    CLEANUP(text_done) Text names = {0};
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at))
        text_printf(&names, "%s ", LLVMGetValueName2(at, &(size_t){0}));
    return arena_strdup(arena, text_string(&names));
}

int program_decode(const void *bitcode, size_t bytes, const char *kernel, int lanes, Diag *diag,
                   Program **ret_program) {
    CLEANUP(program_freep) Program *program = xmalloc(sizeof *program);
    *program = (Program){.lanes = lanes, .bitcode = bitcode, .bitcode_bytes = bytes};
    program->name = arena_strdup(&program->arena, kernel);
    CLEANUP(parsed_done) Parsed parsed = parse(program);
    if (!parsed.module)
        return diag_fail(diag, -EBADMSG, "its bitcode is unreadable");
    if (!parsed.kernel || LLVMIsDeclaration(parsed.kernel) ||
        LLVMGetFunctionCallConv(parsed.kernel) != LLVMAMDGPUKERNELCallConv)
        return diag_fail(diag, -EBADMSG, "its bitcode has no kernel %s", kernel);
    program->least_threads = least_threads(parsed.kernel);
    program->functions = list_functions(&program->arena, parsed.module);

    Decoder d = {.program = program,
                 diag,
                 .context = parsed.context,
                 LLVMGetModuleDataLayout(parsed.module)};
    place_globals(&d, parsed.module);
    decode_arguments(&d, parsed.kernel);
    decode_kernel(&d, parsed.kernel);
    if (!d.failed)
        share_rows(&d);
    arena_done(&d.arena);
    if (d.failed)
        return -EBADMSG;
    *ret_program = TAKE(program);
    return 0;
}

void program_free(Program *program) {
    if (program)
        arena_done(&program->arena);
    free(program);
}
