/* The CPU's ways through a product, each against the interpreter: edges, epilogues, packed words,
 * thin products, parts of blocks, and schedules that no search proposes. */
#include "tests/conformance/executor.h"
#include "tests/conformance/suite.h"

typedef struct Sample {
    const char *a, *b, *sums; /* element types */
    int m, n, k;
    bool transposed;
    const char *start, *epilogue; /* may use `c`, `row` and `column`; the latter `sum` too */
} Sample;

static void describe(Workload *w, Sample s) {
    workload_parse(
        w,
        "@tensorcore\n"
        "kernel k(A: tensor<%s>[M, K], B: tensor<%s>[%s], C: tensor<%s>[M, N],\n"
        "         R: tensor<%s>[1, N], S: tensor<%s>[M, 1]) {\n"
        "  let m = ctx.block.x * %d; let n = ctx.block.y * %d\n"
        "  let c = C[m :+ %d, n :+ %d]; let row = R[:, n :+ %d]; let column = S[m :+ %d, :]\n"
        "  var sum: tile<%s>[%d, %d] = %s\n"
        "  for k in range(0, K, %d) { sum += %s(A[m :+ %d, k :+ %d], B[%s :+ %d, %s :+ %d]) }\n"
        "  c[:, :] = %s\n"
        "}",
        s.a, s.b, s.transposed ? "N, K" : "K, N", s.sums, s.sums, s.sums, s.m, s.n, s.m, s.n, s.n,
        s.m, s.sums, s.m, s.n, s.start ?: "0", s.k, s.transposed ? "dot_t" : "dot", s.m, s.k,
        s.transposed ? "n" : "k", s.transposed ? s.n : s.k, s.transposed ? "k" : "n",
        s.transposed ? s.k : s.n, s.epilogue ?: "sum");
    /* Every height of a strip, and every width of a last panel, among shallow and deep products. */
    const int shapes[][3] = {{2 * s.m + 1, s.n + 17, 35},
                             {s.m + 2, 2 * s.n, 290},
                             {3, s.n + 33, 7},
                             {s.m + 7, 49, 1},
                             {s.m, s.n, 0},
                             {1, 32, 301},
                             {11, 8, 66},
                             {5, s.n, 18}};
    each_index (i, (int64_t)COUNT_OF(shapes))
        workload_scenario(w, "M=%d N=%d K=%d", shapes[i][0], shapes[i][1], shapes[i][2]);
}

/* `schedule` is JSON. */
static void check_cpus(Workload *w, const char *schedule) {
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *json = json_loads(schedule, 0, NULL);
    Bindings knobs = {0};
    cr_assert(json && bindings_from_json(&knobs, &w->arena, json, "schedule", &diag) == 0);
    for (int i = 0; executor_at(i); i++) {
        const Executor *executor = executor_at(i);
        bool is_wanted = streq(executor->name, target_host()->name) ||
                         streq(executor->name, "host-512-dots") ||
                         (suite_is_thorough() && executor->target.name);
        if (!is_wanted || executor_is_gpu(executor) || !executor_suits(executor, w->kernel))
            continue;
        Verdict verdict = executor_check(executor, w, &knobs);
        cr_expect_null(verdict.fault, "%s\n%s", verdict.fault, w->source);
    }
}

static void check_samples(const Sample *samples, size_t count) {
    static const char *const schedules[] = {
        "{}",
        "{\"keep_panels\": 2, \"k_depth\": 64}",
        "{\"k_depth\": 7, \"micro_vectors\": 1, \"pack_a\": 0}",
        "{\"k_depth\": 32, \"micro_vectors\": 3, \"pack_b\": 0, \"swap_blocks\": 1}",
        "{\"pack_a\": 1, \"pack_b\": 1, \"keep_panels\": 0, \"pair_bf16\": 0}",
    };
    for (size_t i = 0; i < count; i++) {
        CLEANUP(workload_done) Workload w = {0};
        describe(&w, samples[i]);
        expect_as_interpreted(&w);
        for (size_t s = 0; s < COUNT_OF(schedules); s++)
            if (suite_is_thorough() || s == i % COUNT_OF(schedules))
                check_cpus(&w, schedules[s]);
    }
}

Test(cpu_dots, epilogues_in_registers_and_after_them) {
    static const Sample samples[] = {
        {"f32", "f32", "f32", 64, 96, 8, false, "row", "max(sum * column, c)"},
        {"f32", "f32", "f32", 20, 70, 16, true, "c", "sum % 5 + f32(iota(0) - iota(1))"},
        {"f64", "f64", "f64", 32, 32, 4, false, NULL, "sum + c * row"},
    };
    check_samples(samples, COUNT_OF(samples));
}

Test(cpu_dots, words_of_several_elements) {
    static const Sample samples[] = {
        {"i8", "i8", "i32", 16, 64, 16, false, "column"},
        {"bf16", "bf16", "f32", 9, 40, 3},
        {"u8", "i8", "i32", 12, 32, 5, true},
    };
    check_samples(samples, COUNT_OF(samples));
}

Test(cpu_dots, a_matrix_and_a_few_vectors) {
    static const Sample samples[] = {
        {"f16", "f16", "f32", 1, 70, 32, true, "c", "sum * row"},
        {"i8", "i8", "i32", 70, 3, 8},
        {"f32", "f32", "f32", 2, 64, 8},
    };
    check_samples(samples, COUNT_OF(samples));
}

Test(cpu_dots, code_tuned_for_a_few_vectors_serves_every_shape) {
    static const struct {
        Sample sample;
        int m, n;
    } cases[] = {
        {{"f32", "f32", "f32", 40, 48, 8, false, "row", "max(sum * column, c)"}, 500, 1},
        {{"i8", "i8", "i32", 16, 64, 16, false, "column"}, 500, 3},
        {{"bf16", "bf16", "f32", 32, 70, 32, true, "c", "sum * row"}, 4, 500},
        {{"f64", "f64", "f64", 8, 8, 4, true}, 1, 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(workload_done) Workload w = {0};
        describe(&w, cases[i].sample);
        bindings_set(&w.tuned_shape, &w.arena, "M", cases[i].m);
        bindings_set(&w.tuned_shape, &w.arena, "N", cases[i].n);
        for (int few = 1; few <= 5; few++) {
            workload_scenario(&w, "M=45 N=%d K=70", few);
            workload_scenario(&w, "M=%d N=73 K=131", few);
            workload_scenario(&w, "M=1 N=%d K=%d", few, 20 * (few - 1));
        }
        expect_as_interpreted(&w);
        check_cpus(&w, i % 2 ? "{\"k_depth\": 64}" : "{}");
    }
}

/* A's rows end before B's columns do, and 0 * inf is not 0. */
Test(cpu_dots, terms_past_the_end_of_only_one_factor_count) {
    CLEANUP(workload_done) Workload w = {0};
    workload_parse(
        &w, "@grid(1)\n"
            "kernel k(A: tensor<f32>[8, J], B: tensor<f32>[K, 16], C: tensor<f32>[8, 16]) {\n"
            "  var sum: tile<f32>[8, 16] = 0\n"
            "  for k in range(0, 40, 8) { sum += dot(A[:, k :+ 8], B[k :+ 8, :]) }\n"
            "  C[:, :] = sum\n"
            "}");
    workload_scenario(&w, "J=9 K=21");
    give(named(&w, "B"), __builtin_infl(), 20, 3);
    expect_as_interpreted(&w);
    cr_assert(__builtin_isnan(get(named(&w, "C"), 7, 3)));
    check_cpus(&w, "{}");
}

/* The store's window starts before its tensor, which the epilogue also reads further along. */
Test(cpu_dots, a_batch_stored_through_a_moved_window) {
    CLEANUP(workload_done) Workload w = {0};
    workload_parse(
        &w, "@grid(3)\n"
            "kernel k(A: tensor<f32>[2, 70, 24], B: tensor<f32>[2, 24, 48],\n"
            "         C: tensor<f32>[2, M, N], at: i64) {\n"
            "  let z = ctx.block.x\n"
            "  C[z, at :+ 70, at :+ 48] = dot(A[z, :, :], B[z, :, :]) + C[z, 1 :+ 70, 0 :+ 48]\n"
            "}");
    workload_scenario(&w, "M=60 N=41 at=-9");
    workload_scenario(&w, "M=75 N=60 at=2");
    workload_scenario(&w, "M=5 N=5 at=5");
    expect_as_interpreted(&w);
    check_cpus(&w, "{}");
}
