/* parser.h: what the parts of the recursive-descent parser share.
 *
 * After a fault the parser is `lost`: it sees no token and notes nothing more, so every rule
 * unwinds by itself, until a statement or a definition skips to where the next one starts. A
 * program with faults is thrown away, so what the rules give meanwhile does not matter. */
#pragma once
#include "compiler/front/lexer.h"
#include "compiler/front/syntax.h"

typedef struct Parser {
    Arena *arena;
    Diag *diag;
    Lexer lexer;
    Token token;            /* the next one */
    SourcePos previous_end; /* just past the last one */
    int nesting;
    int brackets;     /* open ( and [, inside which a line end means nothing */
    int value_blocks; /* open blocks that give a value */
    int n_faults;
    bool lost;
    bool is_foreign; /* it reads a foreign source's annotations */
    Definition *definition;
    bool in_function; /* whose types may be its caller's type parameters */
    Text canonical;   /* the tokens taken since it was last emptied */
} Parser;

/* Whether the next token is that symbol or reserved word. */
bool parser_at(const Parser *p, const char *text);
bool parser_at_word(const Parser *p, const char *name);
/* Whether a line has ended where that ends an expression. */
bool parser_line_ended(const Parser *p);
/* The token `distance` after the next one. */
Token parser_peek(const Parser *p, int distance);
bool token_is(const Token *token, const char *text);

/* Takes the next token; parser_skip() leaves it out of the canonical text. */
Token parser_take(Parser *p);
void parser_skip(Parser *p);
bool parser_accept(Parser *p, const char *text);
void parser_expect(Parser *p, const char *text);
/* `what` says what the name is for: "a parameter's name". */
const char *parser_expect_name(Parser *p, const char *what);

/* Reads a list, with or without a trailing comma:
 *     for (bool more = parser_list_open(p, "(", ")"); more; more = parser_list_next(p, ")"))
 *         parse_item(p); */
bool parser_list_open(Parser *p, const char *open, const char *close);
bool parser_list_next(Parser *p, const char *close);

/* Goes one level deeper; the caller takes one off `nesting` afterwards. */
void parser_descend(Parser *p);
void parser_fail(Parser *p, SourcePos pos, const char *format, ...) PRINTF(3, 4);
/* Fails with "expected WHAT, found ...". */
void parser_expected(Parser *p, const char *what);

const Expr *parse_expression(Parser *p);
/* What follows the `=` of a fn: an expression, or a block that ends in one. */
const Expr *parse_function_value(Parser *p);
/* An expression that stops before a comparison, so that `>` can close it. */
const Expr *parse_angled_expression(Parser *p);
Exprs parse_expression_list(Parser *p, const char *open, const char *close);
/* An expression, or a list of these in square brackets. */
const Expr *parse_list_or_expression(Parser *p);
/* True if the next token is a binary operator. */
bool parser_at_operator(const Parser *p);
/* True if the next token is an operator such as `+=`. */
bool parser_at_update(const Parser *p, Operator *ret_operator);
const TypeSyntax *parse_type(Parser *p);
/* Reads the meaning of the attributes that a complete fn has. */
void parse_function_attributes(Parser *p, Definition *function);
/* The `<...>` after a kernel's name. */
void parse_type_parameters(Parser *p, Definition *kernel);
Stmts parse_block(Parser *p);
/* `if c { a } else { b }` or `{ statements; a }`, as the statements of an EXPR_BLOCK. */
Stmts parse_value_block(Parser *p);
/* Takes what ends a statement. */
void parse_terminator(Parser *p);
/* A target record, which is added to `program`. */
bool parser_at_record(const Parser *p);
void parse_record(Parser *p, Program *program);
/* Adds a text's definitions to `program`; -EINVAL with notes if it is broken. */
int parse_definitions(Arena *arena, const char *text, size_t length, Diag *diag, Program *program);
