/* The daemon that tunectl starts for itself. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/service/tunectl_support.h"

typedef struct Home {
    Folder folder;
    const char *env[4];
} Home;

static void home_set_runtime(Home *home, const char *path) {
    home->env[1] =
        path ? arena_format(&home->folder.arena, "XDG_RUNTIME_DIR=%s", path) : "XDG_RUNTIME_DIR";
}

static Home home_make(void) {
    Home home = {folder_make()};
    home.env[0] = arena_format(&home.folder.arena, "XDG_STATE_HOME=%s", home.folder.path);
    home_set_runtime(&home, home.folder.path);
    return home;
}

#define at_home(home, status, ...) \
    tunectl_with(&(home)->folder, (home)->env, status, STRINGS(__VA_ARGS__))

static void home_done(Home *home) {
    at_home(home, 0, "stop");
    folder_done(&home->folder);
}

static const char *record(Home *home) {
    return folder_read(&home->folder, "tunerd/daemon.lock", NULL);
}

static bool daemon_lives(Home *home) {
    CLEANUP(closep)
    int lock = open(folder_path(&home->folder, "tunerd/daemon.lock"), O_RDONLY | O_CLOEXEC);
    return lock >= 0 && flock(lock, LOCK_SH | LOCK_NB) < 0;
}

Test(tunectl_private, is_shared_until_it_is_stopped) {
    CLEANUP(home_done) Home home = home_make();
    require_text(at_home(&home, 0, "stop").err, "not running");
    cr_assert_neq(access(folder_path(&home.folder, "tunerd"), F_OK), 0);

    const char *file = folder_write(&home.folder, "k.tile", BLEND_KERNEL);
    pid_t pids[4];
    for (size_t i = 0; i < COUNT_OF(pids); i++)
        pids[i] = tunectl_start(&home.folder, home.env, -1,
                                STRINGS("tune", file, "--shape", "N=64", "--trials", "1"));
    for (size_t i = 0; i < COUNT_OF(pids); i++)
        cr_assert_eq(process_wait(pids[i]), 0, "%s", folder_read(&home.folder, "err", NULL));
    json_decref(only_document(at_home(&home, 0, "jobs", "--json").out));

    /* A cron job has no runtime folder, but the same store. */
    const char *first = record(&home);
    home_set_runtime(&home, NULL);
    at_home(&home, 0, "devices");
    cr_assert_str_eq(record(&home), first);

    at_home(&home, 0, "stop");
    cr_assert_not(daemon_lives(&home));
    at_home(&home, 0, "best", "blend", "--shape", "N=64");
    require_text(record(&home), "/tunerd/run/");
}

Test(tunectl_private, is_one_per_state_folder) {
    CLEANUP(home_done) Home first = home_make();
    CLEANUP(home_done) Home second = home_make();
    home_set_runtime(&second, first.folder.path);
    at_home(&first, 0, "devices");
    at_home(&second, 0, "devices");
    at_home(&second, 0, "stop");
    cr_assert(daemon_lives(&first) && !daemon_lives(&second));
}

Test(tunectl_private, avoids_a_folder_that_is_open_or_too_deep) {
    CLEANUP(home_done) Home home = home_make();
    const char *deep = folder_path(&home.folder, arena_format(&home.folder.arena, "%0100d", 0));
    const char *open = folder_path(&home.folder, "open"),
               *inside = folder_path(&home.folder, "open/tunerd");
    cr_assert(mkdir(deep, 0700) == 0 && mkdir(open, 0700) == 0 && mkdir(inside, 0700) == 0 &&
              chmod(inside, 0777) == 0);
    for (const char *const *runtime = STRINGS(deep, open); *runtime; runtime++) {
        home_set_runtime(&home, *runtime);
        at_home(&home, 0, "devices");
        require_text(record(&home), "/tunerd/run/");
        at_home(&home, 0, "stop");
    }
}

Test(tunectl_private, comes_back_when_it_has_left) {
    CLEANUP(home_done) Home home = home_make();
    home.env[2] = "TUNERD_EXIT_WHEN_IDLE=1";
    at_home(&home, 0, "devices");
    WAIT_UNTIL(!daemon_lives(&home));
    home.env[2] = NULL;
    for (int round = 0; round < 3; round++) {
        at_home(&home, 0, "devices");
        cr_assert_eq(kill((pid_t)strtol(record(&home), NULL, 10), round ? SIGTERM : SIGKILL), 0);
    }
    at_home(&home, 0, "devices");
}

Test(tunectl_private, that_cannot_start_gives_its_own_reason) {
    CLEANUP(home_done) Home home = home_make();
    const char *notes = "These are somebody's notes, and not a store.\n";
    cr_assert_eq(mkdir(folder_path(&home.folder, "tunerd"), 0700), 0);
    folder_write(&home.folder, "tunerd/store.db", notes);
    require_text(at_home(&home, 4, "devices").err, "store.db");
    cr_assert_str_eq(folder_read(&home.folder, "tunerd/store.db", NULL), notes);
}
