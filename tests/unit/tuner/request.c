/* request.c: reading requests, and what they mean for stored results. */
#include <errno.h>
#include <string.h>

#include "tests/unit/tuner/rig.h"

static const char source[] =
    "@autotune(T in [8, 32], D in [4, 8]) @aligned(N = T)\n"
    "kernel k(x: tensor<f32>[N, D], at: tensor<u8>[M], y: tensor<f32>[N, D], scale: f32, n: i8, "
    "flip: bool) {\n"
    "  if flip { y[ctx.block.x * T :+ T, :] = x[ctx.block.x * T :+ T, :] * scale + f32(at[n]) } }";

static const DeviceInfo device = {.id = "cpu", .environment = "now", .memory_bytes = 1 << 30};

/* A right request, with these members changed. The caller frees it. */
static int parse(Rig *rig, const char *members, TuneRequest **ret_request) {
    json_t *body = rig_json(rig, "{'shape': {'N': 64, 'M': 3, 'D': 4, 'n': 1, 'flip': true}}");
    json_object_update_recursive(body, rig_json(rig, "{%s}", members));
    return request_parse(body, rig->source.kernel, &device, &rig->diag, ret_request);
}

Test(request, a_wrong_member_is_named) {
    static const char *const cases[][2] = {
        {"'strateggy': 'auto'", "did you mean \"strategy\""},
        {"'shape': []", "shape must be"},
        {"'shape': {'Q': 1}", "Q in the shape"},
        {"'shape': {'M': -1}", "M cannot be negative"},
        {"'shape': {'M': 0}", "M is 0"},
        {"'shape': {'M': 1.5}", "M in the shape must be a whole number"},
        {"'shape': {'M': '3'}", "M in the shape must be a whole number"},
        {"'shape': {'T': 8}", "pin it"},
        {"'shape': {'D': 5}", "4, 8"},
        {"'shape': {'n': 200}", "i8"},
        {"'shape': {'flip': 2}", "bool"},
        {"'shape': {'N': 12}", "@aligned"},
        {"'types': {'E': 'f16'}", "type parameter E"},
        {"'args': {'n': 2}", "both 1 and 2"},
        {"'args': {'scale': 'big'}", "scale in args"},
        {"'args': {'x': 1}", "x in args"},
        {"'pin': {'Q': 1}", "Q in pin"},
        {"'pin': {'T': 9}", "8, 16, 32"},
        {"'pin': {'D': 8}", "both 4 and 8"},
        {"'inputs': {'scale': {'fill': 1}}", "scale in inputs"},
        {"'inputs': {'x': {}}", "one of uniform, fill and blob"},
        {"'inputs': {'x': {'normal': 1}}", "normal"},
        {"'inputs': {'x': {'uniform': [2, 1]}}", "range of x"},
        {"'inputs': {'at': {'uniform': [0, 257]}}", "u8"},
        {"'inputs': {'at': {'fill': -1}}", "u8"},
        {"'inputs': {'x': {'blob': '../x'}}", "SHA-256"},
        {"'expect': {'x': {'fill': 1}}", "written tensor"},
        {"'expect': {'y': {'uniform': [0, 1]}}", "a blob or a fill"},
        {"'verify': {'rtol': -1}", "verify.rtol"},
        {"'verify': {'across_variants': 0}", "verify.across_variants"},
        {"'budget': {'trials': 0}", "budget.trials"},
        {"'budget': {'seconds': 'long'}", "budget.seconds"},
        {"'budget': {'trial_seconds': 0}", "budget.trial_seconds"},
        {"'strategy': 'genetic'", "genetic"},
        {"'cache': 'hot'", "\"warm\" or \"cold\""},
        {"'workload': 7", "workload"},
        {"'seed': 0.5", "seed"},
        {"'priority': 1e30", "priority"},
        {"'force': 'yes'", "force"},
    };
    CLEANUP(rig_done) Rig rig = rig_make(source);
    TuneRequest *request;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_eq(parse(&rig, cases[i][0], &request), -EINVAL, "%s", cases[i][0]);
        cr_expect(strstr(diag_message(&rig.diag), cases[i][1]), "%s: %s", cases[i][0],
                  diag_message(&rig.diag));
    }
    cr_assert_eq(
        request_parse(rig_json(&rig, "{}"), rig.source.kernel, &device, &rig.diag, &request),
        -EINVAL);
    cr_assert(
        strstr(diag_message(&rig.diag), "parameter flip, dimension N, dimension M, extent D"));
}

Test(request, memory_counts_the_working_copies) {
    CLEANUP(rig_done) Rig rig = rig_make(source);
    TuneRequest *request;
    cr_assert_eq(parse(&rig, "'shape': {'N': 16777216}", &request), -ENOMEM);
    cr_assert(strstr(diag_message(&rig.diag), "0.5 GiB, 1.25 GiB"), "%s", diag_message(&rig.diag));
    cr_assert_eq(parse(&rig, "'shape': {'N': 4611686018427387904}", &request), -ENOMEM);
}

Test(request, equal_meanings_have_one_form) {
    CLEANUP(rig_done) Rig rig = rig_make(source);
    CLEANUP(request_freep) TuneRequest *plain = NULL;
    CLEANUP(request_freep) TuneRequest *spelled = NULL;
    cr_assert_eq(parse(&rig, "", &plain), 0);
    const json_t *body =
        rig_json(&rig, "{'args': {'flip': 1, 'n': 1.0, 'scale': 1}, 'pin': {'D': 4}, 'priority': 5,"
                       "'shape': {'M': 3, 'N': 64}, 'cache': 'warm', 'budget': {'seconds': 300}}");
    cr_assert_eq(request_parse(body, rig.source.kernel, &device, &rig.diag, &spelled), 0);
    cr_assert(json_equal(request_canonical(plain), request_canonical(spelled)));

    json_auto_t *key = NULL;
    const json_t *query =
        rig_json(&rig, "{'shape': {'flip': 'True', 'n': '1', 'D': '4', 'M': '3', 'N': 64}}");
    cr_assert_eq(lookup_key(query, rig.source.kernel, NULL, &rig.diag, &key, NULL), 0);
    cr_assert(json_equal(key, request_key(plain)));
}

Test(request, the_canonical_form_reads_back) {
    CLEANUP(rig_done) Rig rig = rig_make(source);
    CLEANUP(request_freep) TuneRequest *first = NULL;
    CLEANUP(request_freep) TuneRequest *second = NULL;
    cr_assert_eq(
        parse(&rig,
              "'strategy': 'exhaustive', 'args': {'scale': '-inf'}, 'pin': {'T': 16}, 'seed': -4,"
              "'inputs': {'x': {'uniform': [0.1, 2]}, 'at': {'uniform': [0, 256]}}, 'force': true,"
              "'expect': {'y': {'fill': 'nan'}}, 'verify': {'rtol': 0.01}, 'workload': 'a'",
              &first),
        0);
    cr_assert_eq(
        request_parse(request_canonical(first), rig.source.kernel, &device, &rig.diag, &second), 0);
    cr_assert(json_equal(request_canonical(first), request_canonical(second)));
    cr_assert(json_is_null(json_at(request_canonical(second), "budget.trials")));
}

/* What a job for that request would store. */
static json_t *result_for(Rig *rig, const char *members) {
    CLEANUP(request_freep) TuneRequest *request = NULL;
    cr_assert_eq(parse(rig, members, &request), 0);
    bool is_expected = json_at(request->conditions, "expect.y");
    json_t *result = rig_json(rig,
                              "{'environment': 'now', 'verified': true, 'verification': {'rtol': "
                              "%g, 'atol': %g, 'evidence': {'y': '%s'}}}",
                              request->verify.rtol > 0 ? request->verify.rtol : 1e-4,
                              request->verify.atol >= 0 ? request->verify.atol : 1e-4,
                              is_expected                       ? "expect"
                              : request->verify.across_variants ? "agreement"
                                                                : "interpreter");
    json_object_set(result, "conditions", request->conditions);
    json_object_set_new(result, "search",
                        json_pack("{s:O, s:O}", "budget", json_at(request->canonical, "budget"),
                                  "strategy", json_at(request->canonical, "strategy")));
    return result;
}

static bool is_answered(Rig *rig, const char *members, const json_t *result) {
    CLEANUP(request_freep) TuneRequest *request = NULL;
    cr_assert_eq(parse(rig, members, &request), 0);
    return request_answered_by(request, result);
}

Test(request, a_result_answers_what_asks_no_more) {
    CLEANUP(rig_done) Rig rig = rig_make(source);
    json_t *result = result_for(&rig, "'budget': {'trials': 10}");
    cr_assert(is_answered(&rig, "'budget': {'trials': 10}, 'seed': 3", result));
    cr_assert(is_answered(&rig, "'budget': {'trials': 2, 'seconds': 5}", result));
    cr_assert_not(is_answered(&rig, "'budget': {'trials': 11}", result));
    cr_assert_not(is_answered(&rig, "'budget': {'trials': 10, 'seconds': 301}", result));

    json_object_set_new(json_object_get(result, "search"), "exhausted", json_true());
    cr_assert(is_answered(&rig, "'budget': {'trials': 500}", result));
    cr_assert_not(is_answered(&rig, "'strategy': 'exhaustive'", result));
    json_object_set_new(json_object_get(result, "search"), "schedules_exhausted", json_true());
    cr_assert(is_answered(&rig, "'strategy': 'exhaustive'", result));
    static const char *const others[] = {"'force': true", "'args': {'scale': 2}",
                                         "'inputs': {'x': {'fill': 0}}",
                                         "'expect': {'y': {'fill': 0}}", "'verify': {'rtol': 1}"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_assert_not(is_answered(&rig, others[i], result), "%s", others[i]);
    json_object_set_new(result, "environment", json_string("before"));
    cr_assert_not(is_answered(&rig, "", result));
}

Test(request, an_exhausted_search_does_not_answer_for_what_it_left_untried) {
    CLEANUP(rig_done) Rig rig = rig_make(source);
    json_t *result = result_for(&rig, "'strategy': 'random'");
    json_t *search = json_object_get(result, "search");
    json_object_set_new(search, "exhausted", json_true());
    cr_assert(is_answered(&rig, "'strategy': 'random', 'budget': {'trials': 500}", result));
    cr_assert_not(is_answered(&rig, "'budget': {'trials': 500}", result));
    cr_assert_not(is_answered(
        &rig, "'strategy': 'exhaustive', 'budget': {'trials': 50, 'seconds': 9}", result));

    cr_assert(is_answered(&rig, "'budget': {'trial_seconds': 31}", result));
    json_object_set_new(search, "timeouts", json_integer(1));
    cr_assert_not(is_answered(&rig, "'budget': {'trial_seconds': 31}", result));
    cr_assert(is_answered(&rig, "'budget': {'trial_seconds': 30}", result));
}

Test(request, no_tensor_loses_evidence_and_a_chosen_atol_counts) {
    CLEANUP(rig_done) Rig rig = rig_make(source);
    json_t *mixed = rig_json(&rig, "{'environment': 'now', 'verification': {'evidence': {'y': "
                                   "'expect', 'z': 'interpreter'}}}");
    json_t *agreed = rig_json(&rig, "{'environment': 'now', 'verification': {'evidence': {'y': "
                                    "'agreement', 'z': 'agreement'}}}");
    cr_assert_not(result_may_replace(mixed, agreed));
    cr_assert_not(result_may_replace(agreed, mixed));

    cr_assert_not(
        result_may_replace(result_for(&rig, ""), result_for(&rig, "'verify': {'atol': 0}")));
    cr_assert(result_may_replace(result_for(&rig, "'verify': {'atol': 0}"), result_for(&rig, "")));
    cr_assert(result_may_replace(result_for(&rig, ""), result_for(&rig, "'verify': {'atol': 1}")));
}

Test(request, a_looser_check_never_replaces_a_stricter) {
    static const char *const rising[] = {"'verify': {'across_variants': false}",
                                         "'verify': {'rtol': 0.1}", "", "'verify': {'rtol': 1e-7}",
                                         "'verify': {'rtol': 1e-7}, 'expect': {'y': {'fill': 0}}"};
    CLEANUP(rig_done) Rig rig = rig_make(source);
    for (size_t i = 0; i < COUNT_OF(rising); i++)
        for (size_t j = 0; j < COUNT_OF(rising); j++)
            cr_expect_eq(
                result_may_replace(result_for(&rig, rising[i]), result_for(&rig, rising[j])),
                i >= j, "%zu, %zu", i, j);

    json_t *unverified = result_for(&rig, ""), *old = result_for(&rig, "");
    json_object_set_new(unverified, "verified", json_false());
    cr_assert_not(result_may_replace(unverified, old));
    json_object_set_new(old, "environment", json_string("before"));
    cr_assert(result_may_replace(unverified, old));
}
