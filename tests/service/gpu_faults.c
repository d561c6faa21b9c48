/* NVIDIA GPUs and drivers that are missing, shared, slow, full or broken. */
#include "tests/service/gpu_fixture.h"

TestSuite(gpu_faults, .init = prepare, .fini = tear_down);

static void expect_only_the_cpu(const char *cause) {
    json_t *devices = get("/v1/devices");
    EXPECT_JSON(devices, "items.0.id", "'cpu'");
    EXPECT_JSON(devices, "items.0.default", "true");
    EXPECT_JSON(devices, "unavailable.0.backend", "'cuda'");
    EXPECT_CONTAINS(string_at(devices, "unavailable.0.reason"), cause);
    EXPECT_CONTAINS(daemon_log(&tunerd), cause);
    expect_problem("POST", "/v1/jobs", doubling_request(100, "'device': 'cuda:0'"), 422,
                   "invalid_request", cause);
    post(200, "/v1/runs", doubling_request(100, ""));
}

Test(gpu_faults, without_a_usable_gpu_the_daemon_says_why_and_serves_the_cpu) {
    start_with_gpus("", NULL);
    expect_only_the_cpu("finds no GPU");
    start_with_gpus("sm_80", STRINGS("EMULATED_INIT_ERROR=803"));
    expect_only_the_cpu("CUDA_ERROR_SYSTEM_DRIVER_MISMATCH");
    start_with_gpus("sm_75", STRINGS("EMULATED_DRIVER=10010"));
    expect_only_the_cpu("too old: it has CUDA 10.1, and the PTX needs 10.2");
    /* The stand-in aborts on a processor that it does not know. */
    start_with_gpus("sm_1", NULL);
    expect_only_the_cpu("crashed with SIGABRT");
}

/* A file that is no library stands for none, also on a machine that has a real one. */
Test(gpu_faults, without_a_driver_likewise) {
    folder_write(&tunerd.folder, "libcuda.so.1", "");
    daemon_start(&tunerd, NULL, STRINGS(format("LD_LIBRARY_PATH=%s", tunerd.folder.path)));
    expect_only_the_cpu("there is no NVIDIA driver");
}

/* The variant with T = 64 has failed like that, and the others have not. */
static void expect_one_casualty(const json_t *job, const char *status, const char *cause) {
    EXPECT_JSON(job, "counts.ok", "2");
    size_t i;
    json_t *trials = trials_of(job), *trial;
    json_array_foreach (trials, i, trial) {
        bool is_casualty = json_integer_value(json_at(trial, "config.T")) == 64;
        EXPECT_JSON(trial, "status", format("'%s'", is_casualty ? status : "ok"));
        EXPECT_CONTAINS(string_at(trial, "reason"), is_casualty ? cause : "");
    }
    WAIT_UNTIL(device_is(0, "idle"));
    cr_expect_eq(count_driver_users(), 0);
}

Test(gpu_faults, a_late_sticky_error_costs_one_trial) {
    start_with_gpus("sm_80", STRINGS("EMULATED_FAULT=700:7:ntid 64"));
    expect_one_casualty(tune(doubling_request(300, "")), "crashed", "CUDA_ERROR_ILLEGAL_ADDRESS");
}

Test(gpu_faults, a_hang_costs_one_trial) {
    start_with_gpus("sm_80", STRINGS("EMULATED_FAULT=hang:1:ntid 64"));
    expect_one_casualty(tune(doubling_request(300, "'budget': {'trial_seconds': 2}")), "timeout",
                        "budget.trial_seconds");
}

Test(gpu_faults, kernels_that_keep_crashing_leave_the_gpu_in_service) {
    start_with_gpus("sm_80", STRINGS("EMULATED_FAULT=700:1:doubling"));
    json_t *job = kept(daemon_tune(&tunerd, doubling_request(300, "")));
    EXPECT_JSON(job, "error.code", "'no_variant_works'");
    expect_problem("POST", "/v1/runs", doubling_request(300, ""), 422, "crashed",
                   "ILLEGAL_ADDRESS");
    tune(scale_request(1, ""));
}

Test(gpu_faults, a_hardware_error_is_not_the_variants_fault) {
    set_trouble("EMULATED_FAULT_ONCE", true);
    start_with_gpus(
        "sm_80", STRINGS("EMULATED_FAULT=214:4:ntid 64", trouble_variable("EMULATED_FAULT_ONCE")));
    EXPECT_JSON(tune(doubling_request(300, "")), "counts.ok", "3");
    EXPECT_CONTAINS(daemon_log(&tunerd), "CUDA_ERROR_ECC_UNCORRECTABLE");
}

Test(gpu_faults, a_gpu_that_keeps_failing_is_taken_out_of_service) {
    start_with_gpus("sm_80,sm_80", STRINGS("EMULATED_FAULT=719:1:"));
    for (int n = 100; n <= 200; n += 100) {
        json_t *job = kept(daemon_tune(&tunerd, doubling_request(n, "")));
        EXPECT_JSON(job, "error.code", "'device_failed'");
        EXPECT_CONTAINS(string_at(job, "error.detail"), "out of service");
        EXPECT_JSON(trials_of(job), "", "[]");
    }
    /* The first job went to the second GPU before it failed. */
    for (int i = 0; i < 2; i++) {
        cr_expect(device_is(i, "out_of_service"));
        EXPECT_CONTAINS(string_at(device_at(i), "reason"), "CUDA_ERROR_LAUNCH_FAILED");
    }
    expect_problem("POST", "/v1/runs", doubling_request(100, ""), 503, "device_unavailable",
                   "out of service");
    post(200, "/v1/runs", doubling_request(100, "'device': 'cpu'"));
}

Test(gpu_faults, a_full_gpu_fails_the_job_with_the_sizes) {
    start_with_gpus("sm_80:memory=8", STRINGS(trouble_variable("EMULATED_FULL")));
    expect_problem("POST", "/v1/jobs", doubling_request(1 << 20, ""), 422, "does_not_fit",
                   "cuda:0 has 0.007812 GiB");
    set_trouble("EMULATED_FULL", true);
    json_t *job = kept(daemon_tune(&tunerd, doubling_request(100, "")));
    EXPECT_JSON(job, "error.code", "'out_of_memory'");
    EXPECT_CONTAINS(string_at(job, "error.detail"), "0 of its 8388608 are free");
    set_trouble("EMULATED_FULL", false);
    tune(doubling_request(100, ""));
}

Test(gpu_faults, work_waits_for_another_process_at_no_cost_to_its_budget) {
    set_trouble("EMULATED_BUSY", true);
    start_with_gpus("sm_80", STRINGS(trouble_variable("EMULATED_BUSY")));
    int64_t began_ns = clock_now_ns();
    const char *id = submit(doubling_request(100, ""));
    WAIT_UNTIL(device_is(0, "waiting"));
    EXPECT_JSON(device_at(0), "reason", "'another process is on cuda:0'");
    expect_problem("POST", "/v1/runs", doubling_request(100, "'seconds': 1"), 503,
                   "device_unavailable", "another process");
    EXPECT_JSON(get("/v1/jobs/%s/trials", id), "items", "[]");

    set_trouble("EMULATED_BUSY", false);
    json_t *job = await(id);
    double passed = (double)(clock_now_ns() - began_ns) * 1e-9;
    EXPECT_JSON(job, "counts.ok", "3");
    EXPECT_JSON(job, "result.measurement.disturbed_samples", "0");
    /* The job waited for at least as long as the run, give or take a pause. */
    cr_expect_lt(json_number_value(json_at(trials_of(job), "0.at_seconds")), passed - 0.7);
}

Test(gpu_faults, a_daemon_that_may_share_does_not_wait_and_says_so) {
    set_trouble("EMULATED_BUSY", true);
    start_with_gpus("sm_80", STRINGS(trouble_variable("EMULATED_BUSY"), "TUNERD_SHARE_GPUS=yes"));
    json_t *measurement = json_at(tune(doubling_request(100, "")), "result.measurement");
    EXPECT_JSON(measurement, "discarded_samples", "0");
    cr_expect_gt(json_get_int(measurement, "disturbed_samples", 0), 0);
}

static double time_of(const json_t *job) {
    return json_number_value(json_at(job, "result.time_ms"));
}

/* Either trouble doubles the stand-in's times. The job is held at its first samples by throttling,
 * so that the other process can come in the middle of it. */
Test(gpu_faults, throttled_and_shared_samples_are_thrown_away) {
    start_with_gpus("sm_80", STRINGS(trouble_variable("EMULATED_THROTTLED"),
                                     trouble_variable("EMULATED_BUSY")));
    double clean_ms = time_of(tune(doubling_request(100, "")));
    set_trouble("EMULATED_THROTTLED", true);
    const char *id = submit(doubling_request(100, "'force': true"));
    WAIT_UNTIL(strstr(string_at(device_at(0), "reason"), "throttled by heat"));
    set_trouble("EMULATED_BUSY", true);
    set_trouble("EMULATED_THROTTLED", false);
    WAIT_UNTIL(strstr(string_at(device_at(0), "reason"), "another process"));
    set_trouble("EMULATED_BUSY", false);

    json_t *job = await(id);
    cr_expect_float_eq(time_of(job), clean_ms, 0.01 * clean_ms);
    cr_expect_lt(json_number_value(json_at(trials_of(job), "0.ci95_ms.1")),
                 1.01 * json_number_value(json_at(trials_of(job), "0.ci95_ms.0")));
    cr_expect_gt(json_integer_value(json_at(job, "result.measurement.discarded_samples")), 0);
    EXPECT_JSON(job, "result.measurement.disturbed_samples", "0");
}

Test(gpu_faults, a_gpu_that_stays_throttled_gives_a_marked_result) {
    set_trouble("EMULATED_THROTTLED", true);
    start_with_gpus("sm_80", STRINGS(trouble_variable("EMULATED_THROTTLED")));
    json_t *job = tune(doubling_request(100, "'budget': {'trial_seconds': 1}"));
    cr_expect_gt(json_integer_value(json_at(job, "result.measurement.disturbed_samples")), 0);
}

Test(gpu_faults, a_job_leaves_a_busy_gpu_for_another_of_its_class) {
    set_trouble("EMULATED_BUSY", true);
    start_with_gpus("sm_80,sm_80", STRINGS(trouble_variable("EMULATED_BUSY")));
    const char *id = submit(doubling_request(100, ""));
    WAIT_UNTIL(strstr(daemon_log(&tunerd), "tunes doubling on cuda:0") &&
               strstr(daemon_log(&tunerd), "tunes doubling on cuda:1"));
    set_trouble("EMULATED_BUSY", false);
    EXPECT_JSON(await(id), "counts.ok", "3");
}

Test(gpu_faults, a_job_stays_on_a_busy_gpu_whose_only_peer_is_drained) {
    set_trouble("EMULATED_BUSY", true);
    start_with_gpus("sm_80,sm_80", STRINGS(trouble_variable("EMULATED_BUSY")));
    post(200, "/v1/devices/cuda:1/drain", NULL);
    const char *id = submit(doubling_request(100, ""));
    WAIT_UNTIL(device_is(0, "waiting"));
    set_trouble("EMULATED_BUSY", false);
    EXPECT_JSON(await(id), "counts.ok", "3");
    cr_expect_null(strstr(daemon_log(&tunerd), "moves to another device"));
}

static bool has_one(const char *member, const json_t *value) {
    return json_equal(json_object_get(device_at(0), member), value) ||
           json_equal(json_object_get(device_at(1), member), value);
}

/* Throttling holds the job at its first samples. */
static const char *hold_job_with_assistant(void) {
    set_trouble("EMULATED_THROTTLED", true);
    start_with_gpus("sm_80,sm_80", STRINGS(trouble_variable("EMULATED_THROTTLED"),
                                           trouble_variable("EMULATED_BUSY")));
    const char *id = submit(doubling_request(100, "'verify': {'across_variants': false}"));
    WAIT_UNTIL(has_one("assisting", json_true()) && has_one("state", kept(json_string("waiting"))));
    return id;
}

Test(gpu_faults, an_idle_gpu_takes_trials_from_a_job_of_its_class) {
    const char *id = hold_job_with_assistant();
    set_trouble("EMULATED_THROTTLED", false);
    json_t *job = await(id);
    EXPECT_JSON(job, "counts", "{'ok': 3}");
    CLEANUP(freep) char *trials = json_canonical(trials_of(job));
    EXPECT_CONTAINS(trials, "cuda:0");
    EXPECT_CONTAINS(trials, "cuda:1");
    WAIT_UNTIL(device_is(0, "idle") && device_is(1, "idle") && count_driver_users() == 0);
}

Test(gpu_faults, a_job_leaves_a_busy_gpu_for_the_one_that_assists_it) {
    const char *id = hold_job_with_assistant();
    set_trouble("EMULATED_BUSY", true);
    WAIT_UNTIL(strstr(daemon_log(&tunerd), "tunes doubling on cuda:0") &&
               strstr(daemon_log(&tunerd), "tunes doubling on cuda:1"));
    set_trouble("EMULATED_THROTTLED", false);
    set_trouble("EMULATED_BUSY", false);
    EXPECT_JSON(await(id), "counts", "{'ok': 3}");
}
