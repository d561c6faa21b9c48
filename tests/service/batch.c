/* Slurm's batch script, under the variables that Slurm would set. The fixture's daemon is a front
 * node. It runs under tests/support/with-postgres; tests/soak/slurm.py has the real Slurm. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/service/gpu_fixture.h"

TestSuite(batch, .init = prepare, .fini = tear_down);

static const char *log_of(int id) {
    return folder_read(&tunerd.folder, format("%d.log", id), NULL);
}

/* Job N gets GPU N of each maker. No lease lapses within a test. */
static pid_t start_batch_job(int id, const char *idle_seconds) {
    const char *build = getenv("TUNERD_TEST_BUILD");
    const char *config = folder_write(&tunerd.folder, format("%d.conf", id),
                                      format("store = %s\nlease = 3600\n", store_file()));
    CLEANUP(closep)
    int log = open(folder_write(&tunerd.folder, format("%d.log", id), ""), O_WRONLY | O_CLOEXEC);
    return process_start(STRINGS("bash", in_checkout(&tunerd.folder, "deploy/slurm/node.sbatch"),
                                 config, "--exit-when-idle", idle_seconds),
                         STRINGS(format("PATH=%s:%s", build, getenv("PATH")),
                                 format("LD_LIBRARY_PATH=%s/tests/emulator", build),
                                 "EMULATED_GPUS=sm_80,sm_80,gfx90a,gfx942", "SLURMD_NODENAME=box",
                                 format("SLURM_JOB_ID=%d", id), format("SLURM_JOB_GPUS=%d", id),
                                 format("CUDA_VISIBLE_DEVICES=%d", id),
                                 format("ROCR_VISIBLE_DEVICES=%d", id)),
                         log, log);
}

Test(batch, a_preempted_node_hands_its_job_to_the_next_which_exits_when_idle) {
    Arena *arena = &tunerd.folder.arena;
    daemon_start(&tunerd, STRINGS("--devices", "none"), NULL);
    /* The job can get no further than its first trial. */
    database_ask(arena, store_file(),
                 "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS "
                 "'BEGIN RAISE ''held''; END'; CREATE TRIGGER hold BEFORE INSERT ON trials "
                 "FOR EACH ROW WHEN (NEW.number > 0) EXECUTE FUNCTION hold()");
    pid_t first = start_batch_job(0, "600");
    WAIT_UNTIL(strstr(log_of(0), "is listening") || process_has_ended(first));
    const char *class = "cuda-emulated-20b0-sm80-4sm-2g";
    const char *job = submit(doubling_request(100, format("'device': '%s'", class)));
    WAIT_UNTIL(strstr(log_of(0), "held"));
    kill(first, SIGTERM);
    cr_expect_eq(process_wait(first), 0);
    EXPECT_JSON(get("/v1/queues?device=%s", class), "items.0.queued", "1");

    database_ask(arena, store_file(), "DROP FUNCTION hold CASCADE");
    cr_expect_eq(process_wait(start_batch_job(1, "0.1")), 0, "%s", log_of(1));
    EXPECT_CONTAINS(log_of(1), "from trial 1");
    EXPECT_CONTAINS(log_of(1), "gfx942");
    cr_expect(!strstr(log_of(1), "gfx90a") && !strstr(log_of(1), "cuda:1"), "%s", log_of(1));
    json_t *ended = get("/v1/jobs/%s", job);
    EXPECT_JSON(ended, "state", "'done'");
    EXPECT_JSON(ended, "holder", "'cuda:0@box-1'");
    cr_expect_eq(metric(format("tunerd_jobs{device=\"%s\",state=\"queued\"}", class)), 0);
}
