/* What Slurm and Kubernetes rely on. tests/soak has the real ones. */
#include <unistd.h>

#include "tests/service/fixture.h"

TestSuite(placing, .init = prepare, .fini = tear_down);

static void start_with_devices(const char *list, const char *visible) {
    if (tunerd.pid)
        daemon_stop(&tunerd, SIGTERM);
    daemon_start_with_gpus(
        &tunerd, "sm_80,sm_90,sm_80,sm_80",
        STRINGS(format("TUNERD_DEVICES=%s", list), format("CUDA_VISIBLE_DEVICES=%s", visible)));
}

static const char *local_devices(void) {
    const char *list = "";
    size_t i;
    json_t *device;
    json_array_foreach (json_at(get("/v1/devices"), "items"), i, device)
        if (json_get_bool(device, "local", false))
            list = format("%s%s/%s ", list, string_at(device, "id"), string_at(device, "arch"));
    return list;
}

Test(placing, a_node_takes_every_gpu_of_a_kind_that_it_was_given_and_nothing_else) {
    start_with_devices("gpu", "1,2");
    cr_expect_str_eq(local_devices(), "cuda:0/sm_90 cuda:1/sm_80 ");
    start_with_devices(string_at(get("/v1/devices"), "items.1.class"), "0,1,3");
    cr_expect_str_eq(local_devices(), "cuda:0/sm_80 cuda:2/sm_80 ");
}

Test(placing, a_gpu_node_that_was_given_none_does_not_start) {
    CLEANUP(outcome_done)
    Outcome outcome = process_run(
        STRINGS("tunerd", "--listen", "localhost:0", "--store", store_file(), "--devices", "gpu"),
        NULL);
    cr_expect_eq(outcome.status, 2);
    EXPECT_CONTAINS(outcome.err.data, "there is no device gpu; this node has cpu");
}

static void expect_depth(const char *class, int queued, int running) {
    json_t *page = get("/v1/queues?device=%s", class);
    cr_expect_eq(json_array_size(json_at(page, "items")), 1);
    EXPECT_JSON(page, "items.0.jobs", format("%d", queued + running));
    EXPECT_JSON(page, "items.0.queued", format("%d", queued));
    EXPECT_JSON(page, "items.0.running", format("%d", running));
    cr_expect_eq(metric(format("tunerd_jobs{device=\"%s\",state=\"queued\"}", class)), queued);
    cr_expect_eq(metric(format("tunerd_jobs{device=\"%s\",state=\"running\"}", class)), running);
    double oldest = metric(format("tunerd_queue_oldest_seconds{device=\"%s\"}", class));
    cr_expect_eq(oldest > 0, queued > 0);
}

Test(placing, the_depth_of_a_queue_follows_its_jobs_and_is_0_without_them) {
    daemon_start(&tunerd, NULL, NULL);
    const char *class = string_at(get("/v1/queues"), "items.0.device");
    expect_depth(class, 0, 0);
    const char *running = occupy_device();
    expect_depth(class, 0, 1);
    const char *queued[] = {submit(scale_request(1, "")), submit(scale_request(2, ""))};
    usleep(2000);
    expect_depth(class, 2, 1);
    CLEANUP(outcome_done)
    Outcome table = daemon_tunectl(&tunerd, STRINGS("queues", "--device", "cpu"));
    EXPECT_CONTAINS(table.out.data, format("%s  2       1", class));
    EXPECT_JSON(get("/v1/queues?device=cuda-unheard-of"), "items.0.jobs", "0");

    cancel(queued[0]);
    cancel(queued[1]);
    cancel(running);
    expect_depth(class, 0, 0);
}
