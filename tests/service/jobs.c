#include <pthread.h>
#include <unistd.h>

#include "tests/service/fixture.h"

TestSuite(jobs, .init = start, .fini = tear_down);

Test(jobs, a_job_gives_a_result_its_trials_and_its_code) {
    json_t *job = tune(scale_request(4, "'strategy': 'exhaustive'"));
    const char *id = string_at(job, "id");
    EXPECT_JSON(job, "cached", "false");
    EXPECT_JSON(job, "shape", "{'M': 4, 'N': 64}");
    EXPECT_JSON(job, "error", "null");
    EXPECT_JSON(job, "result.verified", "true");
    EXPECT_JSON(job, "result.stale", "false");
    cr_expect_str_eq(string_at(job, "result.job"), id);
    cr_expect_str_eq(string_at(job, "device"), string_at(get("/v1/devices"), "items.0.class"));
    cr_expect_gt(json_number_value(json_at(job, "seconds.timing")), 0);
    cr_expect(json_equal(get("/v1/jobs/%s", id), job));

    int count = 0;
    for (const char *after = "0"; *after; count++) {
        json_t *page = get("/v1/jobs/%s/trials?limit=1&after=%s", id, after);
        EXPECT_JSON(page, "items.0.number", format("%d", count));
        after = string_at(page, "next");
    }
    cr_expect_geq(count, 2);
    EXPECT_JSON(job, "counts", format("{'ok': %d}", count));

    CLEANUP(http_reply_done)
    HttpReply code = daemon_http(
        &tunerd, (HttpCall){"GET", format("/v1/blobs/%s", string_at(job, "result.artifact"))});
    cr_expect(starts_with(code.body.data, "\177ELF"));
}

static const char *code_for_columns(int columns) {
    static const char source[] =
        "kernel k(A: tensor<f32>[8, 64], B: tensor<f32>[64, N], C: tensor<f32>[8, N]) {\n"
        "  C[:, ctx.block.x * 16 :+ 16] = dot(A[:, :], B[:, ctx.block.x * 16 :+ 16])\n}";
    json_t *job = tune(body(source, "'shape': {'N': %d}, 'budget': {'trials': 1}", columns));
    return string_at(job, "result.artifact");
}

Test(jobs, code_for_a_few_columns_is_kept_apart_from_that_for_other_shapes) {
    const char *general = code_for_columns(40);
    cr_expect_str_neq(code_for_columns(1), general);
    cr_expect_str_eq(code_for_columns(24), general);
}

Test(jobs, a_wrong_request_names_its_cause_and_queues_nothing) {
    const char *not_npy = upload("hello", 5);
    const struct {
        const char *members;
        int status;
        const char *code, *cause;
    } cases[] = {
        {"'shape': {'M': 4}", 422, "invalid_request", "N"},
        {"'shape': {'M': 4, 'N': 4, 'Depth': 1}", 422, "invalid_request", "Depth"},
        {"'shape': {'M': 4000000000, 'N': 4000000}", 422, "does_not_fit", "memory"},
        {"'budgett': {}", 422, "invalid_request", "budgett"},
        {"'device': 'cuda:99'", 422, "invalid_request", "cuda:99"},
        {"'device': 0", 422, "invalid_request", "device"},
        {format("'inputs': {'x': {'blob': '%064d'}}", 0), 422, "invalid_request", "no blob"},
        {format("'inputs': {'x': {'blob': '%s'}}", not_npy), 400, "unreadable", "npy"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_problem("POST", "/v1/jobs", scale_request(1, cases[i].members), cases[i].status,
                       cases[i].code, cases[i].cause);
    expect_problem("POST", "/v1/jobs?wait=soon", scale_request(1, ""), 422, "invalid_request",
                   "wait");
    expect_problem("POST", "/v1/jobs?match=closest", scale_request(1, ""), 422, "invalid_request",
                   "closest");
    expect_problem("POST", "/v1/jobs", body("kernel k( {", "'shape': {}"), 422, "compile_error",
                   "line 1");
    EXPECT_JSON(get("/v1/jobs"), "items", "[]");
    EXPECT_JSON(get("/v1/kernels"), "items", "[]");
}

Test(jobs, one_with_no_good_variant_fails_and_keeps_no_result) {
    json_t *job = kept(
        daemon_tune(&tunerd, body(spin_source, "'shape': {}, 'inputs': {'flag': {'fill': 0}}, "
                                               "'budget': {'trials': 1, 'trial_seconds': 0.3}")));
    EXPECT_JSON(job, "state", "'failed'");
    EXPECT_JSON(job, "error.reasons.0.status", "'timeout'");
    EXPECT_JSON(get("/v1/results?history=true"), "items", "[]");
}

Test(jobs, a_wait_ends_at_its_deadline_with_the_job_as_it_is) {
    const char *blocker = occupy_device();
    int64_t due_ns = clock_deadline_ns(0.2);
    json_t *queued = post(202, "/v1/jobs?wait=0.1", scale_request(1, ""));
    EXPECT_JSON(queued, "state", "'queued'");
    EXPECT_JSON(queued, "progress.phase", "'queued'");
    EXPECT_JSON(get("/v1/jobs/%s?wait=0.1", blocker), "state", "'running'");
    cr_expect_geq(clock_now_ns(), due_ns);
}

Test(jobs, run_by_priority_and_cancelled_ones_never) {
    const char *blocker = occupy_device();
    const char *low = submit(scale_request(1, "'budget': {'trials': 1}"));
    const char *dropped = submit(scale_request(2, "'priority': 9"));
    const char *high = submit(scale_request(3, "'budget': {'trials': 1}, 'priority': 5"));
    EXPECT_JSON(cancel(dropped), "state", "'cancelled'");
    EXPECT_JSON(cancel(blocker), "state", "'cancelled'");

    EXPECT_JSON(await(low), "result.revision", "2");
    EXPECT_JSON(await(high), "result.revision", "1");
    EXPECT_JSON(await(dropped), "started_at", "null");
    EXPECT_JSON(cancel(low), "state", "'done'");

    json_t *page = get("/v1/jobs?state=cancelled&limit=1");
    cr_expect_str_eq(string_at(page, "items.0.id"), dropped);
    page = get("/v1/jobs?state=cancelled&limit=1&after=%s", string_at(page, "next"));
    cr_expect_str_eq(string_at(page, "items.0.id"), blocker);
    EXPECT_JSON(page, "next", "null");
}

static void *tune_on_thread(void *request) {
    return daemon_tune(&tunerd, request);
}

Test(jobs, many_clients_get_one_job_and_the_first_may_hang_up) {
    const char *blocker = occupy_device();
    json_t *request = scale_request(4, "");
    CLEANUP(freep) char *text = json_dumps(request, 0);
    int first = connect_and_send(format(
        "POST /v1/jobs?wait=900 HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s", strlen(text), text));
    WAIT_UNTIL(json_at(get("/v1/jobs?state=queued"), "items.0"));
    const char *id = string_at(get("/v1/jobs?state=queued"), "items.0.id");
    close(first);

    pthread_t threads[32];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, tune_on_thread, kept(json_deep_copy(request)));
    cancel(blocker);
    /* These arrive all through the job's life, and across its end. */
    for (bool cached = false; !cached;) {
        CLEANUP(http_reply_done)
        HttpReply reply = daemon_http(&tunerd, (HttpCall){"POST", "/v1/jobs", text, strlen(text)});
        cr_assert_str_eq(string_at(reply.json, "id"), id);
        cached = json_get_bool(reply.json, "cached", false);
    }
    json_t *result = json_at(await(id), "result");
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *job;
        pthread_join(threads[i], &job);
        cr_expect(json_equal(json_at(kept(job), "result"), result));
    }
}

/* [[name, document], ...] */
static json_t *parse_events(const char *stream) {
    json_t *events = kept(json_array());
    for (const char *at = stream; (at = strstr(at, "event: "));) {
        const char *name = at + strlen("event: ");
        at = strstr(name, "\ndata: ");
        cr_assert_not_null(at);
        json_t *data = json_loads(at + strlen("\ndata: "), JSON_DISABLE_EOF_CHECK, NULL);
        json_array_append_new(events, json_pack("[s%, o]", name, (size_t)(at - name), data));
    }
    return events;
}

static void expect_whole_story(const char *id, const char *stream) {
    json_t *events = parse_events(stream), *trials = kept(json_object()), *event, *trial;
    size_t i;
    json_array_foreach (events, i, event)
        if (streq(string_at(event, "0"), "trial"))
            json_object_set(trials, format("%lld", json_integer_value(json_at(event, "1.number"))),
                            json_at(event, "1"));
    json_t *listed = json_at(get("/v1/jobs/%s/trials", id), "items");
    cr_expect_geq(json_array_size(listed), 2);
    json_array_foreach (listed, i, trial)
        cr_expect(json_equal(json_at(trials, format("%zu", i)), trial), "trial %zu", i);

    json_t *last = json_array_get(events, json_array_size(events) - 1);
    EXPECT_JSON(last, "0", "'job'");
    cr_expect(json_equal(json_at(last, "1"), await(id)));
}

Test(jobs, events_tell_the_whole_story_live_or_afterwards) {
    const char *blocker = occupy_device(), *id = submit(scale_request(4, ""));
    const char *path = format("/v1/jobs/%s/events", id);
    CLEANUP(closep) int live = begin_get(path);
    const char *opening = receive_until(live, "}\n\n");
    EXPECT_CONTAINS(opening, "Content-Type: text/event-stream");
    EXPECT_JSON(parse_events(opening), "0.1.state", "'queued'");
    cancel(blocker);
    expect_whole_story(id, receive_until(live, NULL));

    CLEANUP(http_reply_done) HttpReply late = daemon_http(&tunerd, (HttpCall){"GET", path});
    cr_expect_eq(late.status, 200);
    expect_whole_story(id, late.body.data);
}
