/* Messages are output: each is pinned, with its place. */
#include <errno.h>
#include <string.h>

#include "tests/unit/front/snippets.h"

Test(diagnostics, tokens) {
    says("x[0] = 1.5f", "2:8: '1.5f' is not a number");
    says("x[0] = 0x", "2:8: '0x' is not a number");
    says("x[0] = 18446744073709551616", "2:8: 18446744073709551616 does not fit in 64 bits");
    says("x[0] = 1e999", "2:8: 1e999 does not fit in 64 bits");
    says("x[0] = 1 # note", "2:10: unexpected character '#'");
    says("x[0] = 2 \xc3\x97 3", "2:10: unexpected character U+00D7");
    says("x[0] = \xff", "2:8: unexpected byte 0xff; a source must be UTF-8 text");
    says(repeated("let ", "a", 256, " = 1"), "2:5: a name has at most 255 characters");
}

Test(diagnostics, a_nul_byte_is_refused_even_in_a_comment) {
    static const char source[] = "kernel k() { } // \0 kernel hidden() { }";
    CLEANUP(diag_done) Diag diag = {0};
    const Kernel *kernel;
    cr_assert_eq(check_bytes(test_arena(), source, sizeof source - 1, &diag, &kernel), -EINVAL);
    expect_contains(diag_message(&diag), "column 19: unexpected byte 0x00");
}

Test(diagnostics, grammar) {
    says("let in = 1", "2:5: expected a name, found the reserved word 'in'");
    says("let a = 1 let b = 2",
         "2:11: expected the end of the statement, found the reserved word 'let'");
    says("let a = 1\n+ 2", "3:1: a line cannot start with '+'; to go on with the line before, end "
                           "it with the operator");
    says("count == 1", "2:1: this value is not used; a statement assigns or calls");
    says("count + 1 = 2", "2:1: only a variable or a subscript can be assigned");
    says("x[] = 1", "2:1: '[]' needs a subscript; ':' takes a whole axis");
    says("for i in range(N) { }", "2:10: range takes (low, high) or (low, high, step)");
    says("return 1", "2:1: 'return' takes no value; a fn with one is 'fn f(x) = value'");
    says("var t: tile<f23>[4]", "2:13: unknown type 'f23'; did you mean 'f32'?");
    says("var t: tile<f32>[1, 1, 1, 1, 1, 1, 1]", "2:8: a tile has 1 to 6 extents, not 7");
    says("if true {", "1:63: this '{' is still open at the end of the file");
    source_says("// nothing\n", "1:1: the source has no kernel");
    source_says("kernel k( {", "1:11: expected a parameter's name, found '{'");
    source_says("kernel k(a: i8, a: i8) { }", "1:17: there are two parameters named 'a'");
    source_says("kernel k() { }\nkernel k() { }", "2:8: kernel 'k' is already defined on line 1");
    source_says("fn f(a: f32) = a", "1:7: the parameters of a fn have no types");
    source_says(
        "@pipeline fn f(a) = a",
        "1:1: fn 'f' has an unknown attribute @pipeline; those of a fn are @inline and @intrinsic");
}

Test(diagnostics, the_parser_recovers) {
    source_says("fn f(a) = a +* 1\n"
                "kernel one(x: tensor<f32>[4]) {\n"
                "  let a = (1 + 2\n"
                "  let b = ]; x[0 = 1\n"
                "  if a { x[0] = , }\n"
                "  x[1] = 2\n"
                "kernel two(x tensor<f32>[4]) { }\n",
                "1:14: expected an expression, found '*'\n"
                "4:3: expected ')', found the reserved word 'let'\n"
                "4:11: expected an expression, found ']'\n"
                "4:18: expected ',' or ']', found '='\n"
                "5:17: expected an expression, found ','\n"
                "2:31: this '{' is still open at the next kernel or fn\n"
                "7:14: expected ':', found 'tensor'");
}

Test(diagnostics, the_checker_recovers_and_says_each_thing_once) {
    says("let a = missing + 1\n"
         "x[a] = a * a\n"
         "x[0 :+ 2] = x[0 :+ 3]\n"
         "for i in range(0, a) { x[i] = x[0.5] }",
         "2:9: unknown name 'missing'\n"
         "4:11: a value of shape [3] cannot be stored in [2]\n"
         "5:33: an index must be an integer scalar, not a float literal");
}

Test(diagnostics, close_names_are_suggested) {
    says("x[0] = cuont", "2:8: unknown name 'cuont'; did you mean 'count'?");
    says("x[0] = n", "2:8: unknown name 'n'; did you mean 'N'?");
    says("x[0] = row_sum(m)", "2:8: unknown function 'row_sum'; did you mean 'rowsum'?");
    says("x[0] = ctx.blok.x", "2:8: there is no ctx.blok.x; did you mean 'ctx.block.x'?");
    says("x[0] = tanh", "2:8: unknown name 'tanh'; the function of that name must be called");
    says("x[0] = x(1)", "2:8: unknown function 'x'; the value of that name is indexed with [...]");
    source_says("kernel k(x: tensr<f32>[4]) { }",
                "1:13: unknown type 'tensr'; did you mean 'tensor'?");
}

Test(diagnostics, per_thread_forms_point_to_cuda_and_hip) {
    static const char *const forms[] = {"ctx.thread.x", "ctx.warp", "ctx.lane", "shfl(1, 2)",
                                        "sum<over warp>(1)"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *faults =
            faults_of(arena_format(test_arena(), "kernel k() { let a = %s }", forms[i]));
        expect_contains(faults, "is a per-thread form");
        expect_contains(faults, "CUDA C or HIP");
    }
    checked("kernel k(over: i32, y: tensor<bool>[1]) { let a = 1; y[0] = a < over }");
}

Test(diagnostics, assignment) {
    says("let a = 1; a = 2", "2:12: 'a' is declared with 'let' and cannot be assigned");
    says("let v = x[:4]; v += 2",
         "2:16: 'v' is declared with 'let' and cannot be assigned; v[:] = ... writes to it");
    says("let t = x[:4] + 1; t[0] = 2", "2:25: this tile is declared with 'let' and cannot be "
                                        "changed; 'var' makes a copy that can");
    says("N = 1", "2:1: 'N' is a dimension and cannot be assigned");
    says("count = 1", "2:1: 'count' is a parameter of the kernel and cannot be assigned");
    says("for i in range(0, 2) { i += 1 }; x[0] = i",
         "2:24: 'i' is a loop's variable and cannot be assigned\n2:41: unknown name 'i'");
    says("var a = 0.0; a = x[:2]", "2:16: a value of shape [2] cannot be stored in a scalar");
    says("var t: tensor<f32>[4]",
         "2:8: only a kernel's parameter can be a tensor; a local value is a tile");
}

Test(diagnostics, types) {
    says("x[0] = x[0] & 1", "2:13: '&' cannot be applied to f32 and an integer literal");
    says("x[0] = -true", "2:8: '-' cannot be applied to bool");
    says("x[0] = u64(count) + N", "2:19: no type holds both i64 and u64; convert one of them");
    says("if m[0, :] > 0 { }",
         "2:4: a condition must be a scalar, not tile<bool>[1, 4]; where() selects by a tile");
    says("x[:4] = x[m[0, :]]", "2:11: an index must be an integer scalar, not tile<i32>[1, 4]; "
                               "gather(table, indices) takes a tile");
    says("x[0] = count[0]", "2:8: only a tensor or a tile can be indexed, not i32");
    says("x[0, 1] = 1", "2:6: there are 2 subscripts for a tensor of rank 1");
    says("break", "2:1: 'break' must be inside a loop");
}

Test(diagnostics, shapes) {
    says("x[:4] = x[:4] + x[:3]", "2:15: shapes [4] and [3] do not broadcast together");
    says("x[0 :+ count] = 1", "2:3: a slice's length must be a compile-time constant");
    says("x[count:] = 1", "2:3: a slice's length must be a compile-time constant");
    says("x[4:2] = 1", "2:3: a slice's length must be positive, not -2");
    says("var t: tile<f32>[count]", "2:18: a tile's extent must be a compile-time constant");
    says("var t: tile<i8>[4097, 4096]",
         "2:8: a tile of [4097, 4096] is past the limit of 2^24 elements");
    says("for i in range(0, 4, 0) { }", "2:22: a loop's step must be positive, not 0");
    says("for<unroll 0> i in range(0, 4) { }",
         "2:12: the count of unroll must be from 1 to 1024, not 0");
    says("let i = iota(0)", "2:9: iota takes its shape from a tile in the expression around it or "
                            "from the target, and here there is none");
    says("x[:4] = iota(1)", "2:9: iota(1) names no axis of the expression around it, which is [4]");
}

Test(diagnostics, common_slips_get_advice) {
    says("x[rowargmax(m[0, :])] = 1", "2:3: an index must be an integer scalar, not tile<i32>[1, "
                                      "1]; [0, 0] after it takes its one element");
    says(
        "if rowmax(x[:4]) > 0 { }",
        "2:4: a condition must be a scalar, not tile<bool>[1]; [0] after it takes its one element");
    says("store_release(x, 0, rowsum(x[:4]))", "2:21: argument 3 of store_release(t, i, v) must be "
                                               "a scalar, not tile<f32>[1]; [0] after it "
                                               "takes its one element");
    says("/* it's\n a } note */ x[0] = 1\nx[0] = ?",
         "2:1: comments start with '//' and run to the end of the line; there is no '/* */'\n4:8: "
         "unexpected character '?'");
    says("var n = 4; for i in range(0, 2) { x[i :+ n * 2] = 0 }",
         "2:37: a slice's length must be a compile-time constant; a 'var' stops being one at a "
         "loop or a run-time 'if', so declare it with 'let'");
    static const char *const clipped[] = {"x[i : min(i + 8, N)] = 0", "x[i :+ min(N - i, 8)] = 0"};
    for (size_t i = 0; i < COUNT_OF(clipped); i++)
        says(arena_format(test_arena(), "let i = ctx.block.x * 8\n%s", clipped[i]),
             "3:3: a slice's length must be a compile-time constant; write 'i :+ 8', since past an "
             "edge a read gives 0 and a write is dropped");
}

Test(diagnostics, builtins) {
    says("let p = dot(m, m)", "2:9: dot cannot multiply tile<i32>[3, 4] by tile<i32>[3, 4]: the "
                              "inner extents are 4 and 3");
    says("var t: tile<f32>[2, 2, 2]; t = transpose(t)",
         "2:32: transpose wants a matrix, but tile<f32>[2, 2, 2] has a leading axis whose extent "
         "is not 1");
    says("x[0] = pow(2.0)", "2:8: pow(x, y) takes 2 arguments, not 1");
    says("x[0] = rowsum(count)", "2:15: argument 1 of rowsum(t) must be a tile, not i32");
    says("x[0] = gather(x, 0.5)",
         "2:18: argument 2 of gather(table, indices) must be an integer, not a float literal");
    says("x[0] = gather(m, 1)", "2:8: the table of gather must be [n] or [1, n], but its axis 0 "
                                "has 3 elements; 'axis = 0' takes whole rows");
    says("atomic_add(m, 0, 1)", "2:1: the table of atomic_add must be [n] or [1, n], but its axis "
                                "0 has 3 elements; 'axis = 0' takes whole rows");
    says("atomic_add(m[:count], 0, 1)",
         "2:12: argument 1 of atomic_add(t[, indices], v) must be of rank 1, or one "
         "row of a tensor, not a rank-2 tensor of i32");
    says("x[0] = store_release(x, 0, 1)", "2:8: this call is a statement, and gives no value");
    says("x[0] = program_id(3)", "2:8: the axis of program_id must be 0, 1 or 2, not 3");
    says("grid_barrier(m)", "2:1: grid_barrier needs @persistent on the kernel");
    source_says("@persistent kernel k(b: tensor<i32>[1]) { grid_barrier(b) }",
                "1:43: the tensor of grid_barrier needs 2 or more elements, not 1");
}

Test(diagnostics, functions) {
    source_says(
        "fn f(a) = g(a)\nfn g(a) = f(a)\nkernel k() { f(1) }",
        "2:11: fn 'f' calls itself; recursion is an error, since a fn is expanded at each call");
    source_says("fn f(a) = a + b\nkernel k() {\nf(1); f(2) }",
                "1:15: unknown name 'b' (from the call of f on line 3)");
    source_says("fn f(a) = a\nkernel k() { f() }", "2:14: fn 'f' takes 1 argument, not 0");
    source_says("fn f() { let own = 1 }\nkernel k() { f(); let a = own }",
                "2:27: unknown name 'own'");
    source_says("fn f(a) { a = 1 }\nkernel k() { f(2) }",
                "1:11: 'a' is a parameter that was given a value and cannot be assigned (from the "
                "call of f on line 2)");
    source_says("fn f() { break }\nkernel k() { while true { f() } }",
                "1:10: 'break' must be inside a loop of its own fn (from the call of f on line 2)");
}

Test(diagnostics, signatures) {
    source_says("kernel k(t: tile<f32>[4]) { }",
                "1:13: a parameter is a tensor or a scalar, not a tile");
    source_says("kernel k(x: tensor<f32>[n], n: i32) { }",
                "1:25: 'n' names both a parameter and a dimension");
    source_says("kernel k(x: tensor<f32>[2.5]) { }",
                "1:25: an attribute or a tensor's type takes whole numbers below 2^63");
    source_says("@autotune(T in [1]) kernel k(T: i32) { }",
                "1:30: 'T' names both a parameter and an @autotune constant");
}

Test(diagnostics, places_survive_any_line_end) {
    static const char *const ends[] = {"\n", "\r\n", "\r"};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const char *source = arena_format(
            test_arena(), "\xef\xbb\xbfkernel k() { // gr\xc3\xb6\xc3\x9f%s%s\tlet a = b%s}",
            ends[i], ends[i], ends[i]);
        CLEANUP(diag_done) Diag diag = {0};
        CLEANUP(text_done) Text shown = {0};
        const Kernel *kernel;
        cr_assert_eq(check_bytes(test_arena(), source, strlen(source), &diag, &kernel), -EINVAL);
        diag_render(&diag, "k.tile", source, &shown);
        expect_text(text_string(&shown),
                    "k.tile:3:10: unknown name 'b'\n  \tlet a = b\n  \t        ^\n", source);
    }
}
