/* Reading sources in C, CUDA C and HIP, with no compiler. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/json.h"
#include "compiler/front/front.h"

static Arena arena;
static Diag diag;

static void tear_down(void) {
    arena_done(&arena);
    diag_done(&diag);
}

TestSuite(foreign, .fini = tear_down);

#define HEADING "//@kernel k(x: tensor<f32>[N], y: tensor<f32>[N], N: i32)\n"
#define FUNCTION "void k(const float *x, float *y, int N) { y[0] = x[0]; }\n"
#define LAUNCH "//@launch(64) @grid(1)\n"

/* `members` are written with ' for ". NULL if the source is refused. */
static const Kernel *read_kernel(const char *language, const char *text, const char *members) {
    char *document =
        arena_format(&arena, "{'language': '%s'%s%s}", language, *members ? ", " : "", members);
    for (char *at = document; (at = strchr(at, '\''));)
        *at = '"';
    json_auto_t *json = json_loads(document, 0, NULL);
    cr_assert_not_null(json, "%s", document);
    Program *program = NULL;
    const Kernel *kernel = NULL;
    diag_done(&diag);
    if (program_read(&arena, text, strlen(text), json, &diag, &program) == 0)
        program_check(&arena, program, NULL, &diag, &kernel);
    return kernel;
}

static const Kernel *accept_kernel(const char *language, const char *text, const char *members) {
    const Kernel *kernel = read_kernel(language, text, members);
    cr_assert_not_null(kernel, "%s: %s", text, diag_message(&diag));
    return kernel;
}

static void expect_refusal(const char *language, const char *text, const char *members,
                           const char *cause) {
    cr_expect_null(read_kernel(language, text, members), "%s %s", text, members);
    cr_expect(strstr(diag_message(&diag), cause), "\"%s\" is not in: %s", cause,
              diag_message(&diag));
}

Test(foreign, an_id_covers_what_the_compiler_sees) {
    static const char text[] = "#define F(a) 1\n" HEADING FUNCTION;
    const char *id = accept_kernel("c", text, "'files': {'h': 'int a;'}")->id.hex;
    const char *saved = "\xef\xbb\xbf#define  F(a)  1 /* one */\r\n"
                        "//@kernel k(x: tensor<f32>[N],\r\n//@  y: tensor<f32>[N], N: i32)\r\n"
                        "// A comment.\r\n" FUNCTION;
    cr_expect_str_eq(accept_kernel("C", saved, "'files': {'./h': 'int  a; // a'}")->id.hex, id);

    const char *others[][2] = {
        {text, ""},
        {text, "'files': {'h': 'int b;'}"},
        {text, "'files': {'g': 'int a;'}"},
        {text, "'files': {'h': 'int a;'}, 'options': ['-O2']"},
        {"#define F (a) 1\n" HEADING FUNCTION, "'files': {'h': 'int a;'}"},
        {"#define F(a) 1\n//@autotune(T in [1, 2])\n" HEADING FUNCTION, "'files': {'h': 'int a;'}"},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_expect_str_neq(accept_kernel("c", others[i][0], others[i][1])->id.hex, id, "case %zu",
                          i);
    cr_expect_str_neq(accept_kernel("cuda", LAUNCH HEADING FUNCTION, "")->id.hex,
                      accept_kernel("hip", LAUNCH HEADING FUNCTION, "")->id.hex);
}

Test(foreign, only_line_comments_hold_attributes) {
    accept_kernel("c", "/* //@no */ char *s = \"//@no\";\n//@{\n// @no\n" HEADING FUNCTION "//@}\n",
                  "");
    expect_refusal("c", "/*\n" HEADING "*/" FUNCTION, "", "no comment that declares a kernel");
    expect_refusal("c", "int a;\n\n  //@autotun(T in [1])\n" HEADING FUNCTION, "", "autotun");
    cr_expect(diag.notes.items->pos.line == 3 && diag.notes.items->pos.column == 5);
}

Test(foreign, the_function_says_what_is_written) {
    const Param *params = accept_kernel("c", HEADING FUNCTION, "")->params.items;
    cr_expect(params[0].read && !params[0].written && !params[1].read && params[1].written);
    params =
        accept_kernel("c", HEADING "void k(float *const x, float *y, int N) { y[0] += *x; }", "")
            ->params.items;
    cr_expect(params[0].written && params[1].read && params[1].written);
    params = accept_kernel("c", HEADING "DEFINE_KERNEL(k)", "")->params.items;
    cr_expect(params[0].read && params[0].written, "what a macro hides may do anything");
}

Test(foreign, a_heading_must_suit_its_function_and_its_language) {
    expect_refusal("c", HEADING "void k(float *x, int N) {}", "", "has 3 parameters");
    expect_refusal("c", HEADING "void k(double *x, float *y, int N) {}", "", "are double");
    expect_refusal("c", HEADING "void k(float *x, float *y, int *N) {}", "", "takes a pointer");
    expect_refusal("c", HEADING "void k(float *x, float *y, float N) {}", "", "takes float");
    expect_refusal("cuda", HEADING FUNCTION, "", "needs @grid");
    expect_refusal("cuda", "//@launch(x = 64, y = 32) @grid(1)\n" HEADING FUNCTION, "",
                   "1024 threads");
    expect_refusal("hip", LAUNCH "//@constant(c = N)\n" HEADING FUNCTION, "", "from a tensor");
    expect_refusal("hip", LAUNCH "//@symbol(\"k; int a\")\n" HEADING FUNCTION, "",
                   "function's name");
    expect_refusal("c", "//@autotune(T in [1, 2])\n" HEADING FUNCTION, "'options': ['-D', 'T=1']",
                   "pin it");
}

Test(foreign, nothing_reaches_outside_the_job) {
    static const char *const flags[] = {
        "-fplugin=p.so", "-B.",         "@file",    "-Wl,-z",  "-Wp,-include,h", "-Wa,--MD,f",
        "-include",      "-o",          "-specs=s", "-Xclang", "-ccbin=sh",      "--options-file=f",
        "-std=c11 -B.",  "-march=../x", "",         "f.c"};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        for (Language language = LANGUAGE_C; language <= LANGUAGE_HIP; language++)
            expect_refusal(language_info[language].name, HEADING FUNCTION,
                           arena_format(&arena, "'options': ['%s']", flags[i]), "is not allowed");
    expect_refusal("c", HEADING FUNCTION, "'options': ['-DA=1\\n#include <a>']", "on one line");

    static const char *const paths[] = {"/inc/h", "../h", "a/../../h"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        expect_refusal("c", HEADING FUNCTION,
                       arena_format(&arena, "'options': ['-I', '%s']", paths[i]),
                       "outside the job");
        expect_refusal("c", HEADING FUNCTION, arena_format(&arena, "'files': {'%s': ''}", paths[i]),
                       "outside the job");
        expect_refusal("c", HEADING FUNCTION,
                       arena_format(&arena, "'files': {'g': '\\n# include <%s>'}", paths[i]),
                       "outside the job");
        cr_expect(streq(diag.notes.items->file, "g") && diag.notes.items->pos.line == 2);
    }
    accept_kernel("c", HEADING FUNCTION, "'files': {'a/g': '#include <../h>', 'h': ''}");
    expect_refusal("c", HEADING FUNCTION, "'files': {'a': '', 'a/b': ''}",
                   "both a file and a folder");
}
