/* What each attribute gives, and what it refuses. */
#include <errno.h>
#include <inttypes.h>

#include "tests/unit/front/harness.h"

static const char *under(const char *attributes) {
    return arena_format(test_arena(),
                        "%s\nkernel total(x: tensor<f32>[N], y: tensor<f32>[8], n: i32, a: f32) {\n"
                        "var sum: tile<f32>[8] = 0\n"
                        "for i in range(0, N, 8) { sum += x[i :+ 8] }\ny[:] = sum }",
                        attributes);
}

static void refuses(const char *attributes, const char *wanted) {
    expect_text(faults_of(under(attributes)), arena_format(test_arena(), "%s\n", wanted),
                attributes);
}

Test(attributes, search_dimensions) {
    static const char *const cases[][2] = {
        {"16, 128", "16 32 64 128"},
        {"3, 20", "3 6 12 20"},
        {"4, 5", "4 5"},
        {"9, 2", "9 2"},
        {"7, 7", "7"},
        {"0, 8", "0 8"},
        {"-4, 4", "-4 4"},
        {"2, 16, 2", "2 16"},
        {"1, 9, 100,", "1 9 100"},
        {"1 << 4, 2 * 32", "16 32 64"},
        {"0x3000000000000000, 0x7fffffffffffffff",
         "3458764513820540928 6917529027641081856 9223372036854775807"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Kernel *kernel =
            checked(under(arena_format(test_arena(), "@autotune(T in [%s])", cases[i][0])));
        CLEANUP(text_done) Text values = {0};
        vec_each (value, &kernel->constants.items[0].values)
            text_printf(&values, "%s%" PRId64, values.length ? " " : "", *value);
        expect_text(text_string(&values), cases[i][1], cases[i][0]);
    }
}

Test(attributes, an_unknown_one_lists_them_all) {
    static const char *const cases[][2] = {
        {"pipline", " (did you mean @pipeline?)"},
        {"unroll", " (a loop is unrolled with for<unroll n>)"},
        {"readonly", ""},
        {"fast_math", ""},
        {"assert_coalesced", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        refuses(
            arena_format(test_arena(), "@%s(4)", cases[i][0]),
            arena_format(test_arena(),
                         "1:1: kernel 'total' has an unknown attribute @%s%s; the attributes are "
                         "@autotune, @launch, @aligned, @pipeline, @padstage, @dynshared, "
                         "@registers, @tensorcore, @persistent, @cluster, @grid, @require, @key, "
                         "@export, @shared, @vector, @unchecked, @on",
                         cases[i][0], cases[i][1]));
}

Test(attributes, hints_reach_the_ir) {
    const IrKernel *plain = lowered(under(""), "");
    cr_expect(plain->hints.threads == 256 && plain->plan.threads == 256);
    cr_expect(!plain->hints.pipeline && !plain->hints.padstage && !plain->hints.dynshared);
    cr_expect(plain->hints.tensorcore == MATRIX_OFF && !plain->plan.cooperative);

    const IrKernel *ir = lowered(under("@launch(W * 32, 2, 128) @pipeline @padstage\n"
                                       "@dynshared @registers(sum) @tensorcore(wmma) @persistent\n"
                                       "@cluster(W in [64, 256]) @autotune(W in [1, 8])"),
                                 "W=4");
    cr_expect(ir->hints.threads == 128 && ir->plan.threads == 128);
    cr_expect(ir->hints.min_blocks == 2 && ir->hints.max_registers == 128);
    cr_expect(ir->hints.pipeline && ir->hints.padstage && ir->hints.dynshared);
    cr_expect(ir->hints.tensorcore == MATRIX_WMMA && ir->plan.cooperative);
    cr_expect_eq(lowered(under("@tensorcore"), "")->hints.tensorcore, MATRIX_BEST);
    cr_expect_eq(lowered(under("@tensorcore(sync)"), "")->hints.tensorcore, MATRIX_SYNC);
}

Test(attributes, conditions_become_assumptions) {
    const char *source = under("@aligned(N = 2 * T) @autotune(T in [4, 16])\n"
                               "@require(T < 16, !(n > N), )");
    cr_expect_eq(checked(source)->conditions.count, 3);
    const LaunchPlan *plan = &lowered(source, "T=8")->plan;
    CLEANUP(text_done) Text text = {0};
    vec_each (assumption, &plan->assumptions) {
        formula_print(assumption->holds, &text);
        text_puts(&text, "; ");
    }
    expect_text(text_string(&text), "N % 16 == 0; n > N == 0; ", source);

    CLEANUP(diag_done) Diag diag = {0};
    Launch launch;
    cr_expect_eq(plan_resolve(plan, values_of("N=32,n=1"), 1, &diag, &launch), 0);
    cr_expect_eq(plan_resolve(plan, values_of("N=24,n=1"), 1, &diag, &launch), -EINVAL);
    expect_text(diag_message(&diag), "@aligned(N = 2 * T) does not hold for N=24", source);
    plan = &lowered(source, "T=16")->plan;
    cr_expect_eq(plan_resolve(plan, values_of("N=32,n=1"), 1, &diag, &launch), -EINVAL);
    expect_contains(diag_message(&diag), "@require(T < 16)");
}

Test(attributes, wrong_forms) {
    refuses("@autotune(T = 4)", "1:11: @autotune is written @autotune(NAME in [values], ...)");
    refuses("@launch", "1:1: @launch is written @launch(threads[, min_blocks[, max_regs]])");
    refuses("@launch(threads = 64)",
            "1:9: @launch is written @launch(threads[, min_blocks[, max_regs]])");
    refuses("@aligned(N in [4])", "1:10: @aligned is written @aligned(DIMENSION = multiple, ...)");
    refuses("@pipeline(2)", "1:1: @pipeline is written @pipeline, with no arguments");
    refuses("@grid(1, 1, 1, 1)", "1:1: @grid is written @grid(x[, y[, z]])");
    refuses("@tensorcore(fast)",
            "1:13: @tensorcore takes 'sync' or 'wmma', and one of 'f16', 'bf16' and 'tf32'");
    refuses("@registers(1)", "1:12: @registers takes the names of tiles");
    refuses("@launch(32) @launch(64)", "1:13: @launch is given twice");
}

Test(attributes, wrong_values) {
    refuses("@autotune(T in [])", "1:11: 'T' needs 1 to 4096 values, not 0");
    refuses("@autotune(T in [0.5])",
            "1:17: an attribute or a tensor's type takes whole numbers below 2^63");
    refuses("@autotune(T in [1 << 63])", "1:19: '<<' overflows or divides by zero here");
    refuses("@autotune(T in [1], T in [2])", "1:21: @autotune declares 'T' twice");
    refuses("@autotune(T in [1], U in [T])", "1:27: 'T' cannot be used here: only numbers can");
    refuses("@launch(100)",
            "1:9: @launch's threads must be a multiple of 32 from 32 to 1024, not 100");
    refuses("@launch(64, 1, 8)", "1:16: @launch's max_regs must be from 16 to 255, not 8");
    refuses("@launch(N)", "1:9: 'N' cannot be used here: only numbers and @autotune constants can");
    refuses("@aligned(N = 0)", "1:14: @aligned's multiple must be positive, not 0");
    refuses("@aligned(M = 4)", "1:10: unknown name 'M'");
    refuses("@autotune(TILE in [4]) @require(TILF > 1)",
            "1:33: unknown name 'TILF'; did you mean 'TILE'?");
    refuses("@require(1 > 2)", "1:10: this condition of @require never holds");
    refuses("@grid(0)", "1:7: an extent of @grid must be positive");
    refuses("@grid(exp(N))", "1:7: an attribute or a tensor's type can call only ceil_div(a, b), "
                             "min(a, b) and max(a, b)");
    refuses("@grid(a)", "1:7: 'a' cannot be used here: only numbers, @autotune constants, "
                        "dimensions and integer parameters can");
    refuses("@registers(sun)",
            "1:12: @registers names 'sun', but no tile is declared so; did you mean 'sum'?");
    refuses("@cluster(T in [64])", "1:10: 'T' of @cluster must also be an @autotune name");
}

Test(attributes, pipeline_needs_a_loop_that_loads_tiles) {
    static const char *const bodies[] = {"y[:] = x[:]", "for i in range(0, 4) { y[i] = x[i] }"};
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        expect_text(
            faults_of(arena_format(test_arena(),
                                   "@pipeline kernel k(x: tensor<i8>[4], y: tensor<i8>[4]) { %s }",
                                   bodies[i])),
            "1:1: @pipeline needs a 'for' loop that loads tiles from a tensor, and kernel "
            "'k' has none\n",
            bodies[i]);
}
