/* shield.c: keeps the tuned names out of the toolkit's headers, whose own templates have parameters
 * such as T and BLOCK_THREADS. An #include of one is turned to a *shield*: a small file that hides
 * the macros, includes the header, and brings them back. So every line keeps its number. */
#include <string.h>

#include "compiler/foreign/build.h"

static bool has_file(const ForeignSource *source, const char *folder, const char *path) {
    CLEANUP(arena_done) Arena arena = {0};
    const char *resolved = path_resolve(&arena, folder, path);
    return resolved && foreign_source_find(source, resolved);
}

static bool is_local(const Build *build, const ForeignFile *from, const CInclude *include) {
    const ForeignSource *source = build->kernel->foreign;
    bool found = has_file(source, "", include->path) ||
                 (include->is_quoted &&
                  has_file(source, path_folder(build->arena, from->path ?: ""), include->path));
    vec_each (option, &source->options)
        found =
            found || (starts_with(*option, "-I") && has_file(source, *option + 2, include->path));
    return found;
}

/* A header that is missing is reported at the user's own line and column. NVRTC does not have
 * `#pragma push_macro`. */
static int write_shield(const Build *build, const ForeignFile *from, const CInclude *include,
                        const char *path) {
    CLEANUP(text_done) Text text = {0};
    vec_each (choice, &build->kernel->types)
        text_printf(&text, "#undef %s\n", choice->name);
    vec_each (constant, build->config)
        text_printf(&text, "#undef %s\n", constant->name);
    text_printf(&text, "#line %d \"%s\"\n%-*s%.*s\n", include->pos.line, from->path ?: UNIT_FILE,
                include->pos.column - 1, "#include", (int)strlen(include->path) + 2, include->text);
    unit_define_names(build, &text);
    return workshop_write(build, path, text.data);
}

int shield_includes(Build *build, const ForeignFile *file, Text *out) {
    enum { MOST_SHIELDS = 4096 };
    CLEANUP(arena_done) Arena arena = {0};
    CTokens tokens = c_tokens_read(&arena, file->text, false);
    CIncludes includes = c_includes_read(&arena, &tokens);
    const char *rest = file->text;
    vec_each (include, &includes) {
        const char *last = include->text + strlen(include->path) + 1;
        if (!include->is_plain || *last != (include->is_quoted ? '"' : '>') ||
            build->n_shields == MOST_SHIELDS || is_local(build, file, include))
            continue;
        const char *path = arena_format(&arena, FOREIGN_PREFIX "shield_%d.h", build->n_shields++);
        int r = write_shield(build, file, include, path);
        if (r < 0)
            return r;
        text_printf(out, "%.*s\"%s\"", (int)(include->text - rest), rest, path);
        rest = last + 1;
    }
    text_puts(out, rest);
    return 0;
}
