/* cuda.c: CUDA C to PTX, through NVRTC. What that cannot take, such as host code and the host's
 * headers, goes to nvcc, which is several times slower. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/foreign/build.h"

#define REGISTER_CAP "-maxrregcount="

static Rtc nvrtc = {"nvrtc", "PTX"};

/* NVRTC asks the loader for this library by its bare name, which outside the loader's path finds it
 * only if it is loaded already. */
static bool load_nvrtc(Arena *arena, const Strings *libraries) {
    if (!nvrtc.library && rtc_load(&nvrtc, libraries))
        dlopen(arena_format(arena, "%s/libnvrtc-builtins.so.%d.%d", path_folder(arena, nvrtc.path),
                            nvrtc.major, nvrtc.minor),
               RTLD_LAZY | RTLD_LOCAL);
    return nvrtc.library != NULL;
}

/* With a toolkit named, no other is looked at. */
static int find_compilers(Arena *arena, Diag *diag, const char **ret_nvcc) {
    static const char *const folders[] = {"lib64", "lib", "lib/x86_64-linux-gnu"};
    static const char *const versions[] = {".13", ".12", ".11.2", ""};
    const char *named = getenv("CUDA_HOME") ?: getenv("CUDA_PATH");
    bool is_named = named && *named;
    const char *home = is_named ? named : "/usr/local/cuda";
    Strings libraries = {0}, programs = {0};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (!is_named)
            vec_push(arena, &libraries, arena_format(arena, "libnvrtc.so%s", versions[i]));
        for (size_t j = 0; j < COUNT_OF(folders); j++)
            vec_push(arena, &libraries,
                     arena_format(arena, "%s/%s/libnvrtc.so%s", home, folders[j], versions[i]));
    }
    words_add(&programs, arena, is_named ? "" : "nvcc");
    vec_push(arena, &programs, arena_format(arena, "%s/bin/nvcc", home));
    *ret_nvcc = program_find(arena, &programs);
    if (load_nvrtc(arena, &libraries) || *ret_nvcc)
        return 0;
    return diag_fail(diag, -ENOENT,
                     "CUDA C needs the CUDA Toolkit, and this node has neither its NVRTC "
                     "(libnvrtc.so) nor its nvcc in %s; install it, or set CUDA_HOME",
                     home);
}

static int describe(Diag *diag, Text *out) {
    CLEANUP(arena_done) Arena arena = {0};
    const char *nvcc;
    int r = find_compilers(&arena, diag, &nvcc);
    if (nvrtc.library)
        rtc_describe(&nvrtc, "NVRTC", out);
    if (nvcc) {
        text_puts(out, nvrtc.library ? ", nvcc: " : "nvcc: ");
        program_describe(nvcc, "release", out);
    }
    return r;
}

/* Both compilers always optimise device code. */
static void add_flags(const Build *build, bool for_nvcc, Strings *flags) {
    Arena *arena = build->arena;
    words_add(flags, arena,
              arena_format(arena, "-arch=compute_%s -I. %s",
                           build->target->processor + strlen("sm_"),
                           build->line_info ? "-lineinfo" : ""));
    vec_each (option, &build->kernel->foreign->options) {
        if (starts_with(*option, "-O") || (!for_nvcc && streq(*option, "-expt-relaxed-constexpr")))
            continue;
        bool is_short =
            strchr("DUI", (*option)[1]) || streq(*option, "-w") || streq(*option, "-lineinfo");
        vec_push(arena, flags, is_short ? *option : arena_format(arena, "-%s", *option));
    }
}

/* The toolkit's headers lie beside the library's folder, or in a Python wheel beside its own. */
static bool compile_with_nvrtc(Build *build) {
    static const char *const folders[] = {"../include", "../include/cccl",
                                          "../../cuda_runtime/include", "../../cuda_cccl/include"};
    Arena *arena = build->arena;
    Strings flags = {0};
    add_flags(build, false, &flags);
    /* From 12.9 on, NVRTC would start the GPU's driver, to use its cache. */
    if (nvrtc.major * 100 + nvrtc.minor >= 1209)
        vec_push(arena, &flags, "--no-cache");
    const char *libraries = path_folder(arena, nvrtc.path);
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *flag = arena_format(arena, "-I%s/%s", libraries, folders[i]);
        if (access(flag + 2, F_OK) == 0)
            vec_push(arena, &flags, flag);
    }
    return rtc_compile(&nvrtc, build, flags);
}

/* PTX. */

/* nvcc names what is static after its own process, and the code would differ every time. */
static void scrub_names(char *ptx) {
    static const char *const marks[] = {"_INTERNAL_", "_GLOBAL__N_"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        for (char *at = ptx; (at = strstr(at, marks[i])); at++) {
            const char *digits = at;
            while (digits > ptx && digits[-1] >= '0' && digits[-1] <= '9')
                digits--;
            size_t length = strtoul(digits, NULL, 10), kept = strlen(marks[i]);
            if (length > kept && strcspn(at, " \t\n;,()[]") >= length)
                memset(at + kept, '0', length - kept);
        }
    }
}

/* Reads the name from a line of the glue, and takes that line out:
 *     .global .align 8 .u64 tunerd_constant_0 = generic(_ZN2ns6filterE); */
static const char *take_name(Arena *arena, char *ptx, const char *variable) {
    char *start = strstr(ptx, arena_format(arena, " %s = ", variable));
    if (!start)
        return NULL;
    const char *name = strchr(start, '=') + 2;
    name += starts_with(name, "generic(") ? strlen("generic(") : 0;
    const char *end = name + strcspn(name, "\n");
    name = arena_strndup(arena, name, strcspn(name, ");\n"));
    while (start > ptx && start[-1] != '\n')
        start--;
    memmove(start, end, strlen(end) + 1);
    return name;
}

/* The body of the entry: a declaration, which may come first, has a line end after the name. */
static const char *find_body(Arena *arena, const char *ptx, const char *symbol,
                             const char **ret_heading) {
    const char *start = arena_format(arena, ".entry %s(", symbol);
    for (const char *at = ptx; (at = strstr(at, start)); at++) {
        const char *end = at + strcspn(at, "{;");
        *ret_heading = at;
        if (*end == '{')
            return end;
    }
    return NULL;
}

/* The flag is for the assembler, which is the driver's, so it must be written into the PTX. As with
 * nvcc, a kernel's own bounds come first. */
static const char *register_cap(const Build *build, const char *heading) {
    const char *cap = "";
    vec_each (option, &build->kernel->foreign->options)
        if (starts_with(*option, REGISTER_CAP) && !strstr(heading, ".maxn"))
            cap = arena_format(build->arena, ".maxnreg %s\n", *option + strlen(REGISTER_CAP));
    return cap;
}

static int finish(Build *build) {
    Arena *arena = build->arena;
    LaunchPlan *plan = build->plan;
    char *ptx = arena_strdup(arena, text_string(&build->code));
    scrub_names(ptx);
    for (int i = 0; i < plan->constants.count; i++) {
        const char **symbol = &plan->constants.items[i].symbol, *given = *symbol;
        if (!(*symbol = take_name(arena, ptx, arena_format(arena, GLUE_CONSTANT "%d", i))))
            return build_fail(build, "%s is not a __constant__ variable", given);
    }
    const char *heading = NULL;
    plan->symbol = take_name(arena, ptx, GLUE_ENTRY);
    const char *body = plan->symbol ? find_body(arena, ptx, plan->symbol, &heading) : NULL;
    if (!body)
        return build_fail(build, "%s is not a __global__ function that the source defines",
                          build->kernel->function);
    text_done(&build->code);
    text_printf(&build->code, "%.*s%s%s", (int)(body - ptx), ptx,
                register_cap(build, arena_strndup(arena, heading, body - heading)), body);
    return 0;
}

/* nvcc quotes a line with its macros expanded, so NVRTC knows better where on it a fault is. */
static void take_columns(Diag *diag, const Diag *better) {
    vec_each (note, &diag->notes)
        vec_each (other, &better->notes)
            if (note->pos.line == other->pos.line && streq(note->message, other->message) &&
                streq(note->file ?: "", other->file ?: ""))
                note->pos.column = other->pos.column;
}

static int compile(Build *build) {
    const char *nvcc;
    int r = find_compilers(build->arena, build->diag, &nvcc);
    if (r < 0)
        return r;
    if (nvrtc.library && compile_with_nvrtc(build))
        return finish(build);
    if (!nvcc || strstr(text_string(&build->log), "#error directive"))
        return build_refused(build);
    CLEANUP(diag_done) Diag first = {0};
    messages_read(build, &first);
    Strings command = {0};
    vec_push(build->arena, &command, nvcc);
    words_add(&command, build->arena, "-ptx");
    add_flags(build, true, &command);
    r = build_with_program(build, command, ".cu");
    take_columns(build->diag, &first);
    return r < 0 ? r : finish(build);
}

const Toolkit cuda_toolkit = {describe, compile};
