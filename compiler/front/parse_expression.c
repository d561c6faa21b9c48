/* parse_expression.c: the grammar of expressions. */
#include <string.h>

#include "compiler/front/parser.h"

#define AS_ROW(id, ...) [FORMULA_##id] = {__VA_ARGS__},
static const struct {
    const char *spelling;
    int precedence;
} operators[] = {FORMULA_OPERATORS(AS_ROW)};

SourcePos expr_start(const Expr *expr) {
    while (expr->kind == EXPR_CHAIN)
        expr = expr->operands.items[0];
    return expr->pos;
}

int expr_count_arguments(const Expr *call) {
    int count = call->operands.count;
    while (count > 0 && call->operands.items[count - 1]->kind == EXPR_OPTION)
        count--;
    return count;
}

/* The binary operator that the next token spells, with `suffix` after it. */
static bool at_operator(const Parser *p, const char *suffix, Operator *ret_operator) {
    if (p->lost || p->token.kind != TOKEN_SYMBOL)
        return false;
    const char *text = p->token.text;
    for (FormulaKind kind = 0; kind < COUNT_OF(operators); kind++) {
        const char *spelling = operators[kind].spelling;
        if (*text == *spelling && starts_with(text, spelling) &&
            streq(text + strlen(spelling), suffix)) {
            *ret_operator = (Operator){kind, p->token.pos};
            return true;
        }
    }
    return false;
}

bool parser_at_operator(const Parser *p) {
    Operator op;
    return at_operator(p, "", &op);
}

bool parser_at_update(const Parser *p, Operator *ret_operator) {
    return !parser_at_operator(p) && at_operator(p, "=", ret_operator);
}

/* The precedence of the binary operator that goes on with the expression, or 0. */
static int next_precedence(const Parser *p, Operator *ret_operator) {
    bool goes_on = !parser_line_ended(p) && at_operator(p, "", ret_operator);
    return goes_on ? operators[ret_operator->kind].precedence : 0;
}

static Expr *new_expr(Parser *p, ExprKind kind, SourcePos pos) {
    Expr *expr = arena_new(p->arena, Expr);
    expr->kind = kind;
    expr->pos = pos;
    return expr;
}

Exprs parse_expression_list(Parser *p, const char *open, const char *close) {
    Exprs list = {0};
    for (bool more = parser_list_open(p, open, close); more; more = parser_list_next(p, close))
        vec_push(p->arena, &list, parse_expression(p));
    return list;
}

const Expr *parse_list_or_expression(Parser *p) {
    if (!parser_at(p, "["))
        return parse_expression(p);
    Expr *list = new_expr(p, EXPR_LIST, p->token.pos);
    for (bool more = parser_list_open(p, "[", "]"); more; more = parser_list_next(p, "]"))
        vec_push(p->arena, &list->operands, parse_list_or_expression(p));
    return list;
}

static bool at_option(const Parser *p) {
    if (p->lost || p->token.kind != TOKEN_NAME)
        return false;
    Token after = parser_peek(p, 1);
    return token_is(&after, "=");
}

static Exprs parse_call_operands(Parser *p) {
    Exprs operands = {0};
    bool has_options = false;
    for (bool more = parser_list_open(p, "(", ")"); more; more = parser_list_next(p, ")")) {
        if (!at_option(p)) {
            if (has_options)
                parser_fail(p, p->token.pos,
                            "an argument cannot follow an option; options come last");
            vec_push(p->arena, &operands, parse_expression(p));
            continue;
        }
        Expr *option = new_expr(p, EXPR_OPTION, p->token.pos);
        option->name = parser_take(p).text;
        parser_take(p);
        vec_push(p->arena, &option->operands, parse_list_or_expression(p));
        vec_push(p->arena, &operands, option);
        has_options = true;
    }
    return operands;
}

static const Expr *parse_block_expression(Parser *p) {
    Expr *expr = new_expr(p, EXPR_BLOCK, p->token.pos);
    expr->block = parse_value_block(p);
    return expr;
}

const Expr *parse_function_value(Parser *p) {
    return parser_at(p, "{") ? parse_block_expression(p) : parse_expression(p);
}

static const Expr *parse_context(Parser *p) {
    Expr *expr = new_expr(p, EXPR_CONTEXT, p->token.pos);
    parser_take(p);
    parser_expect(p, ".");
    expr->name = parser_expect_name(p, "a field of ctx");
    if (parser_accept(p, "."))
        expr->name = arena_format(p->arena, "%s.%s", expr->name, parser_expect_name(p, "an axis"));
    return expr;
}

/* `a < over` is a comparison, but `sum<over warp>` cannot be one. */
static bool at_over_clause(const Parser *p) {
    if (!parser_at(p, "<"))
        return false;
    Token word = parser_peek(p, 1);
    if (word.kind != TOKEN_NAME || !streq(word.text, "over"))
        return false;
    Token after = parser_peek(p, 2);
    return after.kind != TOKEN_SYMBOL && after.kind != TOKEN_END && !after.starts_line;
}

static const Expr *parse_name_or_call(Parser *p) {
    Expr *expr = new_expr(p, EXPR_NAME, p->token.pos);
    expr->name = parser_expect_name(p, "an expression");
    if (at_over_clause(p))
        parser_fail(p, expr->pos, "%s<over ...> " PER_THREAD_ADVICE, expr->name);
    if (parser_at(p, "(") && !parser_line_ended(p)) {
        expr->kind = EXPR_CALL;
        expr->operands = parse_call_operands(p);
    }
    return expr;
}

static const Expr *parse_literal(Parser *p) {
    Token token = parser_take(p);
    Expr *expr = new_expr(p, token.kind == TOKEN_RESERVED ? EXPR_BOOL : EXPR_NUMBER, token.pos);
    expr->value = token.kind == TOKEN_RESERVED ? (Scalar){streq(token.text, "true")} : token.value;
    expr->elem = token.kind == TOKEN_FLOAT ? ELEM_F64 : expr->value.i < 0 ? ELEM_U64 : ELEM_I64;
    return expr;
}

static const Expr *parse_bracketed(Parser *p) {
    parser_descend(p);
    parser_expect(p, "(");
    p->brackets++;
    const Expr *expr = parse_expression(p);
    parser_expect(p, ")");
    p->brackets--;
    p->nesting--;
    return expr;
}

static const Expr *parse_primary(Parser *p) {
    bool number = !p->lost && (p->token.kind == TOKEN_INTEGER || p->token.kind == TOKEN_FLOAT);
    if (number || parser_at(p, "true") || parser_at(p, "false"))
        return parse_literal(p);
    if (parser_at(p, "ctx"))
        return parse_context(p);
    if (parser_at(p, "if"))
        return parse_block_expression(p);
    if (!p->lost && p->token.kind == TOKEN_STRING) {
        Expr *string = new_expr(p, EXPR_STRING, p->token.pos);
        string->name = parser_take(p).string;
        return string;
    }
    return parser_at(p, "(") ? parse_bracketed(p) : parse_name_or_call(p);
}

static const Expr *parse_subscript(Parser *p) {
    SourcePos pos = p->token.pos;
    const Expr *start = parser_at(p, ":") ? NULL : parse_expression(p);
    bool is_span = parser_accept(p, ":+");
    if (!is_span && !parser_accept(p, ":"))
        return start;
    bool open_ended = !is_span && (parser_at(p, ",") || parser_at(p, "]"));
    Expr *slice = new_expr(p, is_span ? EXPR_SPAN : EXPR_RANGE, pos);
    vec_push(p->arena, &slice->operands, start);
    vec_push(p->arena, &slice->operands, open_ended ? NULL : parse_expression(p));
    return slice;
}

static const Expr *parse_postfix(Parser *p) {
    const Expr *expr = parse_primary(p);
    int nesting = p->nesting;
    for (; parser_at(p, "[") && !parser_line_ended(p); p->nesting++) {
        Expr *index = new_expr(p, EXPR_INDEX, expr_start(expr));
        vec_push(p->arena, &index->operands, expr);
        for (bool more = parser_list_open(p, "[", "]"); more; more = parser_list_next(p, "]"))
            vec_push(p->arena, &index->operands, parse_subscript(p));
        if (index->operands.count == 1)
            parser_fail(p, index->pos, "'[]' needs a subscript; ':' takes a whole axis");
        expr = index;
    }
    p->nesting = nesting;
    return expr;
}

static const Expr *parse_unary(Parser *p) {
    if (!parser_at(p, "-") && !parser_at(p, "!") && !parser_at(p, "~"))
        return parse_postfix(p);
    Expr *expr = new_expr(p, EXPR_UNARY, p->token.pos);
    expr->name = p->token.text;
    parser_descend(p);
    parser_take(p);
    vec_push(p->arena, &expr->operands, parse_unary(p));
    p->nesting--;
    return expr;
}

/* Takes the operators that bind tighter than `looser`. */
static const Expr *parse_binary(Parser *p, int looser) {
    const Expr *left = parse_unary(p);
    Operator op;
    for (int precedence; (precedence = next_precedence(p, &op)) > looser;) {
        Expr *chain = new_expr(p, EXPR_CHAIN, op.pos);
        vec_push(p->arena, &chain->operands, left);
        do {
            parser_expect(p, p->token.text);
            vec_push(p->arena, &chain->operators, op);
            vec_push(p->arena, &chain->operands, parse_binary(p, precedence));
        } while (next_precedence(p, &op) == precedence);
        left = chain;
    }
    return left;
}

const Expr *parse_expression(Parser *p) {
    return parse_binary(p, 0);
}

const Expr *parse_angled_expression(Parser *p) {
    return parse_binary(p, operators[FORMULA_GT].precedence);
}
