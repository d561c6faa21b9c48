/* explain.c: what is read from a job's trials. */
#include "tuner/search/explain.h"

#include <criterion/criterion.h>

#include "tests/unit/tuner/rig.h"

static void add_trial(json_t *trials, int size, const char *order, bool turned, double ms) {
    json_array_append_new(trials, json_pack("{s:{s:i, s:s, s:i}, s:o, s:s, s:f}", "config", "SIZE",
                                            size, "ORDER", order, "FIXED", 1, "schedule",
                                            turned ? json_pack("{s:i}", "knob", 2) : json_object(),
                                            "status", "ok", "time_ms", ms));
}

Test(explain, an_effect_is_credited_to_its_own_parameter) {
    json_auto_t *trials = json_array();
    /* ORDER changes nothing, but mostly goes with SIZE. */
    for (int i = 0; i < 80; i++) {
        bool is_large = i % 2, turned = i / 2 % 2;
        add_trial(trials, is_large ? 64 : 8, is_large == (i < 64) ? "row" : "column", turned,
                  (is_large ? 1 : 3) * (turned ? 1.5 : 1));
    }
    json_auto_t *explanation = explain_trials(trials);
    const json_t *parameters = json_at(explanation, "parameters");
    const json_t *size = json_array_get(parameters, 0), *knob = json_array_get(parameters, 1);
    cr_assert_eq(json_array_size(parameters), 3);
    cr_assert_str_eq(json_get_string(size, "name", ""), "SIZE");
    cr_assert_eq(json_get_int(size, "best", 0), 64);
    cr_assert_float_eq(json_get_number(size, "slowdown", 0), 3, 0.02);
    cr_assert_str_eq(json_get_string(knob, "kind", ""), "schedule");
    cr_assert(json_is_null(json_at(knob, "best")));
    cr_assert_float_eq(json_get_number(knob, "slowdown", 0), 1.5, 0.03);
    cr_assert_lt(json_get_number(json_array_get(parameters, 2), "share", 1), 0.001);
}

Test(explain, the_curve_has_each_gain_and_failures_are_grouped) {
    json_auto_t *trials = json_array();
    for (int i = 0; i < 2; i++)
        json_array_append_new(trials, json_pack("{s:s, s:o}", "status", "pruned", "reason",
                                                json_sprintf("needs %d bytes", 100 + i)));
    add_trial(trials, 8, "row", false, 4);
    add_trial(trials, 16, "row", false, 5);
    add_trial(trials, 32, "row", false, 2);
    json_auto_t *explanation = explain_trials(trials);
    json_auto_t *curve = json_pack("[{s:i, s:f}, {s:i, s:f}]", "trial", 3, "best_ms", 4.0, "trial",
                                   5, "best_ms", 2.0);
    cr_assert(json_equal(json_at(explanation, "curve"), curve));
    cr_assert_eq(json_array_size(json_at(explanation, "reasons")), 1);
    cr_assert(json_mentions(json_at(explanation, "reasons"), "\"count\":2"));

    json_auto_t *none = json_array(), *empty = explain_trials(none);
    cr_assert_eq(json_array_size(json_at(empty, "parameters")), 0);
}
