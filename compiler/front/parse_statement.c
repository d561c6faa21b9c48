/* parse_statement.c: the grammar of statements, and how the parser finds the next after a fault. */
#include "compiler/front/parser.h"

#define UNUSED_VALUE "this value is not used; a statement assigns or calls"

static const Stmt *parse_statement(Parser *p, bool may_continue);

static void parse_declaration(Parser *p, Stmt *stmt) {
    stmt->pos = p->token.pos;
    stmt->name = parser_expect_name(p, "a name");
    if (parser_accept(p, ":"))
        stmt->type = parse_type(p);
    if (stmt->kind == STMT_VAR && stmt->type && !parser_at(p, "="))
        return;
    parser_expect(p, "=");
    stmt->value = parse_expression(p);
}

static void expect_word(Parser *p, const char *word, const char *expected) {
    if (parser_at_word(p, word))
        parser_take(p);
    else
        parser_expected(p, expected);
}

static void parse_for(Parser *p, Stmt *stmt) {
    if (parser_accept(p, "<")) {
        if (parser_at_word(p, "over"))
            parser_fail(p, stmt->pos, "for<over ...> " PER_THREAD_ADVICE);
        expect_word(p, "unroll", "'unroll'");
        stmt->unroll = parse_angled_expression(p);
        parser_expect(p, ">");
    }
    stmt->name = parser_expect_name(p, "a name for the loop's variable");
    parser_expect(p, "in");
    SourcePos pos = p->token.pos;
    expect_word(p, "range", "range(low, high)");
    stmt->range = parse_expression_list(p, "(", ")");
    if (stmt->range.count < 2 || stmt->range.count > 3)
        parser_fail(p, pos, "range takes (low, high) or (low, high, step)");
    stmt->body = parse_block(p);
}

static void parse_while(Parser *p, Stmt *stmt) {
    stmt->value = parse_expression(p);
    stmt->body = parse_block(p);
}

static void parse_if(Parser *p, Stmt *stmt) {
    parse_while(p, stmt);
    if (!parser_accept(p, "else"))
        return;
    if (!parser_at(p, "if")) {
        stmt->otherwise = parse_block(p);
        return;
    }
    parser_descend(p);
    vec_push(p->arena, &stmt->otherwise, parse_statement(p, false));
    p->nesting--;
}

static bool at_statement_end(const Parser *p) {
    return p->token.starts_line || p->token.kind == TOKEN_END || parser_at(p, ";") ||
           parser_at(p, "}");
}

static void parse_return(Parser *p, Stmt *stmt) {
    p->definition->returns = true;
    if (!at_statement_end(p))
        parser_fail(p, stmt->pos, "'return' takes no value; a fn with one is 'fn f(x) = value'");
}

/* `may_continue` if the statement before could have been meant to go on here. */
static void parse_assignment_or_call(Parser *p, Stmt *stmt, bool may_continue) {
    if (p->token.starts_line && parser_at_operator(p) && (may_continue || p->value_blocks == 0))
        parser_fail(p, stmt->pos,
                    "a line cannot start with '%s'; to go on with the line before, end it with the "
                    "operator",
                    p->token.text);
    if (p->token.kind != TOKEN_NAME && !parser_at(p, "(") && !parser_at(p, "ctx") &&
        p->value_blocks == 0)
        parser_expected(p, "a statement");
    const Expr *expr = parse_expression(p);
    if (parser_at(p, "=") || parser_at_update(p, &stmt->update)) {
        stmt->kind = parser_at(p, "=") ? STMT_ASSIGN : STMT_UPDATE;
        if (expr->kind != EXPR_NAME && expr->kind != EXPR_INDEX)
            parser_fail(p, stmt->pos, "only a variable or a subscript can be assigned");
        stmt->target = expr;
        stmt->pos = parser_take(p).pos;
        stmt->value = parse_expression(p);
    } else if (expr->kind == EXPR_CALL) {
        stmt->kind = STMT_CALL;
        stmt->value = expr;
    } else if (at_statement_end(p) && p->value_blocks > 0) {
        stmt->kind = STMT_VALUE;
        stmt->value = expr;
    } else if (at_statement_end(p)) {
        parser_fail(p, stmt->pos, UNUSED_VALUE);
    } else {
        parser_expected(p, "'='");
    }
}

static const struct {
    const char *word;
    StmtKind kind;
    bool ends_with_block;
    void (*parse_rest)(Parser *p, Stmt *stmt);
} keywords[] = {
    {"let", STMT_LET, false, parse_declaration},
    {"var", STMT_VAR, false, parse_declaration},
    {"for", STMT_FOR, true, parse_for},
    {"while", STMT_WHILE, true, parse_while},
    {"if", STMT_IF, true, parse_if},
    {"break", STMT_BREAK, false, NULL},
    {"continue", STMT_CONTINUE, false, NULL},
    {"return", STMT_RETURN, false, parse_return},
};

/* The row of `keywords` for the next token, or -1. */
static int find_keyword(const Parser *p) {
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (token_is(&p->token, keywords[i].word))
            return (int)i;
    return -1;
}

void parse_terminator(Parser *p) {
    if (!at_statement_end(p))
        parser_expected(p, "the end of the statement");
    text_puts(&p->canonical, "; ");
}

/* The word is not reserved: no other statement starts with a name and a brace. */
static bool at_loop(const Parser *p) {
    if (!parser_at_word(p, "loop"))
        return false;
    Token after = parser_peek(p, 1);
    return token_is(&after, "{");
}

static const Stmt *parse_statement(Parser *p, bool may_continue) {
    Stmt *stmt = arena_new(p->arena, Stmt);
    stmt->pos = p->token.pos;
    if (at_loop(p)) {
        parser_take(p);
        stmt->kind = STMT_WHILE;
        stmt->body = parse_block(p);
        return stmt;
    }
    int row = find_keyword(p);
    if (row < 0) {
        parse_assignment_or_call(p, stmt, may_continue);
    } else {
        stmt->kind = keywords[row].kind;
        parser_take(p);
        if (keywords[row].parse_rest)
            keywords[row].parse_rest(p, stmt);
    }
    if (row < 0 || !keywords[row].ends_with_block)
        parse_terminator(p);
    return stmt;
}

static bool at_definition(const Parser *p) {
    const Token *token = &p->token;
    return token->kind == TOKEN_END ||
           (token->starts_line &&
            (token_is(token, "kernel") || token_is(token, "fn") || token_is(token, "@")));
}

/* Skips the rest of a broken statement: to a `;`, the block's `}`, or a line that starts like a
 * statement. At the end of the definition the parser stays lost. */
static void skip_statement(Parser *p, SourcePos start) {
    bool continued = false;
    for (int braces = 0; !at_definition(p); parser_skip(p)) {
        const Token *token = &p->token;
        bool new_line = token->starts_line && token->pos.line > start.line &&
                        (find_keyword(p) >= 0 || (token->kind == TOKEN_NAME && !continued));
        if (braces == 0 && (new_line || token_is(token, ";") || token_is(token, "}"))) {
            p->lost = false;
            return;
        }
        braces += token_is(token, "{") - token_is(token, "}");
        continued = token->kind == TOKEN_SYMBOL && !token_is(token, ")") && !token_is(token, "]") &&
                    !token_is(token, "}");
    }
}

Stmts parse_block(Parser *p) {
    Stmts block = {0};
    SourcePos open = p->token.pos;
    parser_descend(p);
    parser_expect(p, "{");
    while (!p->lost && !parser_accept(p, "}")) {
        SourcePos start = p->token.pos;
        if (parser_at(p, ";")) {
            parser_skip(p);
        } else if (at_definition(p)) {
            parser_fail(p, open, "this '{' is still open at %s",
                        p->token.kind == TOKEN_END ? "the end of the file"
                                                   : "the next kernel or fn");
        } else {
            vec_push(p->arena, &block, parse_statement(p, block.count > 0));
            if (p->lost)
                skip_statement(p, start);
        }
    }
    p->nesting--;
    return block;
}

/* Checks that values stand just where they are wanted: last, in a block that `owner` takes one
 * from. `owner` is NULL for any other block. */
static void check_values(Parser *p, const Stmts *block, const SourcePos *owner) {
    if (owner && block->count == 0)
        parser_fail(p, *owner, "a block that gives a value must end with one, but this is empty");
    for (int i = 0; i < block->count; i++) {
        const Stmt *stmt = block->items[i];
        bool gives = owner && i == block->count - 1;
        if (!gives && stmt->kind == STMT_VALUE)
            parser_fail(p, stmt->pos, UNUSED_VALUE);
        else if (gives && stmt->kind == STMT_IF && stmt->otherwise.count == 0)
            parser_fail(p, stmt->pos, "an 'if' that gives a value needs an 'else' that gives one");
        else if (gives && stmt->kind != STMT_IF && stmt->kind != STMT_VALUE &&
                 stmt->kind != STMT_CALL)
            parser_fail(p, stmt->pos, "a block that gives a value must end with one");
        const SourcePos *chooser = gives && stmt->kind == STMT_IF ? &stmt->pos : NULL;
        check_values(p, &stmt->body, chooser);
        check_values(p, &stmt->otherwise, chooser);
    }
}

Stmts parse_value_block(Parser *p) {
    SourcePos pos = p->token.pos;
    int brackets = p->brackets, n_faults = p->n_faults;
    Stmts block = {0};
    p->brackets = 0;
    p->value_blocks++;
    parser_descend(p);
    if (parser_at(p, "if"))
        vec_push(p->arena, &block, parse_statement(p, false));
    else
        block = parse_block(p);
    p->nesting--;
    p->value_blocks--;
    p->brackets = brackets;
    if (p->n_faults == n_faults)
        check_values(p, &block, &pos);
    return block;
}
