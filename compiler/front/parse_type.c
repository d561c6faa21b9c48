/* parse_type.c: the grammar of types and of a kernel's type parameters. */
#include "compiler/front/parser.h"

const char *unknown_type_message(Arena *arena, const Definition *kernel, const char *name,
                                 bool is_whole_type) {
    Suggestion close = {.typed = name};
    CLEANUP(text_done) Text known = {0};
    for (ElemType type = 0; type < ELEM_COUNT; type++) {
        suggestion_offer(&close, elem_name(type));
        text_printf(&known, " %s", elem_name(type));
    }
    vec_each (parameter, &kernel->type_parameters) {
        suggestion_offer(&close, parameter->name);
        text_printf(&known, " %s", parameter->name);
    }
    if (is_whole_type) {
        suggestion_offer(&close, "tensor");
        suggestion_offer(&close, "tile");
    }
    if (close.best)
        return arena_format(arena, "unknown type '%s'; did you mean '%s'?", name, close.best);
    return arena_format(arena, "unknown type '%s'; the element types are%s", name, known.data);
}

static bool is_type_parameter(const Definition *kernel, const char *name) {
    vec_each (parameter, &kernel->type_parameters)
        if (streq(parameter->name, name))
            return true;
    return false;
}

static void parse_element_type(Parser *p, TypeSyntax *type) {
    SourcePos pos = p->token.pos;
    const char *name = parser_expect_name(p, "a type");
    if (p->lost || elem_from_name(name, &type->elem))
        return;
    if (p->in_function || is_type_parameter(p->definition, name))
        type->generic = name;
    else
        parser_fail(p, pos, "%s",
                    unknown_type_message(p->arena, p->definition, name, type->kind == TYPE_SCALAR));
}

static void parse_strides(Parser *p, TypeSyntax *type) {
    SourcePos pos = parser_take(p).pos;
    type->strides = parse_expression_list(p, "[", "]");
    if (type->strides.count != type->extents.count)
        parser_fail(p, pos, "a tensor of rank %d has as many strides, not %d", type->extents.count,
                    type->strides.count);
}

const TypeSyntax *parse_type(Parser *p) {
    TypeSyntax *type = arena_new(p->arena, TypeSyntax);
    type->pos = p->token.pos;
    type->kind = parser_at_word(p, "tensor") ? TYPE_TENSOR
                 : parser_at_word(p, "tile") ? TYPE_TILE
                                             : TYPE_SCALAR;
    if (type->kind == TYPE_SCALAR) {
        parse_element_type(p, type);
        return type;
    }
    const char *word = parser_take(p).text;
    parser_expect(p, "<");
    parse_element_type(p, type);
    parser_expect(p, ">");
    type->extents = parse_expression_list(p, "[", "]");
    if (type->extents.count < 1 || type->extents.count > MAX_RANK)
        parser_fail(p, type->pos, "a %s has 1 to %d extents, not %d", word, MAX_RANK,
                    type->extents.count);
    if (type->kind == TYPE_TENSOR && parser_at_word(p, "strides") && !parser_line_ended(p))
        parse_strides(p, type);
    return type;
}

static void parse_listed_type(Parser *p, TypeParameter *parameter) {
    SourcePos pos = p->token.pos;
    const char *name = parser_expect_name(p, "an element type");
    ElemType elem;
    if (!elem_from_name(name, &elem)) {
        parser_fail(p, pos, "%s", unknown_type_message(p->arena, &(Definition){0}, name, false));
        return;
    }
    vec_each (earlier, &parameter->listed)
        if (*earlier == elem)
            return;
    vec_push(p->arena, &parameter->listed, elem);
}

static TypeParameter parse_type_parameter(Parser *p, const Definition *kernel) {
    TypeParameter parameter = {.pos = p->token.pos};
    const char *name = parameter.name = parser_expect_name(p, "a type parameter's name");
    ElemType elem;
    if (elem_from_name(name, &elem) || streq(name, "tile") || streq(name, "tensor"))
        parser_fail(p, parameter.pos, "'%s' is a type already; a type parameter needs a new name",
                    name);
    if (is_type_parameter(kernel, name))
        parser_fail(p, parameter.pos, "there are two type parameters named '%s'", name);
    if (kernel->type_parameters.count == MAX_TYPE_PARAMETERS)
        parser_fail(p, parameter.pos, "a kernel has at most %d type parameters",
                    MAX_TYPE_PARAMETERS);
    if (!parser_accept(p, "in"))
        return parameter;
    for (bool more = parser_list_open(p, "[", "]"); more; more = parser_list_next(p, "]"))
        parse_listed_type(p, &parameter);
    if (parameter.listed.count == 0)
        parser_fail(p, parameter.pos, "'%s' needs at least one type", name);
    return parameter;
}

void parse_type_parameters(Parser *p, Definition *kernel) {
    for (bool more = parser_list_open(p, "<", ">"); more; more = parser_list_next(p, ">"))
        vec_push(p->arena, &kernel->type_parameters, parse_type_parameter(p, kernel));
}
