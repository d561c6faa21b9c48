#include "compiler/front/lexer.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DIGITS "0123456789"

static const char *const reserved_words[] = {
    "kernel", "fn",    "let",      "var",    "if",   "else",  "for", "in",
    "while",  "break", "continue", "return", "true", "false", "ctx",
};

/* A symbol stands before those that it starts with. */
static const char *const symbols[] = {
    "(",  ")",  "[",  "]",  "{",  "}",  ",",  ";",  ".",  "@",  "~",  "<<=", ">>=", "<<", ">>",
    "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=", "/=", "%=", "&=",  "|=",  "^=", ":+",
    ":",  "<",  ">",  "=",  "!",  "+",  "-",  "*",  "/",  "%",  "&",  "|",   "^",
};

Lexer lexer_start(Arena *arena, const char *text, size_t length) {
    const char *copy = arena_strndup(arena, text, length);
    const char *first = copy + (starts_with(copy, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    return (Lexer){.arena = arena, .at = first, .end = copy + length, .pos = {1, 1}};
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_word_character(char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

static void skip(Lexer *lexer, size_t bytes) {
    for (; bytes > 0; bytes--)
        lexer->pos.column += !continues_character(*lexer->at++);
}

static void skip_line_end(Lexer *lexer) {
    lexer->at += starts_with(lexer->at, "\r\n") ? 2 : 1;
    lexer->pos = (SourcePos){lexer->pos.line + 1, 1};
}

/* Gives whether a line ended. Files that were joined have byte-order marks between them. */
static bool skip_blanks(Lexer *lexer) {
    for (bool line_ended = false;;) {
        char c = *lexer->at;
        if (c == '\n' || c == '\r') {
            skip_line_end(lexer);
            line_ended = true;
        } else if (c == ' ' || c == '\t' || c == '\f' || c == '\v') {
            skip(lexer, 1);
        } else if (c == '/' && lexer->at[1] == '/') {
            skip(lexer, strcspn(lexer->at, "\r\n"));
        } else if (starts_with(lexer->at, BYTE_ORDER_MARK)) {
            skip(lexer, strlen(BYTE_ORDER_MARK));
        } else {
            return line_ended;
        }
    }
}

static Token bad_token(const char *why) {
    return (Token){.kind = TOKEN_BAD, .text = why};
}

/* Takes `length` bytes and any letters and digits that follow them. */
static const char *take_word(Lexer *lexer, size_t length) {
    while (is_word_character(lexer->at[length]))
        length++;
    const char *word = arena_strndup(lexer->arena, lexer->at, length);
    skip(lexer, length);
    return word;
}

static Token read_name(Lexer *lexer) {
    Token token = {.kind = TOKEN_NAME, .text = take_word(lexer, 0)};
    if (strlen(token.text) > NAME_MAX_BYTES)
        return bad_token(
            arena_format(lexer->arena, "a name has at most %d characters", NAME_MAX_BYTES));
    for (size_t i = 0; i < COUNT_OF(reserved_words); i++)
        if (streq(token.text, reserved_words[i]))
            token.kind = TOKEN_RESERVED;
    return token;
}

/* The length of the fraction and the exponent that follow a decimal number's first digits. */
static size_t measure_float_tail(const char *start) {
    const char *at = start;
    if (*at == '.')
        at += 1 + strspn(at + 1, DIGITS);
    if (*at == 'e' || *at == 'E') {
        const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
        if (is_digit(*exponent))
            at = exponent + strspn(exponent, DIGITS);
    }
    return at - start;
}

static Token read_number(Lexer *lexer) {
    const char *at = lexer->at;
    size_t hex_digits =
        starts_with(at, "0x") || starts_with(at, "0X") ? strspn(at + 2, DIGITS "abcdefABCDEF") : 0;
    size_t whole = hex_digits ? 2 + hex_digits : strspn(at, DIGITS);
    size_t tail = hex_digits ? 0 : measure_float_tail(at + whole);
    Token token = {.kind = tail ? TOKEN_FLOAT : TOKEN_INTEGER,
                   .text = take_word(lexer, whole + tail)};
    if (token.text[whole + tail])
        return bad_token(arena_format(lexer->arena, "'%.40s' is not a number", token.text));

    errno = 0;
    if (tail)
        token.value.f = strtod(token.text, NULL);
    else
        token.value.u = strtoull(token.text, NULL, hex_digits ? 16 : 10);
    if (tail ? isinf(token.value.f) : errno == ERANGE)
        return bad_token(arena_format(lexer->arena, "%.40s does not fit in 64 bits", token.text));
    return token;
}

/* Names the character by its code, since it may be invisible or not valid UTF-8. */
static Token read_stray(Lexer *lexer) {
    const char *at = lexer->at;
    unsigned char first = *at;
    int expected = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2, length = 1;
    unsigned code = first & (0x7f >> expected);
    for (; first >= 0xc0 && length < expected && continues_character(at[length]); length++)
        code = code << 6 | (at[length] & 0x3f);
    skip(lexer, length);

    Arena *arena = lexer->arena;
    if (first > ' ' && first < 0x7f)
        return bad_token(arena_format(arena, "unexpected character '%c'", first));
    if (length == expected && first < 0xf5)
        return bad_token(arena_format(arena, "unexpected character U+%04X", code));
    return bad_token(
        arena_format(arena, "unexpected byte 0x%02x; a source must be UTF-8 text", first));
}

/* Takes all of it, so that its words cause no further faults. */
static Token read_block_comment(Lexer *lexer) {
    skip(lexer, 2);
    while (lexer->at < lexer->end && !starts_with(lexer->at, "*/")) {
        if (*lexer->at == '\n' || *lexer->at == '\r')
            skip_line_end(lexer);
        else
            skip(lexer, 1);
    }
    skip(lexer, lexer->at < lexer->end ? 2 : 0);
    return bad_token(
        "comments start with '//' and run to the end of the line; there is no '/* */'");
}

/* Appends what the escape or character at `at` stands for, and gives its length; 0 if it is bad. */
static size_t read_string_part(const char *at, Text *out) {
    static const char escapes[] = "nt\\\"", meanings[] = "\n\t\\\"";
    if (*at != '\\') {
        text_append(out, at, 1);
        return *at == '\t' || ((unsigned char)*at >= ' ' && *at != 0x7f);
    }
    const char *escape = at[1] ? strchr(escapes, at[1]) : NULL;
    if (escape)
        text_append(out, &meanings[escape - escapes], 1);
    return escape ? 2 : 0;
}

static Token read_string(Lexer *lexer) {
    const char *start = lexer->at, *at = start + 1, *fault = NULL;
    CLEANUP(text_done) Text string = {0};
    while (at < lexer->end && *at != '"' && *at != '\n' && *at != '\r') {
        size_t length = read_string_part(at, &string);
        if (length == 0)
            fault = *at == '\\' ? "the escapes of a string are \\n, \\t, \\\\ and \\\""
                                : "a string cannot hold a control character";
        at += length ? length : 1;
    }
    bool is_closed = *at == '"';
    skip(lexer, at + is_closed - start);
    json_auto_t *as_json = json_string(text_string(&string));
    if (!is_closed)
        return bad_token("this string has no closing '\"' on its line");
    if (string.length > STRING_MAX_BYTES)
        return bad_token(
            arena_format(lexer->arena, "a string has at most %d bytes", STRING_MAX_BYTES));
    if (fault || !as_json)
        return bad_token(fault ? fault : "a string must be UTF-8 text");
    return (Token){.kind = TOKEN_STRING,
                   .text = arena_strndup(lexer->arena, start, lexer->at - start),
                   .string = arena_strdup(lexer->arena, text_string(&string))};
}

static Token read_token(Lexer *lexer) {
    const char *at = lexer->at;
    if (at == lexer->end)
        return (Token){.kind = TOKEN_END, .text = ""};
    if (is_digit(*at) || (*at == '.' && is_digit(at[1])))
        return read_number(lexer);
    if (is_word_character(*at))
        return read_name(lexer);
    if (*at == '"')
        return read_string(lexer);
    if (*at == '/' && at[1] == '*')
        return read_block_comment(lexer);
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        if (*at == *symbols[i] && starts_with(at, symbols[i])) {
            skip(lexer, strlen(symbols[i]));
            return (Token){.kind = TOKEN_SYMBOL, .text = symbols[i]};
        }
    }
    return read_stray(lexer);
}

Token lexer_next(Lexer *lexer) {
    bool starts_line = skip_blanks(lexer);
    SourcePos pos = lexer->pos;
    Token token = read_token(lexer);
    token.starts_line = starts_line;
    token.pos = pos;
    token.end = lexer->pos;
    return token;
}
