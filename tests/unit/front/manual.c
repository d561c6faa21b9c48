/* The manual's code: each block marked `tile`, and each translation in the page on porting. */
#include <string.h>

#include "base/file.h"
#include "tests/unit/front/harness.h"

#define FENCE "\n```tile\n"

static char *read_page(const char *name) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text text = {0};
    const char *path = source_path(arena_format(test_arena(), "docs/%s.md", name));
    cr_assert_eq(file_read(path, SOURCE_MAX_BYTES, &diag, &text), 0, "%s", diag_message(&diag));
    return arena_strdup(test_arena(), text_string(&text));
}

/* Lowers the first kernel with its first types and values, and 64 for each dimension. */
static void expect_compiles(const char *source) {
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *types = json_object();
    const Kernel *kernel = checked(source);
    vec_each (choice, &kernel->types)
        json_object_set_new(types, choice->name, json_string(elem_name(choice->chosen)));
    Bindings shape = {0};
    vec_each (param, &kernel->params)
        bindings_set(&shape, test_arena(), param->name, 64);
    IrKernel *ir;
    int r = kernel_instantiate(test_arena(), kernel, types, &diag, &kernel);
    if (r == 0)
        r = kernel_lower(test_arena(), kernel, &(Specialisation){NULL, &shape, 32}, &diag, &ir);
    cr_expect_eq(r, 0, "%s\nin %s", diag_message(&diag), source);
}

static char *block_at(const char *fence) {
    const char *start = fence + strlen(FENCE), *end = strstr(start, "\n```");
    cr_assert_not_null(end);
    return arena_strndup(test_arena(), start, end - start);
}

Test(manual, every_block_compiles) {
    static const char *const pages[] = {"language", "builtins", "attributes", "porting"};
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        int count = 0;
        for (const char *at = read_page(pages[i]); (at = strstr(at, FENCE)); at++, count++)
            expect_compiles(block_at(at));
        cr_expect_gt(count, 0, "%s", pages[i]);
    }
}

/* Puts a translation where it belongs in the page's kernel, or beside it. */
static const char *in_context(const char *context, const char *code) {
    Arena *arena = test_arena();
    if (starts_with(code, "kernel ") || starts_with(code, "const ") || strstr(code, "fn "))
        return arena_format(arena, "%s\n%s", code, context);
    const char *place = code[0] == '@' ? strstr(context, "kernel ") : strrchr(context, '}');
    /* A fn that is never called is only parsed. */
    bool is_value =
        code[0] != '@' && *faults_of(arena_format(arena, "fn f() { %s }\nkernel k() { }", code));
    return arena_format(arena, "%.*s%s%s%s\n%s", (int)(place - context), context,
                        is_value ? "print(\"{}\", " : "", code, is_value ? ")" : "", place);
}

Test(manual, every_translation_compiles) {
    char *page = read_page("porting");
    const char *context = block_at(strstr(page, FENCE));
    int count = 0;
    for (char *line; (line = strtok_r(page, "\n", &page));) {
        const char *cell = line[0] == '|' ? strstr(line, " | ") : NULL;
        if (!cell || !starts_with(cell, " | `"))
            continue;
        const char *code = cell + strlen(" | `");
        expect_compiles(in_context(context, arena_strndup(test_arena(), code, strcspn(code, "`"))));
        count++;
    }
    cr_expect_gt(count, 100);
}
