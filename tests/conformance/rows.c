/* Rows that move as vectors: gathers and scatters of whole rows, masked stores and padded loads,
 * and tensors with strides. */
#include <math.h>

#include "tests/conformance/suite.h"

static void check_row_moves(Workload *w, ElemType elem, int width, const char *attributes) {
    static const int picks[] = {4, -1, 0, 8, 9, 2};
    const char *t = elem_name(elem);
    workload_parse(
        w,
        "%s @grid(1) kernel k(T: tensor<%s>[R, C], I: tensor<i32>[6], G: tensor<%s>[6, %d],\n"
        "    S: tensor<%s>[R, C], left: i64) {\n"
        "  let at = left * %d\n"
        "  var got = gather(T[:, at :+ %d], I[:], axis = 0, pad = %s(1))\n"
        "  G[:, :] = got\n"
        "  scatter(S[:, at :+ %d], 8 - I[:], got, axis = 0)\n"
        "}",
        attributes, t, t, width, t, *attributes ? 16 : 1, width, t, width);
    const int scenarios[][2] = {{64, 0}, {48, 1}, {16, -1}, {67, 16}};
    each_index (i, *attributes ? 3 : 4) {
        int left = scenarios[i][1] * (*attributes ? 16 : 1), columns = scenarios[i][0];
        workload_scenario(w, "R=9 C=%d left=%d", columns, scenarios[i][1]);
        each_index (row, 6) {
            give(named(w, "I"), picks[row], row);
            each_index (j, width) {
                bool inside =
                    picks[row] >= 0 && picks[row] < 9 && left + j >= 0 && left + j < columns;
                Real value = inside ? get(named(w, "T"), picks[row], left + j) : 1;
                put(named(w, "G"), value, row, j);
                put(named(w, "S"), value, 8 - picks[row], left + j);
            }
        }
    }
    conform_in_turns(w);
}

CASE(rows, gathered_and_scattered) {
    check_row_moves(w, ELEM_F32, 44, "");
    check_row_moves(w, ELEM_F16, 32, "@aligned(C = 16)");
    check_row_moves(w, ELEM_BOOL, 48, "");
    check_row_moves(w, ELEM_I64, 6, "");
}

static void check_masks(Workload *w, ElemType elem) {
    const char *t = elem_name(elem);
    workload_parse(
        w,
        "@grid(2) kernel k(X: tensor<%s>[R, C], Y: tensor<%s>[R, C], P: tensor<%s>[10, 40],\n"
        "    left: i64, n: i64) {\n"
        "  let top = ctx.block.x * 5\n"
        "  var m: tile<bool>[5, 40] = iota(1) + iota(0) < n\n"
        "  var x = load(X[top :+ 5, left :+ 40], pad = %s(3), mask = m)\n"
        "  P[top :+ 5, :] = x\n"
        "  store(Y[top :+ 5, left :+ 40], x, mask = m)\n"
        "}",
        t, t, t, t);
    static const int scenarios[][4] = {{10, 40, 0, 99}, {9, 44, 8, 21}, {7, 37, -3, 41}};
    each_index (i, 3) {
        int rows = scenarios[i][0], columns = scenarios[i][1], left = scenarios[i][2];
        workload_scenario(w, "R=%d C=%d left=%d n=%d", rows, columns, left, scenarios[i][3]);
        each_index (row, 10) {
            each_index (j, 40) {
                bool taken = j + row % 5 < scenarios[i][3] && row < rows && left + j >= 0 &&
                             left + j < columns;
                put(named(w, "P"), taken ? get(named(w, "X"), row, left + j) : 3, row, j);
                if (taken)
                    put(named(w, "Y"), get(named(w, "X"), row, left + j), row, left + j);
            }
        }
    }
    conform_in_turns(w);
}

CASE(rows, masked_stores_and_padded_loads) {
    check_masks(w, ELEM_F32);
    check_masks(w, ELEM_U8);
}

CASE(rows, atomics_on_slices) {
    workload_parse(
        w, "@grid(3) kernel k(X: tensor<i32>[3, 20], S: tensor<f32>[N], M: tensor<i32>[2, N]) {\n"
           "  var x = reshape(X[ctx.block.x, :], 20)\n"
           "  atomic_add(S[0 :+ 20], f32(x), mask = x != 1, order = relaxed, scope = device)\n"
           "  atomic_max(M[1, 2 :+ 20], x)\n"
           "}");
    workload_scenario(w, "N=19");
    Data *sums = named(w, "S"), *most = named(w, "M");
    each_index (block, 3) {
        each_index (i, 20) {
            Real x = get(named(w, "X"), block, i);
            put(sums, get(sums, i) + (x != 1 ? x : 0), i);
            put(most, fmaxl(get(most, 1, 2 + i), x), 1, 2 + i);
        }
    }
    conform_in_turns(w);
}

/* Padded rows, columns that are rows in memory, a repeated row, and a computed extent. */
CASE(rows, of_tensors_with_strides) {
    workload_parse(
        w,
        "@grid(2) kernel k(A: tensor<f16>[M, K] strides [LA, 1], B: tensor<f16>[K, N] strides [1, "
        "LB],\n"
        "    bias: tensor<f32>[M, N + 1] strides [0, 2], C: tensor<f32>[M, N] strides [LC, 1],\n"
        "    D: tensor<f32>[M, N] strides [2, 2 * M + 1]) {\n"
        "  let top = ctx.block.x * 16\n"
        "  var sums = bias[top :+ 16, 1 :+ 32]\n"
        "  for k in range(0, K, 16) { sums += dot(A[top :+ 16, k :+ 16], B[k :+ 16, 0 :+ 32]) }\n"
        "  C[top :+ 16, 0 :+ 32] = sums\n"
        "  D[top :+ 16, 0 :+ 32] = sums + bias[0, 0]\n"
        "}");
    static const char *const shapes[] = {"M=32 N=32 K=48 LA=56 LB=48 LC=36",
                                         "M=19 N=21 K=24 LA=27 LB=40 LC=22"};
    each_index (shape, 2) {
        workload_scenario(w, "%s", shapes[shape]);
        Data *a = named(w, "A"), *b = named(w, "B"), *bias = named(w, "bias");
        each_index (i, a->extents[0]) {
            each_index (j, b->extents[1]) {
                Real sum = get(bias, i, j + 1);
                each_index (k, a->extents[1])
                    sum += get(a, i, k) * get(b, k, j);
                put(named(w, "C"), sum, i, j);
                put(named(w, "D"), sum + get(bias, 0, 0), i, j);
            }
        }
    }
    conform(w);
    w->kernel->hints.tensorcore = MATRIX_BEST;
    conform_in_turns(w);
}

/* Every byte, as 4-bit weights are unpacked, and in ways that only look like that. */
CASE(rows, of_four_bit_weights) {
    static const char *const ways[] = {
        "(i32(u) & 15) - 8",
        "(i32(u) >> 4) + 3",
        "u >> 4",
        "(u & 15) - 8",
        "s & 7",
        "i32(u) >> 3",
        "i32(s) >> 4",
        "i32(s) & -241",
        "8 - (i32(u) & 15)",
        "i32(u >> 5) - 70000",
    };
    CLEANUP(text_done) Text body = {0};
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        text_printf(&body, "  Y[%zu, :] = f32(%s)\n", i, ways[i]);
    workload_parse(w,
                   "@grid(1) kernel k(U: tensor<u8>[1, 272], Y: tensor<f32>[%zu, 272]) {\n"
                   "  let u = U[:, :]; let s = i8(u)\n%s}",
                   COUNT_OF(ways), body.data);
    workload_scenario(w, "%s", "");
    each_index (i, 272)
        give(named(w, "U"), i % 256, 0, i);
    conform_as_interpreted(w);
    conform_on_cpus(w);
}
