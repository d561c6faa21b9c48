/* How a GPU spreads tiles over threads: changes of layout, reductions and scans. */
#include "tests/conformance/suite.h"

typedef struct Spread {
    const char *elem;
    int rows, columns, threads;
} Spread;

/* `body` has `x`, of R x C, and its transpose's shape in `t`. It leaves its results in both. */
static void check_spreads_under(Workload *w, const char *attributes, const Spread *spreads,
                                size_t count, const char *body) {
    for (const Spread *s = spreads; s < spreads + count; s++) {
        workload_parse(w,
                       "%s @grid(1) @launch(%d) @dynshared @autotune(R in [%d], C in [%d])\n"
                       "kernel k(X: tensor<%s>[%d, %d], T: tensor<%s>[%d, %d], n: i64) {\n"
                       "  var x = X[:, :]; var t = T[:, :]\n"
                       "  %s\n"
                       "  X[:, :] = x; T[:, :] = t\n"
                       "}",
                       attributes, s->threads, s->rows, s->columns, s->elem, s->rows, s->columns,
                       s->elem, s->columns, s->rows, body);
        workload_scenario(w, "n=2");
        conform_on_gpus(w);
    }
}

static void check_spreads(Workload *w, const Spread *spreads, size_t count, const char *body) {
    check_spreads_under(w, "", spreads, count, body);
}

/* The first two are too large to pass through shared memory at once. */
CASE(gpu_tiles, transposes) {
    static const Spread spreads[] = {
        {"f32", 128, 128, 256}, {"f64", 100, 60, 128}, {"i8", 64, 48, 96},
        {"f16", 33, 70, 1024},  {"i16", 3, 130, 32},   {"i32", 2, 2, 256},
    };
    check_spreads(w, spreads, COUNT_OF(spreads), "x += transpose(t); t = transpose(x) - t");
}

CASE(gpu_tiles, broadcasts_across_layouts) {
    static const Spread spreads[] = {
        {"f32", 64, 64, 128}, {"i64", 20, 70, 256}, {"f16", 5, 3, 96}, {"u8", 300, 4, 64}};
    check_spreads(w, spreads, COUNT_OF(spreads),
                  "var row = X[1, :]; var column = X[:, 1]\n"
                  "for i in range(0, n) {\n"
                  "  x += row * column; t += transpose(row) - transpose(column)\n"
                  "  row = transpose(rowmax(t)); column = rowmax(x) % 3\n"
                  "}");
}

/* The axis lies in registers, lanes, warps or all three, and its padding holds no identity. */
static const Spread folds[] = {
    {"f32", 1, 3000, 256}, {"i32", 3, 700, 1024}, {"f64", 70, 9, 128},
    {"i8", 17, 33, 96},    {"f16", 2, 5, 256},    {"i64", 31, 31, 32},
};

CASE(gpu_tiles, reductions) {
    check_spreads(w, folds, COUNT_OF(folds),
                  "x += rowsum(x + 1) % 5 + rowmax(x - 9) + rowargmax(x * 3 % 7) % 9\n"
                  "t += rowsum(t + 1) % 5 + transpose(rowmax(x))");
}

CASE(gpu_tiles, scans) {
    check_spreads(w, folds, COUNT_OF(folds),
                  "x = cumsum(x + 1) % 100; t = cumsum(t - transpose(x) % 2) % 100");
}

/* Each element is in many threads, and only one of them may act on it. */
CASE(gpu_tiles, replicated_tiles) {
    static const Spread spreads[] = {{"i32", 1, 1, 256}, {"f32", 2, 3, 1024}, {"u8", 4, 8, 96}};
    check_spreads(w, spreads, COUNT_OF(spreads),
                  "for i in range(0, n) {\n"
                  "  X[:, :] += x; T[0, 0] += 1\n"
                  "  x[0, i] = T[0, 0]; t += gather(flat(x), iota(0) + i + i32(t) * 0)\n"
                  "  x += X[:, :] + rowsum(x)\n"
                  "}");
}

/* Trips and branches reuse one piece of shared memory, along paths that skip its barriers. */
CASE(gpu_tiles, shared_memory_is_reused_on_every_path) {
    static const Spread spreads[] = {{"i32", 32, 32, 256}, {"i16", 40, 24, 96}};
    check_spreads(w, spreads, COUNT_OF(spreads),
                  "for i in range(0, n + 3) {\n"
                  "  if i % 2 == 0 { x += x[1 :+ R, :] }\n"
                  "  for j in range(0, i % 3) {\n"
                  "    if j == i - 3 { break }\n"
                  "    t += transpose(x)\n"
                  "    if i == 2 { continue }\n"
                  "    x[:, j] = rowmax(x)\n"
                  "  }\n"
                  "  if i == 1 { continue }\n"
                  "  while t[i, 1] % 4 != 0 { t += 1 }\n"
                  "}\n"
                  "x -= transpose(t)");
}

/* Two homes trade their tiles, one is left as it is, and paths leave the loop in every way. */
CASE(gpu_tiles, in_shared_memory) {
    static const Spread spreads[] = {{"f32", 16, 32, 128}, {"i8", 5, 19, 96}, {"f64", 3, 3, 32}};
    static const char body[] =
        "var y = transpose(t); var same = x + 1\n"
        "for i in range(0, n + 3) {\n"
        "  let old = x; x = y; y = old\n"
        "  if i == 1 { continue }\n"
        "  if i == 2 { same = same * 2 } else { x[0, :] = same[1, :] + y[i % 2, :] }\n"
        "  if i == 3 { break }\n"
        "}\n"
        "t = transpose(y) - same[n, 1]; x += rowmax(same)";
    check_spreads_under(w, "@shared(x, y, same)", spreads, COUNT_OF(spreads), body);
    check_spreads_under(w, "@shared(y, t)", spreads, 1, body);
}

/* Between a load and its readers come a scalar, another load, and a store to its own tensor. The
 * shapes have whole vectors, and then rows that start anywhere. */
CASE(gpu_tiles, loads_too_large_to_be_whole_at_once) {
    workload_parse(w,
                   "@grid(1) @launch(64)\n"
                   "kernel k(X: tensor<f32>[M, N], L: tensor<i64>[M, N], U: tensor<u8>[M, N],\n"
                   "         H: tensor<f16>[M, N], B: tensor<bool>[M, N], n: i64) {\n"
                   "  var x = X[0 :+ 64, 0 :+ 128]; let twice = f32(2 * n)\n"
                   "  var l = L[0 :+ 64, 0 :+ 128] + iota(1); var u = U[0 :+ 64, 0 :+ 128]\n"
                   "  var h = H[0 :+ 64, 0 :+ 128]\n"
                   "  var half = f16(x * twice) + h; var less = f32(l) < x; var byte = u + u8(l)\n"
                   "  X[0 :+ 8, 0 :+ 8] = 7.0\n"
                   "  H[0 :+ 64, 0 :+ 128] = half; B[0 :+ 64, 0 :+ 128] = less\n"
                   "  U[0 :+ 64, 0 :+ 128] = byte\n"
                   "}");
    workload_scenario(w, "M=64 N=112 n=2");
    workload_scenario(w, "M=61 N=131 n=-1");
    conform_on_gpus(w);
}
