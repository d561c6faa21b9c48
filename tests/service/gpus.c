/* NVIDIA GPUs that work: how they are found and named, and what a job on one gives. */
#include "base/npy.h"
#include "tests/service/gpu_fixture.h"

TestSuite(gpus, .init = prepare, .fini = tear_down);

static const char *class_at(int index) {
    return string_at(device_at(index), "class");
}

Test(gpus, they_come_before_the_cpu_and_the_first_is_the_default) {
    start_with_gpus("sm_80,sm_90", NULL);
    json_t *devices = get("/v1/devices");
    EXPECT_JSON(devices, "unavailable",
                "[{'backend': 'hip', 'reason': 'the HIP runtime finds no GPU'}]");
    EXPECT_JSON(devices, "items.0.id", "'cuda:0'");
    EXPECT_JSON(devices, "items.0.class", "'cuda-emulated-20b0-sm80-4sm-2g'");
    EXPECT_JSON(devices, "items.0.default", "true");
    EXPECT_JSON(devices, "items.0.emulated", "true");
    EXPECT_JSON(devices, "items.0.default_cache", "'cold'");
    EXPECT_JSON(devices, "items.0.reason", "null");
    EXPECT_JSON(devices, "items.1.arch", "'sm_90'");
    EXPECT_JSON(devices, "items.1.default", "false");
    EXPECT_JSON(devices, "items.2.id", "'cpu'");
    EXPECT_JSON(devices, "items.2.emulated", "false");
    cr_expect_eq(count_driver_users(), 0);
}

Test(gpus, a_class_follows_the_part_and_not_its_name) {
    start_with_gpus("sm_90:name=H200:memory=81000,sm_90:name=GH/200 v2:memory=81500,"
                    "sm_100:name=H200:memory=81000,sm_90:name=H200:memory=81000:sms=2,"
                    "sm_90:name=H200:memory=40000,sm_90:name=H200:memory=81000:mig=7g.80gb",
                    NULL);
    cr_expect_str_eq(class_at(0), "cuda-emulated-2330-sm90-4sm-80g");
    cr_expect_str_eq(class_at(1), class_at(0));
    for (int i = 2; i < 6; i++)
        cr_expect_str_neq(class_at(i), class_at(0));
    EXPECT_CONTAINS(string_at(device_at(5), "uuid"), "MIG-");
}

Test(gpus, visible_devices_are_numbered_anew_and_keep_their_class) {
    start_with_gpus("sm_80,sm_90:mig=1g.10gb", NULL);
    json_t *slice = device_at(1);
    start_with_gpus("sm_80,sm_90:mig=1g.10gb",
                    STRINGS(format("CUDA_VISIBLE_DEVICES=%s", string_at(slice, "uuid"))));
    EXPECT_JSON(device_at(0), "id", "'cuda:0'");
    EXPECT_JSON(device_at(1), "id", "'cpu'");
    cr_expect_str_eq(string_at(tune(doubling_request(100, "")), "device"),
                     string_at(slice, "class"));
}

Test(gpus, an_older_driver_gets_older_code_and_makes_results_stale) {
    start_with_gpus("sm_89", NULL);
    const char *class = class_at(0);
    EXPECT_JSON(tune(doubling_request(100, "")), "result.plan.target", "'sm_89'");

    start_with_gpus("sm_89", STRINGS("EMULATED_DRIVER=11040"));
    cr_expect_str_eq(class_at(0), class);
    EXPECT_JSON(get("/v1/best?kernel=doubling&shape=N=100"), "stale", "true");
    json_t *job = tune(doubling_request(100, ""));
    EXPECT_JSON(job, "cached", "false");
    EXPECT_JSON(job, "result.plan.target", "'sm_86'");
    EXPECT_CONTAINS(string_at(job, "result.environment"), "driver 470.00.00 with CUDA 11.4");
}

Test(gpus, a_job_reports_resources_and_leaves_no_context) {
    start_with_gpus("sm_80", NULL);
    json_t *job = tune(doubling_request(300, "")), *trial = json_at(trials_of(job), "0");
    EXPECT_JSON(job, "counts.ok", "3");
    EXPECT_JSON(job, "result.verified", "true");
    EXPECT_JSON(job, "result.emulated", "true");
    cr_expect_gt(json_integer_value(json_at(job, "result.resources.registers")), 0);
    cr_expect_not_null(json_at(job, "result.finalists.0.resources"));
    EXPECT_JSON(trial, "resources.spill_bytes", "0");
    EXPECT_JSON(trial, "resources.shared_bytes", "0");
    EXPECT_JSON(trial, "resources.blocks_per_unit", "32");
    EXPECT_JSON(trial, "resources.occupancy", "0.5");
    cr_expect_eq(count_driver_users(), 0);
}

Test(gpus, a_run_gives_the_answer_and_leaves_no_context) {
    start_with_gpus("sm_75", NULL);
    json_t *reply = post(200, "/v1/runs", doubling_request(3, "'inputs': {'x': {'fill': 4}}"));
    const char *path = format("/v1/blobs/%s", string_at(reply, "outputs.y.blob"));
    CLEANUP(http_reply_done) HttpReply file = daemon_http(&tunerd, (HttpCall){"GET", path});
    const float wanted[] = {8, 8, 8};
    cr_assert_eq(file.body.length, npy_file_bytes(ELEM_F32, 1, (int64_t[]){3}));
    cr_expect_arr_eq(file.body.data + file.body.length - sizeof wanted, wanted, sizeof wanted);
    EXPECT_JSON(reply, "emulated", "true");
    cr_expect_eq(count_driver_users(), 0);
    post(200, "/v1/runs", doubling_request(0, ""));
}

Test(gpus, cold_and_warm_are_kept_apart_and_cold_flushes_more_than_the_cache) {
    start_with_gpus("sm_80,sm_80:memory=1", NULL);
    json_t *cold = tune(doubling_request(100, "")),
           *warm = tune(doubling_request(100, "'cache': 'warm'"));
    EXPECT_JSON(warm, "cached", "false");
    EXPECT_JSON(warm, "result.measurement.flush_bytes", "0");
    json_int_t flushed = json_integer_value(json_at(cold, "result.measurement.flush_bytes"));
    cr_expect_geq(flushed, 2 * json_integer_value(json_at(device_at(0), "cache_bytes")));

    json_t *cramped = kept(daemon_tune(&tunerd, doubling_request(100, "'device': 'cuda:1'")));
    EXPECT_CONTAINS(string_at(cramped, "error.detail"),
                    format("flushing its cache needs %lld bytes", flushed));
}

/* The stand-in's times are exact, so a flush or a reset among the timed work would show. */
Test(gpus, only_launches_are_timed_and_each_check_starts_afresh) {
    static const char source[] =
        "kernel bump(x: tensor<f32>[N]) { x[ctx.block.x * 64 :+ 64] += 1.0 }";
    static const char members[] = "'shape': {'N': 64}, 'inputs': {'x': {'fill': 1}}%s";
    start_with_gpus("sm_80", NULL);
    double once_ms =
        json_get_number(post(200, "/v1/runs", body(source, members, "")), "time_ms", 0);
    for (int warm = 0; warm < 2; warm++) {
        json_t *job = tune(
            body(source, members,
                 format(", 'expect': {'x': {'fill': 2}}, 'cache': '%s'", warm ? "warm" : "cold")));
        cr_expect_float_eq(json_number_value(json_at(job, "result.time_ms")), once_ms,
                           0.01 * once_ms);
    }
}

Test(gpus, a_driver_that_waits_in_a_launch_is_not_stuck_at_the_gate) {
    start_with_gpus("sm_80", STRINGS("CUDA_LAUNCH_BLOCKING=1"));
    EXPECT_JSON(tune(doubling_request(100, "")), "counts.ok", "3");
}

Test(gpus, a_grid_past_the_limit_is_pruned) {
    static const char source[] = "@autotune(Y in [65536, 2]) @launch(32) @grid(1, Y)\n"
                                 "kernel tall(y: tensor<f32>[N]) { y[ctx.block.y :+ 1] = 1.0 }";
    start_with_gpus("sm_80", NULL);
    json_t *trials = trials_of(tune(body(source, "'shape': {'N': 2}")));
    EXPECT_JSON(trials, "0.status", "'pruned'");
    EXPECT_CONTAINS(string_at(trials, "0.reason"), "65536 blocks along y, but cuda:0 allows 65535");
    expect_problem("POST", "/v1/runs", body(source, "'shape': {'N': 2}, 'config': {'Y': 65536}"),
                   422, "does_not_fit", "65535");
}

Test(gpus, a_persistent_kernel_gets_the_resident_blocks) {
    static const char source[] = "@persistent @launch(512)\n"
                                 "kernel census(y: tensor<i32>[N], bar: tensor<i32>[2]) {\n"
                                 "  grid_barrier(bar)\n"
                                 "  y[ctx.block.x :+ 1] = 1\n"
                                 "}";
    start_with_gpus("sm_75:sms=2", NULL);
    json_t *job = tune(body(source, "'shape': {'N': 6}"));
    EXPECT_JSON(job, "result.resources.blocks_per_unit", "2");
    EXPECT_JSON(job, "result.launch.grid", "[4, 1, 1]");
    EXPECT_JSON(job, "result.verified", "true");
}

/* With T = 4 the dot falls back to FMA, so the two variants differ by f16's rounding, which `floor`
 * makes a whole unit. */
Test(gpus, matrix_units_may_round_and_a_fallback_is_noted) {
    static const char source[] =
        "@autotune(T in [16, 4]) @tensorcore @launch(32)\n"
        "kernel product(A: tensor<f32>[M, 16], B: tensor<f32>[16, 16], C: tensor<f32>[M, 16],\n"
        "               D: tensor<f32>[M, 16]) {\n"
        "  let c = dot(A[ctx.block.x * T :+ T, :], B[:, :])\n"
        "  C[ctx.block.x * T :+ T, :] = c\n"
        "  D[ctx.block.x * T :+ T, :] = floor(c * 50.0)\n"
        "}";
    start_with_gpus("sm_80", NULL);
    json_t *job = tune(body(source, "'shape': {'M': 32}")), *trials = trials_of(job);
    EXPECT_JSON(job, "counts.ok", "2");
    cr_expect_null(json_at(trials, "0.note"));
    EXPECT_CONTAINS(string_at(trials, "1.note"), "FMA");
}

static json_t *tune_on_hopper(int depth) {
    static const char source[] =
        "@tensorcore @launch(128)\n"
        "kernel product(A: tensor<f16>[M, K], B: tensor<f16>[K, 16], C: tensor<f32>[M, 16]) {\n"
        "  var c: tile<f32>[64, 16] = 0\n"
        "  for k in range(0, K, 16) { c += dot(A[ctx.block.x * 64 :+ 64, k :+ 16], B[k :+ 16, :]) "
        "}\n"
        "  C[ctx.block.x * 64 :+ 64, :] = c\n"
        "}";
    return tune(body(source, "'shape': {'M': 70, 'K': %d}, 'budget': {'trials': 3}", depth));
}

Test(gpus, hopper_uses_tma_where_rows_suit_it_and_says_where_not) {
    start_with_gpus("sm_90", NULL);
    json_t *job = tune_on_hopper(40);
    EXPECT_JSON(job, "counts", "{'ok': 3}");
    cr_expect_null(json_at(trials_of(job), "0.note"));
    job = tune_on_hopper(41);
    cr_expect_null(json_at(job, "counts.wrong"));
    EXPECT_CONTAINS(string_at(trials_of(job), "0.note"), "cp.async, not TMA");
}

Test(gpus, a_fault_in_every_wgmma_variant_still_leaves_a_result) {
    start_with_gpus("sm_90", STRINGS("EMULATED_FAULT=700:1:wgmma"));
    json_t *job = tune_on_hopper(32);
    EXPECT_JSON(trials_of(job), "0.status", "'crashed'");
    EXPECT_JSON(job, "result.schedule.wgmma", "0");
}

Test(gpus, two_of_a_class_work_side_by_side_while_helpers_compile) {
    start_with_gpus("sm_80,sm_80", STRINGS("EMULATED_FAULT=hang:1:doubling"));
    const char *budget = "'budget': {'seconds': 900, 'trial_seconds': 900}";
    const char *jobs[] = {submit(doubling_request(100, budget)),
                          submit(doubling_request(200, budget))};
    WAIT_UNTIL(device_is(0, "busy") && device_is(1, "busy") && count_driver_users() == 2);
    post(200, "/v1/compile", body(scale_source, "'target': 'sm_80'"));
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        cr_expect(job_is(jobs[i], "running"));
        cancel(jobs[i]);
    }
    WAIT_UNTIL(device_is(0, "idle") && device_is(1, "idle"));
    cr_expect_eq(count_driver_users(), 0);
}

Test(gpus, a_drained_one_passes_its_job_on) {
    start_with_gpus("sm_80,sm_80", STRINGS("EMULATED_FAULT=hang:1:ntid 32"));
    post(200, "/v1/devices/cuda:1/drain", NULL);
    const char *job = submit(doubling_request(100, "'budget': {'trials': 2, 'trial_seconds': 1}"));
    WAIT_UNTIL(device_is(0, "busy"));
    EXPECT_JSON(post(200, "/v1/devices/cuda:0/drain", NULL), "state", "'draining'");
    post(200, "/v1/devices/cuda:1/resume", NULL);
    EXPECT_JSON(await(job), "state", "'done'");
    EXPECT_CONTAINS(daemon_log(&tunerd), "doubling on cuda:1 from trial");
    WAIT_UNTIL(device_is(0, "drained") && device_is(1, "idle"));
}
