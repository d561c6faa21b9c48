/* What the code shows of intrinsics, calls, tables, line info, rows and promises, on every family.
 */
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "tests/unit/gpu/kernels.h"

static const char *assembly(const char *source, const char *target) {
    return compile_for(source, target_named(target), EMIT_ASM).code;
}

static void expect_word(const char *code, const char *word, bool wanted) {
    cr_expect_eq(strstr(code, word) != NULL, wanted, "%s is %s:\n%.6000s", word,
                 wanted ? "missing" : "there", code);
}

static const char *with_intrinsic(const char *names) {
    return arena_format(&arena,
                        "@intrinsic(%s)\nfn f(v) = exp2(v)\n"
                        "@grid(1) kernel k(x: tensor<f32>[64]) { x[:] = f(x[:]) }",
                        names);
}

Test(extras, an_intrinsic_replaces_the_expansion_where_it_is_named) {
    const char *source = with_intrinsic(
        "cuda = \"llvm.nvvm.lg2.approx.f\", hip = \"llvm.amdgcn.log\", cpu = \"llvm.sqrt\"");
    expect_word(assembly(source, "sm_80"), "lg2.approx.f32", true);
    expect_word(assembly(source, "sm_80"), "fma", false);
    expect_word(assembly(source, "gfx942"), "v_log_f32", true);
    expect_word(assembly(source, "x86-64-v3"), "vsqrtps", true);
}

Test(extras, a_wrong_intrinsic_is_refused_at_its_place) {
    static const char *const refusals[][2] = {
        {"cuda = \"llvm.nvvm.no.such.thing\"", "is not an intrinsic"},
        {"hip = \"llvm.\"", "is not an intrinsic"},
        {"cpu = \"llvm.nvvm.lg2.approx.f\"", "is for cuda, not for cpu"},
        {"cuda = \"llvm.nvvm.mul.rn.f\"", "float (float, float)"},
        {"cpu = \"llvm.sqrt.f64\"", "takes (f32) and gives f32"},
        {"cpu = \"llvm.ctpop\"", "does not fit"},
        {"cpu = \"llvm.pow\"", "it takes more arguments"},
        {"hip = \"llvm.amdgcn.readfirstlane\"", "is not pure"},
        {"cuda = \"llvm.nvvm.tanh.approx.nope\"", "is not an intrinsic"},
        {"cuda = \"llvm.acos\"", "cannot be compiled for sm_80"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        Artifact artifact;
        diag_done(&diag);
        cr_assert_eq(
            try_for(with_intrinsic(refusals[i][0]), target_named("sm_80"), EMIT_ASM, &artifact),
            -EINVAL, "%s", refusals[i][0]);
        cr_expect_not_null(strstr(diag_message(&diag), refusals[i][1]), "%s", diag_message(&diag));
        cr_expect(diag.notes.count == 1 && diag.notes.items[0].pos.line == 1);
    }
}

static const char PLACED[] =
    "const T: tile<f32>[3] = [1.0, 2.0, 4.0]\n"
    "@inline(never) fn cube(v) = v * v * v\n"
    "@grid(1) @shared(t) kernel k(x: tensor<f32>[64], i: tensor<i32>[64]) {\n"
    "  var t = gather(T, i[:]) + cube(x[0])\n"
    "  x[:] = t * cube(x[1])\n"
    "}";

Test(extras, things_live_where_the_source_puts_them) {
    const char *ptx = assembly(PLACED, "sm_80"), *function = strstr(ptx, "[func_retval0]");
    cr_assert(function && !strstr(function + 1, "[func_retval0]"),
              "two calls share one function:\n%s", ptx);
    expect_word(ptx, "ld.const", true);
    expect_word(ptx, "ld.shared", true);
    expect_word(ptx, "\t.loc\t", false);
    expect_word(assembly(PLACED, "gfx942"), "s_swappc", true);
    expect_word(assembly(PLACED, "x86-64-v3"), "cube$", true);
    expect_word(assembly(PLACED, "x86-64-v3"), "gather", false);
}

Test(extras, line_info_is_there_on_every_family) {
    static const char *const targets[] = {"sm_80", "gfx942", "x86-64-v3"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        CompileOptions options = {
            .target = target_named(targets[i]), .emit = EMIT_ASM, .line_info = true};
        Artifact artifact;
        cr_assert_eq(compile_kernel(source_lower(PLACED), &options, &diag, &artifact), 0, "%s",
                     diag.message);
        expect_word(artifact.code, "k.tile", true);
        expect_word(artifact.code, ".loc\t1 4 ", true);
        expect_word(artifact.code, ".loc\t1 5 ", true);
        expect_word(artifact.code, ", debug", false);
        options.emit = EMIT_BIN;
        cr_assert_eq(compile_kernel(source_lower(PLACED), &options, &diag, &artifact), 0, "%s",
                     diag.message);
    }
}

Test(extras, rows_move_as_vectors) {
    static const char source[] = "@grid(1) kernel k(T: tensor<f16>[R, 128], i: tensor<i32>[16], Y: "
                                 "tensor<f16>[M, 128], n: i32) {\n"
                                 "  var live: tile<bool>[16, 1] = iota(0) < n\n"
                                 "  store(Y[0 :+ 16, :], gather(T, i[:], axis = 0), mask = live)\n"
                                 "}";
    const char *ptx = assembly(source, "sm_80"), *amd = assembly(source, "gfx942");
    expect_word(ptx, "ld.global.nc.v4", true);
    expect_word(ptx, "st.global.v4", true);
    expect_word(ptx, "global.b16", false);
    expect_word(amd, "global_load_dwordx4", true);
    expect_word(amd, "global_store_dwordx4", true);
    expect_word(amd, "global_store_short", false);
    expect_word(compile_for(source, target_named("x86-64-v3"), EMIT_LLVM).code, "masked.gather",
                false);
}

Test(extras, promises_remove_checks) {
    static const char *const forms[][2] = {
        {"", "at"},
        {"", "assume(at, multiple_of = 4, at_least = 0, at_most = N - 1024)"},
        {"@unchecked", "at * 4"}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *source = arena_format(
            &arena,
            "%s @grid(1) kernel k(x: tensor<f32>[N], at: i64) { let i = %s; x[i :+ 1024] += 1.0 }",
            forms[i][0], forms[i][1]);
        expect_word(assembly(source, "sm_80"), "setp", i == 0);
    }
}
