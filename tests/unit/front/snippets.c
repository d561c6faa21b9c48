#include "tests/unit/front/snippets.h"

#include <math.h>
#include <string.h>

static const char *result_of(const char *text) {
    const char *split = strchr(text, '$');
    const char *source =
        arena_format(test_arena(),
                     "%.*s\nkernel k(y: tensor<f64>[12], x: tensor<f32>[N], m: tensor<i32>[3, 4], "
                     "n: i32) {\n%s\n}",
                     split ? (int)(split - text) : 0, text, split ? split + 1 : text);
    double y[12] = {0}, x[] = {1, 2, 3, 4, 5, 6, 7, 8}, n = 3;
    double m[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    run_kernel(source, "N=8,n=3", (double *[]){y, x, m, &n});
    int count = COUNT_OF(y);
    while (count > 1 && y[count - 1] == 0)
        count--;
    CLEANUP(text_done) Text out = {0};
    for (int i = 0; i < count; i++)
        text_printf(&out, "%s%.10g", i ? " " : "", isnan(y[i]) ? NAN : y[i]);
    return arena_strdup(test_arena(), text_string(&out));
}

void gives(const char *statements, const char *wanted) {
    expect_text(result_of(statements), wanted, statements);
}

void is(const char *expression, const char *wanted) {
    gives(arena_format(test_arena(), "y[0] = %s", expression), wanted);
}

/* The checker names a value's type when it refuses it as a condition or as a table. */
void has_type(const char *expression, const char *wanted) {
    const char *faults = faults_of(
        arena_format(test_arena(),
                     "kernel k(t: tensor<i8>[2], h: tensor<f16>[2, 2], b: bf16, N: i64) {\n"
                     "let v = %s\n%s }",
                     expression, starts_with(wanted, "tile") ? "if v { }" : "let e = v[0]"));
    expect_contains(faults, arena_format(test_arena(), "not %s%s", wanted,
                                         starts_with(wanted, "tile") ? ";" : "\n"));
}

void source_says(const char *source, const char *wanted) {
    expect_text(faults_of(source), arena_format(test_arena(), "%s\n", wanted), source);
}

void says(const char *statements, const char *wanted) {
    const char *split = strchr(statements, '$');
    source_says(arena_format(test_arena(),
                             "%.*skernel k(x: tensor<f32>[N], m: tensor<i32>[3, 4], count: i32) {\n"
                             "%s\n}",
                             split ? (int)(split - statements) : 0, statements,
                             split ? split + 1 : statements),
                wanted);
}
