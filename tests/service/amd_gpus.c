/* AMD's GPUs, through the stand-in HIP. What all GPUs share is in gpus.c and gpu_faults.c. */
#include <unistd.h>

#include "base/file.h"
#include "tests/service/gpu_fixture.h"

#define KFD "sys/class/kfd/kfd/"
#define CARD "sys/bus/pci/devices/0000:c1:00.0/"

TestSuite(amd_gpus, .init = prepare, .fini = tear_down);

static const char *class_at(int index) {
    return string_at(device_at(index), "class");
}

static void put_file(const char *name, const char *text) {
    CLEANUP(diag_done) Diag diag = {0};
    const char *path = format("%s/%s", machine_folder(), name);
    cr_assert_eq(
        file_make_folders(format("%.*s", (int)(strrchr(path, '/') - path), path), 0700, &diag), 0);
    folder_write(&tunerd.folder, format("machine/%s", name), text);
}

/* The driver's files for a CPU, and for the first two partitions of the first card. */
static const char *put_sysfs(void) {
    put_file(KFD "topology/nodes/0/properties", "cpu_cores_count 8\nsimd_count 0\n");
    for (int i = 0; i < 2; i++) {
        const char *node = format(KFD "topology/nodes/%d", i + 1);
        put_file(format("%s/properties", node),
                 format("simd_count 8\nsimd_per_cu 4\ndevice_id 29858\nlocation_id %d\ndomain 0\n",
                        0xc100 + i));
        put_file(format("%s/gpu_id", node), format("%d\n", 700 + i));
        put_file(format("%s/caches/0/properties", node), "level 2\nsize 256\n");
        put_file(format("%s/caches/1/properties", node), "processor_id_low 1\nlevel 3\nsize 512\n");
    }
    put_file(CARD "current_memory_partition", "NPS2\n");
    put_file(CARD "hwmon/hwmon3/temp2_crit", "100000\n");
    put_file(CARD "hwmon/hwmon3/temp2_input", "45000\n");
    put_file("sys/module/amdgpu/version", "6.10.5\n");
    return format("EMULATED_SYSFS=%s", machine_folder());
}

Test(amd_gpus, one_daemon_serves_both_vendors_and_the_cpu) {
    start_with_gpus("gfx942,sm_80", NULL);
    EXPECT_JSON(get("/v1/devices"), "unavailable", "[]");
    EXPECT_JSON(device_at(1), "arch", "'gfx942:sramecc+:xnack-'");
    const char *devices[] = {"cuda:0", "hip:0", "cpu"}, *jobs[3];
    for (int i = 0; i < 3; i++)
        jobs[i] = submit(
            doubling_request(300, format("'device': '%s', 'budget': {'trials': 2}", devices[i])));
    for (int i = 0; i < 3; i++) {
        EXPECT_JSON(await(jobs[i]), "result.verified", "true");
        cr_expect_str_eq(string_at(await(jobs[i]), "device"), class_at(i));
    }
    json_t *job = await(jobs[1]), *trial = json_at(trials_of(job), "0");
    cr_expect_gt(json_integer_value(json_at(trial, "resources.vgprs")), 0);
    cr_expect_gt(json_integer_value(json_at(trial, "resources.sgprs")), 0);
    EXPECT_JSON(trial, "resources.vgpr_spills", "0");
    EXPECT_JSON(trial, "resources.sgpr_spills", "0");
    EXPECT_JSON(trial, "resources.lds_bytes", "0");
    EXPECT_JSON(job, "result.measurement.flush_bytes", "1048576");
}

Test(amd_gpus, a_class_follows_the_part_and_not_its_name) {
    start_with_gpus("gfx942:card=mi300x,gfx942:card=mi300x:name=AMD Radeon Graphics,"
                    "gfx942:card=mi300x:pci=74a5,gfx942:card=mi300x:xnack+,"
                    "gfx942:card=mi300x:partitions=2,gfx1100:card=rx7900xtx",
                    NULL);
    static const char *const classes[] = {
        "74a1-gfx942-sramecc-304cu", "74a1-gfx942-sramecc-304cu",
        "74a5-gfx942-sramecc-304cu", "74a1-gfx942-sramecc-xnack-304cu",
        "74a1-gfx942-sramecc-152cu", "74a1-gfx942-sramecc-152cu",
        "744c-gfx1100-96cu"};
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        cr_expect_str_eq(class_at(i), format("hip-emulated-%s", classes[i]));
    EXPECT_JSON(device_at(0), "cache_bytes", "268435456");
    EXPECT_JSON(device_at(0), "flush_bytes", "1073741824");
    EXPECT_JSON(device_at(6), "cache_bytes", "100663296");
}

Test(amd_gpus, the_code_object_follows_the_runtime_and_the_class_does_not) {
    static const struct {
        const char *release;
        int version;
    } runtimes[] = {{"5.2", 4}, {"6.0", 4}, {"6.1", 5}, {"6.3", 6}};
    const char *sysfs = put_sysfs();
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        start_with_gpus("gfx942:partitions=2",
                        STRINGS(sysfs, format("EMULATED_ROCM=%s", runtimes[i].release)));
        cr_expect_str_eq(class_at(0), "hip-emulated-74a2-gfx942-sramecc-2cu-nps2");
        cr_expect_str_eq(class_at(1), class_at(0));
        EXPECT_JSON(device_at(1), "cache_bytes", "524288");
        json_t *job = tune(doubling_request(100, "'budget': {'trials': 1}"));
        EXPECT_JSON(job, "cached", "false");
        EXPECT_CONTAINS(string_at(job, "result.environment"),
                        format("driver 6.10.5 with HIP %s.", runtimes[i].release));
        const char *path = format("/v1/blobs/%s", string_at(job, "result.artifact"));
        CLEANUP(http_reply_done) HttpReply code = daemon_http(&tunerd, (HttpCall){"GET", path});
        cr_expect_eq(code.body.data[8] + 2, runtimes[i].version, "the ELF header's ABI version");
    }
}

/* Version 4 has no hidden argument for it, so the code works it out from the dispatch packet. */
Test(amd_gpus, a_kernel_knows_its_grid_under_the_oldest_runtime) {
    static const char source[] =
        "@launch(128) @grid(3, 2) kernel sides(y: tensor<f32>[2, 3]) {\n"
        "  y[ctx.block.y, ctx.block.x] = f32(10 * ctx.blocks.x + ctx.blocks.y)\n"
        "}\n";
    start_with_gpus("gfx90a", STRINGS("EMULATED_ROCM=5.0"));
    EXPECT_JSON(tune(body(source, "'expect': {'y': {'fill': 32}}")), "result.verified", "true");
}

Test(amd_gpus, an_old_runtime_gets_no_hidden_argument_that_it_does_not_know) {
    static const char source[] =
        "@dynshared @grid(1) kernel square(x: tensor<f32>[16, 16], y: tensor<f32>[16, 16]) {\n"
        "  y[:, :] = dot(x[:, :], x[:, :]) + f32(ctx.blocks.x)\n"
        "}\n";
    start_with_gpus("gfx90a", STRINGS("EMULATED_ROCM=5.7"));
    json_t *job = tune(body(source, "'budget': {'trials': 1}"));
    EXPECT_JSON(job, "result.verified", "true");
    cr_expect_gt(json_integer_value(json_at(job, "result.resources.shared_bytes")), 0);
}

/* The card is too small for the flush, which shows what HIP is asked for without writing it all. */
Test(amd_gpus, an_mi300x_flushes_the_cache_behind_its_l2) {
    start_with_gpus("gfx942:card=mi300x:memory=256,gfx942:card=mi300x:pci=74a5:no-l2,gfx90a:no-l2",
                    NULL);
    json_t *job = kept(daemon_tune(&tunerd, doubling_request(100, "'device': 'hip:0'")));
    EXPECT_CONTAINS(string_at(job, "error.detail"), "flushing its cache needs 1073741824 bytes");
    EXPECT_JSON(device_at(1), "flush_bytes", "1073741824");
    EXPECT_JSON(device_at(2), "flush_bytes", "33554432");
}

Test(amd_gpus, a_memory_fault_aborts_the_worker_and_costs_one_trial) {
    set_trouble("EMULATED_FAULT_ONCE", true);
    start_with_gpus("gfx1100", STRINGS("EMULATED_FAULT=700:2:doubling",
                                       trouble_variable("EMULATED_FAULT_ONCE")));
    json_t *job = tune(doubling_request(300, "'budget': {'trials': 3}"));
    EXPECT_JSON(job, "counts.crashed", "1");
    EXPECT_JSON(job, "counts.ok", "2");
    EXPECT_CONTAINS(string_at(trials_of(job), "0.reason"), "SIGABRT");
}

Test(amd_gpus, a_gpu_that_fails_its_self_test_blames_no_variant) {
    start_with_gpus("gfx1100", STRINGS("EMULATED_FAULT=700:1:tunerd_probe"));
    EXPECT_JSON(kept(daemon_tune(&tunerd, doubling_request(100, ""))), "error.code",
                "'device_failed'");
}

Test(amd_gpus, a_job_waits_for_another_process_and_reports_heat) {
    const char *sysfs = put_sysfs();
    put_file(KFD "proc/1/queues/0/gpuid", "700\n");
    put_file(KFD "proc/2/queues/0/gpuid", "701\n");
    put_file(CARD "hwmon/hwmon3/temp2_input", "101000\n");
    start_with_gpus("gfx942", STRINGS(sysfs));
    const char *job = submit(doubling_request(100, "'budget': {'trials': 1, 'trial_seconds': 2}"));
    WAIT_UNTIL(device_is(0, "waiting"));
    EXPECT_CONTAINS(string_at(device_at(0), "reason"), "another process is on hip:0");
    cr_assert_eq(unlink(folder_path(&tunerd.folder, "machine/" KFD "proc/1/queues/0/gpuid")), 0);
    EXPECT_CONTAINS(string_at(await(job), "result.measurement.warning"), "throttled by heat");
}

static void expect_no_amd_gpu(const char *cause) {
    json_t *devices = get("/v1/devices");
    EXPECT_JSON(devices, "items.0.id", "'cpu'");
    EXPECT_JSON(devices, "unavailable.1.backend", "'hip'");
    EXPECT_CONTAINS(string_at(devices, "unavailable.1.reason"), cause);
    expect_problem("POST", "/v1/jobs", doubling_request(100, "'device': 'hip:0'"), 422,
                   "invalid_request", cause);
}

Test(amd_gpus, a_runtime_that_is_of_no_use_is_no_error) {
    start_with_gpus("", NULL);
    expect_no_amd_gpu("finds no GPU");
    start_with_gpus("gfx942", STRINGS("EMULATED_INIT_ERROR=35"));
    expect_no_amd_gpu("hipErrorInsufficientDriver");

    /* Files that are no libraries stand for none, also on a machine that has a real one. */
    for (const char *const *ending = STRINGS(".7", ".6", ".5", ""); *ending; ending++)
        folder_write(&tunerd.folder, format("libamdhip64.so%s", *ending), "");
    const char *here = tunerd.folder.path;
    cr_assert_eq(daemon_stop(&tunerd, SIGTERM), 0);
    daemon_start(&tunerd, NULL,
                 STRINGS(format("LD_LIBRARY_PATH=%s", here), format("ROCM_PATH=%s", here)));
    expect_no_amd_gpu("the HIP runtime does not load");
}

Test(amd_gpus, the_daemon_starts_on_debians_runtime_with_no_card) {
    const char *libraries = in_checkout(&tunerd.folder, ".tools/hip/usr/lib/x86_64-linux-gnu");
    if (access(libraries, F_OK) < 0)
        cr_skip_test("Debian's HIP is not in .tools/hip");
    daemon_start(&tunerd, NULL, STRINGS(format("LD_LIBRARY_PATH=%s", libraries)));
    expect_no_amd_gpu("the HIP runtime finds no GPU");
    post(200, "/v1/runs", doubling_request(100, ""));
}
