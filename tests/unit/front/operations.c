/* What the built-ins with axes, options and fns compute. */
#include "tests/unit/front/snippets.h"

#define ADD "fn add(a, b) = a + b\n"

Test(operations, shapes) {
    gives("y[:] = reshape(permute(m, 1, 0), -1)", "1 5 9 2 6 10 3 7 11 4 8 12");
    gives("y[:] = reshape(permute(reshape(m, 2, 3, 2), -1, 0, 1), 12)",
          "1 3 5 7 9 11 2 4 6 8 10 12");
    gives("y[:6] = reshape(broadcast(iota(0) * 10 + iota(1), 2, 3), 6)", "0 1 2 10 11 12");
    gives("y[:5] = cat(arange(3), x[:2] / 2, 0)", "0 1 2 0.5 1");
    gives("y[:6] = flat(cat(m[:2, 0], m[1:, 2:], -1))", "1 7 8 5 11 12");
    gives("y[0] = dim(x, 0); y[1] = dim(m, -1); y[2] = dim(x[n:], 0); y[3] = dim(arange(7), 0)",
          "8 4 5 7");
    has_type("reshape(h[0, 0 :+ 1])", "f16");
    has_type("reshape(b, 1, 1)", "tile<bf16>[1, 1]");
    has_type("broadcast(1, 3)", "tile<i64>[3]");
}

Test(operations, reductions) {
    gives("y[:4] = reduce_sum(m, 0)", "15 18 21 24");
    gives("y[:3] = reduce_prod(m, -1)", "24 1680 11880");
    gives("y[:3] = reduce_min(-m, 1); y[3] = reduce_max(-m); y[4] = reduce_mean(m)",
          "-4 -8 -12 -1 6.5");
    gives("y[:3] = reduce_xor(m, 1); y[3] = reduce_all(m); y[4] = reduce_any(m > 11)",
          "4 12 4 1 1");
    gives("y[:3] = reduce_sum(reshape(m, 2, 3, 2), 0, 2)", "18 26 34");
    is("reduce_min(where(arange(8) == 0, nan, x))", "2");
    is("reduce_sum(broadcast(i8(100), 300))", "30000");
    is("reduce_sum(broadcast(f16(1), 4097))", "4097");
    has_type("reduce_max(h, 0, keep = true)", "tile<f16>[1, 2]");
    has_type("reduce_sum(h, keep = 1 < 2)", "tile<f32>[1, 1]");
    has_type("reduce_mean(t)", "f32");
    has_type("reduce_all(h[0, :], 0)", "tile<bool>[2]");
}

Test(operations, folds_with_a_fn) {
    gives(ADD "$ y[:3] = reduce(m, 1, 0, add)", "10 26 42");
    gives("y[:4] = reduce(m, 0, 99, min)", "1 2 3 4");
    gives(ADD "$ y[:3] = reduce(m, 1, 100, add)", "110 126 142");
    gives(ADD "$ y[:3] = scan(x[:3], 0, x[7], add, reverse = true)", "14 13 11");
    gives("y[:4] = scan(x[:4], 0, 3, max)", "3 3 3 4");
    gives("y[:8] = scan_sum(x, 0, reverse = true)", "36 35 33 30 26 21 15 8");
    gives("fn latest(a, b) = if b != 0 { b } else { a } $ y[:8] = scan(m[0, 0] * (arange(8) % 3 == "
          "1) * x, 0, 0, latest)",
          "0 2 2 2 5 5 5 8");
    gives("fn wrapped(a, b) = (a + b) % (n + 4) $ y[:4] = scan(m[1, :], 1, 0, wrapped, reverse = "
          "true)[0, :] % 7",
          "5 0 1 1");
    gives(ADD "$ let add = 5; y[0] = reduce(x, 0, 0, add) + add", "41");
    gives(
        "fn twice(a, b) = a + b + 0.0 * 7.5 * a $ y[0] = 1; return; y[0] = reduce(x, 0, 0, twice)",
        "1");
}

Test(operations, mma) {
    gives("y[:4] = flat(mma(m[:2, :2], m[:2, 2:], arange(2) * 100))", "17 120 57 168");
    gives("y[:2] = flat(mma(m[:1, :2], m[:2, :2], 0.5))", "11.5 14.5");
    gives("let a = reshape(x, 2, 2, 2); y[:8] = flat(mma(a, a, 0))", "7 10 15 22 67 78 91 106");
    gives("let a = reshape(x, 2, 2, 2); y[:8] = flat(mma(a, a[0], a))", "8 12 18 26 28 40 38 54");
    gives("y[:4] = flat(mma(reshape(x[:4], 2, 1, 1, 2), reshape(x[:4], 2, 2, 1), 0))",
          "5 11 11 25");
    has_type("mma(h, h, h)", "tile<f32>[2, 2]");
    has_type("mma(h, h, f64(0))", "tile<f64>[2, 2]");
}

Test(operations, maths_and_rounding) {
    gives(
        "y[0] = exp2(3); y[1] = log2(8); y[2] = tan(0) + sinh(0) + cosh(0); y[3] = fma(n, 2, 0.5)",
        "8 3 1 6.5");
    gives("y[0] = -inf; y[1] = nan; y[2] = f16(inf) * 2", "-inf nan inf");
    gives("y[:8] = ceil_div(arange(8) - 4, n)", "-1 -1 0 0 0 1 1 1");
    gives("y[:8] = ceil_div(arange(8) - 4, -3)", "2 1 1 1 0 0 0 -1");
    gives("y[0] = ceil_div(u8(255), u8(2)); y[1 :+ ceil_div(5, 2)] = 1", "128 1 1 1");
    gives("y[:8] = i32(x / 2 - 2, round = rint)", "-2 -1 0 0 0 1 2 2");
    gives("y[:8] = i32(x / 2 - 2, round = round)", "-2 -1 -1 0 1 1 2 2");
    gives("let floor = 9; y[:4] = i32(x[:4] / 2 - 1, round = floor) + floor", "8 9 9 10");
    gives("y[:4] = u8(iota(0) * 200 - 100, saturate = true)", "0 100 255 255");
    gives("y[0] = f16(1e9, saturate = true); y[1] = f16(2049, round = ceil); y[2] = i8(-2.5, "
          "saturate = true)",
          "65504 2050 -2");
    is("sqrt(x[1], round = ceil) > sqrt(x[1], round = floor)", "1");
    gives("y[0] = bitcast(x[0], u32); y[1] = bitcast(0x3c00, f16); y[2] = bitcast(i8(-1), u8)",
          "1065353216 1 255");
    has_type("fma(h, t, 1.5)", "tile<f16>[2, 2]");
    has_type("fma(h, b, 1)", "tile<f32>[2, 2]");
    has_type("tf32(b) + f32(1)", "f32");
    has_type("f8e4m3(b) * f8e5m2(b)", "f32");
    has_type("f8e4m3(b) * h[0, 0]", "f16");
}

Test(operations, padded_and_masked) {
    gives("y[:6] = load(x[n + 2 :+ 6], pad = -1)", "6 7 8 -1 -1 -1");
    gives("y[:6] = load(x[2:5][-1 :+ 6], pad = 9)", "9 3 4 5 9 9");
    gives("y[:4] = load(x[:4], mask = iota(0) != 1, pad = -x[4:])", "1 -6 3 4");
    gives("y[0] = load(x[8], pad = 5); y[1] = load(m[1, 1], order = acquire)", "5 6");
    gives("var t = x[:4]; y[:4] = load(t[2 :+ 4], pad = 7)", "3 4 7 7");
    gives("y[:] = 1; store(y[2 :+ 12], 5, mask = iota(0) % 4 == 0)", "1 1 5 1 1 1 5 1 1 1 5 1");
    gives("store(y[:3][1 :+ 4], x[:4], order = release); store(y[5], n)", "0 1 2 0 0 3");
    gives("var t = x[:4]; store(t[1:], 0, mask = iota(0) != 1); y[:4] = t", "1 0 3");
    gives("y[:2] = 4; y[2:4] = load(y[:2], mask = iota(0) > 0, pad = 1)", "4 4 1 4");
}

Test(operations, gathers_and_scatters) {
    gives("y[:8] = flat(gather(m, 2 - arange(2) * 3, pad = -1))", "9 10 11 12 -1 -1 -1 -1");
    gives("y[:6] = flat(gather(m, arange(2) * 3, axis = 1))", "1 4 5 8 9 12");
    gives("y[:4] = flat(gather(m[1:, 1:3], arange(2) - 1, axis = 0, pad = 7))", "7 7 6 7");
    gives("y[:4] = gather(m, n - 2, axis = 0)", "5 6 7 8");
    gives("y[:8] = flat(gather(m[:, :2], m[:2, :2] % 3, axis = 0))", "5 6 9 10 9 10 1 2");
    gives("var t = m; y[:6] = flat(gather(t, arange(2) * 5 - 1, axis = -1, pad = 7))",
          "7 7 7 7 7 7");
    gives("var t = m; y[:6] = flat(gather(t, 3 - arange(2), axis = -1))", "4 3 8 7 12 11");
    gives("y[:4] = gather(x, iota(0) * 3, mask = iota(0) != 1, pad = 0.5)", "1 0.5 7 0.5");
    gives("y[:4] = gather(x * 2, iota(0) * 3, pad = 0.5)", "2 8 14 0.5");
    gives("y[:4] = flat(gather(m[:, :2], arange(2), axis = 0, mask = arange(2) > 0))", "0 0 5 6");
    gives("scatter(y, m[:2, :2] * 2, x[:2], mask = m[:2, :2] != 5)", "0 0 1 0 2");
    gives("scatter(m, arange(2) * 3, -x[:2], axis = 1); y[:] = flat(m)",
          "-1 2 3 -2 -1 6 7 -2 -1 10 11 -2");
    gives("scatter(m, arange(2) * 3, 0); y[:] = flat(m)", "0 0 0 0 5 6 7 8 9 10 11 12");
}

Test(operations, atomics_on_tiles) {
    gives("atomic_add(y, m % 3, 1, mask = m > 1)", "4 3 4");
    gives("atomic_add(y, 1, x)", "0 36");
    gives("y[:4] = atomic_max(m[0, :], 3); y[4:8] = m[0, :]", "1 2 3 4 3 3 3 4");
    gives("atomic_min(m[0, 0], -1); atomic_and(m[0, 1], 3); atomic_or(m[0, 2], 4); atomic_xor(m[0, "
          "3], 5)\n"
          "y[4] = atomic_xchg(m[1, 0], 0, scope = block); y[:4] = m[0, :]",
          "-1 2 7 1 5");
    gives("atomic_cas(m[0, :], arange(4) * 2, 3, 0); atomic_cas(m[1, :], 6, 0); y[:] = flat(m)",
          "1 2 0 4 5 0 7 8 9 10 11 12");
    gives("atomic_add(m, arange(3) / 2, 10, axis = 0, order = relaxed); y[:] = flat(m)",
          "21 22 23 24 15 16 17 18 9 10 11 12");
}

Test(operations, prelude) {
    gives("y[:4] = relu(iota(0) - 1); y[4] = relu(nan); y[5:7] = leaky_relu(x[:2] - 2, 0.25)",
          "0 0 1 2 nan -0.25");
    gives("y[:3] = softmax(where(arange(3) < 2, 1000.0, -inf)); y[3] = sigmoid(0)",
          "0.5 0.5 0 0.5");
    gives("y[:3] = variance(m * m[:, 0]); y[3] = variance(x + 4096)", "1.25 31.25 101.25 5.25");
    gives("y[:2] = rms_norm(x[:2] * 6 - 9, x[:2], 7)", "-0.75 1.5");
    gives("y[:2] = layer_norm(x[:2] * 4, 3, x[:2], 0)", "-2 5");
    has_type("softmax(h)", "tile<f32>[2, 2]");
    has_type("softmax(f64(h))", "tile<f64>[2, 2]");
    has_type("relu(t)", "tile<i8>[2]");
}

Test(operations, the_prelude_sees_no_name_of_the_kernel) {
    gives("fn exp(v) = 0\nfn rms_norm(a, b, c) = 0 $ let t = 1; y[:2] = softmax(x[:2] * 0); y[2:4] "
          "= layer_norm(x[:2], t, 0, 0)",
          "0.5 0.5 -1 1");
    gives("fn relu(v) = 7 $ y[0] = relu(1)", "7");
}
