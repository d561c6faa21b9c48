/* annotations.c: a foreign source's `//@` comments, as text that the parser reads. */
#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "compiler/front/foreign/heading.h"
#include "compiler/front/parser.h"

/* How much of a comment's start is not part of the text, or 0 if it is an ordinary comment. Within
 * brackets any comment goes on from the line before. Doxygen's groups are `//@{` and `//@}`. */
static int measure_opening(const CToken *comment, int depth) {
    const char *text = comment->text;
    if (text[2] != '@')
        return depth > 0 ? 2 : 0;
    if (text[3] == '{' || text[3] == '}')
        return 0;
    char first = text[3 + strspn(text + 3, " \t")];
    bool is_bare = first == '@' || first == '\n' || first == '/' || !first;
    return is_bare || (depth > 0 && first != text[3]) ? 3 : 2;
}

static int count_open_brackets(const char *at, const char *end) {
    int depth = 0;
    for (bool in_string = false; at < end && (in_string || !starts_with(at, "//")); at++) {
        in_string ^= *at == '"';
        depth += in_string ? 0 : (*at == '(') - (*at == ')');
    }
    return depth;
}

/* Everything keeps its line and its column. */
static void extract(const char *source, Text *out) {
    CLEANUP(arena_done) Arena arena = {0};
    CTokens tokens = c_tokens_read(&arena, source, true);
    int line = 1, depth = 0;
    vec_each (token, &tokens) {
        int opening = token->kind == C_COMMENT ? measure_opening(token, depth) : 0;
        if (opening == 0) {
            depth = 0;
            continue;
        }
        const char *start = token->text + opening, *end = start + strcspn(start, "\n");
        for (; line < token->pos.line; line++)
            text_puts(out, "\n");
        text_printf(out, "%*s%.*s", token->pos.column - 1 + opening, "", (int)(end - start), start);
        depth += count_open_brackets(start, end);
    }
}

static int read_language(const json_t *document, Diag *diag, Language *ret_language) {
    const char *name = json_get_given(document, "language")
                           ? json_get_string(document, "language", NULL)
                           : language_info[LANGUAGE_TILE].name;
    if (!name)
        return diag_fail(diag, -EINVAL, "\"language\" must be a string");
    if (!language_from_name(name, ret_language))
        return diag_fail(diag, -EINVAL,
                         "the language \"%.100s\" is not supported; a source is \"tile\", "
                         "\"cuda\", \"hip\" or \"c\"",
                         name);
    if (*ret_language == LANGUAGE_TILE && (json_object_size(json_get_given(document, "files")) ||
                                           json_array_size(json_get_given(document, "options"))))
        return diag_fail(diag, -EINVAL,
                         "files and options are for the languages \"cuda\", \"hip\" and \"c\"");
    return 0;
}

int program_read(Arena *arena, const char *text, size_t length, const json_t *document, Diag *diag,
                 Program **ret_program) {
    Language language = LANGUAGE_TILE;
    int r = read_language(document, diag, &language);
    if (r < 0)
        return r;
    if (language == LANGUAGE_TILE || length > SOURCE_MAX_BYTES)
        return program_parse(arena, text, length, diag, ret_program);

    CLEANUP(text_done) Text annotations = {0};
    Program *program = arena_new(arena, Program);
    if ((r = foreign_source_read(arena, language, text, document, diag, &program->foreign)) < 0)
        return r;
    extract(program->foreign->files.items->text, &annotations);
    r = parse_definitions(arena, text_string(&annotations), annotations.length, diag, program);
    if (r < 0)
        return r;
    if (program->kernels.count == 0) {
        diag_note(diag, (SourcePos){1, 1},
                  "the source has no comment that declares a kernel, such as "
                  "//@kernel scale(x: tensor<f32>[N], by: f32, N: i32)");
        return -EINVAL;
    }
    *ret_program = program;
    return 0;
}
