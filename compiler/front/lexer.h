/* lexer.h: source text to tokens, one at a time. A copy of a Lexer reads ahead. */
#pragma once
#include "base/diag.h"
#include "base/elem.h"

enum { NAME_MAX_BYTES = 255, STRING_MAX_BYTES = 1024 };

typedef enum TokenKind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_RESERVED,
    TOKEN_SYMBOL,
    TOKEN_INTEGER,
    TOKEN_FLOAT,
    TOKEN_STRING,
    TOKEN_BAD,
} TokenKind;

typedef struct Token {
    TokenKind kind;
    const char *text;   /* as written; for TOKEN_BAD, what is wrong */
    Scalar value;       /* `u` for an integer, `f` for a float */
    const char *string; /* what a string stands for */
    SourcePos pos, end;
    bool starts_line; /* a line end is no token: the parser knows where one ends a statement */
} Token;

typedef struct Lexer {
    Arena *arena;
    const char *at, *end;
    SourcePos pos;
} Lexer;

/* Works on a copy of the text. */
Lexer lexer_start(Arena *arena, const char *text, size_t length);
Token lexer_next(Lexer *lexer);
