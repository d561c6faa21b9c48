/* hip.c: HIP to a code object, through hiprtc. What that cannot take, such as the host's headers,
 * and assembly as the output, goes to the installed compiler. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/foreign/build.h"
#include "compiler/foreign/elf.h"
#include "compiler/target/narrow.h"

static Rtc hiprtc = {"hiprtc", "Code"};

/* With a toolkit named, no other is looked at. */
static int find_compilers(Arena *arena, Diag *diag, const char **ret_program) {
    static const char *const versions[] = {".7", ".6", ".5", ""};
    const char *named = getenv("ROCM_PATH") ?: getenv("HIP_PATH"), *chosen = getenv("HIPCXX");
    bool is_named = named && *named;
    const char *home = is_named ? named : "/opt/rocm";
    Strings libraries = {0}, programs = {0};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (!is_named)
            vec_push(arena, &libraries, arena_format(arena, "libhiprtc.so%s", versions[i]));
        vec_push(arena, &libraries,
                 arena_format(arena, "%s/lib/libhiprtc.so%s", home, versions[i]));
    }
    words_add(&programs, arena, is_named ? "" : "hipcc");
    vec_push(arena, &programs, arena_format(arena, "%s/bin/hipcc", home));
    *ret_program = program_find(arena, chosen && *chosen ? &(Strings){&chosen, 1} : &programs);
    if (rtc_load(&hiprtc, &libraries) || *ret_program)
        return 0;
    return diag_fail(diag, -ENOENT,
                     "HIP needs ROCm, and this node has neither its hiprtc (libhiprtc.so) nor its "
                     "hipcc in %s; install it, or set ROCM_PATH or HIPCXX",
                     home);
}

static int describe(Diag *diag, Text *out) {
    CLEANUP(arena_done) Arena arena = {0};
    const char *program;
    int r = find_compilers(&arena, diag, &program);
    if (hiprtc.library)
        rtc_describe(&hiprtc, "hiprtc", out);
    if (program) {
        text_puts(out, hiprtc.library ? ", " : "");
        program_describe(program, "clang version", out);
    }
    return r;
}

/* A compiler's own version of code objects suits its runtime, so only an older one is asked for. */
static void add_flags(const Build *build, Strings *flags) {
    enum { NEWEST_VERSION = 6 };
    const Target *target = build->target;
    CLEANUP(text_done) Text text = {0};
    text_printf(&text, "-O3 -I. --offload-arch=%s", target->processor);
    for (AmdModeId id = 0; id < MODE_COUNT; id++)
        if (target->amd.modes[id] > MODE_ANY)
            text_printf(&text, ":%s%c", target_mode_names[id],
                        target->amd.modes[id] == MODE_ON ? '+' : '-');
    if (target->warp_lanes == 64 && target->amd.wave_sizes & 32)
        text_puts(&text, " -mwavefrontsize64");
    if (target->amd.code_object_version < NEWEST_VERSION)
        text_printf(&text, " -mcode-object-version=%d", target->amd.code_object_version);
    text_puts(&text, build->line_info ? " -gline-tables-only" : "");
    words_add(flags, build->arena, text.data);
    vec_each (option, &build->kernel->foreign->options)
        vec_push(build->arena, flags, *option);
}

/* The code object. */

static const Elf64_Rela *find_relocation(const Text *code, Elf64_Addr place) {
    const Elf64_Shdr *section;
    for (size_t i = 0; (section = elf_section(code, i)); i++) {
        if (section->sh_type != SHT_RELA || section->sh_offset % _Alignof(Elf64_Rela) != 0)
            continue;
        const Elf64_Rela *table = (const Elf64_Rela *)(code->data + section->sh_offset);
        for (size_t j = 0; j < section->sh_size / sizeof *table; j++)
            if (table[j].r_offset == place)
                return &table[j];
    }
    return NULL;
}

/* The name of what a variable of the glue points at, or NULL. The loader sets that variable, from a
 * relocation that has either a symbol or an address. */
static const char *read_name(const Build *build, const char *variable) {
    const Text *code = &build->code;
    ElfSymbols symbols = elf_symbols(code, SHT_DYNSYM);
    const Elf64_Rela *relocation = NULL;
    vec_each (symbol, &symbols)
        if (streq(elf_symbol_name(code, &symbols, symbol), variable))
            relocation = find_relocation(code, symbol->st_value);
    for (int i = 1; relocation && i < symbols.count; i++) {
        Elf64_Xword named = ELF64_R_SYM(relocation->r_info);
        if (named ? named == (Elf64_Xword)i
                  : symbols.items[i].st_value == (Elf64_Addr)relocation->r_addend)
            return arena_strdup(build->arena, elf_symbol_name(code, &symbols, &symbols.items[i]));
    }
    return NULL;
}

static int finish(Build *build) {
    LaunchPlan *plan = build->plan;
    if (build->emit == EMIT_ASM)
        return 0;
    for (int i = 0; i < plan->constants.count; i++) {
        const char **symbol = &plan->constants.items[i].symbol, *given = *symbol;
        if (!(*symbol = read_name(build, arena_format(build->arena, GLUE_CONSTANT "%d", i))))
            return build_fail(build, "%s must be a __constant__ variable that is not static",
                              given);
    }
    CLEANUP(diag_done) Diag unused = {0};
    CodeResources used;
    plan->symbol = read_name(build, GLUE_ENTRY);
    if (!plan->symbol || code_object_resources((CodeObject){build->code.data, build->code.length},
                                               plan->symbol, &unused, &used) < 0)
        return build_fail(build, "%s is not a __global__ function that the source defines",
                          build->kernel->function);
    return 0;
}

/* A variant that asks for too much LDS does not fit, and is not at fault. */
static int classify(Build *build, int error) {
    const char *excess = strstr(text_string(&build->log), "local memory (");
    if (error != -EINVAL || !excess)
        return error;
    diag_done(build->diag);
    return diag_fail(build->diag, -ENOSPC, "%.*s", (int)strcspn(excess, "\n"), excess);
}

static int compile(Build *build) {
    Arena *arena = build->arena;
    const char *program;
    int r = find_compilers(arena, build->diag, &program);
    if (r < 0)
        return r;
    Strings flags = {0}, command = {0};
    if (hiprtc.library && build->emit == EMIT_BIN) {
        add_flags(build, &flags);
        vec_push(arena, &flags,
                 arena_format(arena, "-I%s/../include", path_folder(arena, hiprtc.path)));
        if (rtc_compile(&hiprtc, build, flags))
            return finish(build);
        if (!program)
            return classify(build, build_refused(build));
    }
    if (!program)
        return diag_fail(build->diag, -ENOENT, "hiprtc makes no assembly; that needs ROCm's hipcc");
    vec_push(arena, &command, program);
    words_add(&command, arena, build->emit == EMIT_ASM ? "-S" : "-c --no-gpu-bundle-output");
    add_flags(build, &command);
    words_add(&command, arena, "--cuda-device-only -include hip/hip_runtime.h -x hip");
    r = build_with_program(build, command, ".hip");
    return r < 0 ? classify(build, r) : finish(build);
}

const Toolkit hip_toolkit = {describe, compile};
