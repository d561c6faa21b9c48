/* What a check tells about a kernel, and which faults wait for a configuration or a shape. */
#include <errno.h>
#include <string.h>

#include "tests/unit/front/harness.h"

static const char *with(const char *space, const char *body) {
    return arena_format(test_arena(),
                        "@autotune(%s)\nkernel k(x: tensor<f32>[M, N], y: tensor<f32>[P]) {\n%s\n}",
                        space, body);
}

static const char *const LARGE_SPACE = "T in [2, 1024], U in [1, 1024], V in [1, 1024]";

Test(checking, a_fault_of_some_configurations_waits_for_them) {
    const char *message;
    const char *source = with("T in [4, 16]", "y[0 :+ 8] = y[0 :+ T]");
    lowered(source, "T=8");
    cr_expect_eq(lowering_error(source, "T=4", &message), -EINVAL);
    expect_text(message, "line 3, column 11: a value of shape [4] cannot be stored in [8]", source);

    source = with("T in [8192, 16]", "var t: tile<f32>[T, T] = 0");
    lowered(source, "T=16");
    cr_expect_eq(lowering_error(source, "T=8192", &message), -ENOSPC);

    checked(with(LARGE_SPACE, "y[0 :+ T] = y[0 :+ U * V * 3 - 1]"));
    checked(with("T in [16, 64]", "y[0 :+ T - 16] = 1"));
    checked("@autotune(T in [16, 64]) @launch(T) kernel k() { }");
    checked("@autotune(A in [2, 4096], B in [3, 4096], C in [1, 4096])\n"
            "@require(A == 4096 && B == A && C == 2)\n"
            "kernel k(y: tensor<f32>[N]) { y[0 :+ A] = y[0 :+ B] }");
}

Test(checking, a_fault_of_every_configuration_fails_the_check) {
    expect_contains(faults_of(with("T in [4, 16]", "y[0 :+ T] = y[0 :+ 2 * T]")), "[8] cannot");
    expect_contains(faults_of(with(LARGE_SPACE, "y[0 :+ 2] = y[0 :+ 3]")), "[3] cannot");
    expect_contains(faults_of(with("T in [1]", "let t = x[0 :+ 2, :] + x[0 :+ 3, :]")),
                    "do not broadcast");
    expect_contains(faults_of(with("T in [4000000000000]", "y[0 :+ T] = 0")), "2^24");
}

Test(checking, a_fault_of_some_shapes_waits_for_them) {
    const char *message;
    const char *source = with("T in [1]", "y[:] = flat(x[:, 1:])");
    lowered(source, "M=2,N=4,P=6");
    cr_expect_eq(lowering_error(source, "M=2,N=4,P=8", &message), -EINVAL);
    cr_expect_eq(lowering_error(source, "M=2,N=4", &message), -EINVAL);
    expect_contains(message, "dimension P is the extent of a tile, so the shape must give it");
    cr_expect_eq(lowering_error(source, "M=8192,N=8193,P=1", &message), -ENOSPC);
    checked(with("T in [1]", "y[0 :+ 1000] = y[:]"));
    checked(with("T in [1]", "y[:] = 0; if P < 100 { y[0 :+ 2] = y[0 :+ 3] }"));
    checked(with("T in [1]", "y[0 :+ 16] = y[0 :+ ctx.lanes]"));
}

Test(checking, no_value_from_a_dimension_fails_the_check) {
    static const char *const bodies[] = {
        "x[0, 0 :+ N / 128] = 1",
        "var t: tile<f32>[N / 128]; y[:2] = t[:] + t",
        "var t: tile<f32>[N / M / 2]",
        "y[:2] = y[0 :+ N / 256 + 1] + y[0 :+ 3 - N / 256]",
        "y[:2] = flat(x[:1, 0 :+ 3 - N / 256])",
        "y[0] = dot(y[:2], y[0 :+ 3 - N / 256])",
        "y[0] = rowsum(x[0, :]) + gather(x[0 :+ 2 - N / 256, :], 0)",
        "x[0, :] = 1; atomic_add(x[0 :+ 2 - N / 256, :], 0, 1)",
        "var n = 3; if N > 200 { n = 2 }; y[:2] = y[0 :+ n]",
        "x[0, :] = 1; for i in range(0, P, N / 128) { }",
        "for<unroll N / 128> i in range(0, P) { }",
        "x[0, :] = 1; y[ctx.block.x * (N / 128)] = 1",
        "var t: tile<i8>[8192, 8192 / (N / 256 * 8 + 1)]",
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        lowered(with("T in [1]", bodies[i]), "M=2,N=256,P=8");

    const char *message;
    cr_expect_eq(lowering_error(with("T in [1]", bodies[0]), "N=100", &message), -EINVAL);
    expect_contains(message, "must be positive, not 0");
    expect_text(faults_of(with("T in [1]", "y[0 :+ N / 128] = 1; y[:2] = y[:3]")),
                "3:28: a value of shape [3] cannot be stored in [2]\n", "beside an excused fault");
    expect_contains(faults_of(with("T in [1]", "x[ctx.block.x / 2, :] = 1")), "@grid");
}

Test(checking, code_that_a_configuration_skips_is_checked_but_for_shapes) {
    const char *source =
        with("T in [4, 8]", "if T == 8 && M > 0 { y[0 :+ 8] = y[0 :+ T] } else { y[0] = 1 }\n"
                            "if T == 4 { return }\ny[0 :+ 8] = y[0 :+ T]");
    lowered(source, "T=4");
    lowered(source, "T=8");
    expect_text(faults_of(with("T in [4, 8]", "if T == 8 { y[0] = one }\nreturn\ny[0] = ~0.5")),
                "3:20: unknown name 'one'\n5:8: '~' cannot be applied to a float literal\n", "");
}

Test(checking, reads_and_writes_cover_every_configuration) {
    const char *source =
        "@autotune(T in [1, 2])\n"
        "kernel k(a: tensor<i32>[N], b: tensor<i32>[N], c: tensor<i32>[M], d: tensor<i32>[4], "
        "s: f32) {\n if T == 2 { let v = b[0 :+ T - 1]; v[:] = a[0]; atomic_add(c, 0, 1) } }";
    CLEANUP(text_done) Text text = {0};
    const Kernel *kernel = checked(source);
    vec_each (param, &kernel->params)
        text_printf(&text, "%s:%s%s ", param->name, param->read ? "r" : "",
                    param->written ? "w" : "");
    expect_text(text_string(&text), "a:r b:w c:rw d: s: N: M: ", source);
    cr_expect_not(lowered(source, "T=1")->plan.params.items[1].written);

    source = with("T in [4, 8]", "x[0, 0 :+ 8] = x[1, 0 :+ T] + gather(y, iota(-1))");
    cr_expect(checked(source)->params.items[1].read, "hidden by the default's fault");
}

static void specialises(const char *body, const char *wanted) {
    CLEANUP(text_done) Text text = {0};
    const IrKernel *ir = lowered(with("T in [4]", body), "M=6,N=8,P=8");
    vec_each (assumption, &ir->plan.assumptions) {
        text_puts(&text, text.length ? ", " : "");
        formula_print(assumption->holds, &text);
    }
    expect_text(text_string(&text), wanted, body);
}

Test(checking, only_the_extents_of_tiles_are_specialised) {
    specialises("x[0 :+ T, :] = 1", "N == 8");
    specialises("x[:, 0] = y[P - 1]", "M == 6");
    specialises("var t: tile<f32>[N / 2 + M]", "M == 6, N == 8");
    specialises("for i in range(0, M) { y[i * M : i * M + N] = 1 }", "N == 8");
    specialises("let row = x[0, :]; row[0, 0 :+ T] = 1", "");
    specialises("y[P - T:] = 1", "");
    specialises("y[0 :+ T] = gather(y, iota(0)) + gather(x[1, :], iota(0))", "");
    specialises("if T == 8 { y[:] = 1 }", "");
}

Test(checking, a_barrier_tensor_is_measured_at_launch) {
    const IrKernel *ir = lowered("@persistent kernel k(b: tensor<i32>[N]) { grid_barrier(b) }", "");
    CLEANUP(diag_done) Diag diag = {0};
    Launch launch;
    cr_expect_eq(plan_resolve(&ir->plan, values_of("N=2"), 1, &diag, &launch), 0);
    cr_expect_eq(plan_resolve(&ir->plan, values_of("N=1"), 1, &diag, &launch), -EINVAL);
}

Test(checking, a_constant_can_be_an_extent) {
    const char *source = "@autotune(D in [32, 64], T in [4]) kernel k(x: tensor<f32>[N, D]) { }";
    const Kernel *kernel = checked(source);
    cr_expect(kernel_constant_is_extent(kernel, "D"));
    cr_expect_not(kernel_constant_is_extent(kernel, "T") || kernel_constant_is_extent(kernel, "N"));
    cr_expect_eq(kernel->params.count, 2);
    cr_expect_eq(lowered(source, "D=64")->plan.params.items[0].extents[1]->value, 64);
}

Test(checking, a_name_picks_the_kernel) {
    static const char source[] = "kernel sound() { }\nkernel broken() { let a = b }";
    CLEANUP(diag_done) Diag diag = {0};
    Program *program;
    const Kernel *kernel;
    cr_assert_eq(program_parse(test_arena(), source, strlen(source), &diag, &program), 0);
    cr_expect_eq(program_kernel_count(program), 2);
    cr_expect_eq(program_check(test_arena(), program, "sound", &diag, &kernel), 0);
    cr_expect_eq(program_check(test_arena(), program, NULL, &diag, &kernel), -ENOENT);
    expect_contains(diag_message(&diag), "sound, broken");
    cr_expect_eq(program_check(test_arena(), program, "other", &diag, &kernel), -ENOENT);
    expect_contains(diag_message(&diag), "no kernel named 'other'; it has sound, broken");
    cr_expect_eq(program_check(test_arena(), program, "broken", &diag, &kernel), -EINVAL);
}
