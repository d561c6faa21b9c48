/* What says where things live and what may be relied on: tables, calls, intrinsics, @shared,
 * promises and line info. None of them changes an answer. */
#include "tests/conformance/suite.h"

CASE(placement, tables) {
    workload_parse(
        w, "const LUT: tile<f32>[11] = [1.0, 2.0, 4.0, 8.0, 3.0, 5.0, 7.0, 9.0, -1.0, -2.0, -3.0]\n"
           "const BYTES: tile<i8>[3] = [-1, 5, 100]\n"
           "const GRID: tile<f16>[2, 2] = [0.5, 1.5, 2.5, 3.5]\n"
           "@grid(1) kernel k(I: tensor<i32>[35], Y: tensor<f32>[2, 35], Z: tensor<f32>[2, 3]) {\n"
           "  Y[0, :] = gather(LUT, I[:]); Y[1, :] = f32(gather(BYTES, I[:]))\n"
           "  Z[:, 0 :+ 2] = transpose(GRID); Z[0, 2] = LUT[I[3]]; Z[1, 2] = LUT[10]\n"
           "}");
    static const Real lut[] = {1, 2, 4, 8, 3, 5, 7, 9, -1, -2, -3}, bytes[] = {-1, 5, 100};
    workload_scenario(w, " ");
    each_index (i, 35) {
        int64_t index = i * 5 % 19 - 2 - (i == 3) * 10;
        give(named(w, "I"), index, i);
        put(named(w, "Y"), index >= 0 && index < 11 ? lut[index] : 0, 0, i);
        put(named(w, "Y"), index >= 0 && index < 3 ? bytes[index] : 0, 1, i);
    }
    put_all(named(w, "Z"), 0.5, 2.5, 8, 1.5, 3.5, -3);
    conform(w);
}

CASE(placement, calls_and_intrinsics) {
    workload_parse(
        w, "@intrinsic(cuda = \"llvm.nvvm.mul.rn.f\") fn "
           "times(a, b) = a * b\n"
           "@intrinsic(cpu = \"llvm.smax\", cuda = \"llvm.smax.i32\", hip = \"llvm.smax\") fn "
           "larger(a, b) = max(a, b)\n"
           "@inline(never) fn twice(v) = v + v\n"
           "@inline(never) fn moved(v, up) = where(up, twice(v) + f32(N), v - 1.0)\n"
           "@grid(1) kernel k(X: tensor<f32>[N], I: tensor<i32>[19], Y: tensor<f32>[N]) {\n"
           "  Y[0 :+ 19] = times(X[0 :+ 19], X[1]) + moved(X[2], X[3] > 0.0) + twice(X[4])\n"
           "  I[:] = larger(I[:], twice(I[0]))\n"
           "}");
    workload_scenario(w, "N=19");
    Data *x = named(w, "X"), *whole = named(w, "I");
    Real moved = get(x, 3) > 0 ? 2 * get(x, 2) + 19 : get(x, 2) - 1, least = 2 * get(whole, 0);
    each_index (i, 19) {
        put(named(w, "Y"), get(x, i) * get(x, 1) + moved + 2 * get(x, 4), i);
        put(whole, get(whole, i) > least ? get(whole, i) : least, i);
    }
    conform(w);
}

CASE(placement, tiles_in_shared_memory) {
    workload_parse(w, "@shared(t, u) @grid(1) kernel k(X: tensor<f32>[24, 24], Y: tensor<f32>[24, "
                      "24], n: i64) {\n"
                      "  var t = X[:, :] + 1.0\n"
                      "  var u = t\n"
                      "  for i in range(0, n) { u = transpose(u) - t[i, :] + rowsum(t) }\n"
                      "  Y[:, :] = dot(u, t) + t\n"
                      "}");
    workload_scenario(w, "n=3");
    conform_as_interpreted(w);
}

CASE(placement, promises) {
    workload_parse(
        w,
        "@grid(1) kernel k(X: tensor<f32>[N], Y: tensor<f32>[N], I: tensor<i32>[2, 4], at: i64) {\n"
        "  let from = assume(at, multiple_of = 8, at_least = 0, at_most = N - 32)\n"
        "  Y[from :+ 32] = X[from :+ 32]\n"
        "  I[:, :] = assume(I[:, :], same = [1, 2]) + 1\n"
        "}");
    workload_scenario(w, "N=56 at=24");
    each_index (i, 32)
        put(named(w, "Y"), get(named(w, "X"), 24 + i), 24 + i);
    each_index (i, 8)
        give(named(w, "I"), i >> 1, i / 4, i % 4);
    put_all(named(w, "I"), 1, 1, 2, 2, 3, 3, 4, 4);
    conform_in_turns(w);

    workload_parse(
        w, "@unchecked @grid(2) kernel k(X: tensor<f32>[N], Y: tensor<f32>[N]) {\n"
           "  let i = ctx.block.x * 32\n"
           "  Y[i :+ 16] = X[i :+ 16] + reduce_sum(load(X[i :+ 32], mask = i + arange(32) < N))\n"
           "}");
    workload_scenario(w, "N=50");
    conform_as_interpreted(w);
}

CASE(placement, factors_of_tf32_and_8_bits) {
    static const char *const types[] = {"tf32", "f8e4m3", "f8e5m2"};
    each_index (i, 3) {
        workload_parse(
            w,
            "%s @grid(1) kernel k(A: tensor<%s>[16, K], B: tensor<%s>[K, 24], C: tensor<f32>[16, "
            "24]) {\n"
            "  for k in range(0, K, 32) { C[:, :] += dot(A[:, k :+ 32], B[k :+ 32, :]) }\n"
            "}",
            i == 1 ? "" : "@tensorcore", types[i], types[i]);
        workload_scenario(w, "K=50");
        Data *c = named(w, "C");
        each_index (at, 16 * 24)
            each_index (k, 50)
                put(c,
                    get(c, at / 24, at % 24) +
                        get(named(w, "A"), at / 24, k) * get(named(w, "B"), k, at % 24),
                    at / 24, at % 24);
        conform_in_turns(w);
    }
}
