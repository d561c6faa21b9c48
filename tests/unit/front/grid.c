/* The grid, inferred and stated. */
#include "tests/unit/front/harness.h"

static const char *kernel_of(const char *attributes, const char *body) {
    return arena_format(test_arena(),
                        "%s @autotune(T in [8])\nkernel k(a: tensor<i32>[A], b: tensor<i32>[B], "
                        "m: tensor<i32>[R, C], n: i32) {\n"
                        "let x = ctx.block.x; let y = ctx.block.y; let z = program_id(2)\n%s }",
                        attributes, body);
}

static void has_grid(const char *attributes, const char *body, const char *wanted) {
    const IrKernel *ir = lowered(kernel_of(attributes, body), "C=100");
    CLEANUP(text_done) Text text = {0};
    for (int axis = 0; axis < 3; axis++) {
        text_puts(&text, axis ? "; " : "");
        formula_print(ir->plan.grid[axis], &text);
    }
    expect_text(text_string(&text), wanted, body);
}

static void infers(const char *body, const char *wanted) {
    has_grid("", body, wanted);
}

Test(grid, strides) {
    infers("a[0] = 1", "1; 1; 1");
    infers("a[x * T + 3 :+ T] = 1", "ceil_div(A, 8); 1; 1");
    infers("m[z, T * (y + 1) * 2 :+ T] = 1", "1; ceil_div(C, 16); R");
    infers("a[(x << 4) - x * 4] = 1", "ceil_div(A, 12); 1; 1");
    infers("a[i32(x) * T] = 1", "ceil_div(A, 8); 1; 1");
    infers("a[x * n] = 1", "ceil_div(A, max(n, 1)); 1; 1");
    infers("a[x * (B / 2) + b[0]] = 1", "ceil_div(A, max(B / 2, 1)); 1; 1");
    infers("a[x * C :+ C] = 1", "ceil_div(A, 100); 1; 1");
}

Test(grid, stores_come_first) {
    infers("a[x * T :+ T] = b[x * T :+ T]", "ceil_div(A, 8); 1; 1");
    infers("a[x * T] = 1; b[x] = 1", "max(ceil_div(A, 8), B); 1; 1");
    infers("a[0] = b[x] + m[x * 2, 0]", "min(B, ceil_div(R, 2)); 1; 1");
    infers("atomic_add(a, b[x], 1)", "B; 1; 1");
    infers("atomic_add(a, x, b[x])", "A; 1; 1");
    infers("a[x * C + y] = m[x, y]", "min(R, ceil_div(A, max(C, 1))); min(C, A); 1");
    infers("a[x + b[y]] = 1", "A; B; 1");
}

Test(grid, loops_and_variables) {
    infers("for i in range(x * 64, x * 64 + 64, T) { a[i :+ T] = 1 }", "ceil_div(A, 64); 1; 1");
    infers("var at = x * T; for i in range(0, n) { a[at + i] = 1 }", "ceil_div(A, 8); 1; 1");
    infers("var at = x * T; while at < x * T + T { a[at] = 1; at += 1 }", "ceil_div(A, 8); 1; 1");
}

Test(grid, merged_values_keep_a_stride_that_they_share) {
    static const char *const changes[] = {
        "if n > 0 { at += 1 }",
        "if n > 0 { at = x * T + n } else if n < -1 { at -= 1 } else { return }",
        "at = where(n > 0, at + 1, at)",
        "for i in range(0, n) { at += 1 }",
        "while b[0] > 0 { at += 1; if n > 0 { break } }",
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        infers(arena_format(test_arena(), "var at = x * T; %s; a[at] = 1", changes[i]),
               "ceil_div(A, 8); 1; 1");
    expect_contains(faults_of(kernel_of("", "var at = x; if n > 0 { at *= 2 }; a[at] = 1")),
                    "@grid");
    expect_contains(faults_of(kernel_of("", "var at = x; if n > 0 { at = 0 }; a[at] = 1")),
                    "@grid");
}

Test(grid, views) {
    infers("let v = a[x * 64 :+ 64]; for i in range(0, 64) { v[i] = 1 }", "ceil_div(A, 64); 1; 1");
    infers("let v = a[x * 64 :+ 64]; v[y * T :+ T] = 1", "ceil_div(A, 64); 8; 1");
    infers("let v = a[:32]; v[x * T :+ T] = 1", "4; 1; 1");
    infers("let v = a[-4 :+ 12]; v[x * 4 :+ 4] = 1", "3; 1; 1");
    infers("let v = a[n :+ 12]; v[x * 4 :+ 4] = 1", "3; 1; 1");
    infers("let v = a[n :+ 12]; atomic_add(v, x, 1)", "12; 1; 1");
    infers("let v = a[n :+ 12]; b[0] = gather(v, x)", "12; 1; 1");
    infers("let v = a[n:]; v[x * T] = 1", "ceil_div(max(A - n, 0), 8); 1; 1");
    infers("let v = a[b[0]:]; v[x * T] = 1", "ceil_div(A, 8); 1; 1");
    infers("a[x * 64 :+ 64][y * 16 :+ 16][z * T :+ T] = 1", "ceil_div(A, 64); 4; 2");
    infers("var t = b[:8]; let v = t[-4 :+ 16]; v[x * 4 :+ 4] = 1; a[:8] = t", "4; 1; 1");
    infers("let t = b[:32] + 1; atomic_add(a, 0, t[x * 2])", "16; 1; 1");
}

Test(grid, what_cannot_be_inferred_asks_for_grid) {
    static const char *const bodies[] = {"a[x / 2] = 1",    "a[x - x / 4 * 4] = 1", "a[x % n] = 1",
                                         "a[x * x] = 1",    "a[A - 1 - x] = 1",     "a[0] = x",
                                         "a[x * b[0]] = 1", "a[A - x * B] = 1"};
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        expect_text(faults_of(kernel_of("", bodies[i])),
                    "3:9: the grid cannot be inferred, since no subscript's start grows linearly "
                    "with ctx.block.x; state it with @grid\n",
                    bodies[i]);
}

Test(grid, stated) {
    has_grid("@grid(ceil_div(A, T) * n, 2)", "a[x / 2] = y", "ceil_div(A, 8) * n; 2; 1");
    has_grid("@persistent", "a[x] = 1", PLAN_UNITS "; 1; 1");
    has_grid("@persistent @grid(2)", "a[x] = 1", "2; 1; 1");
}

Test(grid, slices_count_however_they_are_accessed) {
    infers("atomic_add(m[x * T :+ T, y * 2 :+ 2], 1)", "ceil_div(R, 8); ceil_div(C, 2); 1");
    infers("store(a[x * T :+ T], load(b[x * 2 :+ T], pad = 1), mask = n > 0)",
           "ceil_div(A, 8); 1; 1");
    infers("a[0] = reduce_sum(load(b[1:][x * T :+ T], pad = 1))",
           "ceil_div(max(B - 1, 0), 8); 1; 1");
    infers("scatter(m[:, x * T :+ T], b[:2], 1, axis = 0)", "ceil_div(C, 8); 1; 1");
    infers("a[assume(x * T, multiple_of = T)] = 1", "ceil_div(A, 8); 1; 1");
}

Test(grid, tiles_of_indices_are_the_last_resort) {
    infers("let i = x * T + arange(T); scatter(a, i, gather(b, i))",
           "min(ceil_div(B, 8), ceil_div(A, 8)); 1; 1");
    infers("a[0] = reduce_sum(gather(b, x + arange(T))) + m[x, 0]", "R; 1; 1");
}
