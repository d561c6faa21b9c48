/* Backups, restores, pruning and a full disk. */
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/service/external_fixture.h"

TestSuite(upkeep, .init = start_without_devices, .fini = tear_down);
TestSuite(upkeep_of_files, .init = start_without_devices, .fini = tear_down);

static const char *const no_devices[] = {"--devices", "none", NULL};

static json_t *request_for(int n) {
    return external_request(
        format("'device': 'lab', 'space': {'T': [2, 1]}, 'shape': {'N': %d}", n));
}

static void expect_run(const char *const *argv, int status, const char *words) {
    CLEANUP(outcome_done)
    Outcome outcome =
        streq(*argv, "tunerd") ? process_run(argv, NULL) : daemon_tunectl(&tunerd, argv);
    cr_expect_eq(outcome.status, status, "%s", outcome.err.data);
    EXPECT_CONTAINS(status ? outcome.err.data : outcome.out.data, words);
}

Test(upkeep, a_backup_serves_all_that_the_store_did) {
    const char *backup = folder_write(&tunerd.folder, "backup.db", "yesterday's");
    const char *job = string_at(measure(request_for(1), by_t), "id"), *blob = upload("[1]", 3);
    submit(request_for(2));
    const char *const *paths =
        STRINGS("/v1/jobs", "/v1/results", "/v1/kernels", format("/v1/blobs/%s", blob),
                format("/v1/jobs/%s/trials", job), "/v1/best?kernel=k&device=lab&shape=N=1");
    json_t *before = kept(json_array());
    for (const char *const *path = paths; *path; path++)
        json_array_append(before, get("%s", *path));
    expect_run(STRINGS("backup", backup), 0, "backup.db");
    struct stat status;
    cr_expect(stat(backup, &status) == 0 && (status.st_mode & 0777) == 0600);
    measure(request_for(3), by_t);

    const char *restored = folder_path(&tunerd.folder, "restored.db");
    expect_run(STRINGS("tunerd", "migrate", "--from", backup, format("--to=%s", restored)), 0,
               "with 1 results");
    for (const char *const *file = STRINGS(restored, backup); *file; file++) {
        daemon_stop(&tunerd, SIGTERM);
        daemon_start(&tunerd, STRINGS("--devices", "none", "--store", *file), NULL);
        for (int i = 0; paths[i]; i++)
            cr_expect(json_equal(get("%s", paths[i]), json_array_get(before, i)), "%s", paths[i]);
        EXPECT_JSON(measure(request_for(2), by_t), "result.revision", "2");
    }
}

Test(upkeep, a_backup_that_fails_leaves_the_last_one) {
    const char *backup = folder_write(&tunerd.folder, "backup.db", "yesterday's");
    expect_run(STRINGS("backup", folder_path(&tunerd.folder, "absent/backup.db")), 2,
               "cannot write");
    expect_run(STRINGS("backup", tunerd.folder.path), 2, "not a regular file");
    database_ask(&tunerd.folder.arena, store_file(),
                 "INSERT INTO migrations VALUES (9000, 'later', 0)");
    expect_run(STRINGS("backup", backup), 1, "later release");
    cr_expect_str_eq(folder_read(&tunerd.folder, "backup.db", NULL), "yesterday's");
}

Test(upkeep, the_daemon_prunes_as_it_is_told) {
    const char *blob = upload("[1]", 3), *job = submit(request_for(1));
    cancel(job);
    daemon_stop(&tunerd, SIGTERM);
    database_ask(&tunerd.folder.arena, store_file(),
                 "UPDATE jobs SET ended_ms = 1; UPDATE blobs SET sent_ms = 1; DELETE FROM chores");
    daemon_start(&tunerd, STRINGS("--devices", "none", "--keep-trials", "0"), NULL);
    WAIT_UNTIL(strstr(daemon_log(&tunerd), "pruned 0 jobs, 0 trials and 1 blobs of 3 bytes"));
    expect_problem("GET", format("/v1/blobs/%s", blob), NULL, 404, "not_found", blob);
    cr_expect(job_is(job, "cancelled"));
    expect_run(STRINGS("tunerd", "--keep-blobs", "12h"), 2, "whole number of days");
}

Test(upkeep_of_files, neither_a_backup_nor_a_migration_touches_a_live_store) {
    const char *other = folder_path(&tunerd.folder, "other.db");
    expect_run(STRINGS("backup", store_file()), 2, "in use");
    expect_run(STRINGS("tunerd", "migrate", "--from", store_file(), "--to", other), 1,
               "in use by another tunerd");
    expect_run(STRINGS("tunerd", "migrate", "--from", store_file()), 2,
               "needs --from STORE and --to");
    expect_run(STRINGS("tunerd", "migrate", "--to"), 2, "--to needs a value");
    cr_expect_neq(access(other, F_OK), 0);
}

Test(upkeep_of_files, a_restore_beside_the_old_log_is_refused) {
    const char *backup = folder_path(&tunerd.folder, "backup.db");
    measure(request_for(1), by_t);
    expect_run(STRINGS("backup", backup), 0, "bytes");
    measure(request_for(2), by_t);
    daemon_stop(&tunerd, SIGKILL);
    cr_assert_eq(rename(backup, store_file()), 0);
    expect_run(STRINGS("tunerd", "--listen", "127.0.0.1:0", "--store", store_file()), 1,
               "store.db-wal belongs to another copy");
    cr_assert_eq(unlink(format("%s-wal", store_file())), 0);
    daemon_start(&tunerd, no_devices, NULL);
    cr_expect_eq(json_array_size(json_at(get("/v1/results"), "items")), 1);
}

static void limit_files_to(rlim_t bytes) {
    cr_assert_eq(prlimit(tunerd.pid, RLIMIT_FSIZE, &(struct rlimit){bytes, RLIM_INFINITY}, NULL),
                 0);
}

Test(upkeep_of_files, with_no_room_reads_go_on_and_writes_are_refused_until_there_is) {
    measure(request_for(1), by_t);
    limit_files_to(64 << 10);
    expect_problem("POST", "/v1/jobs", request_for(2), 503, "store_full", "full");
    expect_problem("GET", "/v1/backup", NULL, 503, "store_full", "no room beside the store");
    static const char zeros[128 << 10];
    CLEANUP(http_reply_done)
    HttpReply refused = daemon_http(&tunerd, (HttpCall){"POST", "/v1/blobs", zeros, sizeof zeros});
    EXPECT_JSON(refused.json, "code", "'store_full'");
    EXPECT_JSON(get("/v1/best?kernel=k&device=lab&shape=N=1"), "config.T", "1");

    limit_files_to(RLIM_INFINITY);
    EXPECT_JSON(measure(request_for(2), by_t), "result.revision", "2");
    cr_expect_str_eq(database_ask(&tunerd.folder.arena, store_file(), "PRAGMA integrity_check"),
                     "ok\n");
}
