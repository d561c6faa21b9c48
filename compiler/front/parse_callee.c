/* parse_callee.c: @inline and @intrinsic, the attributes of a fn. */
#include <string.h>

#include "compiler/front/parser.h"

#define INTRINSIC_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789._"

static void read_inline(Parser *p, const Attribute *attribute, IrCallee *callee) {
    const Argument *only = attribute->arguments.count == 1 ? attribute->arguments.items : NULL;
    bool is_word = only && only->form == FORM_POSITIONAL && only->value->kind == EXPR_NAME;
    const char *word = is_word ? only->value->name : "";
    callee->never_inline = streq(word, "never");
    if (!callee->never_inline && !streq(word, "always") && !streq(word, "default"))
        parser_fail(p, only ? only->pos : attribute->pos,
                    "@inline is written @inline(always | never | default)");
}

static void read_platform(Parser *p, const Argument *argument, IrCallee *callee) {
    static const char *const names[PLATFORM_COUNT] = {
        [PLATFORM_CPU] = "cpu", [PLATFORM_CUDA] = "cuda", [PLATFORM_HIP] = "hip"};
    Platform platform = 0;
    while (platform < PLATFORM_COUNT &&
           !(argument->form == FORM_KEYWORD && streq(argument->name, names[platform])))
        platform++;
    if (platform == PLATFORM_COUNT) {
        parser_fail(p, argument->pos, "@intrinsic takes cuda =, hip = and cpu =");
        return;
    }
    const Expr *value = argument->value;
    const char *name = value->kind == EXPR_STRING ? value->name : "";
    if (callee->intrinsics[platform])
        parser_fail(p, argument->pos, "'%s' is given twice", argument->name);
    if (!starts_with(name, "llvm.") || name[strspn(name, INTRINSIC_CHARACTERS)])
        parser_fail(
            p, expr_start(value),
            "this must be the name of an LLVM intrinsic in quotes, such as \"llvm.fabs.f32\"");
    callee->intrinsics[platform] = name;
    callee->places[platform] = value->pos;
}

static void read_intrinsic(Parser *p, const Attribute *attribute, IrCallee *callee) {
    if (attribute->arguments.count == 0)
        parser_fail(p, attribute->pos, "@intrinsic needs at least one of cuda =, hip = and cpu =");
    vec_each (argument, &attribute->arguments)
        read_platform(p, argument, callee);
}

void parse_function_attributes(Parser *p, Definition *function) {
    const Attribute *inlining = NULL, *intrinsic = NULL;
    IrCallee callee = {.name = function->name};
    vec_each (attribute, &function->attributes) {
        bool is_inline = streq(attribute->name, "inline");
        const Attribute **slot = is_inline ? &inlining : &intrinsic;
        if (!is_inline && !streq(attribute->name, "intrinsic"))
            parser_fail(
                p, attribute->pos,
                "fn '%s' has an unknown attribute @%s; those of a fn are @inline and @intrinsic",
                function->name, attribute->name);
        else if (*slot)
            parser_fail(p, attribute->pos, "@%s is given twice", attribute->name);
        else
            (is_inline ? read_inline : read_intrinsic)(p, attribute, &callee);
        *slot = attribute;
    }
    function->canonical = arena_format(p->arena, "%s%s%s", inlining ? inlining->canonical : "",
                                       intrinsic ? intrinsic->canonical : "", function->canonical);
    if (!intrinsic && !callee.never_inline)
        return;
    const char *what = intrinsic ? "@intrinsic" : "@inline(never)";
    if (!function->value)
        parser_fail(p, function->pos, "%s needs a fn with a value, as in 'fn %s(x) = ...'", what,
                    function->name);
    if (function->parameters.count >= IR_MOST_INPUTS)
        parser_fail(p, function->pos, "a fn with %s has at most %d parameters", what,
                    IR_MOST_INPUTS - 1);
    function->callee = arena_copy(p->arena, &callee, sizeof callee);
}
