/* Loops, values from blocks, fns as arguments, consts and strings. */
#include "tests/unit/front/snippets.h"

Test(forms, loop) {
    gives("var i = 0; loop { i += 1; if i < n { continue }; y[i] = 1; if i > n { break } }",
          "0 0 0 1 1");
    gives(
        "fn find(at) { loop { if x[at] > 4 { return }; at += 1 } } $ var i = 0; find(i); y[0] = i",
        "4");
}

Test(forms, if_as_a_value) {
    is("if n > 2 { 1 } else { 2.5 }", "1");
    is("10 * if n == 1 { 1 } else if n == 3 { 3 } else { 4 } + 1", "31");
    gives("y[:4] = if n > 5 { x[:4] } else { -1 }", "-1 -1 -1 -1");
    gives("y[:4] = if n < 5 { iota(0) } else { x[:4] }", "0 1 2 3");
    gives("y[0] = max(0, if n > 0 {\n  let a = n * 2\n  a + 1\n} else {\n  -n\n})", "7");
    gives("var a = 1; y[0] = if n > 0 { a += 1; a * 10 } else { 0 }; y[1] = a", "20 2");
    gives("y[0] = if n > 5 { atomic_add(y, 1, 1) } else { atomic_add(y, 2, 1) }", "0 0 1");
    gives("var a = 0; y[0] = n > 5 && if true { a = 1; true } else { false }; y[1] = a + 1", "0 1");
    gives("y[0 :+ if 1 < 2 { 2 } else { x[:3] + x[:4] }] = 1", "1 1");
    has_type("if N > 0 { t } else { b }", "tile<bf16>[2]");
}

Test(forms, a_fn_with_a_block_for_its_value) {
    gives("fn total(t) = {\n  var sum = 0.0\n  for i in range(0, 9) { if i == n { break }; sum += "
          "t[i] }\n  sum\n}"
          "$ y[0] = total(x)",
          "6");
    gives("fn sign(v) = { if v < 0 { -1 } else { 1 } } $ y[0] = sign(-n)", "-1");
}

Test(forms, a_fn_can_be_passed) {
    gives("fn twice(f, v) = f(f(v))\nfn next(v) = v + 1 $ y[0] = twice(next, n); y[1] = "
          "twice(sqrt, 16)",
          "5 2");
    gives("fn fold(f) = reduce(x, 0, 1, f)\nfn pass(g) = fold(g)\nfn times(a, b) = a * b $ y[0] = "
          "pass(times)",
          "40320");
    gives("fn apply(f, v) = f(v) $ y[0] = apply(relu, -2) + apply(i8, 257)", "1");
}

Test(forms, consts) {
    gives("const LUT: tile<f32>[3] = [0.5, -inf, 1 << 4] $ y[:4] = gather(LUT, iota(0)); y[4] = "
          "LUT[n - 1]",
          "0.5 -inf 16 0 16");
    gives("const A: tile<i8>[2, 2] = [[1, 2], [3, 260]]\nconst B: tile<u8>[2, 2] = [1, 0, 0, 2] $ "
          "y[:4] = flat(dot(A, B))",
          "1 4 3 8");
    gives("const W = H * 2\nconst H = 1\nconst THIRD: f16 = 1.0 / 3 $ let H = 5; y[:W] = H; y[2] = "
          "THIRD",
          "5 5 0.3332519531");
    const Kernel *kernel =
        checked("const W = 64\n@launch(W * 2) kernel k(y: tensor<f32>[W, N]) { }");
    cr_expect_eq(kernel->params.count, 2);
    cr_expect_eq(kernel->params.items[0].extents[0]->value, 64);
}

Test(forms, new_words_are_not_reserved) {
    gives("var loop = 1; var const = 2; let inf = 3; let nan = 4; let strides = 5; let print = 6\n"
          "loop += const; if loop > 0 { const = loop }\n"
          "y[0] = loop; y[1] = const; y[2] = inf; y[3] = nan; y[4] = strides; y[5] = print",
          "3 3 3 4 5 6");
    gives("fn loop(const) { y[0] = const }\nfn load(v) = v + 1\nfn assert(v) = v * 2 $ "
          "loop(assert(load(1)))",
          "4");
    gives("var loop = 2; while loop { loop -= 1; y[loop] = 1 }", "1 1");
    checked("kernel const(loop: tensor<f32>[inf, nan], strides: i32, tf32: f32) { loop[0, 0] = "
            "tf32 * inf }");
}

/* 64 stands in for a dimension during the check, and would make rows of this table. */
Test(forms, a_table_whose_one_row_is_a_dimension_keeps_its_meaning) {
    double table[] = {5, 6, 7}, y[2] = {0};
    run_kernel("kernel k(t: tensor<i32>[R, 3], y: tensor<i32>[2]) {\n"
               "  let got = gather(t, 2 - arange(2)); y[got[0] - 7] = got[1] }",
               "R=1", (double *[]){table, y});
    cr_expect_eq(y[0], 6);
}

Test(forms, strings) {
    const IrKernel *ir =
        lowered("kernel k(n: i32) { print(\"\\\"\xc3\xa9\\\\\\t// {{{}}}\\n\", n) }", "");
    cr_assert_eq(ir->plan.messages.count, 1);
    expect_text(ir->plan.messages.items[0].text, "\"\xc3\xa9\\\t// {{{}}}", "the text");
}

Test(forms, printing_a_tensor_specialises_nothing) {
    const IrKernel *ir =
        lowered("kernel k(x: tensor<f32>[M, N]) { print(\"{} {}\", x, x[1:]) }", "");
    cr_expect_eq(ir->plan.assumptions.count, 0);
    cr_expect(ir->plan.params.items[0].read);
}

static void note_line(IrOp *op, void *last) {
    *(int *)last = op->pos.line > *(int *)last ? op->pos.line : *(int *)last;
}

Test(forms, the_prelude_has_the_lines_of_its_calls) {
    int last = 0;
    ir_walk(
        lowered("kernel k(x: tensor<f32>[8]) {\n x[:] = layer_norm(x, 1, 0, 0.1) + relu(iota(0)) }",
                "")
            ->body,
        note_line, &last);
    cr_expect_eq(last, 2);
}
