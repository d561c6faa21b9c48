#include "client/tunectl/private.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "client/tunerd.h"

#define IDLE_SECONDS "60"
enum { PATIENCE_SECONDS = 60, POLL_MICROSECONDS = 5000, LOG_BYTES = 1 << 20 };

typedef struct State {
    Arena arena;
    const char *folder;
    int lock; /* daemon.lock, which holds "PID ADDRESS\n" */
    Tunerd *probe;
} State;

static void state_done(State *state) {
    tunerd_free(state->probe);
    closep(&state->lock);
    arena_done(&state->arena);
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *state_path(State *state, const char *name) {
    return arena_format(&state->arena, "%s/%s", state->folder, name);
}

/* -ESRCH if nothing may be created, and no daemon has ever run here. */
static int state_open(State *state, bool create, Diag *diag) {
    const char *base = variable("XDG_STATE_HOME"), *home = variable("HOME");
    if (!base && !home)
        return diag_fail(diag, -ENOENT, "neither XDG_STATE_HOME nor HOME is set");
    state->folder =
        arena_format(&state->arena, "%s%s/tunerd", base ? base : home, base ? "" : "/.local/state");
    int r = create ? file_make_folders(state->folder, 0700, diag) : 0;
    if (r < 0)
        return r;
    CLEANUP(freep) char *real = realpath(state->folder, NULL);
    if (real)
        state->folder = arena_strdup(&state->arena, real);
    const char *path = state_path(state, "daemon.lock");
    state->lock = open(path, O_RDWR | O_CLOEXEC | (create ? O_CREAT : 0), 0600);
    if (state->lock < 0)
        return diag_fail(diag, errno == ENOENT && !create ? -ESRCH : -errno, "cannot open %s: %s",
                         path, strerror(errno));
    return 0;
}

static PrivateDaemon read_record(const State *state) {
    PrivateDaemon daemon = {0};
    char line[sizeof daemon.address + 16] = {0};
    ssize_t length = pread(state->lock, line, sizeof line - 1, 0);
    if (length < 1 || line[length - 1] != '\n')
        return daemon;
    line[length - 1] = '\0';
    char *rest;
    daemon.pid = (pid_t)strtol(line, &rest, 10);
    if (starts_with(rest, " unix:"))
        snprintf(daemon.address, sizeof daemon.address, "%s", rest + 1);
    return daemon;
}

static int is_past(void *deadline_ns) {
    return clock_now_ns() > *(int64_t *)deadline_ns;
}

/* A connection alone proves little: the daemon listens before it opens its store, which can fail.
 */
static bool answers(State *state, const PrivateDaemon *daemon, int64_t deadline_ns) {
    if (!state->probe && !(state->probe = tunerd_new()))
        return false;
    tunerd_on_wait(state->probe, is_past, &deadline_ns);
    return *daemon->address && tunerd_set_address(state->probe, daemon->address) == 0 &&
           tunerd_request(state->probe, "GET", "/healthz", NULL) == 0;
}

/* 0 if no daemon lives, and then the caller holds the lock; -EBUSY if one does. */
static int take_lock(State *state, Diag *diag) {
    if (flock(state->lock, LOCK_EX | LOCK_NB) == 0)
        return 0;
    return diag_fail(diag, errno == EWOULDBLOCK ? -EBUSY : -errno, "cannot lock %s: %s",
                     state_path(state, "daemon.lock"), strerror(errno));
}

static int timed_out(State *state, const char *what, Diag *diag) {
    return diag_fail(diag, -ETIMEDOUT, "process %d does not %s within %d seconds; its log is %s",
                     read_record(state).pid, what, PATIENCE_SECONDS,
                     state_path(state, "daemon.log"));
}

/* -ESRCH if no daemon lives, and then the caller holds the lock. */
static int await_daemon(State *state, Diag *diag, PrivateDaemon *ret_daemon) {
    for (int64_t deadline = clock_deadline_ns(PATIENCE_SECONDS); clock_now_ns() < deadline;) {
        int r = take_lock(state, diag);
        if (r != -EBUSY)
            return r == 0 ? -ESRCH : r;
        PrivateDaemon daemon = read_record(state);
        if (answers(state, &daemon, deadline)) {
            *ret_daemon = daemon;
            return 0;
        }
        usleep(POLL_MICROSECONDS);
    }
    return timed_out(state, "answer", diag);
}

/* Anyone who can write to the socket's folder could pose as the daemon. */
static bool make_private_folder(const char *path) {
    struct stat status;
    return (mkdir(path, 0700) == 0 || errno == EEXIST) && lstat(path, &status) == 0 &&
           S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & 077);
}

static int choose_address(State *state, Diag *diag, PrivateDaemon *daemon) {
    Arena *arena = &state->arena;
    const char *runtime = variable("XDG_RUNTIME_DIR");
    const char *folders[] = {
        runtime && runtime[0] == '/' ? arena_format(arena, "%s/tunerd", runtime) : NULL,
        state_path(state, "run"),
        arena_format(arena, "/tmp/tunerd-%u", geteuid()),
    };
    Digest digest = hash_bytes(state->folder, strlen(state->folder));
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (!folders[i])
            continue;
        const char *path = arena_format(arena, "%s/%.16s.sock", folders[i], digest.hex);
        if (strlen(path) < sizeof(struct sockaddr_un){0}.sun_path &&
            make_private_folder(folders[i])) {
            snprintf(daemon->address, sizeof daemon->address, "unix:%s", path);
            return 0;
        }
    }
    return diag_fail(diag, -EACCES,
                     "there is no private folder with a short path for its socket; set "
                     "XDG_RUNTIME_DIR to one");
}

/* The socket is its owner's alone, so what is meant to guard a served daemon is left out. */
static char *const *daemon_environment(Arena *arena) {
    VEC(char *) kept = {0};
    for (char **entry = environ; *entry; entry++)
        if (!starts_with(*entry, "TUNERD_ADMIN_TOKEN") && !starts_with(*entry, "TUNERD_TLS_"))
            vec_push(arena, &kept, *entry);
    vec_push(arena, &kept, NULL);
    return kept.items;
}

/* The daemon keeps nothing of the caller's: no terminal, pipe, or signal setting. */
static int spawn(State *state, const char *log_path, Diag *diag, PrivateDaemon *daemon) {
    CLEANUP(freep) char *beside = file_beside_program("tunerd");
    const char *program = access(beside, X_OK) == 0 ? beside : "tunerd";
    const char *words[] = {program,
                           "--listen",
                           daemon->address,
                           "--store",
                           state_path(state, "store.db"),
                           variable("TUNERD_EXIT_WHEN_IDLE") ? NULL : "--exit-when-idle",
                           IDLE_SECONDS,
                           NULL};
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, state->lock, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log_path, O_WRONLY | O_APPEND, 0);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    CLEANUP(arena_done) Arena arena = {0};
    int error = posix_spawnp(&daemon->pid, program, &files, &attributes, (char *const *)words,
                             daemon_environment(&arena));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error)
        return diag_fail(diag, -error, "cannot run tunerd, as %s or from PATH: %s", beside,
                         strerror(error));
    return 0;
}

/* Gives a descriptor that reads what is logged from now on. A long log is first set aside. */
static int open_log(State *state, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > LOG_BYTES)
        rename(path, state_path(state, "daemon.log.old"));
    int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        lseek(fd, 0, SEEK_END);
    return fd;
}

static int explain_exit(int log, int status, Diag *diag) {
    char said[2048];
    ssize_t length = read(log, said, sizeof said);
    while (length > 0 && said[length - 1] == '\n')
        length--;
    return diag_fail(diag, -ECHILD, "tunerd ended with %s %d%s%.*s",
                     WIFEXITED(status) ? "status" : "signal",
                     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                     length > 0 ? ":\n" : "", length > 0 ? (int)length : 0, said);
}

static int launch(State *state, Diag *diag, PrivateDaemon *ret_daemon) {
    const char *log_path = state_path(state, "daemon.log");
    CLEANUP(closep) int log = open_log(state, log_path);
    if (log < 0 || ftruncate(state->lock, 0) < 0)
        return diag_fail(diag, -errno, "cannot write in %s: %s", state->folder, strerror(errno));
    PrivateDaemon daemon = {0};
    int r = choose_address(state, diag, &daemon);
    if (r == 0)
        r = spawn(state, log_path, diag, &daemon);
    if (r < 0)
        return r;
    dprintf(state->lock, "%d %s\n", daemon.pid, daemon.address);

    for (int64_t deadline = clock_deadline_ns(PATIENCE_SECONDS);
         !answers(state, &daemon, deadline);) {
        int status = 0;
        if (waitpid(daemon.pid, &status, WNOHANG) != 0)
            return explain_exit(log, status, diag);
        if (clock_now_ns() > deadline)
            return timed_out(state, "start", diag);
        usleep(POLL_MICROSECONDS);
    }
    *ret_daemon = daemon;
    return 0;
}

int private_start(Diag *diag, PrivateDaemon *ret_daemon) {
    CLEANUP(state_done) State state = {.lock = -1};
    int r = state_open(&state, true, diag);
    if (r == 0)
        r = await_daemon(&state, diag, ret_daemon);
    if (r == -ESRCH)
        r = launch(&state, diag, ret_daemon);
    return r < 0 ? diag_fail(diag, r, "cannot start the private daemon: %s", diag_message(diag))
                 : 0;
}

int private_find(Diag *diag, PrivateDaemon *ret_daemon) {
    CLEANUP(state_done) State state = {.lock = -1};
    int r = state_open(&state, false, diag);
    return r < 0 ? r : await_daemon(&state, diag, ret_daemon);
}

int private_await_exit(const PrivateDaemon *daemon, Diag *diag) {
    CLEANUP(state_done) State state = {.lock = -1};
    int r = state_open(&state, false, diag);
    if (r < 0)
        return r;
    /* Another tunectl may start a successor at once, whose record then replaces this one's. */
    for (int64_t deadline = clock_deadline_ns(PATIENCE_SECONDS); clock_now_ns() < deadline;) {
        r = take_lock(&state, diag);
        if (r != -EBUSY || read_record(&state).pid != daemon->pid)
            return r == -EBUSY ? 0 : r;
        usleep(POLL_MICROSECONDS);
    }
    return timed_out(&state, "exit", diag);
}
