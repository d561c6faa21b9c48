/* Slices of tensors, views and tiles: their edges, and the order of reads and writes. */
#include <inttypes.h>
#include <sys/mman.h>

#include "tests/conformance/executor.h"
#include "tests/conformance/suite.h"

static const int64_t offsets[] = {
    0,
    1,
    -1,
    3,
    6,
    -4,
    -5,
    22,
    23,
    -18,
    -19,
    1LL << 32,
    -(1LL << 32),
    1LL << 62,
    INT32_MAX,
    INT64_MIN,
    INT64_MIN + 2,
    INT64_MAX,
    INT64_MAX - 2,
};

/* A coordinate that passes the end of the integers is outside everything. */
static int64_t plus(int64_t origin, int64_t step) {
    return origin > INT64_MAX - step ? INT64_MAX : origin + step;
}

/* Adds a scenario for each offset as `r` and as `c`, and lets `model` fill it in. */
static void at_every_offset(Workload *w, const char *shape,
                            void (*model)(Workload *w, int64_t r, int64_t c)) {
    each_index (i, 2 * (int64_t)COUNT_OF(offsets)) {
        int64_t swept = offsets[i / 2], other = offsets[i / 2 % 3];
        int64_t r = i % 2 ? swept : other, c = i % 2 ? other : swept;
        workload_scenario(w, "%s r=%" PRId64 " c=%" PRId64, shape, r, c);
        model(w, r, c);
    }
}

static void model_copies(Workload *w, int64_t r, int64_t c) {
    each_index (elem, ELEM_COUNT) {
        Data *x = named(w, "X_%s", elem_name(elem)), *y = named(w, "Y_%s", elem_name(elem));
        each_index (i, 5) {
            each_index (j, 19) {
                Real before = get(y, i, j);
                put(y, get(x, plus(r, i), plus(c, j)), i, j);
                put(x, before, plus(r, i), plus(c, j));
            }
        }
    }
}

CASE(windows, loads_and_stores_at_any_offset) {
    CLEANUP(text_done) Text params = {0}, body = {0};
    workload_parse(w, "@grid(1) kernel k(%sr: i64, c: i64) {\n%s}",
                   for_each_type(&params, "X_$: tensor<$>[M, N], Y_$: tensor<$>[5, 19], "),
                   for_each_type(&body, "var t_$ = Y_$[:, :]\n"
                                        "Y_$[:, :] = X_$[r :+ 5, c :+ 19]\n"
                                        "X_$[r :+ 5, c :+ 19] = t_$\n"));
    at_every_offset(w, "M=7 N=23", model_copies);
    static const char *const shapes[] = {"M=0 N=9", "M=9 N=0", "M=1 N=1", "M=5 N=19", "M=40 N=3"};
    each_index (i, (int64_t)COUNT_OF(shapes)) {
        workload_scenario(w, "%s r=0 c=0", shapes[i]);
        model_copies(w, 0, 0);
    }
    conform(w);
}

CASE(windows, parts_of_tiles_at_any_offset) {
    CLEANUP(text_done) Text params = {0}, body = {0};
    workload_parse(w, "@grid(1) kernel k(%sr: i64, c: i64) {\n%s}",
                   for_each_type(&params, "X_$: tensor<$>[7, 23], Y_$: tensor<$>[5, 19], "),
                   for_each_type(&body, "var t_$ = X_$[:, :]\n"
                                        "var u_$ = t_$[r :+ 5, c :+ 19]\n"
                                        "t_$[r :+ 5, c :+ 19] = Y_$[:, :]\n"
                                        "X_$[:, :] = t_$; Y_$[:, :] = u_$\n"));
    at_every_offset(w, "", model_copies);
    conform(w);
}

static void model_points(Workload *w, int64_t r, int64_t c) {
    Data *x = named(w, "X"), *t = named(w, "T"), *y = named(w, "Y");
    put(y, get(x, r, c), 0);
    put(y, get(t, r, c), 1);
    each_index (i, 7)
        put(y, get(x, i, c) + 1, 2 + i);
    put(x, 50, r, c);
    put(t, get(t, r, c) + 60, r, c);
}

CASE(windows, points_and_columns) {
    workload_parse(w,
                   "@grid(1)\n"
                   "kernel k(X: tensor<f32>[M, N], T: tensor<i16>[7, 23], Y: tensor<f32>[9, 1],\n"
                   "         r: i64, c: i64) {\n"
                   "  var t = T[:, :]\n"
                   "  Y[0, 0] = X[r, c]; Y[1, 0] = t[r, c]\n"
                   "  Y[2 :+ 7, 0] = X[0 :+ 7, c] + 1\n"
                   "  X[r, c] = 50; t[r, c] += 60\n"
                   "  T[:, :] = t\n"
                   "}");
    at_every_offset(w, "M=7 N=23", model_points);
    conform(w);
}

/* Element (i, j) of `inner` lies in `outer` at (r + i, c + j), and in X one row and two columns
 * further on. Each of the three cuts it off. */
static void model_views(Workload *w, int64_t r, int64_t c) {
    Data *x = named(w, "X"), *y = named(w, "Y");
    each_index (i, 6) {
        each_index (j, 12) {
            int64_t row = plus(r, i), column = plus(c, j);
            bool inside = i < 4 && j < 9 && row >= 0 && row < 5 && column >= 0 && column < 17;
            put(y, inside ? get(x, row + 1, column + 2) : 0, i, j);
            if (inside)
                put(x, 100 + j, row + 1, column + 2);
        }
    }
}

CASE(windows, views_of_views) {
    workload_parse(w, "@grid(1)\n"
                      "kernel k(X: tensor<i32>[M, N], Y: tensor<i32>[6, 12], r: i64, c: i64) {\n"
                      "  let outer = X[1 :+ 5, 2 :+ 17]\n"
                      "  let inner = outer[r :+ 4, c :+ 9]\n"
                      "  Y[:, :] = inner[0 :+ 6, 0 :+ 12]\n"
                      "  inner[0 :+ 6, 0 :+ 12] = 100 + iota(1)\n"
                      "}");
    at_every_offset(w, "M=9 N=30", model_views);
    at_every_offset(w, "M=4 N=11", model_views);
    conform(w);
}

CASE(windows, ragged_grid_of_rank_six) {
    workload_parse(
        w, "@grid(ceil_div(A, 2), ceil_div(C, 3), ceil_div(F, 17))\n"
           "kernel k(X: tensor<f32>[A, 2, C, 1, E, F], Y: tensor<f32>[A, 2, C, 1, E, F]) {\n"
           "  let a = ctx.block.x * 2; let c = ctx.block.y * 3; let f = ctx.block.z * 17\n"
           "  Y[a :+ 2, :, c :+ 3, 0, 0 :+ 4, f :+ 17] +=\n"
           "    X[a - 1 :+ 2, :, c + 1 :+ 3, 0, 1, f - 2 :+ 17] + ctx.blocks.z * ctx.block.y\n"
           "}");
    workload_scenario(w, "A=5 C=7 E=3 F=60");
    Data *x = named(w, "X"), *y = named(w, "Y");
    each_index (i, y->count) {
        int64_t f = i % 60, e = i / 60 % 3, c = i / 180 % 7, b = i / 1260 % 2, a = i / 2520;
        int64_t block = c / 3;
        put(y, get(y, a, b, c, 0, e, f) + get(x, a - 1, b, c + 1, 0, 1, f - 2) + 4 * block, a, b, c,
            0, e, f);
    }
    workload_scenario(w, "A=0 C=7 E=3 F=60");
    conform(w);
}

/* Elements past the edge are zeros that take part: each adds 1 to the sum, and beats -1. */
CASE(windows, padding_is_computed_with) {
    workload_parse(w, "kernel k(X: tensor<f32>[M, N], S: tensor<f32>[M, 2]) {\n"
                      "  let x = X[ctx.block.x * 4 :+ 4, 0 :+ 40]\n"
                      "  S[ctx.block.x * 4 :+ 4, 0] = rowsum(x + 1)\n"
                      "  S[ctx.block.x * 4 :+ 4, 1] = rowmax(where(x == 0, x, -1.0))\n"
                      "}");
    for (int n = 1; n <= 53; n += 13) {
        workload_scenario(w, "M=10 N=%d", n);
        Data *x = named(w, "X"), *s = named(w, "S");
        each_index (i, 10) {
            Real sum = 40;
            each_index (j, 40) {
                give(x, 1 + i + j, i, j);
                sum += get(x, i, j);
            }
            put(s, sum, i, 0);
            put(s, n < 40 ? 0 : -1, i, 1);
        }
    }
    conform(w);
}

enum { ROW = 70 };

static void read_row(const Data *x, int64_t row, Real *out) {
    each_index (j, ROW)
        out[j] = get(x, row, j);
}

/* The same statements, on a tensor and on a tile. */
static void check_overlaps(Workload *w, const char *before, const char *after) {
    workload_parse(w,
                   "@grid(1) kernel k(X: tensor<f32>[8, 70], S: tensor<f32>[19, 19], d: i64) {\n"
                   "  %s\n"
                   "  x[0, 1 :+ 69] = x[0, 0 :+ 69]\n"
                   "  x[1, 0 :+ 69] = x[1, 1 :+ 69] * 2\n"
                   "  x[2, d :+ 50] += x[2, 0 :+ 50]\n"
                   "  x[3, :] -= x[3, 0 :+ 1]\n"
                   "  x[4 :+ 2, :] = x[4, :] + x[5, :]\n"
                   "  x[6, :] = x[6, :] * rowsum(x[6, :])\n"
                   "  x[7, :] = gather(x[7, :], 69 - iota(1) + i32(x[7, :]) * 0)\n"
                   "  s[:, :] = transpose(s[:, :]) * 2 + s[:, :]\n"
                   "  %s\n"
                   "}",
                   before, after);
    for (int d = -3; d <= 24; d += 3) {
        workload_scenario(w, "d=%d", d);
        Data *x = named(w, "X"), *s = named(w, "S");
        Real old[8][ROW], sum = 0;
        each_index (i, 8)
            read_row(x, i, old[i]);
        each_index (j, ROW)
            sum += old[6][j];
        each_index (j, ROW) {
            put(x, old[0][j], 0, j + 1);
            put(x, old[1][j] * 2, 1, j - 1);
            if (j < 50)
                put(x, get(x, 2, d + j) + old[2][j], 2, d + j);
            put(x, old[3][j] - old[3][0], 3, j);
            put(x, old[4][j] + old[5][j], 4, j);
            put(x, old[4][j] + old[5][j], 5, j);
            put(x, old[6][j] * sum, 6, j);
            put(x, old[7][69 - j], 7, j);
        }
        each_index (i, 19 * 19) {
            Real mirror = real_load(s->initial, i % 19 * 19 + i / 19, ELEM_F32);
            put(s, mirror * 2 + get(s, i / 19, i % 19), i / 19, i % 19);
        }
    }
    conform(w);
}

CASE(windows, a_store_may_overlap_what_it_reads) {
    check_overlaps(w, "let x = X[:, :]; let s = S[:, :]", "");
}

CASE(windows, an_insert_may_overlap_what_it_reads) {
    check_overlaps(w, "var x = X[:, :]; var s = S[:, :]", "X[:, :] = x; S[:, :] = s");
}

CASE(windows, a_copy_is_read_where_it_is_made_and_a_view_where_it_is_used) {
    workload_parse(
        w, "@grid(1) kernel k(X: tensor<i32>[5, 70], Y: tensor<i32>[6, 70], n: i64) {\n"
           "  let view = X[0, :]\n"
           "  var copy = X[0, :]\n"
           "  let chain = X[1, :] * 3 + 1\n"
           "  var before_loop = X[2, :]; var before_if = X[3, :]; var before_point = X[4, :]\n"
           "  X[0 :+ 2, :] = 9\n"
           "  Y[0, :] = view; Y[1, :] = copy; Y[2, :] = chain\n"
           "  for i in range(0, n) { Y[3, :] += before_loop; X[2, :] += 1 }\n"
           "  if n > 1 { X[3, :] = 8 }\n"
           "  Y[4, :] = before_if\n"
           "  X[4, n] = 7\n"
           "  Y[5, :] = before_point\n"
           "}");
    each_index (n, 4) {
        workload_scenario(w, "n=%" PRId64, n);
        Data *x = named(w, "X"), *y = named(w, "Y");
        each_index (j, ROW) {
            Real column[] = {9,
                             get(x, 0, j),
                             get(x, 1, j) * 3 + 1,
                             get(y, 3, j) + n * get(x, 2, j),
                             get(x, 3, j),
                             get(x, 4, j)};
            each_index (i, 6)
                put(y, column[i], i, j);
            put(x, 9, 0, j);
            put(x, 9, 1, j);
            put(x, get(x, 2, j) + n, 2, j);
            put(x, n > 1 ? 8 : get(x, 3, j), 3, j);
        }
        put(x, 7, 4, n);
    }
    conform(w);
}

/* The tensor is only reserved, so just the pages that the kernel touches take memory. A GPU would
 * need all of it. */
Test(windows, tensors_past_four_billion_elements) {
    CLEANUP(workload_done) Workload w = {0};
    workload_parse(&w, "@grid(1) kernel k(X: tensor<u8>[M, N], F: tensor<u8>[L]) {\n"
                       "  X[M - 2 :+ 3, N - 20 :+ 33] = X[M - 3, 0 :+ 33] + 1\n"
                       "  X[M - 1, 0 :+ 2] = gather(F, i64(X[0, 0 :+ 2]) + (L - 1))\n"
                       "}");
    int64_t m = 70000, n = 65537, length = m * n;
    uint8_t *x = mmap(NULL, length, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    uint8_t *f = mmap(NULL, length, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    cr_assert(x != MAP_FAILED && f != MAP_FAILED);
    Bindings shape = {0};
    bindings_set(&shape, &w.arena, "M", m);
    bindings_set(&shape, &w.arena, "N", n);
    bindings_set(&shape, &w.arena, "L", length);
    for (uint8_t i = 0; executor_at(i); i++) {
        const Executor *executor = executor_at(i);
        if (!executor->runs_here || executor_is_gpu(executor))
            continue;
        CLEANUP(diag_done) Diag diag = {0};
        CLEANUP(loaded_done) Loaded loaded = {executor, w.kernel};
        Run run = {(void *[]){x, f, &m, &n, &length}, .units = 1};
        x[(m - 3) * n + 19] = 10 + i;
        f[length - 1] = 50 + i;
        cr_assert(executor->load(executor, NULL, &diag, &loaded) == 0 &&
                      plan_resolve(&loaded.plan, &shape, 1, &diag, &run.launch) == 0 &&
                      executor->run(&loaded, &run, &diag) == 0,
                  "%s", diag_message(&diag));
        cr_expect_eq(x[length - 1], 11 + i, "%s", executor->name);
        cr_expect_eq(x[length - n], 50 + i, "%s", executor->name);
    }
    munmap(x, length);
    munmap(f, length);
}
