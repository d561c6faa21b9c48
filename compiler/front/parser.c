/* parser.c: how the parser takes tokens and reports faults. */
#include "compiler/front/parser.h"

#include <inttypes.h>

bool token_is(const Token *token, const char *text) {
    return (token->kind == TOKEN_SYMBOL || token->kind == TOKEN_RESERVED) &&
           *token->text == *text && streq(token->text, text);
}

bool parser_at(const Parser *p, const char *text) {
    return !p->lost && token_is(&p->token, text);
}

bool parser_at_word(const Parser *p, const char *name) {
    return !p->lost && p->token.kind == TOKEN_NAME && streq(p->token.text, name);
}

bool parser_line_ended(const Parser *p) {
    return p->brackets == 0 && p->token.starts_line;
}

Token parser_peek(const Parser *p, int distance) {
    Lexer ahead = p->lexer;
    Token token = p->token;
    for (; distance > 0; distance--)
        token = lexer_next(&ahead);
    return token;
}

void parser_skip(Parser *p) {
    p->previous_end = p->token.end;
    p->token = lexer_next(&p->lexer);
}

Token parser_take(Parser *p) {
    Token token = p->token;
    if (token.kind == TOKEN_INTEGER)
        text_printf(&p->canonical, "%" PRIu64, token.value.u);
    else if (token.kind == TOKEN_FLOAT)
        text_printf(&p->canonical, "#%016" PRIx64, token.value.u);
    else
        text_puts(&p->canonical, token.text);
    text_puts(&p->canonical, " ");
    parser_skip(p);
    return token;
}

bool parser_accept(Parser *p, const char *text) {
    if (!parser_at(p, text))
        return false;
    parser_take(p);
    return true;
}

void parser_fail(Parser *p, SourcePos pos, const char *format, ...) {
    if (p->lost)
        return;
    CLEANUP(text_done) Text message = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    diag_note(p->diag, pos, "%s", text_string(&message));
    p->n_faults++;
    p->lost = true;
}

void parser_expected(Parser *p, const char *what) {
    const Token *found = &p->token;
    if (found->kind == TOKEN_BAD)
        parser_fail(p, found->pos, "%s", found->text);
    else if (found->kind == TOKEN_END)
        parser_fail(p, p->previous_end, "expected %s, found the end of the file", what);
    else
        parser_fail(p, found->pos, "expected %s, found %s'%.60s'", what,
                    found->kind == TOKEN_RESERVED ? "the reserved word " : "", found->text);
}

void parser_expect(Parser *p, const char *text) {
    if (!p->lost && !parser_accept(p, text))
        parser_expected(p, arena_format(p->arena, "'%s'", text));
}

const char *parser_expect_name(Parser *p, const char *what) {
    if (!p->lost &&
        (p->token.kind == TOKEN_NAME || (p->is_foreign && p->token.kind == TOKEN_RESERVED)))
        return parser_take(p).text;
    parser_expected(p, what);
    return "";
}

void parser_descend(Parser *p) {
    if (++p->nesting > MAX_NESTING)
        parser_fail(p, p->token.pos, "nesting goes past %d levels", MAX_NESTING);
}

static bool list_goes_on(Parser *p, const char *close) {
    if (!p->lost && !parser_accept(p, close))
        return true;
    p->brackets--;
    p->nesting--;
    return false;
}

bool parser_list_open(Parser *p, const char *open, const char *close) {
    parser_descend(p);
    parser_expect(p, open);
    p->brackets++;
    return list_goes_on(p, close);
}

bool parser_list_next(Parser *p, const char *close) {
    if (parser_at(p, ",")) {
        parser_skip(p);
        if (!parser_at(p, close))
            text_puts(&p->canonical, ", ");
    } else if (!p->lost && !parser_at(p, close)) {
        parser_expected(p, arena_format(p->arena, "',' or '%s'", close));
    }
    return list_goes_on(p, close);
}
