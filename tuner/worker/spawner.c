#include "tuner/worker/spawner.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tuner/sandbox/scratch.h"
#include "tuner/worker/message.h"

enum { FIRST_SPARE_FD = WORKER_PROGRAM_FD + 1 };

typedef struct Order {
    int socket, errors;
    char **environment;
    pid_t pid;
    int error;
    bool filled;
} Order;

struct Spawner {
    char *path;
    int program;
    SandboxOptions options;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Order *order;
    bool closing;
};

/* A descriptor that the child's own numbers cannot collide with. */
static int copy_up(int fd) {
    return fcntl(fd, F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
}

/* In a process group of its own, a worker does not hear the Ctrl-C that is meant for the daemon. */
static void fill_order(const Spawner *spawner, Order *order) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, order->errors, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, order->errors, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, order->socket, WORKER_SOCKET_FD);
    posix_spawn_file_actions_adddup2(&actions, spawner->program, WORKER_PROGRAM_FD);
    posix_spawn_file_actions_addclosefrom_np(&actions, FIRST_SPARE_FD);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);

    CLEANUP(arena_done) Arena arena = {0};
    order->error =
        posix_spawn(&order->pid, arena_format(&arena, "/proc/self/fd/%d", WORKER_PROGRAM_FD),
                    &actions, &attributes, (char *[]){spawner->path, NULL}, order->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
}

static void *serve_orders(void *context) {
    Spawner *spawner = context;
    pthread_mutex_lock(&spawner->lock);
    while (!spawner->closing) {
        if (spawner->order) {
            fill_order(spawner, spawner->order);
            TAKE(spawner->order)->filled = true;
            pthread_cond_broadcast(&spawner->changed);
        }
        pthread_cond_wait(&spawner->changed, &spawner->lock);
    }
    pthread_mutex_unlock(&spawner->lock);
    return NULL;
}

static void place_order(Spawner *spawner, Order *order) {
    pthread_mutex_lock(&spawner->lock);
    while (spawner->order)
        pthread_cond_wait(&spawner->changed, &spawner->lock);
    spawner->order = order;
    pthread_cond_broadcast(&spawner->changed);
    while (!order->filled)
        pthread_cond_wait(&spawner->changed, &spawner->lock);
    pthread_mutex_unlock(&spawner->lock);
}

int spawner_new(const char *path, const SandboxOptions *options, Diag *diag,
                Spawner **ret_spawner) {
    CLEANUP(closep) int opened = open(path, O_PATH | O_CLOEXEC);
    int program = opened < 0 ? -1 : copy_up(opened);
    if (program < 0)
        return diag_fail(diag, -ENOENT, "cannot open the worker program %s: %m", path);
    Spawner *spawner = xmalloc(sizeof *spawner);
    *spawner = (Spawner){.path = xstrdup(path),
                         .program = program,
                         .options = *options,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER};

    scratch_sweep();
    /* So the children of a worker that has gone become ours, and can be waited for. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    /* Signals are for the program's own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&spawner->thread, NULL, serve_orders, spawner);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        spawner->closing = true;
        spawner_free(spawner);
        return diag_fail(diag, -EAGAIN, "cannot start a thread: %s", strerror(error));
    }
    *ret_spawner = spawner;
    return 0;
}

void spawner_free(Spawner *spawner) {
    if (!spawner)
        return;
    if (!spawner->closing) {
        pthread_mutex_lock(&spawner->lock);
        spawner->closing = true;
        pthread_cond_broadcast(&spawner->changed);
        pthread_mutex_unlock(&spawner->lock);
        pthread_join(spawner->thread, NULL);
    }
    close(spawner->program);
    free(spawner->path);
    free(spawner);
}

const char *spawner_path(const Spawner *spawner) {
    return spawner->path;
}

const SandboxOptions *spawner_options(const Spawner *spawner) {
    return &spawner->options;
}

pid_t spawner_start(Spawner *spawner, int socket, int errors, char **environment) {
    CLEANUP(closep) int their_socket = copy_up(socket);
    CLEANUP(closep) int their_errors = copy_up(errors);
    if (their_socket < 0 || their_errors < 0)
        return -errno;
    Order order = {their_socket, their_errors, environment};
    place_order(spawner, &order);
    return order.error ? -order.error : order.pid;
}
