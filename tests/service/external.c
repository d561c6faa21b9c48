/* Jobs that the client measures. */
#include <math.h>
#include <unistd.h>

#include "tests/service/external_fixture.h"

TestSuite(external, .init = start_without_devices, .fini = tear_down);

static const char four[] = "'space': {'T': [1, 2, 3, 4]}";
/* 4096 configurations, of which bowl() likes A=5, B=9, C=12 best. */
#define SIXTEEN "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]"
#define CUBE "'space': {'A': " SIXTEEN ", 'B': " SIXTEEN ", 'C': " SIXTEEN "}"

static double bowl(const json_t *config) {
    return 1 + fabs(json_get_number(config, "A", 0) - 5) +
           fabs(json_get_number(config, "B", 0) - 9) + fabs(json_get_number(config, "C", 0) - 12);
}

static json_t *ask(const char *job, int count) {
    return post(200, format("/v1/jobs/%s/ask", job), kept(json_of("{'count': %d}", count)));
}

static json_t *tell(const char *job, const char *results) {
    return post(200, format("/v1/jobs/%s/tell", job), kept(json_of("{'results': [%s]}", results)));
}

static double by_kind(const json_t *config) {
    if (streq(string_at(config, "order"), "row"))
        return NAN;
    return json_get_number(config, "ratio", 0) + json_get_bool(config, "split", false);
}

Test(external, values_of_every_kind_come_back_as_they_went) {
    json_t *request = external_request(
        "'device': 'cpu', 'shape': {'M': 8.0, 'dtype': 'f16', 'causal': true, 'cc': '90'}, "
        "'space': {'order': ['row', 'col', 'row'], 'split': [true, false], 'ratio': [2, 0.5]}");
    json_t *job = measure(request, by_kind);
    EXPECT_JSON(job, "counts", "{'ok': 4, 'crashed': 4}");
    EXPECT_JSON(job, "result.config", "{'order': 'col', 'split': false, 'ratio': 0.5}");
    EXPECT_JSON(job, "result.default_config", "{'order': 'row', 'split': true, 'ratio': 2}");
    EXPECT_JSON(job, "result.search.exhausted", "true");
    EXPECT_JSON(job, "progress",
                "{'phase': 'searching', 'trials': 8, 'planned': 8, 'best_ms': 0.5}");
    cr_expect(json_equal(get("/v1/best?kernel=k&device=cpu&shape=cc=90,causal=True,dtype=f16,M=8"),
                         json_at(job, "result")));
    EXPECT_JSON(post(200, "/v1/jobs", request), "cached", "true");
    EXPECT_JSON(ask(string_at(job, "id"), 1), "", "{'trials': [], 'done': true}");
    EXPECT_JSON(get("/v1/jobs/%s/explanation", string_at(job, "id")), "reasons",
                "[{'status': 'crashed', 'count': 4, 'reason': 'it broke'}]");
}

Test(external, a_list_is_narrowed_by_constraints_and_its_members_may_differ) {
    const char *job = submit(external_request(
        "'shape': {'N': 96, 'dtype': 'f16'}, 'require': ['N % T == 0', "
        "'dtype != \\u0027f16\\u0027 || mode != \\u0022slow\\u0022'], 'configs': [{'T': 64}, "
        "{'T': 32, 'mode': 'slow'}, {'T': 48, 'mode': 'fast'}, {'T': 8, 'mode': null}, {'T': 8}]"));
    EXPECT_JSON(ask(job, 9), "trials",
                "[{'id': 0, 'config': {'T': 48, 'mode': 'fast'}}, {'id': 1, 'config': {'T': 8}}]");
}

Test(external, a_list_may_be_long_and_stays_out_of_the_job) {
    json_t *request = external_request("'configs': []");
    for (int i = 0; i < 40000; i++)
        json_array_append_new(json_at(request, "configs"),
                              json_pack("{s:i, s:i}", "A", i / 200, "B", i % 200));
    json_t *job = post(202, "/v1/jobs", request);
    EXPECT_JSON(job, "request.configs.count", "40000");
    EXPECT_JSON(ask(string_at(job, "id"), 1), "trials.0.config", "{'A': 0, 'B': 0}");
}

Test(external, a_wrong_request_names_its_cause_and_queues_nothing) {
    const char *const cases[][2] = {
        {"'space': {}", "the space is empty"},
        {"'space': {'T': []}", "T has no values"},
        {"'configs': []", "the space is empty"},
        {"'configs': [3]", "configs[0]"},
        {"'space': {'T': [[1]]}", "values of T"},
        {"'shape': {}", "either \"space\" or \"configs\""},
        {"'space': {'T': [1]}, 'configs': [{'T': 1}]", "not both"},
        {"'space': {'T': [1]}, 'shape': {'T': 1}", "both in the space and in the shape"},
        {"'space': {'T': [1]}, 'shape': {'N': [1]}", "N in the shape"},
        {"'space': {'T': [1]}, 'pin': {'T': 1}", "\"pin\""},
        {"'space': {'T': [1]}, 'budget': {'trials': 0}", "budget.trials"},
        {"'space': {'T': [1]}, 'require': ['Q > 1']", "Q is neither"},
        {"'space': {'T': [0.5]}, 'require': ['T > 1']", "T is not always a whole number"},
        {"'configs': [{'T': 1}], 'require': ['T > 1']", "\"T > 1\" does not hold for T=1"},
        {"'space': {'A': " SIXTEEN ", 'B': " SIXTEEN ", 'C': " SIXTEEN ", 'D': " SIXTEEN
         ", 'E': " SIXTEEN ", 'F': " SIXTEEN ", 'G': " SIXTEEN ", 'Y': [1, 2], 'Z': [1, 2]}, "
         "'require': ['Y < Z', 'A > 1', 'Z < Y']",
         "no configuration meets the constraints in require: \"Z < Y\" and \"Y < Z\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_problem("POST", "/v1/jobs", external_request(cases[i][0]), 422, "invalid_request",
                       cases[i][1]);
    EXPECT_JSON(get("/v1/jobs"), "items", "[]");
    EXPECT_JSON(get("/v1/kernels"), "items", "[]");
}

Test(external, a_wrong_tell_names_its_cause_and_keeps_nothing) {
    const char *job = submit(external_request(four)), *path = format("/v1/jobs/%s/tell", job);
    ask(job, 2);
    const char *const cases[][2] = {
        {"{\"id\": 1, \"time_ms\": -1}", "not negative"},
        {"{\"id\": 1, \"time_ms\": NaN}", "finite"},
        {"{\"id\": 1, \"time_ms\": -Infinity}", "finite"},
        {"{\"id\": 1, \"time_ms\": 1e999}", "finite"},
        {"{\"id\": 1, \"samples_ms\": [1, \"inf\"]}", "finite"},
        {"{\"id\": 1, \"samples_ms\": []}", "samples_ms"},
        {"{\"id\": 1, \"time_ms\": 1, \"error\": \"no\"}", "exactly one"},
        {"{\"id\": 1, \"error\": \"no\", \"status\": \"ok\"}", "status"},
        {"{\"id\": 2, \"time_ms\": 1}", "unknown trial 2"},
        {"{\"id\": \"x\", \"time_ms\": 1}", "unknown trial \"x\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = format("{\"results\": [{\"id\": 0, \"time_ms\": 1}, %s]}", cases[i][0]);
        CLEANUP(http_reply_done)
        HttpReply reply = daemon_http(&tunerd, (HttpCall){"POST", path, text, strlen(text)});
        cr_expect_eq(reply.status, 422, "%s", text);
        EXPECT_CONTAINS(string_at(reply.json, "detail"), cases[i][1]);
    }
    EXPECT_JSON(get("/v1/jobs/%s", job), "counts", "{}");
    expect_problem("POST", "/v1/jobs/none/ask", NULL, 404, "not_found", "none");
    expect_problem("POST", format("/v1/jobs/%s/ask", job), kept(json_of("{'count': 0}")), 422,
                   "invalid_request", "count");
}

Test(external, many_clients_share_a_job_and_the_first_answer_wins) {
    const char *job = submit(external_request(four));
    cr_expect_str_eq(submit(external_request(four)), job);
    EXPECT_JSON(ask(job, 3), "trials.2.id", "2");
    json_t *rest = json_at(ask(job, 3), "trials");
    cr_expect_eq(json_array_size(rest), 1);
    EXPECT_JSON(rest, "0.id", "3");
    EXPECT_JSON(ask(job, 1), "", "{'trials': [], 'done': false}");

    int waiter = connect_and_send(format("POST /v1/jobs/%s/ask?wait=100 HTTP/1.0\r\n\r\n", job));
    EXPECT_JSON(tell(job, "{'id': 3, 'time_ms': 5}, {'id': 3, 'time_ms': 1}, "
                          "{'id': 1, 'samples_ms': [90, 3, 2]}, {'id': 0, 'time_ms': 4}"),
                "", "{'accepted': 3, 'ignored': 1, 'done': false}");
    EXPECT_JSON(tell(job, "{'id': 2, 'error': 'off by one', 'status': 'wrong'}"), "done", "true");
    EXPECT_JSON(end_get(waiter), "", "{'trials': [], 'done': true}");
    EXPECT_JSON(tell(job, "{'id': 2, 'time_ms': 1}"), "ignored", "1");

    json_t *done = get("/v1/jobs/%s", job);
    EXPECT_JSON(done, "counts", "{'ok': 3, 'wrong': 1}");
    EXPECT_JSON(done, "result.time_ms", "3.0");
    EXPECT_JSON(done, "result.ci95_ms", "[2.0, 90.0]");
    EXPECT_JSON(done, "result.default_time_ms", "4.0");
}

Test(external, a_client_that_vanishes_loses_only_what_it_held) {
    const char *job = submit(external_request("'space': {'T': [1, 2]}, "
                                              "'budget': {'trial_seconds': 0.02}"));
    ask(job, 2);
    tell(job, "{'id': 0, 'time_ms': 1}");
    const char *path = format("/v1/jobs/%s/ask?wait=100", job);
    for (int times = 2; times <= 5; times++)
        EXPECT_JSON(post(200, path, NULL), "trials", "[{'id': 1, 'config': {'T': 2}}]");
    EXPECT_JSON(post(200, path, NULL), "done", "true");
    EXPECT_JSON(get("/v1/jobs/%s", job), "counts", "{'ok': 1, 'timeout': 1}");
}

Test(external, a_budget_of_seconds_ends_the_asking_and_cancelling_the_job) {
    const char *job = submit(external_request(CUBE ", 'budget': {'seconds': 0.001}"));
    ask(job, 1);
    usleep(5000);
    EXPECT_JSON(ask(job, 1), "", "{'trials': [], 'done': false}");
    EXPECT_JSON(tell(job, "{'id': 0, 'time_ms': 0}"), "done", "true");

    job = submit(external_request(four));
    ask(job, 1);
    cancel(job);
    EXPECT_JSON(tell(job, "{'id': 0, 'time_ms': 1}"), "",
                "{'accepted': 0, 'ignored': 1, 'done': true}");
}

static json_t *configs_of(const json_t *job) {
    json_t *trials = json_at(get("/v1/jobs/%s/trials", string_at(job, "id")), "items");
    json_t *configs = kept(json_array());
    for (size_t i = 0; i < json_array_size(trials); i++)
        json_array_append(configs, json_at(json_array_get(trials, i), "config"));
    return configs;
}

Test(external, a_killed_daemon_goes_on_as_if_nothing_had_happened) {
    json_t *request = external_request(CUBE ", 'budget': {'trials': 14}, 'seed': 7");
    json_t *undisturbed = configs_of(measure(request, bowl));

    json_object_set_new(request, "name", json_string("twin"));
    const char *job = submit(request);
    for (int i = 0; i < 10; i++) {
        const json_t *config = json_at(ask(job, 1), "trials.0.config");
        if (i == 9) {
            cr_assert_eq(daemon_stop(&tunerd, SIGKILL), 128 + SIGKILL);
            daemon_start(&tunerd, STRINGS("--devices", "none"), NULL);
        }
        EXPECT_JSON(tell(job, format("{'id': %d, 'time_ms': %g}", i, bowl(config))), "accepted",
                    "1");
    }
    cr_expect(json_equal(configs_of(measure(request, bowl)), undisturbed));
}

Test(external, another_environment_makes_a_result_stale_and_another_version_a_kernel) {
    static const char best[] = "/v1/best?kernel=k";
    json_t *first = measure(external_request(format("%s, 'environment': 'a'", four)), by_t);
    EXPECT_JSON(get("%s&environment=b", best), "stale", "true");
    EXPECT_JSON(get(best), "stale", "false");

    json_t *again = external_request(format("%s, 'environment': 'b'", four));
    EXPECT_JSON(post(202, "/v1/jobs?match=nearest", again), "provisional.stale", "true");
    EXPECT_JSON(get(best), "stale", "true");
    measure(again, by_t);
    EXPECT_JSON(get(best), "stale", "false");
    EXPECT_JSON(get("/v1/results?history=true"), "items.0.stale", "true");

    json_object_set_new(again, "version", json_string("2"));
    cr_expect_str_neq(string_at(post(202, "/v1/jobs", again), "kernel"),
                      string_at(first, "kernel"));
    expect_problem("GET", best, NULL, 404, "cache_miss", "k has no result");
}

Test(external, a_winner_that_leaves_the_space_is_no_longer_served) {
    EXPECT_JSON(measure(external_request(four), by_t), "result.config", "{'T': 1}");
    json_t *smaller = external_request("'space': {'T': [3, 2]}");
    EXPECT_JSON(post(202, "/v1/jobs?match=nearest", smaller), "provisional.config", "{'T': 3}");
    measure(smaller, by_t);
    EXPECT_JSON(get("/v1/best?kernel=k"), "config", "{'T': 2}");
}

/* Tunes T in {1, 2} again, with these answers. */
static json_t *winner_of(const char *first, const char *second) {
    const char *job = submit(external_request("'space': {'T': [1, 2]}, 'force': true"));
    json_t *trials = json_at(ask(job, 2), "trials");
    EXPECT_JSON(trials, "0.config.T", "1");
    tell(job, format("{'id': 0, %s}, {'id': 1, %s}", first, second));
    return json_at(get("/v1/jobs/%s", job), "result");
}

Test(external, noise_picks_no_winner) {
    json_t *tie = winner_of("'samples_ms': [101, 100, 102]", "'samples_ms': [99, 100, 101]");
    EXPECT_JSON(tie, "config.T", "1");
    EXPECT_JSON(tie, "tie", "true");
    EXPECT_JSON(winner_of("'time_ms': 100", "'time_ms': 99"), "config.T", "1");
    EXPECT_JSON(winner_of("'time_ms': 100", "'time_ms': 90"), "config.T", "2");
    EXPECT_JSON(winner_of("'time_ms': 99", "'time_ms': 100"), "config.T", "2");
}

Test(external, a_job_starts_from_what_related_jobs_found) {
    double found = json_get_number(
        json_at(measure(external_request(CUBE ", 'budget': {'trials': 40}"), bowl), "result"),
        "time_ms", 0);
    cr_assert_leq(found, 3);
    const char *const relatives[] = {"'force': true", "'shape': {'N': 2}", "'device': 'other'",
                                     "'version': 'edited'"};
    for (size_t i = 0; i < COUNT_OF(relatives); i++) {
        json_t *job = measure(
            external_request(format(CUBE ", 'budget': {'trials': 4}, %s", relatives[i])), bowl);
        cr_expect_leq(json_get_number(json_at(job, "result"), "time_ms", 99), found + 1, "%s",
                      relatives[i]);
    }
}
