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

/* The count of a `#pragma unroll`, or in C of a `#pragma GCC unroll`, that starts at `token`. */
static const CToken *find_unroll_count(Language language, const CToken *token, const CToken *end) {
    const CToken *count = token + (language == LANGUAGE_C ? 4 : 3);
    bool is_one = language != LANGUAGE_HIP && token->starts_line && token->in_directive &&
                  count < end && count->pos.line == token->pos.line &&
                  c_token_is(token + 1, "pragma") && c_token_is(count - 1, "unroll") &&
                  (language != LANGUAGE_C || c_token_is(token + 2, "GCC"));
    return is_one ? count : NULL;
}

/* GCC and nvcc expand no macro in such a pragma, so it becomes a call of one. */
static const char *expand_unrolls(Arena *arena, Language language, const char *rest) {
    CLEANUP(text_done) Text out = {0};
    CTokens tokens = c_tokens_read(arena, rest, false);
    const CToken *end = tokens.items + tokens.count;
    vec_each (token, &tokens) {
        const CToken *count = find_unroll_count(language, token, end), *last = count;
        if (!count)
            continue;
        while (last + 1 < end && last[1].in_directive && !last[1].starts_line)
            last++;
        text_printf(&out, "%.*s%-*s", (int)(token->text - rest), rest,
                    (int)(count->text - token->text), GLUE_UNROLL "(");
        rest = last->text + last->length;
        text_printf(&out, "%.*s)", (int)(rest - count->text), count->text);
    }
    return arena_format(arena, "%s%s", text_string(&out), rest);
}

int shield_includes(Build *build, const ForeignFile *file, Text *out) {
    enum { MOST_SHIELDS = 4096 };
    CLEANUP(arena_done) Arena arena = {0};
    const char *rest = expand_unrolls(&arena, kernel_language(build->kernel), file->text);
    CTokens tokens = c_tokens_read(&arena, rest, false);
    CIncludes includes = c_includes_read(&arena, &tokens);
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
