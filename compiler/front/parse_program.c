/* parse_program.c: the grammar of a file: kernels and fns with their attributes, and consts. */
#include <errno.h>

#include "compiler/front/front.h"
#include "compiler/front/parser.h"

/* Gives the tokens taken since the last call. */
static const char *take_canonical(Parser *p) {
    CLEANUP(freep) char *text = text_take(&p->canonical);
    return arena_strdup(p->arena, text);
}

static Argument parse_argument(Parser *p) {
    Argument argument = {.form = FORM_POSITIONAL, .pos = p->token.pos};
    Token after = parser_peek(p, 1);
    if (token_is(&after, "in") || token_is(&after, "=")) {
        argument.form = token_is(&after, "in") ? FORM_SEARCH : FORM_KEYWORD;
        argument.name = parser_expect_name(p, "a name");
        parser_expect(p, after.text);
    }
    if (argument.form == FORM_SEARCH)
        argument.values = parse_expression_list(p, "[", "]");
    else
        argument.value = parse_expression(p);
    return argument;
}

static Attribute parse_attribute(Parser *p) {
    Attribute attribute = {.pos = parser_take(p).pos};
    attribute.name = parser_expect_name(p, "an attribute's name");
    if (parser_at(p, "("))
        for (bool more = parser_list_open(p, "(", ")"); more; more = parser_list_next(p, ")"))
            vec_push(p->arena, &attribute.arguments, parse_argument(p));
    attribute.canonical = take_canonical(p);
    while (parser_at(p, ";"))
        parser_skip(p);
    return attribute;
}

static void parse_parameters(Parser *p, Definition *definition, bool is_kernel) {
    NameMap seen = {0};
    for (bool more = parser_list_open(p, "(", ")"); more; more = parser_list_next(p, ")")) {
        Parameter parameter = {.pos = p->token.pos};
        parameter.name = parser_expect_name(p, "a parameter's name");
        void **slot = names_slot(&seen, p->arena, parameter.name);
        if (*slot)
            parser_fail(p, parameter.pos, "there are two parameters named '%s'", parameter.name);
        *slot = definition;
        if (is_kernel) {
            parser_expect(p, ":");
            parameter.type = parse_type(p);
        } else if (parser_at(p, ":")) {
            parser_fail(p, p->token.pos, "the parameters of a fn have no types");
        }
        vec_push(p->arena, &definition->parameters, parameter);
    }
}

/* `names` and `list` are the program's for definitions of that kind. */
static void parse_name(Parser *p, const char *kind, NameMap *names, Definitions *list) {
    Definition *definition = p->definition;
    definition->pos = p->token.pos;
    definition->name = parser_expect_name(p, "a name");
    void **slot = names_slot(names, p->arena, definition->name);
    const Definition *earlier = *slot;
    if (earlier)
        parser_fail(p, definition->pos, "%s '%s' is already defined on line %d", kind,
                    definition->name, earlier->pos.line);
    else
        *slot = definition;
    vec_push(p->arena, list, definition);
}

static void parse_kernel(Parser *p, Program *program, Definition *kernel) {
    parse_name(p, "kernel", &program->kernel_names, &program->kernels);
    if (parser_at(p, "<"))
        parse_type_parameters(p, kernel);
    parse_parameters(p, kernel, true);
    if (!p->is_foreign)
        kernel->body = parse_block(p);
}

static void parse_function(Parser *p, Program *program, Definition *function) {
    parse_name(p, "fn", &program->function_names, &program->functions);
    parse_parameters(p, function, false);
    if (parser_accept(p, "=")) {
        function->value = parse_function_value(p);
        parse_terminator(p);
    } else {
        function->body = parse_block(p);
    }
}

static void parse_const(Parser *p, Program *program, Definition *constant) {
    parser_take(p);
    constant->is_const = true;
    parse_name(p, "const", &program->const_names, &program->consts);
    if (parser_accept(p, ":"))
        constant->type = parse_type(p);
    parser_expect(p, "=");
    constant->value = parse_list_or_expression(p);
    parse_terminator(p);
}

static void parse_definition(Parser *p, Program *program) {
    Definition *definition = p->definition = arena_new(p->arena, Definition);
    text_done(&p->canonical);
    while (parser_at(p, "@")) {
        Token word = parser_peek(p, 1);
        if (p->is_foreign && token_is(&word, "kernel"))
            parser_skip(p);
        else
            vec_push(p->arena, &definition->attributes, parse_attribute(p));
    }
    p->in_function = parser_at(p, "fn");
    if (parser_accept(p, "kernel"))
        parse_kernel(p, program, definition);
    else if (p->is_foreign)
        parser_expected(p, "an attribute or @kernel");
    else if (parser_accept(p, "fn"))
        parse_function(p, program, definition);
    else if (definition->attributes.count > 0)
        parser_expected(p, "a kernel or a fn after its attributes");
    else if (parser_at_word(p, "const"))
        parse_const(p, program, definition);
    else if (parser_at_record(p))
        parse_record(p, program);
    else
        parser_expected(p, "'kernel', 'fn', 'const' or an attribute");
    definition->canonical = take_canonical(p);
    if (p->in_function && !p->lost)
        parse_function_attributes(p, definition);
}

/* Skips at least one token of a broken definition, then to whatever starts another. */
static void skip_definition(Parser *p, SourcePos start) {
    if (p->token.pos.line == start.line && p->token.pos.column == start.column)
        parser_skip(p);
    p->lost = false;
    while (p->token.kind != TOKEN_END && !parser_at(p, "kernel") && !parser_at(p, "fn") &&
           !((parser_at(p, "@") || parser_at_record(p)) && p->token.starts_line))
        parser_skip(p);
}

int parse_definitions(Arena *arena, const char *text, size_t length, Diag *diag, Program *program) {
    Parser p = {.arena = arena,
                .diag = diag,
                .lexer = lexer_start(arena, text, length),
                .is_foreign = program->foreign};
    p.token.end = p.lexer.pos;
    parser_skip(&p);
    while (p.token.kind != TOKEN_END) {
        SourcePos start = p.token.pos;
        if (parser_at(&p, ";"))
            parser_skip(&p);
        else
            parse_definition(&p, program);
        if (p.lost)
            skip_definition(&p, start);
    }
    text_done(&p.canonical);
    return p.n_faults > 0 ? -EINVAL : 0;
}

int program_parse(Arena *arena, const char *text, size_t length, Diag *diag,
                  Program **ret_program) {
    if (length > SOURCE_MAX_BYTES)
        return diag_fail(diag, -E2BIG, "the source has %zu bytes, but the limit is 1 MiB", length);
    Program *program = arena_new(arena, Program);
    int r = parse_definitions(arena, text, length, diag, program);
    if (r < 0)
        return r;
    if (program->kernels.count == 0) {
        diag_note(diag, (SourcePos){1, 1}, "the source has no kernel");
        return -EINVAL;
    }
    *ret_program = program;
    return 0;
}

int program_kernel_count(const Program *program) {
    return program->kernels.count;
}

const char *program_kernel_name(const Program *program, int index) {
    return program->kernels.items[index]->name;
}
