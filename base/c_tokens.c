#include "base/c_tokens.h"

#include <string.h>

enum { LONGEST_RAW_DELIMITER = 16 };

char *c_text_clean(Arena *arena, const char *text) {
    char *clean = arena_strdup(arena, starts_with(text, "\xef\xbb\xbf") ? text + 3 : text);
    char *out = clean;
    for (const char *in = clean; *in; in++)
        if (in[0] != '\r' || in[1] != '\n')
            *out++ = (char)(*in == '\r' ? '\n' : *in);
    *out = 0;
    return clean;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_word_character(char c) {
    return is_digit(c) || c == '_' || c == '$' || c & 0x80 || ((c | 32) >= 'a' && (c | 32) <= 'z');
}

/* Each of these gives the end of what starts at `at`. */

static const char *past_line(const char *at, char closer) {
    for (at++; *at && *at != '\n' && *at != closer; at++)
        at += at[0] == '\\' && at[1] && (closer || at[1] == '\n');
    return at + (closer && *at == closer);
}

static const char *past_number(const char *at) {
    for (at++;; at++) {
        bool is_exponent_sign = (*at == '+' || *at == '-') && strchr("eEpP", at[-1]);
        if (!is_word_character(*at) && *at != '.' && !is_exponent_sign &&
            !(*at == '\'' && is_word_character(at[1])))
            return at;
    }
}

/* `at` is the quote of R"delimiter(...)delimiter". */
static const char *past_raw_string(const char *at) {
    char closer[LONGEST_RAW_DELIMITER + 3] = ")";
    size_t length = 0;
    while (length < LONGEST_RAW_DELIMITER && !strchr("() \n\"", at[1 + length]))
        length++;
    if (at[1 + length] != '(')
        return at;
    memcpy(closer + 1, at + 1, length);
    closer[1 + length] = '"';
    const char *end = strstr(at, closer);
    return end ? end + strlen(closer) : at + strlen(at);
}

static const char *past_word(const char *at) {
    const char *start = at;
    while (is_word_character(*at))
        at++;
    return *at == '"' && at[-1] == 'R' && at - start <= 3 ? past_raw_string(at) : at;
}

static const char *past_symbol(const char *at) {
    static const char *const long_ones[] = {
        "<<<", ">>>", "<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==",
        "!=",  "&&",  "||",  "+=",  "-=",  "*=", "/=", "%=", "&=", "|=", "^=", "::", "##"};
    for (size_t i = 0; at[1] && strchr("<>.+-=&|:#", at[1]) && i < COUNT_OF(long_ones); i++)
        if (*at == *long_ones[i] && starts_with(at, long_ones[i]))
            return at + strlen(long_ones[i]);
    return at + 1;
}

/* `at` itself unless a blank, a spliced line end or a block comment is there. */
static const char *past_blank(const char *at) {
    if (at[0] == '/' && at[1] == '*') {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : at + strlen(at);
    }
    return at[0] == '\\' && at[1] == '\n' ? at + 2 : at + (strchr(" \t\f\v\n", *at) != NULL);
}

static const char *past_token(const char *at, CTokenKind *ret_kind) {
    bool is_number = is_digit(at[0]) || (at[0] == '.' && is_digit(at[1]));
    *ret_kind = C_LITERAL;
    if (is_number || *at == '"' || *at == '\'')
        return is_number ? past_number(at) : past_line(at, *at);
    *ret_kind = is_word_character(*at)         ? C_WORD
                : at[0] == '/' && at[1] == '/' ? C_COMMENT
                                               : C_SYMBOL;
    return *ret_kind == C_WORD      ? past_word(at)
           : *ret_kind == C_COMMENT ? past_line(at, 0)
                                    : past_symbol(at);
}

CTokens c_tokens_read(Arena *arena, const char *text, bool line_comments) {
    CTokens tokens = {0};
    CToken next = {.pos = {1, 1}, .starts_line = true};
    for (const char *at = text, *end; *at;) {
        if ((end = past_blank(at)) > at) {
            next.follows_blank = true;
            next.starts_line |= *at == '\n';
            next.in_directive &= *at != '\n';
        } else {
            end = past_token(at, &next.kind);
            next.text = at;
            next.length = (int)(end - at);
            next.in_directive |= next.starts_line && *at == '#';
            if (next.kind != C_COMMENT || line_comments)
                vec_push(arena, &tokens, next);
            next.starts_line = next.follows_blank = false;
        }
        for (; at < end; at++)
            next.pos = *at == '\n'
                           ? (SourcePos){next.pos.line + 1, 1}
                           : (SourcePos){next.pos.line, next.pos.column + ((*at & 0xc0) != 0x80)};
    }
    return tokens;
}

bool c_token_is(const CToken *token, const char *text) {
    return *token->text == *text && strncmp(token->text, text, token->length) == 0 &&
           !text[token->length];
}

CIncludes c_includes_read(Arena *arena, const CTokens *tokens) {
    CIncludes includes = {0};
    for (int i = 0; i + 2 < tokens->count; i++) {
        const CToken *mark = &tokens->items[i], *word = mark + 1, *name = mark + 2;
        bool includes_a_file = c_token_is(word, "include") || c_token_is(word, "include_next") ||
                               c_token_is(word, "embed");
        bool is_quoted = *name->text == '"';
        if (!mark->starts_line || !mark->in_directive || !includes_a_file || name->starts_line ||
            (!is_quoted && *name->text != '<'))
            continue;
        size_t length = strcspn(name->text + 1, is_quoted ? "\"\n" : ">\n");
        vec_push(arena, &includes,
                 {arena_strndup(arena, name->text + 1, length), is_quoted, name->pos, name->text,
                  c_token_is(word, "include")});
    }
    return includes;
}

char *path_resolve(Arena *arena, const char *folder, const char *path) {
    if (*path == '/')
        return NULL;
    char *rest = arena_format(arena, "%s/%s", folder, path);
    char *resolved = arena_alloc(arena, strlen(rest) + 1), *end = resolved;
    for (const char *part; (part = strsep(&rest, "/"));) {
        if (streq(part, "..")) {
            if (end == resolved)
                return NULL;
            end = memrchr(resolved, '/', end - resolved) ?: resolved;
            *end = 0;
        } else if (*part && !streq(part, ".")) {
            end = stpcpy(stpcpy(end, end > resolved ? "/" : ""), part);
        }
    }
    return resolved;
}

char *path_folder(Arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    return arena_strndup(arena, path, slash ? slash - path : 0);
}
