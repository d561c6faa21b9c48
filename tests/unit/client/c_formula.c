#include "client/export/c_formula.h"

#include <criterion/criterion.h>

#include "base/rng.h"
#include "tests/unit/client/shared_object.h"

enum { FORMULAS = 300 };
static const int64_t values[] = {0, 1, -1, 2, 7, -7, 62, 63, 64, INT32_MAX, INT64_MAX, INT64_MIN};

static const Formula *random_formula(Arena *arena, Rng *rng, int depth) {
    if (depth == 0 || rng_below(rng, 5) == 0)
        return rng_below(rng, 3) ? formula_name(arena, rng_below(rng, 2) ? "int" : "errno")
                                 : formula_int(arena, values[rng_below(rng, COUNT_OF(values))]);
    const Formula *left = random_formula(arena, rng, depth - 1);
    const Formula *right = random_formula(arena, rng, depth - 1);
    return formula_apply(arena, rng_below(rng, FORMULA_INT), left, right);
}

static void write_program(const Formula *const *formulas, Text *out) {
    CLEANUP(text_done) Text cases = {0};
    HelperSet helpers = 0;
    for (int i = 0; i < FORMULAS; i++) {
        text_printf(&cases, "case %d: *value = ", i);
        c_formula_write(formulas[i], &helpers, &cases);
        text_puts(&cases, "; break;\n");
    }
    /* A compiler rightly remarks on random comparisons, such as x == x; it need not do so here. */
    text_puts(out, "#include <stdbool.h>\n#include <stdint.h>\n#pragma GCC system_header\n");
    c_formula_write_helpers(helpers, out);
    text_printf(out,
                "bool evaluate(int which, int64_t a, int64_t b, int64_t *value) {\n"
                "struct { int64_t arg_int, arg_errno; } shape[] = {{a, b}};\n"
                "bool ok = true;\nswitch (which) {\n%s}\nreturn ok;\n}\n",
                cases.data);
}

Test(c_formula, agrees_with_the_evaluator_on_values_and_on_overflow) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(text_done) Text program = {0};
    Rng rng = {3};
    const Formula *formulas[FORMULAS];
    for (int i = 0; i < FORMULAS; i++)
        formulas[i] = random_formula(&folder.arena, &rng, 3);
    write_program(formulas, &program);
    folder_write(&folder, "formulas.h", program.data);
    folder_write(&folder, "formulas.c", "#include \"formulas.h\"\n");
    bool (*evaluate)(int, int64_t, int64_t, int64_t *) =
        shared_object_load(&folder, ".", "evaluate");

    Bindings names = {0};
    for (size_t pair = 0; pair < COUNT_OF(values) * COUNT_OF(values); pair++) {
        int64_t a = values[pair / COUNT_OF(values)], b = values[pair % COUNT_OF(values)];
        bindings_set(&names, &folder.arena, "int", a);
        bindings_set(&names, &folder.arena, "errno", b);
        for (int i = 0; i < FORMULAS; i++) {
            int64_t wanted = 0, got = 0;
            bool defined = formula_evaluate(formulas[i], &names, &wanted) == 0;
            if (evaluate(i, a, b, &got) != defined || (defined && got != wanted))
                cr_assert_fail("formula %d differs for %ld and %ld", i, a, b);
        }
    }
}
