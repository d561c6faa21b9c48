/* Which job a device works on: draining, giving way, and tuning what lookups have missed. */
#include "tests/service/fixture.h"

TestSuite(scheduling, .init = prepare, .fini = tear_down);

static const char one_trial[] = "'budget': {'trials': 1}";

static const char *cpu_state(void) {
    return string_at(get("/v1/devices"), "items.0.state");
}

Test(scheduling, a_drained_device_takes_nothing_until_it_is_resumed) {
    daemon_start(&tunerd, STRINGS("--devices", "cpu"), NULL);
    const char *running = occupy_device();
    EXPECT_JSON(post(200, "/v1/devices/cpu/drain", NULL), "state", "'draining'");
    const char *waiting = submit(scale_request(1, one_trial));
    cancel(running);
    WAIT_UNTIL(streq(cpu_state(), "drained"));

    restart(SIGKILL);
    expect_problem("POST", "/v1/runs", scale_request(1, "'device': 'cpu'"), 503,
                   "device_unavailable", "cpu is drained");
    EXPECT_JSON(get("/v1/jobs/%s?wait=0.1", waiting), "started_at", "null");
    post(200, "/v1/devices/cpu/resume", NULL);
    EXPECT_JSON(await(waiting), "state", "'done'");
    expect_problem("POST", "/v1/devices/cuda:9/drain", NULL, 404, "not_found", "cuda:9");
}

Test(scheduling, a_job_that_has_had_its_slice_gives_way_and_goes_on_later) {
    daemon_start(&tunerd, STRINGS("--slice", "0.001"), NULL);
    post(200, "/v1/devices/cpu/drain", NULL);
    const char *first = submit(scale_request(1, "'budget': {'trials': 2}, "
                                                "'verify': {'across_variants': false}"));
    const char *second = submit(body(spin_source, "'shape': {}, 'inputs': {'flag': {'fill': 0}}, "
                                                  "'budget': {'trial_seconds': 900}"));
    post(200, "/v1/devices/cpu/resume", NULL);
    WAIT_UNTIL(job_is(second, "running"));
    json_t *paused = get("/v1/jobs/%s", first);
    EXPECT_JSON(paused, "state", "'queued'");
    EXPECT_JSON(paused, "counts", "{'ok': 1}");
    cancel(second);
    EXPECT_JSON(await(first), "counts", "{'ok': 2}");
}

static int status_of(const char *path) {
    CLEANUP(http_reply_done) HttpReply reply = daemon_http(&tunerd, (HttpCall){"GET", path});
    return reply.status;
}

static bool has_results(size_t count) {
    get("/v1/misses");
    return json_array_size(json_at(get("/v1/results?history=true"), "items")) == count;
}

Test(scheduling, idle_devices_tune_what_was_missed_and_what_has_gone_stale) {
    daemon_start(&tunerd, STRINGS("--tune-misses", "yes"), NULL);
    tune(scale_request(1, "'budget': {'trials': 1}, 'args': {'by': 3}, 'force': true"));
    database_edit_results(&tunerd.folder, "environment", "\"old\"");
    const char *stale = "/v1/best?kernel=scale&shape=M=1,N=64";
    const char *missed = "/v1/best?kernel=scale&shape=M=2,N=64&pin=T=64";
    for (int i = 0; i < 3; i++)
        cr_expect_eq(status_of("/v1/best?kernel=scale&shape=M=1000000000,N=1000000000"), 404);
    EXPECT_JSON(get("%s", stale), "stale", "true");
    cr_expect_eq(status_of(missed), 404);
    WAIT_UNTIL(has_results(3));

    EXPECT_JSON(get("%s", stale), "stale", "false");
    EXPECT_JSON(get("%s", stale), "conditions.args", "{'by': 3.0}");
    EXPECT_JSON(get("%s", missed), "config", "{'T': 64}");
    json_t *left = json_at(get("/v1/misses"), "items");
    cr_expect_eq(json_array_size(left), 1);
    EXPECT_CONTAINS(string_at(left, "0.refusal"), "too large for memory");
}
