/* Sources at the limits and past them, on a thread with the small stack that a server gives. */
#include <errno.h>
#include <pthread.h>

#include "tests/unit/front/harness.h"

#define OPEN "kernel k(y: tensor<i32>[N], n: i32) {\n"

enum { STACK_BYTES = 1 << 20 };

static void *check_and_lower(void *source) {
    const char *faults = faults_of(source);
    if (!*faults)
        lowered(source, "N=4");
    return (void *)faults;
}

static const char *faults_on_a_small_stack(const char *source) {
    pthread_attr_t attributes;
    pthread_t thread;
    void *faults;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    cr_assert_eq(pthread_create(&thread, &attributes, check_and_lower, (void *)source), 0);
    pthread_join(thread, &faults);
    pthread_attr_destroy(&attributes);
    return faults;
}

static void accepts(const char *source) {
    expect_text(faults_on_a_small_stack(source), "", source);
}

static void refuses(const char *source, const char *why) {
    expect_contains(faults_on_a_small_stack(source), why);
}

typedef struct Nest {
    const char *start, *open, *middle, *close;
} Nest;

static const char *nested(const Nest *nest, int depth) {
    const char *opened =
        repeated(repeated(OPEN, nest->start, 1, ""), nest->open, depth, nest->middle);
    return repeated(opened, nest->close, depth, "\n}");
}

Test(limits, nesting) {
    static const Nest nests[] = {
        {"y[0] = ", "(", "n", ")"},
        {"y[0] = ", "-", "n", ""},
        {"y[0] = ", "1 + n * (", "n", ")"},
        {"y[0] = ", "abs(n + ", "n", ")"},
        {"y[0] = ", "y[1 + ", "n", "]"},
        {"y[0 :+ 2] = ", "gather(y, ", "iota(0)", ")"},
        {"y[0] = ", "n > 0 && (", "atomic_add(y, 0, 1) > 0", ")"},
        {"y[0 :+ 2] = y", "[n :+ 2]", "", ""},
        {"var v = 0\n", "if n > v { v += 1\n", "y[0] = v", "}"},
        {"var v = 0\n", "for i in range(0, n) { while v < n {\n", "v += 1; y[0] = v", "}}"},
        {"", "if false { return; ", "", "}"},
        {"", "if n == 1 { y[0] = 1 } else ", "{ }", ""},
    };
    for (size_t i = 0; i < COUNT_OF(nests); i++) {
        int levels_each = nests[i].close[0] && nests[i].close[1] ? 2 : 1;
        accepts(nested(&nests[i], 250 / levels_each));
        refuses(nested(&nests[i], 257), "nesting goes past 256 levels");
        refuses(nested(&nests[i], 20000), "nesting goes past 256 levels");
    }
    const Nest every_precedence = {"y[0] = ", "n||n&&n==n<n|n^n&n<<n+n*(", "n", ")"};
    accepts(nested(&every_precedence, 70));
    refuses(nested(&every_precedence, 255), "nesting goes past 256 levels");
}

/* f0 gives `first`, and each further fn calls the one before, once or twice. */
static const char *chain_of_fns(const char *first, bool doubles, int count) {
    CLEANUP(text_done) Text text = {0};
    text_printf(&text, "fn f0(v) = %s\n", first);
    for (int i = 1; i <= count; i++) {
        text_printf(&text, "fn f%d(v) = f%d(v)", i, i - 1);
        text_printf(&text, doubles ? " + f%d(v + 1)\n" : "\n", i - 1);
    }
    text_printf(&text, OPEN "y[0] = f%d(n) }", count);
    return arena_strdup(test_arena(), text_string(&text));
}

Test(limits, expansion) {
    accepts(chain_of_fns("v", false, 250));
    refuses(chain_of_fns("v", false, 20000), "nesting goes past 256 levels");
    accepts(chain_of_fns("v * v", true, 14));
    refuses(chain_of_fns("v * v", true, 15), "more than 100,000 operations");
    refuses(chain_of_fns("v", true, 100), "more than 100,000 operations");
}

Test(limits, long_chains_are_not_nesting) {
    accepts(repeated(OPEN "y[0] = n", " + n", 20000, "}"));
    accepts(repeated(OPEN "y[0 :+ 4] = iota(0)", " ^ n", 20000, "}"));
    accepts(repeated(OPEN "y[ctx.block.x", " + n", 20000, "] = 1 }"));
    accepts(repeated(OPEN "var v = N\n", "v = v * 3 % 5\n", 10000, "y[0 :+ v + 1] = 1 }"));
    refuses(repeated(OPEN "y[0] = n", "+n", 100000, "}"), "more than 100,000 operations");
    refuses(repeated("@require(N", "+N", 100000, ")" OPEN "}"), "more than 1024 numbers");
}

Test(limits, work_that_multiplies_is_bounded) {
    const char *variables = repeated(OPEN, "var v = n\n", 2000, "");
    accepts(repeated(variables, "if n > 0 { v += 1 }\n", 100, "y[0] = v }"));
    refuses(repeated(variables, "while n > 0 { }\n", 2000, "}"), "more than 100,000 operations");
    refuses(repeated(repeated("fn use(i) {", "y[0 :+ 4] = i\n", 1000, "}\n" OPEN "use(iota(0)"),
                     " ^ n", 1000, ") }"),
            "more than 100,000 operations");
}

/* Each branch hides the next dimension until the one before is specialised. */
Test(limits, repeated_runs_are_bounded) {
    CLEANUP(text_done) Text source = {0};
    text_puts(&source, "kernel k(y: tensor<i32>[N]");
    for (int i = 0; i < 100; i++)
        text_printf(&source, ", t%d: tensor<i8>[D%d]", i, i);
    text_puts(&source, ") {\nvar n = 1\n");
    for (int i = 0; i < 100; i++)
        text_printf(&source, "if n > 0 { n = D%d }\n", i);
    refuses(repeated(source.data, "y[0] = 1\n", 20000, "y[0 :+ n] = 1 }"),
            "more than 100,000 operations");
}

Test(limits, headings) {
    CLEANUP(text_done) Text params = {0};
    CLEANUP(text_done) Text constants = {0};
    for (int i = 0; i < 129; i++) {
        text_printf(&params, "t%d: tensor<i8>[D%d], ", i, i);
        text_printf(&constants, "C%d in [1, 4], ", i);
    }
    refuses(repeated("kernel k(", params.data, 1, ") { }"), "at most 256 parameters");
    refuses(repeated("@autotune(", constants.data, 1, ")" OPEN "}"), "at most 64 @autotune");
    refuses(repeated("@autotune(T in [", "1,", 4097, "])" OPEN "}"), "1 to 4096 values");
}

Test(limits, size_of_the_source) {
    const char *source = repeated("kernel k() { }", " ", SOURCE_MAX_BYTES, "");
    CLEANUP(diag_done) Diag diag = {0};
    const Kernel *kernel;
    cr_expect_eq(check_bytes(test_arena(), source, SOURCE_MAX_BYTES, &diag, &kernel), 0);
    cr_expect_eq(check_bytes(test_arena(), source, SOURCE_MAX_BYTES + 1, &diag, &kernel), -E2BIG);
}

Test(limits, a_flood_of_faults_gives_the_first_few) {
    static const char *const lines[] = {"y[0] = ?\n", "y[0] = missing\n"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        int n_lines = 0;
        for (const char *at = faults_of(repeated(OPEN, lines[i], 20000, "}")); *at; at++)
            n_lines += *at == '\n';
        cr_expect_eq(n_lines, 20);
    }
}

Test(limits, what_no_survey_sees_is_bounded_too) {
    refuses("fn self(f) = f(f)\n" OPEN "y[0] = self(self) }", "cannot use itself");
    refuses("fn both(f) { if n > 0 { f(f) } else { f(f) } }\n" OPEN "both(both) }",
            "cannot use itself");
    refuses("fn deep(a, b) = reduce(y[:2], 0, 0, deep)\n" OPEN "y[0] = deep(0, 0) }",
            "cannot use itself");
    refuses("const A = B + B\nconst B: i32 = A\n" OPEN "y[0] = A }", "cannot use itself");
    refuses("const A: tile<i8>[A[0]] = [1]\n" OPEN "y[0] = A[0] }", "cannot use itself");
    refuses("const A = A\n@launch(A) " OPEN "}", "more than 1024");
    const char *chain = "const C0 = 1\n";
    for (int i = 1; i <= 40; i++)
        chain = arena_format(test_arena(), "%sconst C%d = C%d + C%d\n", chain, i, i - 1, i - 1);
    refuses(repeated(chain, OPEN, 1, "y[0] = C40 }"), "100,000 operations");
    refuses(repeated(OPEN, "print(\"\")\n", 1025, "}"), "at most 1024 calls of print");
}

Test(limits, values_from_blocks_nest) {
    Nest nest = {"y[0] = ", "if n > 0 { ", "1", " } else { 0 }"};
    accepts(nested(&nest, 100));
    refuses(nested(&nest, 5000), "nesting goes past 256");
}
