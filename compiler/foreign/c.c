/* c.c: C, through the installed compiler. */
#include <errno.h>
#include <stdlib.h>

#include "compiler/foreign/build.h"

static int find_compiler(Arena *arena, Diag *diag, const char **ret_path) {
    const char *chosen = getenv("CC");
    Strings names = {0};
    words_add(&names, arena, chosen && *chosen ? chosen : "gcc cc clang");
    /* Of "ccache gcc", the launcher is of no use in a folder that is new each time. */
    if (names.count > 1 && streq(*names.items, "ccache"))
        names = (Strings){names.items + 1, 1};
    if ((*ret_path = program_find(arena, &names)))
        return 0;
    return diag_fail(diag, -ENOENT, "C needs a C compiler, and this node has none: %s%s",
                     chosen && *chosen ? "CC names no program: " : "install gcc, or set CC",
                     chosen ?: "");
}

static int describe(Diag *diag, Text *out) {
    CLEANUP(arena_done) Arena arena = {0};
    const char *path;
    int r = find_compiler(&arena, diag, &path);
    if (r == 0)
        program_describe(path, "", out);
    return r;
}

/* The target says what "native" is, so that any node makes the same code for it. */
static int compile(Build *build) {
    Arena *arena = build->arena;
    Strings command = {0};
    const char *path;
    int r = find_compiler(arena, build->diag, &path);
    if (r < 0)
        return r;
    vec_push(arena, &command, path);
    words_add(
        &command, arena,
        arena_format(
            arena,
            "%s -O3 -march=%s -fopenmp -fPIC -fvisibility=hidden -fno-common -ftabstop=1 -pipe -I.",
            build->emit == EMIT_ASM ? "-S" : "-c", build->target->processor));
    for (const char *const *feature = build->target->needs; *feature; feature++) {
        vec_push(arena, &command, arena_format(arena, "-m%s", *feature));
        vec_push(arena, &build->plan->features, *feature);
    }
    if (build->line_info)
        vec_push(arena, &command, "-g1");
    vec_each (option, &build->kernel->foreign->options)
        if (!streq(*option, "-march=native") && !streq(*option, "-mtune=native") &&
            !streq(*option, "-lm"))
            vec_push(arena, &command, *option);
    build->plan->symbol = GLUE_ENTRY;
    r = build_with_program(build, command, ".c");
    return r < 0 || build->emit == EMIT_ASM ? r : object_seal(build);
}

const Toolkit c_toolkit = {describe, compile};
