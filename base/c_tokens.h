/* c_tokens.h: the tokens of C or C++ text as it is written, with no macro expanded.
 * Any bytes give some tokens: judging them is for the language's own compiler. */
#pragma once
#include "base/diag.h"

typedef enum CTokenKind { C_WORD, C_LITERAL, C_SYMBOL, C_COMMENT } CTokenKind;

typedef struct CToken {
    const char *text; /* in the source, and so not ended by a NUL */
    int length;
    CTokenKind kind;
    SourcePos pos;
    bool starts_line, follows_blank;
    bool in_directive; /* from a line's `#` to its end */
} CToken;

typedef VEC(CToken) CTokens;

/* A copy without a byte-order mark, in which every line ends with LF. */
char *c_text_clean(Arena *arena, const char *text);
/* For a clean text. Only with `line_comments` are there tokens for comments, and only for `//`. */
CTokens c_tokens_read(Arena *arena, const char *text, bool line_comments);
bool c_token_is(const CToken *token, const char *text);

/* An #include that spells its file out. */
typedef struct CInclude {
    const char *path;
    bool is_quoted; /* else it stands in angle brackets */
    SourcePos pos;
    const char *text; /* in the source, from the opening quote or bracket on */
    bool is_plain;    /* else it is an #include_next or an #embed */
} CInclude;

typedef VEC(CInclude) CIncludes;

/* Those of every branch of a conditional. */
CIncludes c_includes_read(Arena *arena, const CTokens *tokens);

/* `path` as seen from `folder`, with no empty part, no "." and no "..". Both are relative, and ""
 * is the top. NULL if it leads above the top. */
char *path_resolve(Arena *arena, const char *folder, const char *path);
/* All before the last slash, or "". */
char *path_folder(Arena *arena, const char *path);
