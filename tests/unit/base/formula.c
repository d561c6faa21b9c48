#include "base/formula.h"

#include <criterion/criterion.h>
#include <errno.h>

#include "base/plan.h"

static Arena arena;
static Diag diag;

static void clean_up(void) {
    arena_done(&arena);
    diag_done(&diag);
}

TestSuite(formula, .fini = clean_up);

static const Formula *parse(const char *text) {
    json_auto_t *json = json_loads(text, JSON_DECODE_ANY, NULL);
    return formula_from_json(&arena, json);
}

static Bindings shape_of(int64_t m) {
    Bindings shape = {0};
    bindings_set(&shape, &arena, "M", m);
    return shape;
}

static int evaluate(const char *text, int64_t m, int64_t *ret_value) {
    Bindings shape = shape_of(m);
    return formula_evaluate(parse(text), &shape, ret_value);
}

Test(formula, ceil_div_rounds_up_on_both_sides_of_zero) {
    static const int64_t cases[][2] = {{0, 0}, {1, 1}, {64, 1}, {65, 2}, {-1, 0}, {-65, -1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t value;
        cr_assert_eq(evaluate("[\"ceil_div\", \"M\", 64]", cases[i][0], &value), 0);
        cr_assert_eq(value, cases[i][1]);
    }
}

Test(formula, faults_are_errors_unless_a_guard_skips_them) {
    int64_t value;
    cr_assert_eq(evaluate("[\"*\", \"M\", \"M\"]", INT64_C(1) << 32, &value), -ERANGE);
    cr_assert_eq(evaluate("[\"%\", 8, \"M\"]", 0, &value), -ERANGE);
    cr_assert_eq(evaluate("[\"/\", \"M\", -1]", INT64_MIN, &value), -ERANGE);
    cr_assert_eq(evaluate("\"N\"", 0, &value), -ENOENT);
    cr_assert_eq(evaluate("[\"&&\", \"M\", [\"%\", 8, \"M\"]]", 0, &value), 0);
    cr_assert_eq(value, 0);
}

Test(formula, prints_only_the_brackets_that_it_needs) {
    CLEANUP(text_done) Text text = {0};
    formula_print(
        parse("[\"-\", [\"*\", [\"+\", \"A\", 1], \"B\"], [\"-\", [\"min\", \"A\", 2], 3]]"),
        &text);
    cr_assert_str_eq(text.data, "(A + 1) * B - (min(A, 2) - 3)");
}

Test(formula, malformed_json_is_no_formula) {
    cr_assert_null(parse("[\"**\", 1, 2]"));
    cr_assert_null(parse("[\"+\", 1]"));
    cr_assert_null(parse("[\"+\", 1, 2.5]"));
}

static LaunchPlan sample_plan(void) {
    LaunchPlan plan = {.symbol = "k_1",
                       .target = "x86-64-v3",
                       .grid = {parse("[\"/\", \"M\", 32]"), parse("1"), parse("1")},
                       .scratch_bytes = parse("[\"*\", \"$units\", 100]"),
                       .threads = 1};
    vec_push(&arena, &plan.features, "avx2");
    vec_push(&arena, &plan.params, {"x", PARAM_TENSOR, ELEM_F16, 1, {parse("\"M\"")}, true, true});
    vec_push(&arena, &plan.params, {"M", PARAM_DIM, ELEM_I64});
    vec_push(&arena, &plan.assumptions,
             {parse("[\"==\", [\"%\", \"M\", 32], 0]"), "@aligned(M = 32)"});
    return plan;
}

Test(formula, a_plan_survives_json_and_resolves_for_a_shape) {
    LaunchPlan plan = sample_plan(), copy;
    json_auto_t *json = plan_to_json(&plan);
    cr_assert_eq(plan_from_json(&arena, json, &diag, &copy), 0);
    json_auto_t *again = plan_to_json(&copy);
    cr_assert(json_equal(json, again));

    Launch launch;
    Bindings shape = shape_of(96);
    cr_assert_eq(plan_resolve(&copy, &shape, 4, &diag, &launch), 0);
    cr_assert(launch.grid[0] == 3 && launch.scratch_bytes == 400);

    json_object_del(json, "grid");
    cr_assert_eq(plan_from_json(&arena, json, &diag, &copy), -EBADMSG);
}

Test(formula, a_plan_names_what_a_shape_breaks) {
    LaunchPlan plan = sample_plan();
    Launch launch;
    Bindings shape = shape_of(100);
    cr_assert_eq(plan_resolve(&plan, &shape, 4, &diag, &launch), -EINVAL);
    cr_assert_str_eq(diag.message, "@aligned(M = 32) does not hold for M=100");

    plan.cooperative = true;
    shape = shape_of(160);
    cr_assert_eq(plan_resolve(&plan, &shape, 4, &diag, &launch), -EINVAL);
    cr_assert_str_eq(diag.message,
                     "@persistent needs all 5 blocks resident at once, but the device holds 4");

    int64_t extents[MAX_RANK], bytes;
    shape = shape_of(INT64_C(1) << 62);
    cr_assert_eq(param_measure(plan.params.items, &shape, &diag, extents, &bytes), -ENOMEM);
}
