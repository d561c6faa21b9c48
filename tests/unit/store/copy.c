/* Copies between the suite's kind of store and a file. */
#include "store/copy.h"

#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/unit/store/fixture.h"

static Folder other;

static void make_both(void) {
    make_store();
    other = folder_make();
}

static void tear_both_down(void) {
    tear_down();
    database_drop(&other);
    folder_done(&other);
}

TestSuite(copy, .init = make_both, .fini = tear_both_down);

/* Every row of a file, but for the counters that SQLite keeps. */
static const char *dump(const char *path) {
    return database_ask(
        &folder.arena, path,
        database_ask(
            &folder.arena, path,
            "SELECT 'SELECT ''' || t.name || ''', ' || group_concat('quote(' || c.name || ')') || "
            "' FROM ' || t.name || ' ORDER BY 2, 3;' FROM sqlite_schema t, "
            "pragma_table_info(t.name) c "
            "WHERE t.type = 'table' AND t.name <> 'sqlite_sequence' "
            "GROUP BY t.name HAVING count(*) > 1"));
}

static int migrate(const char *from, const char *to) {
    return store_migrate(from, to, &diag, &(CopyCounts){0});
}

Test(copy, every_row_comes_back_and_the_copy_goes_on_counting) {
    const char *first = folder_path(&folder, "first.db"), *last = folder_path(&folder, "last.db");
    database_restore_first_store(first);
    database_ask(
        &folder.arena, first,
        "INSERT INTO variants VALUES (1, 'null', 'é\\\n''?1', NULL), (2, 'empty', '', x''), "
        "(9223372036854775807, 'bytes', '', x'00ff00'); UPDATE results SET size = 0.1");
    const char *before = dump(first);
    EXPECT_CONTAINS(before, "X'00FF00'");
    store_path = database_of(&other);
    OK(migrate(first, store_path));
    OK(migrate(store_path, last));
    cr_expect_str_eq(dump(last), before);
    cr_expect_str_eq(dump(first), before);

    reopen();
    put_kernel("k1", "copy", "text");
    const char *id = string_at(submit(77, 0, 99), "id");
    Lease lease = lease_next(60);
    cr_expect_str_eq(lease.job.text, id);
    OK(store_record_trial(store, &lease, 0, kept(json_of("{'status': 'ok'}")), &diag));
    OK(finish(&lease, 0));
    EXPECT_JSON(job_named(id), "result.revision", "5");
}

Test(copy, a_target_that_holds_anything_is_left_alone) {
    const char *file = folder_path(&folder, "first.db");
    database_restore_first_store(file);
    store_free(TAKE(store));
    cr_expect_eq(migrate(file, store_path), -ENOTEMPTY);
    EXPECT_CONTAINS(diag_message(&diag), "not empty");
    cr_expect_str_eq(database_ask(&folder.arena, store_path, "SELECT id FROM kernels"), "k1\n");
}

Test(copy, one_that_fails_leaves_nothing_and_can_be_repeated) {
    tune(1, 0);
    const char *from = store_path, *to = store_path = database_of(&other);
    reopen();
    store_free(TAKE(store));
    database_break(&other, "INSERT ON stakes");
    cr_expect_eq(migrate(from, to), -EIO);
    EXPECT_CONTAINS(diag_message(&diag), "cannot copy to ");
    cr_expect_str_eq(database_ask(&folder.arena, to, "SELECT count(*) FROM kernels"), "0\n");
    database_break(&other, NULL);
    CopyCounts counts;
    OK(store_migrate(from, to, &diag, &counts));
    cr_expect_eq(counts.results, 1);
}

Test(copy, a_source_that_is_absent_empty_or_later_is_refused) {
    const char *absent = folder_path(&folder, "absent.db"), *to = folder_path(&folder, "to.db");
    cr_expect_eq(migrate(absent, to), -ENOENT);
    cr_expect(access(absent, F_OK) < 0 && access(to, F_OK) < 0);
    folder_write(&other, "store.db", "");
    cr_expect_eq(migrate(database_of(&other), to), -ENOENT);
    EXPECT_CONTAINS(diag_message(&diag), "holds no store");

    store_free(TAKE(store));
    database_ask(&folder.arena, store_path, "INSERT INTO migrations VALUES (9000, 'later', 0)");
    cr_expect_eq(migrate(store_path, to), -EMEDIUMTYPE);
    EXPECT_CONTAINS(diag_message(&diag), "version 9000");
}

Test(copy, a_source_may_be_write_protected_but_not_in_use) {
    const char *from = folder_path(&other, "from.db"), *to = folder_path(&other, "to.db");
    database_restore_first_store(from);
    cr_assert(chmod(from, 0444) == 0 && chmod(other.path, 0777) == 0);
    /* Root could write all the same. For anyone else this does nothing. */
    int user = setfsuid(65534);
    int r = migrate(from, to);
    setfsuid(user);
    OK(r);
    cr_expect_str_eq(dump(to), dump(from));

    store_path = to;
    reopen();
    cr_expect_eq(migrate(to, folder_path(&other, "third.db")), -EBUSY);
}

static bool tune_meanwhile(void *count) {
    tune(1000 + ++*(int *)count, 0);
    return false;
}

static bool always(void *unused) {
    (void)unused;
    return true;
}

Test(copy, a_backup_shows_one_instant_and_holds_up_no_writer) {
    submit(1, 0, 0);
    Lease lease = lease_next(60);
    for (int i = 0; i < 260; i++)
        OK(store_record_trial(store, &lease, i, kept(json_of("{'status': 'ok'}")), &diag));
    OK(finish(&lease, 0));
    cr_expect_eq(store_back_up(store, (Patience){always}, &diag), -ECANCELED);

    int tuned = 0;
    CLEANUP(closep) int fd = store_back_up(store, (Patience){tune_meanwhile, &tuned}, &diag);
    cr_assert_geq(fd, 0, "%s", diag_message(&diag));
    cr_expect_gt(tuned, 0);
    CLEANUP(text_done) Text bytes = {0};
    const char *path = folder_path(&folder, "backup.db");
    OK(file_read(arena_format(&folder.arena, "/proc/self/fd/%d", fd), SIZE_MAX, &diag, &bytes));
    OK(file_write(path, bytes.data, bytes.length, &diag));
    cr_expect_str_eq(database_ask(&folder.arena, path,
                                  "PRAGMA integrity_check; PRAGMA foreign_key_check; "
                                  "SELECT count(*) FROM trials; SELECT count(*) FROM results"),
                     "ok\n260\n1\n");
}
