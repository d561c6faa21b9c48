/* What only the interpreter offers. The meaning of each op is tested in tests/conformance. */
#include "compiler/interp/interp.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "compiler/interp/routine.h"
#include "tests/conformance/workload.h"

static Workload workload, *const w = &workload;
static Diag diag;

static void release(void) {
    workload_done(w);
    diag_done(&diag);
}

TestSuite(interp, .fini = release, .timeout = 120);

/* Runs the newest scenario in place, so that get() reads the outcome. */
static int interpret(InterpRun run) {
    const Scenario *scenario = &w->scenarios.items[w->scenarios.count - 1];
    void **args = arena_array(&w->arena, void *, w->kernel->plan.params.count);
    each_index (i, w->kernel->plan.params.count)
        args[i] = scenario->data[i].expected;
    run.args = args;
    each_index (axis, 3)
        run.grid[axis] += run.grid[axis] == 0;
    return interp_run(w->kernel, &run, &diag);
}

Test(interp, runs_only_the_chosen_blocks_and_marks_what_they_write) {
    workload_parse(w, "@grid(2, 3, 2) kernel k(X: tensor<i32>[2, 3, 5], N: tensor<i32>[3]) {\n"
                      "  X[ctx.block.z, ctx.block.y, ctx.block.x * 3 :+ 3] = 9\n"
                      "  atomic_add(N, 1, 1); atomic_cas(N, 2, 5, 6)\n"
                      "}");
    workload_scenario(w, "X=0 N=0");
    uint8_t x_marks[30] = {0}, n_marks[3] = {0};
    cr_assert_eq(interpret((InterpRun){.grid = {2, 3, 2},
                                       .blocks = (int64_t[]){11, 2},
                                       .n_blocks = 2,
                                       .written = (uint8_t *[]){x_marks, n_marks}}),
                 0);
    each_index (i, 30) {
        bool written = (i >= 5 && i < 8) || i >= 28;
        cr_expect_eq(x_marks[i], written, "element %d", (int)i);
        cr_expect_eq(get(named(w, "X"), i / 15, i / 5 % 3, i % 5), written ? 9 : 0);
    }
    cr_expect_arr_eq(n_marks, ((uint8_t[]){0, 1, 0}), 3);
    cr_expect_eq(get(named(w, "N"), 1), 2);
}

Test(interp, adds_to_the_counts_only_what_lies_inside_tensors) {
    workload_parse(
        w, "@grid(1) kernel k(A: tensor<f16>[3, K], B: tensor<f16>[K, 5], C: tensor<f32>[3, 5]) {\n"
           "  var sum: tile<f32>[4, 8] = 0\n"
           "  for k in range(0, K, 4) { sum += dot(A[0 :+ 4, k :+ 4], B[k :+ 4, 0 :+ 8]) }\n"
           "  C[0 :+ 4, 0 :+ 8] = sum * 3 + rowmax(sum)\n"
           "}");
    workload_scenario(w, "K=10");
    InterpCounts counts = {.flops = 1000};
    cr_assert_eq(interpret((InterpRun){.counts = &counts}), 0);
    cr_expect_eq(counts.flops, 1000 + 3 * (2 * 4 * 8 * 4) + 3 * (4 * 8));
    cr_expect_eq(counts.bytes_loaded, (3 * 10 + 10 * 5) * 2);
    cr_expect_eq(counts.bytes_stored, 3 * 5 * 4);
    cr_expect_eq(counts.most_trips, 3);
}

Test(interp, stops_at_the_deadline_whatever_takes_the_time) {
    static const char *const bodies[] = {
        "while X[0] == 0 { }",
        "for i in range(0, 1 << 62) { X[1] += 1 }",
        "while load_acquire(X, 0) == 0 { }",
        "if ctx.block.x == 0 { grid_barrier(X) } else { while X[0] == 0 { } }",
        "var t: tile<f64>[4096, 4096] = X[0]; t = dot(t, t); X[1] = t[X[0], 0]",
    };
    each_index (i, (int64_t)COUNT_OF(bodies)) {
        workload_parse(w, "@persistent kernel k(X: tensor<i32>[2]) { %s }", bodies[i]);
        workload_scenario(w, "X=0");
        cr_expect_eq(interpret((InterpRun){.grid = {2}, .deadline_ns = clock_deadline_ns(0.02)}),
                     -ETIMEDOUT, "%s", bodies[i]);
    }
    workload_parse(w, "@grid(1) kernel k(X: tensor<i32>[2]) { }");
    workload_scenario(w, " ");
    cr_expect_eq(interpret((InterpRun){.grid = {1LL << 40, 1LL << 40},
                                       .deadline_ns = clock_deadline_ns(0.02)}),
                 -ETIMEDOUT);
}

/* Tiles of 128 MiB, each made from the one before. `last` is one of them, or a sum of several. */
static void parse_huge_tiles(const char *last) {
    CLEANUP(text_done) Text body = {0};
    each_index (i, 20)
        text_printf(&body, "let t%d = t%d * 3\n", (int)i + 1, (int)i);
    workload_parse(w,
                   "@grid(1) kernel k(X: tensor<f64>[M, N]) {\n"
                   "let t0 = X[0 :+ 4096, 0 :+ 4096] + 1\n%sX[0 :+ 4096, 0 :+ 4096] = %s\n}",
                   text_string(&body), last);
    workload_scenario(w, "M=1 N=1");
}

Test(interp, reuses_the_memory_of_tiles_that_are_no_longer_needed) {
    parse_huge_tiles("t20");
    cr_expect_lt(routine_lay_out(&w->arena, w->kernel).bytes, 4 * (128LL << 20));
}

Test(interp, refuses_tiles_that_do_not_fit) {
    CLEANUP(text_done) Text sum = {0};
    each_index (i, 21)
        text_printf(&sum, "%st%d", i ? " + " : "", (int)i);
    parse_huge_tiles(text_string(&sum));
    cr_expect_eq(interpret((InterpRun){0}), -ENOMEM);
    cr_expect(strstr(diag_message(&diag), "memory"));
}

Test(interp, refuses_more_waiting_blocks_than_fit) {
    workload_parse(w, "@persistent kernel k(Bar: tensor<i32>[2], X: tensor<f64>[M, N]) {\n"
                      "  grid_barrier(Bar)\n"
                      "  X[0 :+ 4096, 0 :+ 4096] += 1\n"
                      "}");
    workload_scenario(w, "Bar=0 M=1 N=1");
    cr_expect_eq(interpret((InterpRun){.grid = {1000}}), -ENOMEM);
}

/* Each block needs the one after it, which has not started, and keeps a tile while it waits. */
Test(interp, lets_later_blocks_run_however_one_waits) {
    static const char *const waits[] = {
        "while load_acquire(Turn, 0) != me { }",
        "while atomic_cas(Turn, 0, me, me) != me { atomic_add(Turn, 1, 1) }",
        "for i in range(0, 1 << 62) { if atomic_add(Turn, 0, 0) == me { break } }",
    };
    each_index (i, (int64_t)COUNT_OF(waits)) {
        workload_parse(w,
                       "@grid(4) kernel k(Turn: tensor<i64>[2], X: tensor<i32>[3]) {\n"
                       "  let me = ctx.block.x\n"
                       "  var mine: tile<i32>[3] = iota(0) + me\n"
                       "  %s\n"
                       "  X[:] = X[:] * 10 + mine\n"
                       "  store_release(Turn, 0, me - 1)\n"
                       "}",
                       waits[i]);
        workload_scenario(w, "Turn=3 X=0");
        cr_assert_eq(interpret((InterpRun){.grid = {4}}), 0);
        each_index (j, 3)
            cr_expect_eq(get(named(w, "X"), j), 3210 + 1111 * j, "%s", waits[i]);
    }
}
