#include "tests/service/fixture.h"

TestSuite(kernels, .init = start, .fini = tear_down);

static const char *keep(const char *source) {
    return string_at(post(200, "/v1/kernels", body(source, " ")), "id");
}

Test(kernels, are_described_kept_and_listed) {
    json_t *kernel =
        post(200, "/v1/kernels", body(scale_source, "'language': 'tile', 'name': null"));
    EXPECT_JSON(kernel, "dims", "['M', 'N']");
    EXPECT_JSON(kernel, "space", "{'T': [32, 64]}");
    EXPECT_JSON(kernel, "space_size", "2");
    EXPECT_JSON(kernel, "params.1.written", "true");
    const char *id = string_at(kernel, "id");
    cr_expect_str_eq(string_at(get("/v1/kernels/%s", id), "source"), scale_source);
    cr_expect_str_eq(keep(format("// the same\r\n%s", scale_source)), id);

    keep(spin_source);
    json_t *page = get("/v1/kernels?limit=1");
    EXPECT_JSON(page, "items.0.name", "'spin'");
    page = get("/v1/kernels?limit=1&after=%s", string_at(page, "next"));
    cr_expect(json_equal(json_at(page, "items.0"), kernel));
    EXPECT_JSON(page, "next", "null");
}

Test(kernels, check_covers_a_whole_file_and_keeps_nothing) {
    const char *both = format("%s%s", scale_source, spin_source);
    EXPECT_JSON(post(200, "/v1/check", body(both, " ")), "items.1.name", "'spin'");
    EXPECT_JSON(post(200, "/v1/check", body(both, "'name': 'spin'")), "items.0.name", "'spin'");
    EXPECT_JSON(get("/v1/kernels"), "items", "[]");
    expect_problem("POST", "/v1/kernels", body(both, " "), 422, "invalid_request", "spin");
    expect_problem("POST", "/v1/check", body(both, "'name': 'other'"), 422, "invalid_request",
                   "other");
}

Test(kernels, check_reports_the_faults_of_every_kernel) {
    const char *source = format("kernel a(y: tensor<f32>[4]) { y[0] = first }\n"
                                "kernel b(y: tensor<f32>[4]) { y[0] = second }\n%s",
                                scale_source);
    json_t *problem =
        expect_problem("POST", "/v1/check", body(source, " "), 422, "compile_error", "first");
    EXPECT_JSON(problem, "diagnostics.1.line", "2");
    EXPECT_JSON(problem, "diagnostics.1.column", "38");
    EXPECT_CONTAINS(string_at(problem, "diagnostics.1.message"), "second");
}

static json_t *with_intrinsic(const char *name, const char *types, const char *members) {
    return body(format("@intrinsic(cuda = \"%s\") fn f(v) = sqrt(v)\n"
                       "@autotune(T in [16, 32]) kernel k<E in [%s]>(y: tensor<E>[N]) {\n"
                       "  y[ctx.block.x * T :+ T] = f(y[ctx.block.x * T :+ T])\n"
                       "}",
                       name, types),
                "%s", members);
}

Test(kernels, intrinsics_are_checked_with_the_compiler) {
    const char *good = "llvm.nvvm.sqrt.rn.f", *bad = "llvm.nothing";
    const char *compile = "'compile': true";
    json_t *problem = expect_problem("POST", "/v1/check", with_intrinsic(bad, "f32, f64", compile),
                                     422, "compile_error", "is not an intrinsic");
    EXPECT_JSON(problem, "diagnostics.0.column", "19");
    expect_problem("POST", "/v1/kernels", with_intrinsic(bad, "f32", " "), 422, "compile_error",
                   "is not an intrinsic");
    expect_problem("POST", "/v1/check", with_intrinsic(good, "f64", compile), 422, "compile_error",
                   "does not fit the call");
    post(200, "/v1/check", with_intrinsic(good, "f64, f32", compile));
    /* Clients find a kernel's id so before a lookup, which must wait for no compiler. */
    post(200, "/v1/check", with_intrinsic(bad, "f32", " "));
}

Test(kernels, check_bounds_the_work_for_a_whole_file) {
    CLEANUP(text_done) Text source = {0};
    text_puts(&source, "fn f0(v) = v\n");
    for (int i = 1; i <= 14; i++)
        text_printf(&source, "fn f%d(v) = f%d(v) + f%d(v)\n", i, i - 1, i - 1);
    for (int i = 0; i < 1000; i++)
        text_printf(&source, "kernel k%d(y: tensor<f32>[4]) { y[0] = f14(1) }\n", i);
    post(413, "/v1/check", body(source.data, " "));
    post(200, "/v1/check", body(source.data, "'name': 'k999'"));
}

Test(kernels, the_deepest_source_fits_a_threads_stack) {
    const int depths[] = {250, 50000};
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        CLEANUP(text_done) Text source = {0};
        text_puts(&source, "kernel deep(y: tensor<f32>[4]) { y[0] = ");
        for (int level = 0; level < 2 * depths[i]; level++)
            text_puts(&source, level < depths[i] ? "(" : level == depths[i] ? "1.0)" : ")");
        text_puts(&source, " }");
        post(depths[i] < 256 ? 200 : 422, "/v1/kernels", body(source.data, " "));
    }
}

Test(kernels, other_languages_are_refused_by_name) {
    expect_problem("POST", "/v1/kernels", body("", "'language': 'opencl'"), 422, "invalid_request",
                   "\"opencl\"");
    expect_problem("POST", "/v1/jobs", kept(json_of("{'language': 'triton', 'source': ''}")), 422,
                   "invalid_request", "\"triton\"");
}

Test(kernels, a_request_can_name_a_stored_one) {
    const char *id = keep(scale_source);
    json_t *request = kept(json_of("{'kernel': '%s', 'shape': {'M': 1, 'N': 64}}", id));
    cr_expect_str_eq(string_at(tune(request), "result.kernel"), id);

    json_object_set_new(request, "name", json_string("other"));
    expect_problem("POST", "/v1/jobs", request, 422, "invalid_request", "\"other\"");
    json_object_set_new(request, "kernel", json_string("absent"));
    expect_problem("POST", "/v1/jobs", request, 422, "invalid_request", "\"absent\"");
    expect_problem("POST", "/v1/jobs", scale_request(1, "'kernel': 'scale'"), 422,
                   "invalid_request", "both");
}
