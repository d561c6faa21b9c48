/* What kernels print and assert. */
#include "tests/conformance/suite.h"

static Scenario *newest(const Workload *w) {
    return &w->scenarios.items[w->scenarios.count - 1];
}

CASE(reports, scalars_tiles_and_tensors_are_printed_block_by_block) {
    workload_parse(
        w, "@grid(2, 2) kernel k(X: tensor<f16>[R, C], n: i8) {\n"
           "  if ctx.block.y == 1 { print(\"{{{}}}: {} {}\", ctx.block.x, n, X[0, 0] > 0.0) }\n"
           "  if ctx.block.x == 1 && ctx.block.y == 0 {\n"
           "    print(\"tile {}\", f32(X[0 :+ 2, 0 :+ 3]) / 4.0)\n"
           "    for i in range(0, 2) { print(\"{} of {}\", u64(i - 1), X) }\n"
           "  }\n"
           "}");
    workload_scenario(w, "R=2 C=2 n=-7");
    each_index (i, 4)
        give(named(w, "X"), i == 3 ? 0.1 : (Real)i + 1, i / 2, i % 2);
    newest(w)->printed = "tile [[0.25, 0.5, 0], [0.75, 0.024993896, 0]]\n"
                         "18446744073709551615 of [[1, 2], [3, 0.1]]\n"
                         "0 of [[1, 2], [3, 0.1]]\n"
                         "{0}: -7 true\n"
                         "{1}: -7 true\n";
    conform(w);
}

CASE(reports, printing_is_bounded_even_without_checks) {
    workload_parse(w, "@unchecked @grid(1) kernel k(n: i64) { for i in range(0, n) { print(\"{}\", "
                      "arange(300) / 299) } }");
    CLEANUP(text_done) Text row = {0}, all = {0};
    each_index (i, JOURNAL_MOST_SHOWN)
        text_puts(&row, i ? "0, " : "[0, ");
    each_index (i, (JOURNAL_WORDS - JOURNAL_RECORDS) / (JOURNAL_MOST_SHOWN + 3))
        text_printf(&all, "%s...]\n", row.data);
    workload_scenario(w, "n=140");
    newest(w)->printed =
        arena_format(&w->arena, "%s... (the kernel printed more than a run keeps)\n", all.data);
    conform_in_turns(w);
}

CASE(reports, an_assert_names_its_text_line_and_block) {
    workload_parse(w, "@grid(2, 3) kernel k(X: tensor<i32>[6, 40], Y: tensor<i32>[6], bad: i64) {\n"
                      "  let me = ctx.block.x + 2 * ctx.block.y\n"
                      "  assert(me != bad, \"the wrong block\")\n"
                      "  for i in range(0, 2) { assert(X[me, i * 20 :+ 20] < 9, \"too large\") }\n"
                      "  Y[me] = 1\n"
                      "}");
    workload_scenario(w, "bad=-1");
    put_all(named(w, "Y"), 1, 1, 1, 1, 1, 1);
    workload_scenario(w, "bad=5");
    newest(w)->failure = "the assert on line 3 failed in block (1, 2, 0): the wrong block";
    workload_scenario(w, "bad=4");
    give(named(w, "X"), 9, 2, 33);
    newest(w)->failure = "the assert on line 4 failed in block (0, 1, 0): too large";
    conform(w);
}
