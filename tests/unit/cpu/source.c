#include "tests/unit/cpu/source.h"

#include <criterion/criterion.h>
#include <string.h>

#include "compiler/front/front.h"

Arena arena;
Diag diag;

void source_clean_up(void) {
    arena_done(&arena);
    diag_done(&diag);
}

IrKernel *source_lower(const char *source) {
    Program *program;
    const Kernel *kernel;
    IrKernel *ir = NULL;
    Specialisation how = {.config = &(Bindings){0}, .warp_lanes = 32};
    bool lowered = program_parse(&arena, source, strlen(source), &diag, &program) == 0 &&
                   program_check(&arena, program, NULL, &diag, &kernel) == 0 &&
                   kernel_lower(&arena, kernel, &how, &diag, &ir) == 0;
    cr_assert(lowered, "%s", diag.message);
    return ir;
}

int source_try(const char *source, const char *target, EmitKind emit, const Bindings *schedule,
               Artifact *ret_artifact) {
    CompileOptions options = {.emit = emit, .schedule = schedule};
    cr_assert_eq(target_find(target, &diag, &options.target), 0);
    return compile_kernel(source_lower(source), &options, &diag, ret_artifact);
}

Artifact source_compile(const char *source, const char *target, EmitKind emit) {
    Artifact artifact;
    cr_assert_eq(source_try(source, target, emit, NULL, &artifact), 0, "%s", diag.message);
    return artifact;
}

int source_emits(const char *source, const char *target, const char *text) {
    return count_of(source_compile(source, target, EMIT_ASM).code, text);
}

int count_of(const char *text, const char *word) {
    int count = 0;
    for (; (text = strstr(text, word)); text++)
        count++;
    return count;
}
