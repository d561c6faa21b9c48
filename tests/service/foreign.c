/* Sources in C, through tunectl and a real compiler, and a node that has no compiler. */
#include <sys/stat.h>

#include "tests/service/gpu_fixture.h"
#include "tests/service/tunectl_support.h"
#include "tests/unit/client/shared_object.h"

TestSuite(c_sources, .init = prepare, .fini = tear_down);

static const char *here(const char *name) {
    return folder_path(&tunerd.folder, name);
}

static const char *save(const char *name, const char *text) {
    const char *slash = strchr(name, '/');
    if (slash)
        mkdir(here(format("%.*s", (int)(slash - name), name)), 0700);
    return folder_write(&tunerd.folder, name, text);
}

Test(c_sources, each_variant_gets_its_own_verdict) {
    daemon_start(&tunerd, NULL, NULL);
    static const char source[] =
        "//@autotune(V in [0, 1, 2, 3, 4, 5, 6])\n"
        "//@kernel add(x: tensor<i32>[N], y: tensor<i32>[N], N: i32)\n"
        "void add(const int *x, int *y, int N) {\n"
        "    static volatile int own = V;\n"
        "    _Static_assert(V != 1, \"not one\");\n"
        "    for (int i = 0; i < N; i++) y[i] = x[i] + own - V + (V == 2);\n"
        "    if (V == 3) __builtin_trap();\n"
        "    if (V == 4) ++*(int *)x;\n"
        "}\n";
    json_t *job =
               tune(body(source, "'language': 'c', 'shape': {'N': 99}, 'strategy': 'exhaustive'")),
           *trial;
#ifdef __SANITIZE_ADDRESS__
#define BAD_ACCESS "SIG" /* ASan catches it, and ends the worker its own way */
#else
#define BAD_ACCESS "SIGSEGV"
#endif
    static const char *const verdicts[][2] = {{"ok", ""},
                                              {"compile_error", "line 5"},
                                              {"wrong", "y[0]"},
                                              {"crashed", "SIGILL"},
                                              {"crashed", BAD_ACCESS},
                                              {"ok", ""},
                                              {"ok", ""}};
    const json_t *trials = trials_of(job);
    cr_assert_eq(json_array_size(trials), COUNT_OF(verdicts));
    size_t i;
    json_array_foreach (trials, i, trial) {
        const char *const *verdict = verdicts[json_integer_value(json_at(trial, "config.V"))];
        cr_expect_str_eq(string_at(trial, "status"), verdict[0]);
        EXPECT_CONTAINS(string_at(trial, "reason"), verdict[1]);
    }
}

Test(c_sources, votes_that_the_binaries_leave_open) {
    daemon_start(&tunerd, NULL, NULL);
    static const char heading[] = "//@autotune(V in [3, 2, 4])\n"
                                  "//@kernel k(y: tensor<i32>[13])\nvoid k(int *y) {\n",
                      rest[] = "'language': 'c', 'shape': {}, 'inputs': {'y': {'fill': 7}}";
    json_t *job = tune(body(format("%s*y = V == 3; }", heading), "%s", rest));
    EXPECT_JSON(job, "counts.ok", "2");
    cr_expect_neq(json_integer_value(json_at(job, "result.config.V")), 3);
    EXPECT_JSON(job, "result.verified", "false");

    job = tune(body(format("%svolatile int own = V;\n#pragma GCC unroll V // a macro\n"
                           "for (int i = 1; i < 9 + (V == 3); i++) y[i] *= 2; }",
                           heading),
                    "%s", rest));
    EXPECT_CONTAINS(string_at(job, "result.verification.warnings.0"), "V=3 was outvoted");
}

/* `once.h` is reached under two names, and `shared.h` lies above the source. */
static const char *save_project(void) {
    save("lib/shared.h", "#include <once.h>\nstatic int twice(int a) {\n\treturn a * TWO;\n}\n");
    save("include/once.h", "#pragma once\nstatic const int one = 1;\n");
    save("src/unused.h", "\xff not sent");
    return save("src/k.c", "#include <stdlib.h>\n#include \"../lib/shared.h\"\n"
                           "#include \"../include/once.h\"\n/*\n#include \"unused.h\"\n*/\n"
                           "//@autotune(quot in [1, 2])\n"
                           "//@kernel grow(y: tensor<i32>[N], N: i64)\n"
                           "void grow(int *y, long N) { while (N--) y[N] = twice(y[N]) + one; }\n");
}

Test(c_sources, tunectl_sends_the_headers_and_names_them_in_errors) {
    start_with_gpus("sm_80", NULL);
    const char *file = save_project(), *include = format("-I%s", here("include"));
    require_text(tunectl(&tunerd, 1, "check", file).err,
                 "/lib/shared.h:1:10: once.h: No such file");
    const char *undeclared = "/lib/shared.h:3:13: 'TWO' undeclared";
    require_text(tunectl(&tunerd, 1, "check", file, include).err, undeclared);
    require_text(
        tunectl(&tunerd, 1, "tune", file, include, "--shape", "N=4", "--pin", "quot=1").err,
        undeclared);

    /* The default device is the GPU, and `quot` is a word in stdlib.h. */
    tunectl(&tunerd, 0, "tune", file, include, "-DTWO=2", "--shape", "N=4", "--device", "all");
    tunectl(&tunerd, 0, "best", file, include, "-D", "TWO=2", "--shape", "N=4");
    tunectl(&tunerd, 3, "best", file, include, "-DTWO=3", "--shape", "N=4");
    tunectl(&tunerd, 0, "export", "grow", "--format", "c", "-o", here("out"));
    int (*grow)(int *, int64_t) = shared_object_load(&tunerd.folder, "out", "grow");
    int y[] = {3, 4, 5};
    cr_expect(grow(y, 2) == 0 && y[0] == 7 && y[1] == 9 && y[2] == 5);

    tunectl(&tunerd, 0, "export", "--format", "lock", "-o", here("lock"));
    require_text(
        tunectl(&tunerd, 0, "compare", file, include, "-DTWO=2", "--lock", here("lock")).out,
        "same code");
    require_text(
        tunectl(&tunerd, 1, "compare", file, include, "-DTWO=3", "--lock", here("lock")).err, "y[");

    save("src/once.h", "");
    save("src/k.c", "#include \"once.h\"\n#include <once.h>\n");
    require_text(tunectl(&tunerd, 1, "check", file, include).err, "both included as once.h");
    require_text(tunectl(&tunerd, 2, "check", save("k.tile", BLEND_KERNEL), "-DA").err,
                 "--language");
}

Test(c_sources, the_compiler_reads_no_file_of_the_node) {
    daemon_start(&tunerd, NULL, NULL);
    const char *source =
        format("#define PATH \"%s\"\n#include PATH\n//@kernel k(y: tensor<i32>[1])\n"
               "void k(int *y) { *y = SECRET; }\n",
               save("private.h", "#define SECRET 7\n"));
    json_t *problem = post(422, "/v1/compile", body(source, "'language': 'c'"));
    EXPECT_CONTAINS(string_at(problem, "detail"), "private.h");
}

Test(c_sources, a_missing_toolkit_is_named) {
    const char *nowhere = here("nowhere");
    start_with_gpus("sm_80,gfx942",
                    STRINGS(format("CC=%s", nowhere), format("CUDA_HOME=%s", nowhere),
                            format("ROCM_PATH=%s", nowhere), "HIPCXX"));
    static const char *const cases[][2] = {
        {"gemm.c", "C compiler"}, {"gemm.cu", "CUDA Toolkit"}, {"gemm.hip", "ROCm"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *file = in_checkout(&tunerd.folder, format("examples/foreign/%s", cases[i][0]));
        require_text(tunectl(&tunerd, 1, "check", file).err, cases[i][1]);
        require_text(tunectl(&tunerd, 1, "tune", file, "--shape", "M=8,N=8,K=8").err, cases[i][1]);
    }
}
