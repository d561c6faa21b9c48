/* The messages for wrong axes, options, types and shapes, each with its place. */
#include "tests/unit/front/snippets.h"

Test(refusals, options) {
    says("x[0] = exp(1, round = rint)", "2:15: exp(x) takes no options");
    says("x[0] = i32(1, rounding = rint)",
         "2:15: i32 has no option 'rounding'; it has round, saturate");
    says("x[0] = i32(1, round = up)",
         "2:23: 'round' takes one of the words rint, floor, ceil, trunc, round or odd");
    says("x[0] = sqrt(1, round = odd)",
         "2:24: 'round' takes one of the words rint, floor, ceil or trunc");
    says("x[0] = i32(1, round = rint, round = ceil)", "2:29: 'round' is given twice");
    says("x[0] = i32(round = rint, 1)",
         "2:26: an argument cannot follow an option; options come last");
    says("x[0] = i8(1, saturate = 1)",
         "2:25: 'saturate' takes true or false, not an integer literal");
    says("x[0] = i8(1, saturate = count > 0)", "2:25: 'saturate' must be a compile-time constant");
    says("x[0] = bool(1, round = odd)",
         "2:8: bool(x) is x != 0, which neither rounds nor saturates");
    says("x[0] = relu(1, slope = 2)",
         "2:16: fn 'relu' takes no options; its arguments go by position");
    says("x[0] = load(x[0], pad = [1])",
         "2:25: a list can only fill a const tile, or be the 'same' of assume");
}

Test(refusals, shapes) {
    says("let t = reshape(m, 5, -1)", "2:9: reshape keeps all 12 elements of tile<i32>[3, 4], but "
                                      "the extents given multiply to 5");
    says("let t = reshape(m, -1, -1)", "2:24: a tile's extent must be positive, not -1");
    says("let t = reshape(m, 1.5)",
         "2:20: argument 2 of reshape(t, extent...) must be an integer, not a float literal");
    says("let t = reshape(m, 1, 1, 1, 1, 1, 1, 12)", "2:38: a tile has at most 6 extents, not 7");
    says("let t = arange(count)", "2:16: a tile's extent must be a compile-time constant");
    says("let t = broadcast(m, 4, 4)",
         "2:9: a value of shape [3, 4] cannot be broadcast to [4, 4]");
    says("let t = permute(m, 0)", "2:9: permute of tile<i32>[3, 4] takes 2 axes, not 1");
    says("let t = permute(m, 1, -1)", "2:23: axis 1 is named twice; permute takes each axis once");
    says("let t = cat(m, m[1:], 1)",
         "2:9: cat needs shapes that differ only on axis 1, not [3, 4] and [2, 4]");
    says("x[0] = dim(m, 2)", "2:15: there is no axis 2 in rank 2; an axis is from -2 to 1");
    says("let t = mma(m, m, 0)", "2:9: mma cannot multiply tile<i32>[3, 4] by tile<i32>[3, 4]: the "
                                 "inner extents are 4 and 3");
    says("let t = mma(m, transpose(m), m)",
         "2:30: a value of shape [3, 4] cannot be added to a product of [3, 3]");
    says("let t = mma(x[:3], m, 0)",
         "2:13: argument 1 of mma(a, b, c) must be a matrix or a batch of them, not tile<f32>[3]");
    says("x[0] = bitcast(count, f16)",
         "2:8: bitcast keeps the size, but i32 has 32 bits and f16 has 16");
    says("x[0] = bitcast(count, f33)", "2:23: unknown type 'f33'; did you mean 'f32'?");
}

Test(refusals, folds) {
    says("let t = reduce_sum()", "2:9: reduce_sum(t, axis...) takes 1 or more arguments, not 0");
    says("let t = reduce_sum(m, 0, -2)", "2:26: axis 0 is named twice");
    says("let t = reduce_xor(x[:2])", "2:20: argument 1 of reduce_xor(t, axis...) must be a tile "
                                      "of integers or bools, not tile<f32>[2]");
    says("let t = reduce(m, 0, max)", "2:9: reduce(t, axis, init, f) takes 4 arguments, not 3");
    says("let t = scan(m, 0, 0, count)",
         "2:23: argument 4 of scan(t, axis, init, f) must be the name of a fn or a built-in");
    says("let t = scan(m, 0, 0, exp)", "2:23: exp(x) takes 1 argument, not 2");
    says("fn f(a, b) = a + x[b]; $let t = scan(m, 0, 0, f)",
         "2:23: 'f' must only compute one scalar from two: the fn of scan has no tiles, tensors, "
         "loops or effects, and `if` only as a value");
    says("x[0] = softmax(count)", "2:8: in the built-in softmax: argument 1 of reduce_max(t, "
                                  "axis...) must be a tile, not f32");
    says("let t = rms_norm(m, x[:3], 0)",
         "2:9: in the built-in rms_norm: shapes [3, 4] and [3] do not broadcast together");
}

Test(refusals, memory) {
    says("atomic_add(x)", "2:1: atomic_add(t[, indices], v) takes 2 or 3 arguments, not 1");
    says("atomic_or(x[:2], 1)", "2:11: argument 1 of atomic_or(t[, indices], v) must be a tensor "
                                "of integers or bools, not a rank-1 tensor of f32");
    says("atomic_add(x[0], 1, order = weak)",
         "2:29: an atomic cannot be weak; its 'order' is relaxed, acquire, release or acq_rel");
    says("atomic_add(x[:2], 1, axis = 0)",
         "2:29: 'axis' goes with indices, and this call of atomic_add has none");
    says("atomic_add(x[:2], 1, scope = gpu)",
         "2:30: 'scope' takes one of the words block, device or system");
    says("var t = m; scatter(t, 0, 1)",
         "2:20: argument 1 of scatter(t, indices, v) must be a tensor, not a rank-2 tile of i32");
    says("let t = gather(m, arange(2), axis = 2)",
         "2:37: there is no axis 2 in rank 2; an axis is from -2 to 1");
    says("let t = gather(m, arange(2), mask = x[:4])",
         "2:37: a value of shape [4] cannot be the mask of the indices [2]");
    says("scatter(m, arange(2), m)", "2:23: a value of shape [3, 4] cannot be stored in [2, 4]");
    says("let t = load(x[:2], pad = m)",
         "2:27: a value of shape [3, 4] cannot be the padding of [2]");
}

Test(refusals, debugging) {
    says("print(count)",
         "2:7: argument 1 of print(\"text\", value...) must be a string in double quotes");
    says("print(\"{} {}\", count)", "2:7: the text of print has 2 '{}', but 1 value follows it");
    says("print(\"{x}\")",
         "2:7: in the text of print, '{}' shows a value, and '{{' and '}}' are braces");
    says("print(\"open)", "2:7: this string has no closing '\"' on its line");
    says("print(\"\\x1b\")", "2:7: the escapes of a string are \\n, \\t, \\\\ and \\\"");
    says("print(\"\x1b\")", "2:7: a string cannot hold a control character");
    says("print(\"\xff\")", "2:7: a string must be UTF-8 text");
    says(repeated("print(\"", "a", 1025, "\")"), "2:7: a string has at most 1024 bytes");
    says("x[0] = \"one\"", "2:8: a string can only be the text of print or assert");
    says("assume(count)", "2:1: assume needs a promise: multiple_of, at_least, at_most or same");
    says("assume(x[0], at_least = 0)",
         "2:8: argument 1 of assume(x) must be an integer or a tile of them, not f32");
    says("assume(count, multiple_of = 0)",
         "2:29: 'multiple_of' must be positive and fit in i32, not 0");
    says("assume(count, at_most = 0.5)",
         "2:25: 'at_most' takes an integer scalar, not a float literal");
    says("assume(m, same = [2])",
         "2:18: 'same' takes one extent for each axis of a tile, but has 1 for tile<i32>[3, 4]");
}

Test(refusals, values_from_blocks) {
    says("x[0] = if count { 1 }", "2:8: an 'if' that gives a value needs an 'else' that gives one");
    says("x[0] = if count { let a = 1 } else { 2 }",
         "2:23: a block that gives a value must end with one");
    says("x[0] = if count { 1; 2 } else { 2 }",
         "2:19: this value is not used; a statement assigns or calls");
    says("x[0] = if count { let a = 1\n- 2 } else { 2 }",
         "3:1: a line cannot start with '-'; to go on with the line before, end it with the "
         "operator");
    says("loop { x[0] = if count { break; 1 } else { 2 } }",
         "2:26: 'break', 'continue' and 'return' cannot leave a block that gives a value");
    says("let t = if count { x[:2] } else { x[:3] }",
         "2:9: shapes [2] and [3] do not broadcast together");
}

Test(refusals, fns_and_consts) {
    says("fn f(g) = g + 1; $x[0] = f(exp)",
         "1:11: this is the function 'exp', which must be called (from the call of f on line 2)");
    says("fn f() = { var t: E = 0; t }; $x[0] = f()",
         "1:19: unknown type 'E'; the element types are bool i8 i16 i32 i64 u8 u16 u32 u64 f16 "
         "bf16 f32 f64 tf32 f8e4m3 f8e5m2 (from the call of f on line 2)");
    says("@inline(no) fn f() = 1; $", "1:9: @inline is written @inline(always | never | default)");
    says("@inline(never) fn f() { } $",
         "1:19: @inline(never) needs a fn with a value, as in 'fn f(x) = ...'");
    says("@inline(never) fn f(a) = a; $m[:] = f(m)",
         "2:10: fn 'f' has @inline(never), so it takes scalars, not tile<i32>[3, 4] (from the call "
         "of f on line 2)");
    says("@intrinsic(gpu = \"llvm.x\") fn f() = 1; $",
         "1:12: @intrinsic takes cuda =, hip = and cpu =");
    says("@intrinsic(cpu = \"system\") fn f() = 1; $",
         "1:18: this must be the name of an LLVM intrinsic in quotes, such as \"llvm.fabs.f32\"");
    says("const C = [1, 2]; $x[0] = C",
         "1:7: a const with a list needs a tile's type, as in 'const C: tile<f32>[2]'");
    says("const C: tile<f32>[2, 2] = [[1, 2], [3]]; $x[0] = C[0, 0]",
         "1:37: a const of shape [2, 2] needs a list of 2 here, not 1");
    says("const C: tile<f32>[1] = [exp(1)]; $x[0] = C[0]",
         "1:26: an element of a const is made of numbers, operators and conversions");
    says("const C = count; $x[0] = C", "1:11: unknown name 'count'");
    says("const C = 1; $C = 2", "2:1: 'C' is a const and cannot be assigned");
    says("const C: tile<f64>[8193] = [0]; $x[0] = C[0]",
         "1:10: a kernel has at most 256 const tiles, of 64 KiB in all; pass more as a tensor");
}
