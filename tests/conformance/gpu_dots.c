/* Dots on a GPU: the matrix units, the stages that they read, and the rings that fill those. */
#include "tests/conformance/executor.h"
#include "tests/conformance/suite.h"

typedef struct Product {
    const char *attributes, *left, *right;
    int m, n, k;
    const char
        *step; /* adds to `acc`, from the slices `a` and `b` or their transposes `at`, `bt` */
} Product;

static const char *sums_of(const char *factor) {
    return factor[0] == 'i' || factor[0] == 'u' ? "i32" : streq(factor, "f64") ? factor : "f32";
}

/* The first shape has rows that vectors fit, and more trips than any ring has stages. */
static void check_products(Workload *w, const Product *products, size_t count) {
    for (const Product *p = products; p < products + count; p++) {
        workload_parse(
            w,
            "%1$s @grid(1, 2) @autotune(TM in [%5$d], TN in [%6$d], TK in [%7$d])\n"
            "kernel k(A: tensor<%2$s>[M, K], B: tensor<%3$s>[K, N], At: tensor<%2$s>[K, M],\n"
            "         Bt: tensor<%3$s>[N, K], C: tensor<%4$s>[M, N], Rows: tensor<i64>[9]) {\n"
            "  let n = ctx.block.y * TN\n"
            "  var acc = C[0 :+ TM, n :+ TN]\n"
            "  for k in range(0, K, TK) {\n"
            "    let a = A[0 :+ TM, k :+ TK]; let at = At[k :+ TK, 0 :+ TM]\n"
            "    let b = B[k :+ TK, n :+ TN]; let bt = Bt[n :+ TN, k :+ TK]\n"
            "    %8$s\n"
            "  }\n"
            "  C[0 :+ TM, n :+ TN] = acc + transpose(rowmax(transpose(acc)))\n"
            "}",
            p->attributes, p->left, p->right, sums_of(p->left), p->m, p->n, p->k, p->step);
        workload_scenario(w, "M=%d N=%d K=%d", p->m, p->n + 16, 5 * p->k);
        Data *a = named(w, "A"), *b = named(w, "B");
        if (elem_is_integer(a->param->type)) {
            give(a, -128, 1, 2);
            give(b, -127, 2, 3);
        }
        workload_scenario(w, "M=%d N=%d K=%d", p->m - 1, p->n - 3, p->k + 3);
        workload_scenario(w, "M=1 N=2 K=1");
        workload_scenario(w, "M=1 N=2 K=0");
        conform_on_gpus(w);
    }
}

#define PRODUCTS(name, ...)                              \
    CASE(gpu_dots, name) {                               \
        static const Product products[] = {__VA_ARGS__}; \
        check_products(w, products, COUNT_OF(products)); \
    }

#define PLAIN "acc += dot(a, b)"
#define EVERY_WAY "acc += dot_t(a, bt) + dot(transpose(at), b); acc += dot_t(transpose(at), bt)"
#define CONVERTED "acc += dot(f16(a) + 1, f16(b)) + dot_t(f16(transpose(at * 2)), f16(bt))"

PRODUCTS(on_mma, {"@tensorcore @dynshared", "f16", "f16", 128, 128, 32, PLAIN},
         {"@tensorcore(sync) @launch(32)", "bf16", "bf16", 16, 8, 16, PLAIN},
         {"@tensorcore @launch(1024)", "f16", "f16", 32, 32, 64, PLAIN},
         {"@tensorcore @padstage @launch(96)", "f16", "f32", 40, 24, 24, PLAIN})

PRODUCTS(of_transposed_and_converted_factors,
         {"@tensorcore @launch(64)", "f16", "f16", 32, 16, 32, EVERY_WAY},
         {"@tensorcore @padstage @dynshared @launch(128)", "bf16", "bf16", 24, 40, 16, EVERY_WAY},
         {"@tensorcore @launch(128)", "f32", "f32", 32, 32, 20, CONVERTED},
         {"@launch(64)", "f32", "f16", 16, 32, 8, EVERY_WAY},
         {"@padstage @launch(96)", "f16", "bf16", 20, 12, 6, CONVERTED})

PRODUCTS(of_bytes, {"@tensorcore @launch(128)", "i8", "i8", 32, 32, 64, PLAIN},
         {"@tensorcore @launch(64)", "i8", "u8", 16, 16, 32, PLAIN "; " EVERY_WAY},
         {"@tensorcore(wmma) @padstage @launch(96)", "u8", "i8", 20, 9, 40, PLAIN},
         {"@tensorcore @launch(32)", "u8", "u8", 16, 8, 32, PLAIN})

PRODUCTS(of_wide_floats, {"@tensorcore(tf32) @launch(128)", "f32", "f32", 64, 32, 16, PLAIN},
         {"@tensorcore @launch(64) @padstage", "tf32", "f16", 20, 16, 12, EVERY_WAY},
         {"@tensorcore @launch(32)", "bf16", "f16", 16, 16, 8, PLAIN},
         {"@tensorcore(bf16) @launch(64)", "f32", "bf16", 32, 32, 32, PLAIN},
         {"@tensorcore @launch(64)", "f64", "f64", 16, 32, 8, EVERY_WAY})

PRODUCTS(of_8_bit_floats, {"@tensorcore @launch(128)", "f8e4m3", "f8e5m2", 64, 32, 64, PLAIN},
         {"@tensorcore @launch(64)", "f8e5m2", "f8e4m3", 24, 16, 40, EVERY_WAY},
         {"@tensorcore @launch(32)", "f8e4m3", "f8e4m3", 16, 16, 16, PLAIN},
         {"@tensorcore @launch(64)", "bf16", "f8e4m3", 16, 32, 32, PLAIN})

/* No executor is of a row whose mma.sync takes them, but a later GPU runs that row's code. */
Test(gpu_dots, of_8_bit_floats_on_sm_89) {
    CLEANUP(workload_done) Workload w = {0};
    workload_parse(
        &w,
        "@tensorcore @launch(64) @grid(1)\n"
        "kernel k(A: tensor<f8e4m3>[32, 64], B: tensor<f8e5m2>[64, 24], C: tensor<f32>[32, 24]) {\n"
        "  C[:, :] += dot(A[:, :], B[:, :])\n}");
    workload_scenario(&w, "%s", "");
    expect_as_interpreted(&w);
    for (int i = 0; executor_at(i); i++) {
        Executor later = *executor_at(i);
        const Target *row;
        if (!streq(later.name, "sm_90") || target_find("sm_89", &(Diag){0}, &row) < 0)
            continue;
        later.target = *row;
        const char *fault = executor_check(&later, &w, NULL).fault;
        cr_assert_null(fault, "%s", fault);
        return;
    }
    cr_skip_test("sm_90 is not among the executors");
}

PRODUCTS(with_tiles_in_shared_memory,
         {"@tensorcore @launch(128) @shared(acc, a) @dynshared", "f16", "f16", 64, 32, 32, PLAIN},
         {"@tensorcore(wmma) @launch(64) @shared(acc, a)", "f16", "f16", 16, 16, 16,
          "if k > 0 { " PLAIN " } else { acc += rowsum(a) }"})

/* The sums stay in the unit's own order only while nothing but the dot touches them. */
PRODUCTS(on_wmma, {"@tensorcore(wmma) @launch(128)", "f16", "f16", 64, 32, 32, PLAIN},
         {"@tensorcore(wmma) @launch(64)", "bf16", "bf16", 24, 20, 16, EVERY_WAY},
         {"@tensorcore(wmma)", "f32", "f32", 16, 16, 24, "acc = acc * 2 + dot(a, b) + iota(1)"},
         {"@tensorcore(wmma) @launch(96)", "f16", "f16", 32, 32, 16,
          "if k == 16 { continue }; if k == 32 { acc -= rowmax(acc) }; " PLAIN
          "; if k == 48 { break }"},
         {"@tensorcore(wmma) @launch(64)", "f16", "f16", 32, 16, 16,
          "if k > 0 { " PLAIN " } else { acc = dot(acc % 3, b) }"})

/* Copies for later trips are under way when a trip ends early, or the loop or the block does. */
#define EXITS "if k == TK { continue }; " PLAIN "; if k == 2 * TK { if n > 0 { return }; break }"
/* One window comes from memory, one from what the loop carries, and one does not move. */
#define WINDOWS                                                         \
    "acc += dot(A[Rows[k / TK] :+ TM, k :+ TK], B[0 :+ TK, n :+ TN])\n" \
    "acc += dot(A[i64(acc[0, 0]) % 2 :+ TM, k :+ TK], b) + rowsum(a) % 2"

PRODUCTS(with_loads_that_run_ahead, {"@tensorcore @launch(128)", "f16", "f16", 32, 32, 32, EXITS},
         {"@launch(96)", "f32", "f32", 16, 24, 8, EXITS},
         {"@tensorcore @launch(64)", "f16", "f16", 16, 16, 16, WINDOWS},
         {"@launch(128)", "f32", "f32", 8, 16, 12, WINDOWS})

/* A loop over K inside the dot, as its products are too many to unroll. */
PRODUCTS(with_deep_steps, {"@launch(32) @dynshared", "f32", "f32", 64, 32, 36, PLAIN},
         {"@launch(32) @padstage", "f16", "f16", 32, 64, 40, "acc += dot_t(a, bt)"})

/* Attention with whole numbers for weights, in an outer loop that starts each ring afresh. */
static void check_chain(Workload *w, const char *attributes, int rows, int keys, int depth) {
    workload_parse(
        w,
        "%1$s @grid(1) @dynshared\n"
        "kernel k(Q: tensor<f16>[M, %4$d], K: tensor<f16>[N, %4$d],\n"
        "         V: tensor<f16>[N, %4$d], O: tensor<f32>[M, %4$d]) {\n"
        "  for m in range(0, M, %2$d) {\n"
        "    var q = Q[m :+ %2$d, :]\n"
        "    var top: tile<f32>[%2$d, 1] = 0; var out: tile<f32>[%2$d, %4$d] = 0\n"
        "    for n in range(0, N, %3$d) {\n"
        "      let s = where(iota(1) + n <= iota(0) + 40, dot_t(q, K[n :+ %3$d, :]), 1)\n"
        "      top = max(top, rowmax(s))\n"
        "      let p = (top - s) %% 5\n"
        "      out = out * (top %% 2) + dot(p, V[n :+ %3$d, :]) + rowsum(p)\n"
        "    }\n"
        "    O[m :+ %2$d, :] = out - top\n"
        "  }\n"
        "}",
        attributes, rows, keys, depth);
    workload_scenario(w, "M=%d N=%d", rows + 5, 2 * keys + 7);
    conform_on_gpus(w);
}

CASE(gpu_dots, chained) {
    check_chain(w, "@tensorcore @launch(128)", 64, 32, 32);
    check_chain(w, "@tensorcore", 20, 24, 40);
    check_chain(w, "@tensorcore(wmma) @launch(64)", 32, 16, 16);
    check_chain(w, "@tensorcore(tf32) @launch(64) @shared(q, top)", 32, 16, 16);
    check_chain(w, "@launch(96)", 16, 16, 8);
}

CASE(gpu_dots, with_tiles_kept_in_registers) {
    check_chain(w, "@tensorcore @launch(64) @registers(q, out)", 32, 16, 32);
    check_chain(w, "@tensorcore @launch(128) @registers(q, p)", 24, 32, 24);
}
