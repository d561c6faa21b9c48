/* Loops and branches, and the scalars and tiles that they carry. */
#include <inttypes.h>
#include <math.h>

#include "tests/conformance/suite.h"

enum { WIDTH = 37 };

/* What a kernel does to one column of its three rows. */
typedef void ColumnModel(Real *a, Real *b, Real *c, int64_t n);

/* Runs statements on three tiles, once small enough for registers and once not, for several `n`. */
static void check_rows(Workload *w, const char *statements, ColumnModel *model) {
    for (int width = 5; width < 300; width += 200) {
        workload_parse(w,
                       "@grid(1) kernel k(X: tensor<i32>[3, %d], n: i64) {\n"
                       "var a = X[0, :]; var b = X[1, :]; var c = X[2, :]\n"
                       "%s"
                       "X[0, :] = a; X[1, :] = b; X[2, :] = c\n"
                       "}",
                       width, statements);
        each_index (n, 9) {
            workload_scenario(w, "n=%" PRId64, n);
            Data *x = named(w, "X");
            each_index (j, width) {
                Real column[] = {get(x, 0, j), get(x, 1, j), get(x, 2, j)};
                model(&column[0], &column[1], &column[2], n);
                each_index (i, 3)
                    put(x, column[i], i, j);
            }
        }
        conform(w);
    }
}

static void model_swaps(Real *a, Real *b, Real *c, int64_t n) {
    each_index (i, n) {
        Real t = *a;
        *a = *b, *b = *c, *c = t;
    }
    each_index (i, n) {
        Real t = *a + *b;
        *a = *b, *b = t;
    }
    each_index (i, n) {
        Real t = *a;
        *a += 1, *c += t, *b = *a;
    }
}

CASE(control, carried_tiles_trade_places) {
    check_rows(w,
               "for i in range(0, n) { let t = a + 0; a = b; b = c; c = t }\n"
               "for i in range(0, n) { let t = a + b; a = b; b = t }\n"
               "for i in range(0, n) { var t = a; a += 1; c += t; b = a }\n",
               model_swaps);
}

static void model_first_values(Real *a, Real *b, Real *c, int64_t n) {
    Real first = *a;
    *b = *a;
    each_index (i, n) {
        *a += first, *b *= 2;
        Real inner = first;
        each_index (j, i)
            inner += *a;
        *c += inner;
    }
    *c -= first;
}

CASE(control, a_first_value_outlives_the_loop_that_changes_it) {
    check_rows(w,
               "var first = a; b = a\n"
               "for i in range(0, n) {\n"
               "  a += first; b *= 2\n"
               "  var inner = first\n"
               "  for j in range(0, i) { inner += a }\n"
               "  c += inner\n"
               "}\n"
               "c -= first\n",
               model_first_values);
}

static void model_exits(Real *a, Real *b, Real *c, int64_t n) {
    Real x = *a, y = *b, z = *c;
    each_index (i, n) {
        x += i;
        if (i % 3 == 1)
            continue;
        for (int k = 0;; k++) {
            y += x;
            if (k == i) {
                Real t = y;
                y = z, z = t;
                break;
            }
        }
        if (i == 3 && n == 5)
            return;
        if (i > 5)
            break;
        z -= y;
    }
    *a = x, *b = y, *c = z;
}

CASE(control, break_continue_and_return) {
    check_rows(w,
               "for i in range(0, n) {\n"
               "  a += i\n"
               "  if i % 3 == 1 { continue }\n"
               "  var k = 0\n"
               "  while true {\n"
               "    b += a\n"
               "    if k == i { var t = b; b = c; c = t; break }\n"
               "    k += 1\n"
               "  }\n"
               "  if i == 3 && n == 5 { return } else if i > 5 { break }\n"
               "  c -= b\n"
               "}\n",
               model_exits);
}

static void model_branches(Real *a, Real *b, Real *c, int64_t n) {
    Real old = *a;
    if (n < 2)
        *a = *b, *b = old;
    else if (n < 4)
        *a += *c;
    else if (n % 2 == 0)
        *c = 7;
    for (int64_t i = 1; i < n; i++)
        *b = i % 2 ? *b * 2 + i : *a - *b;
    *c += old;
}

CASE(control, branches_and_unrolled_loops) {
    check_rows(
        w,
        "var old = a\n"
        "if n < 2 { a = b; b = old } else if n < 4 { a += c } else { if n % 2 == 0 { c = 7 } }\n"
        "for<unroll 3> i in range(1, n) { if i % 2 == 1 { b = b * 2 + i } else { b = a - b } }\n"
        "c += old\n",
        model_branches);
}

CASE(control, trip_counts) {
    workload_parse(w, "@grid(1) kernel k(R: tensor<i64>[2, 2], low: i64, high: i64, step: i64) {\n"
                      "  var trips = 0; var last = 0\n"
                      "  for i in range(low, high, step) { trips += 1; last = i }\n"
                      "  R[0, 0] = trips; R[0, 1] = last\n"
                      "  trips = 0; last = 0\n"
                      "  for<unroll 4> i in range(low, high, step) { trips += 1; last = i }\n"
                      "  R[1, 0] = trips; R[1, 1] = last\n"
                      "}");
    /* low, high, step; then the trips and the last index */
    static const int64_t ranges[][5] = {
        {0, 10, 3, 4, 9},
        {-7, 2, 1, 9, 1},
        {5, 5, 1, 0, 0},
        {9, 2, 1, 0, 0},
        {0, 9, 0, 0, 0},
        {9, 0, -1, 0, 0},
        {0, 9, -1, 0, 0},
        {INT64_MAX - 5, INT64_MAX, 3, 2, INT64_MAX - 2},
        {INT64_MIN, INT64_MAX, INT64_MAX, 3, INT64_MAX - 1},
        {INT64_MAX, INT64_MIN, 1, 0, 0},
    };
    each_index (i, (int64_t)COUNT_OF(ranges)) {
        const int64_t *r = ranges[i];
        workload_scenario(w, "low=%" PRId64 " high=%" PRId64 " step=%" PRId64, r[0], r[1], r[2]);
        put_all(named(w, "R"), r[3], r[4], r[3], r[4]);
    }
    conform(w);
}

/* Each trip reads the whole of the tile that it replaces, and not only the element it writes. */
CASE(control, carried_tiles_read_across_themselves) {
    workload_parse(
        w, "@grid(1) kernel k(X: tensor<i32>[4, 19, 19], n: i64) {\n"
           "  var a = X[0, :, :]; var b = X[1, :, :]; var c = X[2, :, :]; var d = X[3, :, :]\n"
           "  for i in range(0, n) {\n"
           "    a = transpose(a) + iota(2)\n"
           "    b = b[:, -1 :+ 19, -1 :+ 19] + 1\n"
           "    c -= c[:, 0, :]\n"
           "    d[:, i + 1, :] += d[:, i, :]\n"
           "  }\n"
           "  X[0, :, :] = a; X[1, :, :] = b; X[2, :, :] = c; X[3, :, :] = d\n"
           "}");
    each_index (n, 4) {
        workload_scenario(w, "n=%" PRId64, n);
        Data *x = named(w, "X"), old = *x;
        each_index (trip, n) {
            old.expected = arena_copy(&w->arena, x->expected, x->bytes);
            each_index (at, 19 * 19) {
                int64_t i = at / 19, j = at % 19;
                put(x, get(&old, 0, j, i) + j, 0, i, j);
                put(x, get(&old, 1, i - 1, j - 1) + 1, 1, i, j);
                put(x, get(&old, 2, i, j) - get(&old, 2, 0, j), 2, i, j);
                if (i == trip + 1)
                    put(x, get(&old, 3, i, j) + get(&old, 3, trip, j), 3, i, j);
            }
        }
    }
    conform(w);
}

CASE(control, a_tile_decides_when_to_stop) {
    workload_parse(
        w, "kernel k(X: tensor<f32>[M, 37], T: tensor<i32>[M]) {\n"
           "  var x = abs(X[ctx.block.x, :]) + 1\n"
           "  var most = rowmax(x); var trips = 0\n"
           "  while most[0, 0] < 100 * ctx.block.x { x *= 2; most = rowmax(x); trips += 1 }\n"
           "  X[ctx.block.x, :] = x; T[ctx.block.x] = trips\n"
           "}");
    workload_scenario(w, "M=11");
    Data *x = named(w, "X");
    each_index (i, 11) {
        Real most = 0;
        each_index (j, WIDTH)
            most = fmaxl(most, fabsl(get(x, i, j)) + 1);
        int trips = 0;
        while (ldexpl(most, trips) < 100 * i)
            trips++;
        each_index (j, WIDTH)
            put(x, ldexpl(fabsl(get(x, i, j)) + 1, trips), i, j);
        put(named(w, "T"), trips, i);
    }
    conform_under_every_schedule(w);
}

/* The edge tile is read only on the path that skips the branch, so the other path sees its memory
 * as free. */
CASE(control, an_edge_tile_survives_a_branch_that_is_not_taken) {
    workload_parse(w,
                   "kernel k(X: tensor<f32>[N], P: tensor<f32>[N], Q: tensor<f32>[N], c: i32) {\n"
                   "  let i = ctx.block.x * 8\n"
                   "  var a: tile<f32>[8] = 1.0; var b = X[i :+ 8]\n"
                   "  if c > 0 { a += 1.0; b *= 3.0 }\n"
                   "  P[i :+ 8] = a; Q[i :+ 8] = b\n"
                   "}");
    each_index (c, 2) {
        workload_scenario(w, "N=13 c=%" PRId64, c);
        each_index (i, 13) {
            put(named(w, "P"), 1 + c, i);
            put(named(w, "Q"), get(named(w, "X"), i) * (c ? 3 : 1), i);
        }
    }
    conform(w);
}
