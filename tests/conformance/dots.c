/* Matrix products: every type, odd sizes, and the loops around them that a back end may rearrange.
 */
#include <math.h>

#include "tests/conformance/suite.h"

/* Row `i` of `a` times column `j` of `b`, or row `j` if it is transposed, over part of K. */
static Real product(const Data *a, const Data *b, bool transposed, int64_t i, int64_t j,
                    int64_t from, int64_t to) {
    Real sum = 0;
    for (int64_t k = from; k < to; k++)
        sum += get(a, i, k) * (transposed ? get(b, j, k) : get(b, k, j));
    return sum;
}

typedef struct Gemm {
    const char *factors, *sums;
    int m, n, k;
    bool transposed;
} Gemm;

static void describe_gemm(Workload *w, Gemm g) {
    workload_parse(
        w,
        "kernel k(A: tensor<%s>[M, K], B: tensor<%s>[%s], C: tensor<%s>[M, N]) {\n"
        "  let m = ctx.block.x * %d; let n = ctx.block.y * %d\n"
        "  let c = C[m :+ %d, n :+ %d]\n"
        "  var acc = c\n"
        "  for k in range(0, K, %d) { acc += %s(A[m :+ %d, k :+ %d], B[%s :+ %d, %s :+ %d]) }\n"
        "  c[:, :] = acc\n"
        "}",
        g.factors, g.factors, g.transposed ? "N, K" : "K, N", g.sums, g.m, g.n, g.m, g.n, g.k,
        g.transposed ? "dot_t" : "dot", g.m, g.k, g.transposed ? "n" : "k",
        g.transposed ? g.n : g.k, g.transposed ? "k" : "n", g.transposed ? g.k : g.n);
    /* The second repeats the shape of the first with other data, which stale panels would miss. */
    const int shapes[][3] = {{2 * g.m + 1, 2 * g.n + 3, 2 * g.k + 1},
                             {2 * g.m + 1, 2 * g.n + 3, 2 * g.k + 1},
                             {g.m, g.n, g.k},
                             {g.m + 1, 3, 1100},
                             {1, 1, 1},
                             {2, 3, 0}};
    each_index (s, (int64_t)COUNT_OF(shapes)) {
        workload_scenario(w, "M=%d N=%d K=%d", shapes[s][0], shapes[s][1], shapes[s][2]);
        Data *a = named(w, "A"), *b = named(w, "B"), *c = named(w, "C");
        /* Only the right signedness, and sums of the full width, get these right. */
        give(a, -128, 0, 0);
        give(a, -128, 0, 1);
        give(b, -128, 0, 0);
        give(b, -128, !g.transposed, g.transposed);
        each_index (i, shapes[s][0]) {
            each_index (j, shapes[s][1])
                put(c, get(c, i, j) + product(a, b, g.transposed, i, j, 0, shapes[s][2]), i, j);
        }
    }
}

CASE(dots, f32_under_every_schedule) {
    describe_gemm(w, (Gemm){"f32", "f32", 32, 64, 16});
    conform_under_every_schedule(w);
}

CASE(dots, odd_and_transposed_under_every_schedule) {
    describe_gemm(w, (Gemm){"f32", "f32", 13, 37, 7, true});
    conform_under_every_schedule(w);
}

CASE(dots, of_the_types_that_the_language_has) {
    static const Gemm gemms[] = {
        {"f16", "f32", 7, 33, 24},      {"bf16", "f32", 16, 16, 9, true}, {"f64", "f64", 9, 21, 5},
        {"i8", "i32", 8, 35, 31, true}, {"u8", "i32", 5, 16, 64},
    };
    each_index (i, (int64_t)COUNT_OF(gemms)) {
        describe_gemm(w, gemms[i]);
        conform(w);
    }
}

CASE(dots, of_vectors_and_of_long_rows) {
    static const Gemm gemms[] = {
        {"f32", "f32", 1, 40, 16},
        {"f32", "f32", 11, 1, 300, true},
        {"f32", "f32", 3, 5, 1},
    };
    each_index (i, (int64_t)COUNT_OF(gemms)) {
        describe_gemm(w, gemms[i]);
        conform(w);
    }
}

/* The IR converts factors of any two types to that of the sums. */
CASE(dots, of_mixed_and_wide_integers) {
    static const ElemType rows[][3] = {
        {ELEM_I16, ELEM_U8, ELEM_I32},  {ELEM_U16, ELEM_I8, ELEM_F32},
        {ELEM_I32, ELEM_I32, ELEM_I32}, {ELEM_U32, ELEM_I16, ELEM_I64},
        {ELEM_I64, ELEM_I32, ELEM_I64}, {ELEM_U64, ELEM_F16, ELEM_F64},
    };
    CLEANUP(text_done) Text params = {0};
    each_index (r, (int64_t)COUNT_OF(rows))
        text_printf(&params,
                    "A%d: tensor<%s>[5, 3], B%d: tensor<%s>[3, 9], C%d: tensor<%s>[5, 9], ", (int)r,
                    elem_name(rows[r][0]), (int)r, elem_name(rows[r][1]), (int)r,
                    elem_name(rows[r][2]));
    IrBuilder b = workload_build(w, "@grid(1) kernel k(%s) {}", text_string(&params));
    IrWindow corner = WINDOW(ir_index(&b, 0), ir_index(&b, 0));
    each_index (r, (int64_t)COUNT_OF(rows)) {
        IrValue *x = ir_load(&b, 3 * r, corner, TILE(rows[r][0], 5, 3));
        IrValue *y = ir_load(&b, 3 * r + 1, corner, TILE(rows[r][1], 3, 9));
        IrValue *z = ir_load(&b, 3 * r + 2, corner, TILE(rows[r][2], 5, 9));
        ir_store(&b, 3 * r + 2, corner, ir_dot(&b, x, y, z));
    }
    workload_finish(w);
    workload_scenario(w, " ");
    each_index (r, (int64_t)COUNT_OF(rows)) {
        Data *x = &w->scenarios.items[0].data[3 * r], *y = x + 1, *z = x + 2;
        give(x, 0xc0008001, 4, 2);
        each_index (at, 5 * 9)
            put(z, get(z, at / 9, at % 9) + product(x, y, false, at / 9, at % 9, 0, 3), at / 9,
                at % 9);
    }
    conform(w);
}

/* A loop whose steps cannot simply be merged: `body` adds to `acc`, for `k` in `range`. */
static void parse_loop(Workload *w, const char *range, const char *body) {
    workload_parse(w,
                   "@grid(3, 2)\n"
                   "kernel k(A: tensor<f32>[M, K], B: tensor<f32>[K, N], C: tensor<f32>[M, N]) {\n"
                   "  let m = ctx.block.x * 8; let n = ctx.block.y * 24\n"
                   "  var acc: tile<f32>[8, 24] = 0\n"
                   "  for k in range(%s) {\n"
                   "    let a = A[m :+ 8, k :+ 16]; let b = B[k :+ 16, n :+ 24]\n"
                   "    %s\n"
                   "  }\n"
                   "  C[m :+ 8, n :+ 24] = acc\n"
                   "}",
                   range, body);
    workload_scenario(w, "M=21 N=43 K=70");
}

/* Expects term `k` of each sum in C to count `weight(k, block x)` times. */
static void conform_weighted(Workload *w, int (*weight)(int64_t k, int64_t block)) {
    Data *a = named(w, "A"), *b = named(w, "B"), *c = named(w, "C");
    each_index (at, c->count) {
        int64_t i = at / 43, j = at % 43;
        Real sum = 0;
        each_index (k, 70)
            sum += weight(k, i / 8) * get(a, i, k) * get(b, k, j);
        put(c, sum, i, j);
    }
    conform(w);
}

/* The last step reaches past the loop's end, and blocks start at different places. */
static int from_own_start(int64_t k, int64_t block) {
    return k >= block * 5 - 3 && k < block * 5 - 3 + 48;
}

static int with_gaps(int64_t k, int64_t block) {
    return k % 20 < 16 && k < 20 * (block + 1);
}

static int overlapping(int64_t k, int64_t block) {
    (void)block;
    return k < 8 ? 1 : 2;
}

static int doubling(int64_t k, int64_t block) {
    (void)block;
    return 1 << (4 - k / 16);
}

static int skipping(int64_t k, int64_t block) {
    return k / 16 != block && k < 64;
}

CASE(dots, steps_that_are_not_one_stretch_of_k) {
    parse_loop(w, "ctx.block.x * 5 - 3, ctx.block.x * 5 + 30, 16", "acc += dot(a, b)");
    conform_weighted(w, from_own_start);
    parse_loop(w, "0, 20 * ctx.block.x + 1, 20", "acc += dot(a, b)");
    conform_weighted(w, with_gaps);
    parse_loop(w, "0, K, 8", "acc += dot(a, b)");
    conform_weighted(w, overlapping);
}

CASE(dots, steps_that_do_more_than_add) {
    parse_loop(w, "0, K, 16", "acc = acc * 2 + dot(a, b)");
    conform_weighted(w, doubling);
    parse_loop(w, "0, K, 16",
               "if k == ctx.block.x * 16 { continue }; acc += dot(a, b); if k == 48 { break }");
    conform_weighted(w, skipping);
}

/* Blocks read the same coordinates of B through views that end at different rows, and different
 * planes of D at the same rows and columns, so none may use the panels of another. */
CASE(dots, factors_that_differ_between_blocks) {
    workload_parse(
        w,
        "@grid(4)\n"
        "kernel k(A: tensor<f32>[9, 40], B: tensor<f32>[40, 20], D: tensor<f32>[4, 40, 20],\n"
        "         C: tensor<f32>[4, 9, 20]) {\n"
        "  let z = ctx.block.x\n"
        "  let view = B[z * 10 - 30 :+ 40, :]\n"
        "  var acc: tile<f32>[9, 20] = 0\n"
        "  for k in range(0, 40, 8) { acc += dot(A[:, k :+ 8], view[k + 30 - z * 10 :+ 8, :]) }\n"
        "  for k in range(0, 40, 8) { acc += dot(A[:, k :+ 8], D[z, k :+ 8, :]) }\n"
        "  C[z, :, :] = acc\n"
        "}");
    workload_scenario(w, " ");
    Data *a = named(w, "A"), *b = named(w, "B"), *d = named(w, "D"), *c = named(w, "C");
    each_index (at, c->count) {
        int64_t z = at / 180, i = at / 20 % 9, j = at % 20;
        Real sum = product(a, b, false, i, j, 0, 10 * z + 10);
        each_index (k, 40)
            sum += get(a, i, k) * get(d, z, k, j);
        put(c, sum, z, i, j);
    }
    conform(w);
}

/* The same powers of a matrix, in a tensor that the kernel writes and in a tile. */
CASE(dots, factors_that_the_loop_changes) {
    workload_parse(w,
                   "@grid(1) kernel k(X: tensor<f64>[18, 18], T: tensor<f64>[18, 18], n: i64) {\n"
                   "  var t = X[:, :]\n"
                   "  for i in range(0, n) { X[:, :] += dot(X[:, :], X[:, :]); t += dot(t, t) }\n"
                   "  T[:, :] = t\n"
                   "}");
    workload_scenario(w, "n=3");
    Data *x = named(w, "X"), *t = named(w, "T"), old = *x;
    each_index (trip, 3) {
        old.expected = arena_copy(&w->arena, x->expected, x->bytes);
        each_index (at, x->count) {
            int64_t i = at / 18, j = at % 18;
            put(x, get(&old, i, j) + product(&old, &old, false, i, j, 0, 18), i, j);
            put(t, get(x, i, j), i, j);
        }
    }
    conform(w);
}

/* Promises let a back end drop its checks on M and K, but N is a multiple of only half a tile. */
CASE(dots, aligned_and_pipelined) {
    workload_parse(
        w, "@aligned(M = 8, N = 8, K = 12) @pipeline\n"
           "kernel k(A: tensor<f32>[M, K], B: tensor<f32>[K, N], C: tensor<f32>[M, N]) {\n"
           "  let m = ctx.block.x * 8; let n = ctx.block.y * 16\n"
           "  var acc: tile<f32>[8, 16] = 0\n"
           "  for k in range(0, K, 12) { acc += dot(A[m :+ 8, k :+ 12], B[k :+ 12, n :+ 16]) }\n"
           "  for k in range(0, K, 6) { acc += rowsum(A[m + 1 :+ 8, k + 1 :+ 6]) }\n"
           "  C[m :+ 8, n :+ 16] = acc\n"
           "}");
    for (int k = 0; k <= 300; k += 300) {
        workload_scenario(w, "M=24 N=40 K=%d", k);
        Data *a = named(w, "A"), *b = named(w, "B"), *c = named(w, "C");
        each_index (at, c->count) {
            Real sum = product(a, b, false, at / 40, at % 40, 0, k);
            each_index (j, k)
                sum += get(a, at / 40 + 1, j + 1);
            put(c, sum, at / 40, at % 40);
        }
    }
    conform(w);
}

/* One load is both factors, and the factor is longer than any cache of packed panels. */
CASE(dots, of_a_long_matrix_with_itself) {
    workload_parse(
        w, "@grid(3) kernel k(A: tensor<f32>[3, K], C: tensor<f32>[3, 3, 3]) {\n"
           "  var acc: tile<f32>[64, 64] = 0\n"
           "  for k in range(0, K, 64) { var a = A[0 :+ 64, k :+ 64]; acc += dot_t(a, a) }\n"
           "  C[ctx.block.x, 0 :+ 64, 0 :+ 64] = acc\n"
           "}");
    workload_scenario(w, "K=17001");
    Data *a = named(w, "A"), *c = named(w, "C");
    each_index (at, c->count)
        put(c, product(a, a, true, at / 3 % 3, at % 3, 0, 17001), at / 9, at / 3 % 3, at % 3);
    conform_on_cpus(w);
}

CASE(dots, attention_with_a_running_softmax) {
    workload_parse(
        w, "kernel k(Q: tensor<f32>[M, 24], K: tensor<f32>[N, 24], V: tensor<f32>[N, 20],\n"
           "         O: tensor<f32>[M, 20]) {\n"
           "  let m = ctx.block.x * 12\n"
           "  var top: tile<f32>[12, 1] = -1e30; var total: tile<f32>[12, 1] = 0\n"
           "  var out: tile<f32>[12, 20] = 0\n"
           "  for n in range(0, N, 18) {\n"
           "    let s = where(iota(1) + n < N, dot_t(Q[m :+ 12, :], K[n :+ 18, :]) / 16, -1e30)\n"
           "    let next = max(top, rowmax(s)); let p = exp(s - next); let fade = exp(top - next)\n"
           "    total = total * fade + rowsum(p)\n"
           "    out = out * fade + dot(p, V[n :+ 18, :])\n"
           "    top = next\n"
           "  }\n"
           "  O[m :+ 12, :] = out / total\n"
           "}");
    workload_scenario(w, "M=29 N=61");
    Data *q = named(w, "Q"), *k = named(w, "K"), *v = named(w, "V"), *o = named(w, "O");
    each_index (i, 29) {
        Real total = 0, out[20] = {0};
        each_index (n, 61) {
            Real weight = expl(product(q, k, true, i, n, 0, 24) / 16);
            total += weight;
            each_index (j, 20)
                out[j] += weight * get(v, n, j);
        }
        /* A mean of values up to SMALL, after about a hundred roundings of 2^-24 each. */
        each_index (j, 20)
            put_near(o, out[j] / total, SMALL * 1e-5, i, j);
    }
    conform_under_every_schedule(w);
}
