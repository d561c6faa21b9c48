#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <dirent.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>

#include "store/internal.h"
#include "store/migrations.h"
#include "store/sqlite.h"
#include "tests/support/process.h"
#include "tests/unit/store/fixture.h"

TestSuite(opening, .init = make_folder, .fini = tear_down);

static long file_system_type = EXT4_SUPER_MAGIC;

/* Stands in for the C library's, in this program. */
int fstatfs(int fildes, struct statfs *buf) {
    (void)fildes;
    *buf = (struct statfs){.f_type = file_system_type};
    return 0;
}

static const char *ask(const char *script) {
    return database_ask(&folder.arena, store_path, script);
}

/* The names and contents of the folder's files. SQLite's -shm holds only an index of the log. */
static Digest fingerprint_folder(void) {
    struct dirent **entries;
    int count = scandir(folder.path, &entries, NULL, alphasort);
    Hasher hasher;
    hasher_init(&hasher);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        hasher_add_string(&hasher, name);
        size_t length;
        if (*name != '.' && !strstr(name, "-shm")) {
            const char *bytes = folder_read(&folder, name, &length);
            hasher_add(&hasher, bytes, length);
        }
        free(entries[i]);
    }
    free(entries);
    return hasher_finish(&hasher);
}

static void expect_refused_untouched(const char *reason) {
    Digest before = fingerprint_folder();
    cr_assert_eq(store_open(store_path, &diag, &store), -EMEDIUMTYPE);
    EXPECT_CONTAINS(diag_message(&diag), reason);
    EXPECT_CONTAINS(diag_message(&diag), store_path);
    Digest after = fingerprint_folder();
    cr_expect_str_eq(after.hex, before.hex);
}

static void make_closed_store(void) {
    reopen();
    store_free(TAKE(store));
}

Test(opening, a_new_store_is_durable_and_in_wal_mode) {
    folder_write(&folder, "store.db", "");
    reopen();
    cr_expect_str_eq(ask("PRAGMA journal_mode; PRAGMA user_version"), "wal\n1\n");
    Tx tx = tx_begin(&store->writer, &diag);
    cr_expect_eq(sql_int(&tx, "PRAGMA synchronous", NULL, 0), 2);
    cr_expect_eq(sql_int(&tx, "PRAGMA foreign_keys", NULL, 0), 1);
    OK(tx_end(&tx));
}

Test(opening, a_text_file_is_refused) {
    folder_write(&folder, "store.db", "my notes\n");
    expect_refused_untouched("not a tunerd store");
}

Test(opening, another_programs_database_is_refused_in_either_journal_mode) {
    ask("CREATE TABLE jobs (x); INSERT INTO jobs VALUES (1); PRAGMA user_version = 1");
    expect_refused_untouched("another program");
    ask("PRAGMA journal_mode = WAL");
    expect_refused_untouched("another program");
}

Test(opening, a_store_that_is_too_new_is_refused) {
    make_closed_store();
    ask("PRAGMA user_version = 9000");
    expect_refused_untouched("store version 9000");
}

Test(opening, so_is_one_whose_migration_is_still_in_the_log) {
    make_closed_store();
    sqlite3 *killed = database_open(store_path);
    sqlite3_db_config(killed, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    database_run(killed, "PRAGMA user_version = 9000");
    sqlite3_close(killed);
    expect_refused_untouched("store version 9000");
}

Test(opening, a_newer_store_that_allows_this_version_is_used_as_it_is) {
    make_closed_store();
    ask("CREATE TABLE later (x); INSERT INTO migrations VALUES (9000, 'later', 0)");
    reopen();
    put_kernel("k1", "copy", "text");
    EXPECT_JSON(tune(8, 0), "state", "'done'");
    cr_expect_str_eq(ask("SELECT max(version) FROM migrations"), "9000\n");
}

Test(opening, paths_that_cannot_be_a_store_are_named) {
    cr_expect_eq(store_open(folder.path, &diag, &store), -EISDIR);
    cr_expect_eq(store_open(folder_path(&folder, "absent/store.db"), &diag, &store), -ENOENT);
    EXPECT_CONTAINS(diag_message(&diag), "absent/store.db");
}

Test(opening, a_network_file_system_gets_a_warning) {
    cr_redirect_stderr();
    make_closed_store();
    file_system_type = NFS_SUPER_MAGIC;
    make_closed_store();
    char line[400] = "";
    fclose(stderr);
    cr_assert(fgets(line, sizeof line, cr_get_redirected_stderr()));
    EXPECT_CONTAINS(line, "network file system (NFS)");
    cr_expect_null(fgets(line, sizeof line, cr_get_redirected_stderr()));
}

static void configure(const char *pragma) {
    Tx tx = tx_begin(&store->writer, &diag);
    sql_script(&tx, pragma);
    OK(tx_end(&tx));
}

Test(opening, a_full_disk_is_reported_and_passes) {
    reopen();
    static const char zeros[1 << 20];
    Digest sha256;
    configure("PRAGMA max_page_count = 100");
    cr_expect_eq(store_put_blob(store, zeros, sizeof zeros, &diag, &sha256), -EDQUOT);
    EXPECT_CONTAINS(diag_message(&diag), "full");
    configure("PRAGMA max_page_count = 100000");
    OK(store_put_blob(store, zeros, sizeof zeros, &diag, &sha256));
}

Test(opening, the_first_releases_store_migrates_to_the_schema_of_a_new_one) {
    const char *schema = "SELECT type, name, sql FROM sqlite_schema ORDER BY name";
    make_closed_store();
    const char *fresh = ask(schema);
    store_path = folder_path(&folder, "old.db");
    database_restore_first_store(store_path);
    const char *empty_tables =
        ask("SELECT printf('SELECT %Q WHERE NOT EXISTS (SELECT 1 FROM %s);', name, name) "
            "FROM sqlite_schema WHERE type = 'table'");
    cr_expect_str_eq(ask(empty_tables), "");
    reopen();
    cr_expect_str_eq(ask(schema), fresh);
    cr_expect_str_eq(ask("PRAGMA foreign_key_check; SELECT count(*) FROM results"), "4\n");
}

static int migrate_to(const Migration *steps, int version) {
    CLEANUP(database_freep) Database *database = NULL;
    int r = sqlite_open(store_path, true, &diag, &database);
    return r < 0 ? r : schema_apply(&(Schema){steps, version}, database, &diag);
}

Test(opening, migrations_run_once_in_order_and_all_or_nothing) {
    const Migration steps[] = {
        store_schema.steps[0],
        {1, STRINGS("CREATE TABLE notes (text)")},
        {3, STRINGS("INSERT INTO notes VALUES ('third')")},
        {4, STRINGS("INSERT INTO notes VALUES ('fourth'); a syntax error")},
    };
    const char *versions = "SELECT group_concat(version) FROM migrations; PRAGMA user_version";
    folder_write(&folder, "store.db", "");
    OK(migrate_to(steps, 1));
    cr_expect_eq(migrate_to(steps, 4), -EIO);
    cr_expect_str_eq(ask(versions), "1\n1\n");

    OK(migrate_to(steps, 2));
    OK(migrate_to(steps, 1));
    cr_expect_str_eq(ask(versions), "1,2\n1\n");

    OK(migrate_to(steps, 3));
    cr_expect_eq(migrate_to(steps, 2), -EMEDIUMTYPE);
    cr_expect_str_eq(ask(versions), "1,2,3\n3\n");
    cr_expect_str_eq(ask("SELECT * FROM notes"), "third\n");
}
