#include "daemon/external/require.h"

#include "tests/support/expect.h"

static bool holds(const char *text) {
    json_auto_t *texts = json_pack("[s]", text), *config = json_of("{'A': 6, 'on': true}");
    json_auto_t *shape = json_of("{'N': 20.0, 'dtype': 'f16'}");
    return require_holds(texts, config, shape);
}

Test(require, follows_the_precedence_of_the_language) {
    const char *const truths[] = {
        "2 + A * 3 == N",
        "N - A - 4 == 10",
        "1 << 2 + 1 == 8",
        "A <= 6 && !(A < 6)",
        "A & 3 == 2",
        "-A + 7 == 1 && ~0 == -1",
        "false || on",
        "ceil_div(N, A) == min(4, max(A, 1))",
        "dtype == 'f16'",
        "dtype != \"f32\" && N % A",
        "A > 9 && 1 / 0 || true",
    };
    for (size_t i = 0; i < COUNT_OF(truths); i++) {
        CLEANUP(freep) char *opposite = xformat("!(%s)", truths[i]);
        cr_expect(holds(truths[i]), "%s", truths[i]);
        cr_expect_not(holds(opposite), "%s", opposite);
    }
    cr_expect_not(holds("N / (A - 6) >= 0"));
}

static void expect_refusal(const char *text, const char *message) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *texts = json_pack("[s]", text), *labels = json_object();
    json_auto_t *variables = json_pack("{s:i, s:i}", "A", SORT_WHOLE, "mode", SORT_LABEL);
    Conditions conditions;
    cr_expect_lt(
        require_parse(&(Vocabulary){&arena, NULL, variables, labels}, texts, &diag, &conditions),
        0);
    EXPECT_CONTAINS(diag_message(&diag), message);
}

Test(require, a_fault_is_named_at_its_place) {
    expect_refusal("", "column 1: expected a number");
    expect_refusal("A > 1 and A < 3", "column 7: expected an operator, such as &&");
    expect_refusal("(A > 1", "column 7: expected ')'");
    expect_refusal("A > 1.5", "column 5: numbers must be whole");
    expect_refusal("mode > 'a'", "takes only == and !=");
    expect_refusal("mode", "neither true nor false");
    expect_refusal("mode == 'a", "the string does not end");
    expect_refusal("pow(A, 2)", "the only functions");
    char deep[100000] = "";
    memset(deep, '(', sizeof deep - 1);
    expect_refusal(deep, "more than 256 terms");
}
