#include "tuner/worker/process.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

enum {
    PROGRAM_FD = WORKER_SOCKET_FD + 1,
    FIRST_SPARE_FD = PROGRAM_FD + 1,
    START_SECONDS = 60,
    LAST_WORDS_BYTES = 400,
};

typedef struct Order {
    int socket, errors;
    pid_t pid;
    int error;
    bool filled;
} Order;

struct Spawner {
    char *path;
    int program;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Order *order;
    bool closing;
};

/* A descriptor that the child's own numbers cannot collide with. */
static int move_up(int fd) {
    int moved = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
    int error = errno;
    closep(&fd);
    errno = error;
    return moved;
}

/* The daemon's own, less its settings, which may be secret. Idle OpenMP threads spin only about as
 * long as it takes to ask for the next launch, and a team never shrinks by itself. */
static char **worker_environment(Arena *arena) {
    static const char *const dropped[] = {"TUNERD_",      "GOMP_SPINCOUNT=",   "OMP_WAIT_POLICY=",
                                          "OMP_DYNAMIC=", "OMP_THREAD_LIMIT=", "OMP_DISPLAY_"};
    VEC(char *) variables = {0};
    for (char **variable = environ; *variable; variable++) {
        bool kept = true;
        for (size_t i = 0; i < COUNT_OF(dropped); i++)
            kept &= !starts_with(*variable, dropped[i]);
        if (kept)
            vec_push(arena, &variables, *variable);
    }
    vec_push(arena, &variables, (char *)"GOMP_SPINCOUNT=30000");
    vec_push(arena, &variables, NULL);
    return variables.items;
}

/* In a process group of its own, a worker does not hear the Ctrl-C that is meant for the daemon. */
static void fill_order(const Spawner *spawner, Order *order) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, order->errors, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, order->errors, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, order->socket, WORKER_SOCKET_FD);
    posix_spawn_file_actions_adddup2(&actions, spawner->program, PROGRAM_FD);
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
        posix_spawn(&order->pid, arena_format(&arena, "/proc/self/fd/%d", PROGRAM_FD), &actions,
                    &attributes, (char *[]){spawner->path, NULL}, worker_environment(&arena));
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

int spawner_new(const char *path, Diag *diag, Spawner **ret_spawner) {
    int program = move_up(open(path, O_PATH | O_CLOEXEC));
    if (program < 0)
        return diag_fail(diag, -ENOENT, "cannot open the worker program %s: %m", path);
    Spawner *spawner = xmalloc(sizeof *spawner);
    *spawner = (Spawner){.path = xstrdup(path),
                         .program = program,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER};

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

/* Gives its wait status. One that is already on its way out keeps its own cause. */
static int kill_and_wait(const Worker *worker) {
    int status = 0;
    kill(worker->pid, SIGKILL);
    while (waitpid(worker->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

static void forget(Worker *worker) {
    close(worker->socket);
    close(worker->errors);
    *worker = (Worker){0};
}

void worker_stop(Worker *worker) {
    if (!worker->pid)
        return;
    kill_and_wait(worker);
    forget(worker);
}

bool worker_is_alive(Worker *worker) {
    if (worker->pid && waitpid(worker->pid, NULL, WNOHANG) != 0)
        forget(worker);
    return worker->pid != 0;
}

/* The first line that it wrote, which for LLVM or a sanitizer names the cause. */
static void add_last_words(const Worker *worker, Text *out) {
    char words[LAST_WORDS_BYTES + 1] = {0};
    if (pread(worker->errors, words, LAST_WORDS_BYTES, 0) <= 0)
        return;
    const char *line = words + strspn(words, "=\n");
    text_printf(out, ": %.*s", (int)strcspn(line, "\n"), line);
}

/* Ends a worker whose socket failed with `error`, and says what became of it. */
static int give_up(Worker *worker, int error, Diag *diag) {
    CLEANUP(text_done) Text cause = {0};
    pid_t pid = worker->pid;
    int status = kill_and_wait(worker), signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (error == -EBADMSG)
        text_puts(&cause, "left its worker speaking nonsense");
    else if (signal == SIGKILL)
        text_puts(&cause, WORKER_WAS_KILLED);
    else if (signal)
        text_printf(&cause, "crashed with SIG%s", sigabbrev_np(signal));
    else
        text_printf(&cause, "ended its worker with status %d", WEXITSTATUS(status));
    add_last_words(worker, &cause);
    forget(worker);

    if (error == -ECANCELED)
        return diag_fail(diag, error, "it was told to stop");
    if (error == -ETIMEDOUT || signal == SIGALRM)
        return diag_fail(diag, -ETIMEDOUT, "did not end in time");
    log_at(LOG_WARNING, "the work of worker %d %s", pid, text_string(&cause));
    return diag_fail(diag, -ECHILD, "%s", text_string(&cause));
}

int worker_send(Worker *worker, const Outgoing *request, Patience patience, Diag *diag) {
    int r = message_send(worker->socket, request, patience);
    return r < 0 ? give_up(worker, r, diag) : 0;
}

int worker_receive(Worker *worker, Patience patience, Diag *diag, Message *reply) {
    int r = message_receive(worker->socket, patience, reply);
    if (r < 0)
        return give_up(worker, r, diag);
    r = error_from_json(reply->json, diag);
    if (r == -ECHILD || r == -ETIMEDOUT)
        worker_stop(worker);
    return r;
}

int worker_call(Worker *worker, const Outgoing *request, Patience patience, Diag *diag,
                Message *reply) {
    int r = worker_send(worker, request, patience, diag);
    return r < 0 ? r : worker_receive(worker, patience, diag, reply);
}

static int spawn(Worker *worker, Spawner *spawner) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    CLEANUP(closep) int theirs = move_up(pair[1]);
    Order order = {.socket = theirs, .errors = move_up(memfd_create("tunerd-errors", MFD_CLOEXEC))};
    if (order.socket < 0 || order.errors < 0)
        order.error = errno;
    else
        place_order(spawner, &order);
    *worker = (Worker){.pid = order.pid, .socket = pair[0], .errors = order.errors};
    if (order.error)
        forget(worker);
    return -order.error;
}

int worker_start(Worker *worker, Spawner *spawner, const Host *host, Diag *diag) {
    if (worker_is_alive(worker))
        return 0;
    int r = spawn(worker, spawner);
    if (r < 0)
        return diag_fail(diag, -EAGAIN, "cannot start %s: %s", spawner->path, strerror(-r));
    CLEANUP(message_done) Message greeting = NO_MESSAGE;
    r = worker_receive(worker, (Patience){clock_deadline_ns(START_SECONDS), host}, diag, &greeting);
    if (r < 0 && r != -ECANCELED)
        return diag_fail(diag, -EAGAIN, "starting %s %s", spawner->path, diag_message(diag));
    return r;
}
