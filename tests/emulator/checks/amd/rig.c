#include "tests/emulator/checks/amd/rig.h"

#include <criterion/criterion.h>
#include <limits.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "compiler/target/code_object.h"
#include "tests/emulator/checks/compilers.h"
#include "tests/support/process.h"

enum { MAX_OPS = 1 << 20, ARGUMENT_BYTES = 512 };

void run_done(Run *run) {
    free(run->message);
    json_decref(run->report);
}

static LLVMModuleRef parse(const char *ir) {
    LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRangeCopy(ir, strlen(ir), "probe");
    LLVMModuleRef module;
    char *error = NULL;
    cr_assert_not(LLVMParseIRInContext2(LLVMContextCreate(), text, &module, &error), "%s", error);
    LLVMDisposeMemoryBuffer(text);
    return module;
}

static Text assemble(const char *ir) {
    LLVMModuleRef module = parse(ir);
    LLVMMemoryBufferRef buffer = LLVMWriteBitcodeToMemoryBuffer(module);
    Text bitcode = {0};
    text_append(&bitcode, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
    LLVMDisposeMemoryBuffer(buffer);
    LLVMContextDispose(LLVMGetModuleContext(module));
    return bitcode;
}

Run rig_run(const char *ir, const char *kernel, Memory *memory, Setup setup, const void *arguments,
            size_t bytes) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text bitcode = assemble(ir);
    CLEANUP(program_freep) Program *program = NULL;
    if (program_decode(bitcode.data, bitcode.length, kernel, setup.lanes ?: 64, &diag, &program) <
        0)
        return (Run){.refused = true, .message = xstrdup(diag_message(&diag))};

    WaveLaunch *launch = wave_launch_new(program, memory, ARGUMENT_BYTES, setup.lds_bytes);
    Grid *grid = &launch->grid;
    memcpy(launch->arguments, arguments, bytes);
    memcpy(grid->blocks, (uint32_t[]){setup.blocks ?: 1, 1, 1}, sizeof grid->blocks);
    memcpy(grid->threads, (uint32_t[]){setup.threads ?: program->lanes, 1, 1},
           sizeof grid->threads);
    grid->max_resident_blocks = INT_MAX;
    launch->traits = setup.traits;

    Run run = {.ended = grid_run(grid, MAX_OPS)};
    run.fault = grid->fault;
    CLEANUP(freep) char *line = run.fault ? program_line(program, grid->fault_line) : NULL;
    run.message = line ? xformat("%s: %s", diag_message(&grid->diag), line) : xstrdup("");
    Profile profile = wave_launch_profile(launch);
    run.report = profile_to_json(&profile);
    wave_launch_free(launch);
    return run;
}

char *rig_module(const char *body) {
    return xformat("target triple = \"amdgcn-amd-amdhsa\"\n"
                   "target datalayout = \"e-p3:32:32-p5:32:32-i64:64-A5-G1\"\n"
                   "@tile = addrspace(3) global [1024 x i32] undef, align 16\n"
                   "@squares = addrspace(4) constant [4 x i32] [i32 0, i32 1, i32 4, i32 9]\n"
                   "define amdgpu_kernel void @probe(ptr addrspace(1) %%words)\n"
                   "    \"amdgpu-flat-work-group-size\"=\"32,256\" {\n"
                   "entry:\n"
                   "%%t = call i32 @llvm.amdgcn.workitem.id.x()\n"
                   "%%b = call i32 @llvm.amdgcn.workgroup.id.x()\n"
                   "%%word = getelementptr i32, ptr addrspace(1) %%words, i32 %%t\n"
                   "%%cell = getelementptr i32, ptr addrspace(3) @tile, i32 %%t\n"
                   "%s\n"
                   "ret void\n"
                   "}\n"
                   "define i32 @least_odd(i32 %%n) {\n%%odd = trunc i32 %%n to i1\n"
                   "br i1 %%odd, label %%same, label %%next\nsame:\nret i32 %%n\n"
                   "next:\n%%m = add i32 %%n, 1\nret i32 %%m\n}\n"
                   "!0 = !{!\"amdgpu-synchronize-as\", !\"local\"}\n",
                   body);
}

Run rig_run_body(const char *body, Setup setup) {
    CLEANUP(memory_done) Memory memory = {.capacity = SIZE_MAX};
    CLEANUP(freep) char *ir = rig_module(body);
    uint64_t address = memory_allocate(&memory, sizeof(uint32_t[RIG_WORDS]), false);
    uint32_t *words = (uint32_t *)memory_locate(&memory, address, 1);
    for (uint32_t i = 0; i < RIG_WORDS; i++)
        words[i] = i;
    Run run = rig_run(ir, "probe", &memory, setup, &address, sizeof address);
    memcpy(run.words, words, sizeof run.words);
    return run;
}

static const char *llvm_tool(Folder *folder, const char *name) {
    return arena_format(&folder->arena, "%s/%s", LLVM_BIN, name);
}

char *rig_add_bitcode(Folder *folder, const char *object, const char *ir, size_t *ret_length) {
    LLVMModuleRef module = parse(ir);
    const char *bitcode = folder_path(folder, "kernel.bc");
    cr_assert_eq(LLVMWriteBitcodeToFile(module, bitcode), 0);
    LLVMContextDispose(LLVMGetModuleContext(module));
    run_compiler(STRINGS(llvm_tool(folder, "llvm-objcopy"), "--add-section",
                         arena_format(&folder->arena, "%s=%s", CODE_OBJECT_BITCODE, bitcode),
                         folder_path(folder, object)),
                 NULL);
    const char *bytes = folder_read(folder, object, ret_length);
    return arena_copy(&folder->arena, bytes, *ret_length);
}

char *rig_code_object(Folder *folder, const char *ir, const char *const *options,
                      size_t *ret_length) {
    const char *unlinked = folder_path(folder, "kernel.o");
    const char *argv[12] = {llvm_tool(folder, "llc"), "-filetype=obj", "-o", unlinked,
                            folder_write(folder, "kernel.ll", ir)};
    for (int i = 0; options[i]; i++)
        argv[5 + i] = options[i];
    run_compiler(argv, NULL);
    run_compiler(STRINGS(llvm_tool(folder, "ld.lld"), "-shared", unlinked, "-o",
                         folder_path(folder, "kernel.so")),
                 NULL);
    return rig_add_bitcode(folder, "kernel.so", ir, ret_length);
}

void *rig_runtime(void) {
    static void *library;
    if (!library) {
        CLEANUP(freep) char *path = file_beside_program("emulator/libamdhip64.so.7");
        library = dlopen(path, RTLD_NOW);
        cr_assert_not_null(library, "%s", dlerror());
    }
    return library;
}
