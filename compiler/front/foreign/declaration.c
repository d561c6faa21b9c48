#include "compiler/front/foreign/declaration.h"

#include <string.h>

enum { MOST_PARAMS = 256, MOST_DEFINITIONS = 16 };

/* One file's tokens, less its directives. */
typedef struct Code {
    CTokens tokens;
    int *closers; /* for each opening bracket the index of its other half, or else 0 */
} Code;

typedef struct Reader {
    Arena *arena, *scratch;
    const char *name;
    CTokens macro_words; /* of all files */
    CFunctions found;
} Reader;

/* Whether the token at `index`, if there is one, is among the words, each between spaces. */
static bool is_at(const Code *code, int index, const char *words) {
    if (index < 0 || index >= code->tokens.count)
        return false;
    const CToken *token = &code->tokens.items[index];
    for (const char *at = words; at[1]; at = strchr(at + 1, ' '))
        if (strncmp(at + 1, token->text, token->length) == 0 && at[1 + token->length] == ' ')
            return true;
    return false;
}

static bool same_text(const CToken *a, const CToken *b) {
    return a->length == b->length && *a->text == *b->text && !memcmp(a->text, b->text, a->length);
}

/* Braces are matched apart from the others, since the branches of an #if may each open one. */
static Code read_code(Reader *reader, const char *text) {
    Code code = {c_tokens_read(reader->scratch, text, false)};
    code.closers = arena_array(reader->scratch, int, code.tokens.count);
    VEC(int) open[2] = {0};
    int count = 0;
    bool in_macro = false;
    vec_each (token, &code.tokens) {
        if (token->starts_line)
            in_macro = token + 1 < code.tokens.items + code.tokens.count && token->in_directive &&
                       c_token_is(token + 1, "define");
        if (in_macro && token->kind == C_WORD)
            vec_push(reader->scratch, &reader->macro_words, *token);
        if (token->in_directive)
            continue;
        bool is_brace = strchr("{}", *token->text);
        if (strchr("([{", *token->text))
            vec_push(reader->scratch, &open[is_brace], count);
        else if (strchr(")]}", *token->text) && open[is_brace].count > 0)
            code.closers[open[is_brace].items[--open[is_brace].count]] = count;
        code.tokens.items[count++] = *token;
    }
    code.tokens.count = count;
    return code;
}

static bool is_store(const Code *code, int at) {
    int end = at + 1;
    while (is_at(code, end, " [ ") && code->closers[end])
        end = code->closers[end] + 1;
    bool is_indexed = end > at + 1;
    return is_at(code, end, " = ") && (is_indexed || is_at(code, at - 1, " * ")) &&
           is_at(code, at - (is_indexed ? 1 : 2), " ; { } ) else ");
}

/* If the body's braces do not match, all that follows counts. */
static bool is_only_stored(const Reader *reader, const Code *code, int body, const CToken *name) {
    vec_each (word, &reader->macro_words)
        if (same_text(word, name))
            return false;
    int n_stores = 0;
    for (int at = body; at < (code->closers[body] ?: code->tokens.count); at++) {
        if (!same_text(&code->tokens.items[at], name))
            continue;
        if (!is_store(code, at))
            return false;
        n_stores++;
    }
    return n_stores > 0;
}

/* The tokens from `first` to before `end`. Its name is its last word before any `[` or `=`. */
static CParam read_param(const Reader *reader, const Code *code, int first, int end, int body) {
    static const char qualifiers[] = " const volatile restrict __restrict __restrict__ ";
    static const char *const types[] = {"int", "float", "double", "long"};
    CParam param = {.pos = code->tokens.items[first].pos};
    const CToken *name = NULL;
    int n_unknown = 0, type = -1;
    bool is_const = false;
    for (int at = first; at < end && !is_at(code, at, " = "); at++) {
        const CToken *token = &code->tokens.items[at];
        if (is_at(code, at, " * [ ") && !param.is_pointer)
            param = (CParam){param.pos, true, is_const};
        if (is_at(code, at, " [ "))
            break;
        is_const |= c_token_is(token, "const");
        if (token->kind != C_WORD || is_at(code, at, qualifiers))
            continue;
        for (int i = type + 1; i < (int)COUNT_OF(types); i++)
            type = c_token_is(token, types[i]) ? i : type;
        n_unknown += !is_at(code, at, " int float double long signed unsigned ");
        name = token;
    }
    param.type = n_unknown == 1 && type >= 0 ? types[type] : NULL;
    param.is_only_stored = param.is_pointer && !param.points_to_const && name &&
                           is_only_stored(reader, code, body, name);
    return param;
}

/* False if a parameter is a lone word, which may be a macro for several, or if a directive lies
 * among them. */
static bool read_params(Reader *reader, const Code *code, int open, int body, CFunction *function) {
    int close = code->closers[open], angles = 0;
    const char *start = code->tokens.items[open].text;
    if (memchr(start, '#', code->tokens.items[close].text - start))
        return false;
    if (close == open + 1 || (close == open + 2 && is_at(code, open + 1, " void ")))
        return true;
    for (int first = open + 1, at = first; at <= close; at = (code->closers[at] ?: at) + 1) {
        const CToken *token = &code->tokens.items[at];
        angles += c_token_is(token, "<") - (is_at(code, at, " > >> >>> ") ? token->length : 0);
        if (at < close && (angles > 0 || !c_token_is(token, ",")))
            continue;
        if (at - first < 2 || function->params.count == MOST_PARAMS)
            return false;
        vec_push(reader->arena, &function->params, read_param(reader, code, first, at, body));
        first = at + 1;
    }
    return true;
}

static void find_in(Reader *reader, const Code *code, const char *file) {
    for (int at = 0; at < code->tokens.count && reader->found.count < MOST_DEFINITIONS; at++) {
        if (!c_token_is(&code->tokens.items[at], reader->name) || !is_at(code, at + 1, " ( ") ||
            !code->closers[at + 1])
            continue;
        int body = code->closers[at + 1] + 1;
        body += is_at(code, body, " noexcept ");
        CFunction function = {file, code->tokens.items[at].pos};
        if (is_at(code, body, " { ") && read_params(reader, code, at + 1, body, &function))
            vec_push(reader->arena, &reader->found, function);
        at = body - 1;
    }
}

CFunctions c_functions_find(Arena *arena, const ForeignSource *source, const char *symbol) {
    CLEANUP(arena_done) Arena scratch = {0};
    char *qualified = arena_strndup(&scratch, symbol, strcspn(symbol, "< "));
    const char *colon = strrchr(qualified, ':');
    Reader reader = {arena, &scratch, colon ? colon + 1 : qualified};
    Code *codes = arena_array(&scratch, Code, source->files.count);
    for (int i = 0; i < source->files.count; i++)
        codes[i] = read_code(&reader, source->files.items[i].text);
    for (int i = 0; i < source->files.count; i++)
        find_in(&reader, &codes[i], source->files.items[i].path);
    return (CFunctions){reader.found.items, reader.found.count};
}
