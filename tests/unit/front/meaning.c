/* What programs compute, seen through the interpreter. */
#include "tests/unit/front/snippets.h"

Test(meaning, types) {
    static const char *const cases[][2] = {
        {"0", "i64"},
        {"0.5", "f32"},
        {"0x8000000000000000", "u64"},
        {"1 < 2", "bool"},
        {"ctx.block.x", "i64"},
        {"t[0] + 1", "i8"},
        {"t[0] + N", "i64"},
        {"t[0] * 0.5", "f32"},
        {"b * 0.5", "bf16"},
        {"b + N", "bf16"},
        {"b + h[0, 0]", "f32"},
        {"t[0] + u8(N)", "i16"},
        {"i32(N) + u32(N)", "i64"},
        {"t[0] + u16(N)", "u16"},
        {"true + 1", "i64"},
        {"exp(N)", "f32"},
        {"exp(b)", "bf16"},
        {"where(N > 0, 1.0, 0)", "f32"},
        {"t[:] + N", "tile<i8>[2]"},
        {"i64(t[:]) + N", "tile<i64>[2]"},
        {"t[:] < N", "tile<bool>[2]"},
        {"h[:, :] * f32(N)", "tile<f32>[2, 2]"},
        {"h[:, 0] + t[:]", "tile<f16>[2, 2]"},
        {"t[:] + iota(0)", "tile<i32>[2]"},
        {"dot(h, h)", "tile<f32>[2, 2]"},
        {"dot(f64(h), h)", "tile<f64>[2, 2]"},
        {"dot(t, t)", "i32"},
        {"dot_t(t, t)", "i32"},
        {"dot(h, t)", "tile<f32>[2]"},
        {"dot(t, h)", "tile<f32>[2]"},
        {"dot_t(h[0, :], t)", "tile<f32>[1]"},
        {"rowsum(t)", "tile<i64>[1]"},
        {"rowmax(t)", "tile<i8>[1]"},
        {"rowargmax(t)", "tile<i32>[1]"},
        {"cumsum(t)", "tile<i64>[2]"},
        {"transpose(t)", "tile<i8>[2]"},
        {"transpose(flat(t))", "tile<i8>[2, 1]"},
        {"rowsum(h)", "tile<f32>[2, 1]"},
        {"rowmax(h)", "tile<f16>[2, 1]"},
        {"rowargmax(h)", "tile<i32>[2, 1]"},
        {"flat(h)", "tile<f16>[1, 4]"},
        {"gather(t, i32(h))", "tile<i8>[2, 2]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        has_type(cases[i][0], cases[i][1]);
}

Test(meaning, numbers) {
    is("12", "12");
    is("0xfF + 010", "265");
    is("1. + 0.5 + .25", "1.75");
    is("1e-5", "1e-05");
    is("3.0E8", "300000000");
    is("0.1", "0.1");
    is("f32(0.1)", "0.1000000015");
    is("u64(0xffffffffffffffff) >> 60", "15");
    is("-9223372036854775808 >> 62", "-2");
    is("0x7fffffffffffffff + 1 < 0", "1");
    is("-9223372036854775808 / -1 % -1 + 1 / 0 * 0", "0");
}

Test(meaning, precedence) {
    is("1 + 2 * 3 - 4 / 2", "5");
    is("20 - 5 - 3", "12");
    is("n & 1 == 1", "1");
    is("1 << n + 1", "16");
    is("n | 4 ^ 6 & 2", "7");
    is("n < 4 == true", "1");
    is("true || true && false", "1");
    is("-n * -n + ~n + i32(!n)", "5");
    is("n > 2 && n >= 3 && n <= 3 && n != 4 && !(n > 3)", "1");
}

Test(meaning, integers) {
    is("-7 / n", "-2");
    is("-7 % n", "-1");
    is("i8(n) * 100", "44");
    is("u8(n) - 4", "255");
    is("i8(-128) >> n", "-16");
    is("u8(200) + i8(100)", "300");
    is("u8(300.0)", "255");
    is("i32(-2.9)", "-2");
    is("abs(-n) + floor(n) + abs(u8(200))", "206");
    gives("y[:2] = i8(m[0, :2]) + (i64(n) + 253)", "1 2");
    gives("var v = 1; v += 5; v *= 7; v -= 2; v /= 2; v %= 13; v <<= 3; v >>= 1; v |= 3; v &= 30\n"
          "v ^= 5; y[0] = v",
          "27");
}

Test(meaning, integer_comparisons_are_exact) {
    gives("y[:4] = u8(m[0, :]) < 258", "1 1 1 1");
    gives("y[:4] = u8(m[0, :]) > -n", "1 1 1 1");
    gives("y[:4] = u8(m[0, :]) == n + 256", "0");
    gives("y[:4] = n + 256 != u8(m[0, :])", "1 1 1 1");
    gives("y[:4] = m[0, :] <= i64(n)", "1 1 1");
    gives("y[:4] = m[0, :] >= (i64(n) << 32)", "0");
    gives("y[:4] = u64(m[0, :]) > -N", "1 1 1 1");
    gives("y[:4] = i8(m[0, :] - 3) < u32(m[0, :] * 0)", "1 1");
    is("0xffffffffffffffff > -1", "1");
    is("u8(n) == 259", "0");
}

Test(meaning, floats) {
    is("1.0 / 3.0", "0.3333333333");
    is("f64(n) * 0.1", "0.3");
    is("n * 0.1", "0.3000000119");
    gives("let tenth = 0.1; y[0] = tenth", "0.1000000015");
    is("f16(2048) + 1", "2048");
    is("f16(2048) + bf16(1)", "2049");
    is("0 * (x[0] / 0.0)", "nan");
    is("max(0.0 / 0.0, x[1]) + tmax(1, 2) + min(x[2], 0.0 / 0.0)", "7");
    is("round(2.5) + round(x[2] + 0.5) + ceil(0.1) + floor(-x[0] / 2)", "6");
    is("pow(2, n) + sqrt(16) + exp(0)", "13");
    is("7.5 % x[1]", "1.5");
    is("f16bits(0x13c00)", "1");
}

Test(meaning, selection_and_bools) {
    gives("y[:4] = where(m[0, :] & 1, x[:4], -1)", "1 -1 3 -1");
    gives("y[:4] = argsel(x[:4], 3.0, 10, m[1, :])", "5 6 10 10");
    gives("y[:4] = (x[:4] > 2) * x[4:]", "0 0 7 8");
    gives("y[:4] = (x[:4] > 3) + (x[:4] > 1)", "0 1 1 1");
    gives("y[:4] = x[:4] > 1 && m[0, :] != 3 || false", "0 1 0 1");
}

Test(meaning, subscripts) {
    gives("y[:3] = x[n :+ 3]", "4 5 6");
    gives("y[:2] = x[n : n + 2]", "4 5");
    gives("y[:2] = x[N - 2:]", "7 8");
    gives("y[:8] = x", "1 2 3 4 5 6 7 8");
    gives("y[:4] = m[2]", "9 10 11 12");
    gives("y[:3] = flat(m[:, 1])", "2 6 10");
    gives("y[:4] = x[-2 :+ 4]", "0 0 1 2");
    gives("y[:4] = x[6 :+ 4] + 1", "8 9 1 1");
    gives("y[-1 :+ 2] = 5; y[11 :+ 2] = 6; y[99] = 1", "5 0 0 0 0 0 0 0 0 0 0 6");
    gives("let i = i64(n) - 3; y[:8] = x[i * N : (i + 1) * N]", "1 2 3 4 5 6 7 8");
    is("m[1, 2] + m[0, 4] + m[-1, 0] + x[0x7fffffffffffffff]", "7");
    is("(x[:4] * 2)[n]", "8");
}

Test(meaning, views) {
    gives("let v = x[2 :+ 3]; y[:5] = v[-1 :+ 5] + 1", "1 4 5 6 1");
    gives("let v = x[n :+ 4]; y[:4] = v[1 :+ 2][n - 4 :+ 4] + 1", "1 6 7 1");
    gives("let v = x[2:]; y[:3] = v[n - 4 :+ 3]", "0 3 4");
    gives("let v = x[-20 :+ 4]; y[:2] = v[n + 18 :+ 2]", "0");
    gives("let v = y[1 :+ 2]; v[-1 :+ 4] = 7", "0 7 7");
    gives("let v = x[:2]; x[0] = 9; y[:2] = v", "9 2");
    gives("let v: tile<f32>[2] = x[:2]; x[0] = 9; y[:2] = v", "9 2");
    gives("var v = x[:2]; let e = x[0]; x[0] = 9; y[:2] = v + e", "2 3");
    gives("var i = 1; let v = x[i :+ 2]; i = 5; y[:2] = v", "2 3");
    gives("let row = m[3, :]; y[:4] = row[0, :] + m[2, :][-1, :] + 1", "1 1 1 1");
    gives("var t = x[:4]; let v = t[1:3]; for i in range(0, n) { v[:] += 1 }; y[:4] = t",
          "1 5 6 4");
    gives("var t = x[:4]; let before = t; t[0] = 9; y[:4] = before", "1 2 3 4");
}

Test(meaning, assignment) {
    gives("x[1:] = x[:7]; y[:4] = x[:4]", "1 1 2 3");
    gives("var t: tile<i32>[2, 3] = x[:3] + 0.9; y[:6] = flat(t)", "1 2 3 1 2 3");
    gives("var t: tile<f32>[3]; t[n - 2] = 4; y[:3] = t", "0 4");
    gives("var s: u8 = 250; s += 10; y[0] = s", "4");
    gives("var s = 0.0; s += rowsum(m[0, :]); y[0] = s", "10");
    gives("let v = 1; if n > 0 { let v = v + 1; y[0] = v }; y[1] = v", "2 1");
    gives("let max = 2; var f32 = 1; let range = max(max, f32); y[0] = f32(range)", "2");
}

Test(meaning, iota_takes_the_shape_around_it) {
    gives("y[:4] = iota(0) * 2 + 1", "1 3 5 7");
    gives("y[:] = flat(m[:, :] * 0 + iota(0) * 10 + iota(-1))", "0 1 2 3 10 11 12 13 20 21 22 23");
    gives("var t: tile<i32>[2, 2] = iota(1) + iota(0) * 2; y[:4] = flat(t)", "0 1 2 3");
    gives("var t: tile<f32>[2, 2] = x[:2] * iota(0); y[:4] = flat(t)", "0 0 1 2");
    gives("y[:4] = where(iota(0) < n, x[:4], -1.0)", "1 2 3 -1");
    gives("y[:4] = 1; y[:4] += iota(0)", "1 2 3 4");
    gives("y[:4] = rowsum(x[:2] * iota(0)) + iota(-1)", "2 3 4 5");
    gives("fn early(i) = i < n $ y[:4] = x[:4] * early(iota(0))", "1 2 3");
    gives("y[:3] = gather(x, 7 - iota(0))", "8 7 6");
}

Test(meaning, tile_builtins) {
    gives("y[:3] = flat(rowsum(m[:, :]))", "10 26 42");
    gives("y[:3] = flat(rowmax(-m[:, :]))", "-1 -5 -9");
    gives("y[:3] = flat(rowargmax(m[:, :] % 3))", "1 0 2");
    gives("x[0] = 0.0 / 0.0; y[0] = rowargmax(x[:3]); y[1] = rowargmax(x[:1]) + 5", "2 5");
    gives("y[:6] = flat(cumsum(m[:, :2]))", "1 2 6 8 15 18");
    gives("y[:4] = cumsum(x[:4])", "1 3 6 10");
    gives("y[:6] = flat(tril(m[:2, :3]))", "1 0 0 5 6");
    gives("y[:4] = flat(transpose(m[:2, :2]))", "1 5 2 6");
    gives("y[:4] = flat(dot(m[:2, :2], m[:2, :2]))", "11 14 35 46");
    gives("y[:4] = flat(dot_t(i8(m[:2, :2] * 20), i8(m[:2, :2])))", "100 340 340 1220");
    gives("y[:3] = flat(dot(m[:, :], x[:4]))", "30 70 110");
    gives("var t: tile<f32>[1, 1, 2, 2] = m[:2, :2]; y[:2] = flat(rowsum(t))", "3 11");
    gives("var t: tile<f16>[4096] = 1; y[0] = rowsum(t) + 1", "4097");
    gives("var t: tile<i8>[4] = 100; y[0] = rowsum(t)", "400");
}

Test(meaning, vectors_act_as_in_numpy) {
    gives("y[:4] = where(iota(0) < n, x[:4] - rowmax(x[:4]), 9)", "-3 -2 -1 9");
    gives("y[:4] = rowsum(x[:4]) + rowargmax(x[:4]) + iota(0)", "13 14 15 16");
    gives("y[:3] = dot(m, x[:4]) + iota(0)", "30 71 112");
    gives("y[:3] = dot_t(m, x[:4]) + dot_t(x[:4], m)", "60 140 220");
    gives("y[:4] = dot(x[:3], m) + iota(0)", "38 45 52 59");
    gives("if dot(x[:2], x[:2]) == 5 { y[:3] = transpose(x[:3]) }", "1 2 3");
    gives("y[:9] = flat(tril(x[:3]))", "1 0 0 1 2 0 1 2 3");
}

Test(meaning, a_gather_by_iota_reads_where_it_is_written) {
    static const char *const cases[][2] = {
        {"t[:] = 0.0; t[:] += v", "4 3 2 1"},
        {"for i in range(0, 2) { t[:] += v }", "9 8 7 6"},
        {"if n > 0 { t[0] = 0; if n > 1 { t[:] = v + v * iota(0) } }", "4 6 6 4"},
        {"t[:] = 0.0; t[:2] = v; t[1:] += v", "4 7 3 2"},
        {"t[:] = 0.0; t[1] = 7; t[:] = gather(t, i32(v))", "0 0 0 7"},
        {"t[3] = 0; if n == 3 { t[:] = v; return }; t[:] = 0", "4 3 2 1"},
    };
    static const char *const tables[] = {"let w = x[:4]", "var w = x[:4]"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (size_t j = 0; j < COUNT_OF(tables); j++)
            gives(
                arena_format(test_arena(),
                             "fn put(t, v) { %s } $ %s; put(w, gather(w, n - iota(0))); y[:4] = w",
                             cases[i][0], tables[j]),
                cases[i][1]);
    gives("y[:2] = gather(x, iota(0)) + 0 * atomic_add(x, 0, 5) + gather(x, iota(0))", "7 4");
    gives("fn put(v) { x[:2] = 0; y[:2] += v } $\n"
          "for i in range(0, 2) { put(gather(x, iota(0) + i)) }",
          "1 5");
}

Test(meaning, a_range_has_a_length_in_any_integer_type) {
    gives("let r = ctx.blocks.x; y[:2] = x[r + n : r + (n + 2)]", "5 6");
    gives("let i = u32(n); y[:2] = x[i + -2 : i]", "2 3");
    gives("let i = u8(n); y[:2] = x[i + -1 + -1 : i]", "2 3");
    gives("let i = u8(n); y[0] = rowsum(x[i : i + 200])", "30");
    gives("let i = i8(n); y[:4] = x[(n + i) * 2 - N : (n + (i + 2)) * 2 - N]", "5 6 7 8");
    gives("let r = ctx.blocks.x; y[:2] = x[i32(r) : i32(r + 2)]", "2 3");
}

Test(meaning, gather) {
    gives("y[:4] = gather(x, m[0, :] * 3 - 4) + 1", "1 4 7 1");
    gives("y[:4] = gather(x[2 :+ 2], m[0, :] - 2) + 1", "1 4 5 1");
    gives("y[:4] = gather(m[1, :], m[0, :]) + 1", "7 8 9 1");
    gives("y[:4] = gather(x[:] * 2, m[1, :]) + 1", "13 15 17 1");
    gives("y[:4] = gather(x[:3][n - 2 :+ 4], m[0, :] - 1) + 1", "3 4 1 1");
    is("gather(x, n) + gather(x[:] + 1, n)", "9");
}

Test(meaning, atomics) {
    gives("y[1] = atomic_add(y, 0, 2.5); y[2] = atomic_add(y, 0, n)", "5.5 0 2.5");
    gives("y[0] = atomic_cas(m[0, :], 1, 2, 9); atomic_cas(m[0, :], 1, 2, 7); y[1] = m[0, 1]",
          "2 9");
    gives("store_release(y, n, load_acquire(x, 4)); store_release(y[:2], 2, 1)", "0 0 0 5");
    gives("y[1] = n > 3 && atomic_add(y, 0, 1) >= 0", "0");
    gives("y[1] = n == 3 && atomic_add(y, 0, 1) >= 0", "1 1");
    gives("fn bump() = atomic_add(y, 0, 1) $ y[1] = n == 3 || bump() > 9", "0 1");
    gives("@grid(5) $ atomic_add(y, 0, ctx.block.x + ctx.blocks.x * ctx.blocks.y)", "35");
    gives("@persistent $ y[program_id(0)] = 1; grid_barrier(m); if ctx.block.x == 0 { y[3] = "
          "rowsum(y[:3]) }",
          "1 1 1 3");
    gives("@launch(96) $ y[0] = ctx.threads; y[1] = ctx.warps; y[2] = ctx.lanes", "96 3 32");
}

Test(meaning, loops_and_branches) {
    gives("for i in range(1, N, n) { y[i] = i }", "0 1 0 0 4 0 0 7");
    gives("for i in range(n, 1) { y[0] = 1 }", "0");
    gives("for<unroll 2 * 2> i in range(0, n) { y[i] = 1 }", "1 1 1");
    gives(
        "var s = 0; for i in range(0, N) { if i == 1 { continue }; if i == 5 { break }; s += i }\n"
        "y[0] = s",
        "9");
    gives("var s = 0; var t = 0; for i in range(0, n) { var j = 0\n"
          "while true { j += 1; if j > i { t += 10; break }; s += j } }; y[0] = s; y[1] = t",
          "4 30");
    gives("for i in range(1, 5) { var v = 0\n"
          "if i == 1 { v = 7 } else if i == n { v = 8 }\nelse { v = 9 }; y[i - 1] = v }",
          "7 9 8 9");
    gives("y[0] = 1; for i in range(0, N) { if i == n { return }; y[1] = i }; y[2] = 1", "1 2");
    gives("if n > 0 { y[0] = 1; return } else { return }; y[1] = 1", "1");
    gives("for i in range(0, n) { y[i] = 1; if true { continue }; y[5] = 1 }; return; y[6] = 1",
          "1 1 1");
    gives("while n - 3 { y[0] = 1 }; while false { y[0] = 1 }", "0");
}

Test(meaning, functions) {
    gives("fn twice(v) = v + v $ y[1] = twice(atomic_add(y, 0, 1) + 2)", "1 4");
    gives("fn scaled(v) = v * n + by $ let by = 100; y[0] = scaled(2)", "106");
    gives("fn bump(v) { let t = 5; v += t } $ var t = 1; bump(t); bump(t); y[0] = t", "11");
    gives("fn swap(a, b) { let t = a; a = b; b = t } $ var b = 1; var a = 2; swap(b, a)\n"
          "y[0] = a; y[1] = b",
          "1 2");
    gives("fn put(t, i) { t[i] = 4 } $ var t = x[:2]; put(t, 1); put(y, 2); y[:2] = t", "1 4 4");
    gives("fn fill(part) { part = 6 } $ fill(y[1:3])", "0 6 6");
    gives("fn fill(part) { part += 6 } $ let v = y[1:3]; fill(v)", "0 6 6");
    gives("fn fill(all) { all = 6 } $ fill(x); y[:2] = x[6:]", "6 6");
    gives("fn fill(part) { part = 6 } $ var t = x[:3]; let v = t[1:]; fill(v); y[:3] = t", "1 6 6");
    gives("fn pair(t, i) = t[2 * i :+ 2] $ pair(y, 1)[:] = pair(x, n)", "0 0 7 8");
    gives("fn third(v) = v / 3.0 $ y[0] = third(1.0)", "0.3333333333");
    gives("fn exp(v) = 7 $ y[0] = exp(1)", "7");
}

Test(meaning, return_leaves_a_fn) {
    gives("fn mark(i) { if i == 1 { return }; y[i] = 1 } $ for i in range(0, n) { mark(i) }",
          "1 0 1");
    gives("fn find(at, wanted) { for r in range(0, 3) { for c in range(0, 4) {\n"
          "if m[r, c] == wanted { return }; at += 1 } }; at = -1 } $\n"
          "var a = 0; var b = 0; find(a, 7); find(b, 99); y[0] = a; y[1] = b",
          "6 -1");
}

Test(meaning, line_ends) {
    gives("y[0] = 1 +\n 2 *\n (3\n + 4)\n y[\n1\n] = max(\n1,\n2,\n);;\n\n", "15 2");
    gives("let a =\n n\n (y)[0] = a // comment ; y[1] = 1", "3");
}
