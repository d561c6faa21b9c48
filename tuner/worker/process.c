#include "tuner/worker/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "tuner/sandbox/environment.h"

enum { START_SECONDS = 60, LAST_WORDS_BYTES = 400, MOST_OUTPUT_BYTES = 1 << 16 };

/* Ends all of its process group, which the filter lets nobody leave, and gives its own wait status.
 * One that is already on its way out keeps its own cause. */
static int kill_and_wait(const Worker *worker) {
    int status = 0, any;
    kill(-worker->pid, SIGKILL);
    for (pid_t pid; (pid = waitpid(-worker->pid, &any, 0)) > 0 || errno == EINTR;)
        status = pid == worker->pid ? any : status;
    return status;
}

static void forget(Worker *worker) {
    const int fds[] = {worker->socket, worker->errors, worker->warden.listener, worker->lifeline[0],
                       worker->lifeline[1]};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        closep(&fds[i]);
    scratch_done(&worker->scratch);
    *worker = (Worker){0};
}

void worker_stop(Worker *worker) {
    if (!worker->pid)
        return;
    kill_and_wait(worker);
    forget(worker);
}

bool worker_is_alive(Worker *worker) {
    siginfo_t end = {0};
    if (worker->pid &&
        (waitid(P_PID, worker->pid, &end, WEXITED | WNOHANG | WNOWAIT) < 0 || end.si_pid))
        worker_stop(worker);
    return worker->pid != 0;
}

/* The first line that it wrote, which for LLVM or a sanitizer names the cause. */
static void add_last_words(const Worker *worker, Text *out) {
    char words[LAST_WORDS_BYTES + 1] = {0};
    if (pread(worker->errors, words, LAST_WORDS_BYTES, 0) <= 0 || !*words)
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
    worker->has_tenants_code |= worker->tenant && request->code;
    int r = message_send(worker->socket, request, patience);
    return r < 0 ? give_up(worker, r, diag) : 0;
}

void workers_await(Worker *const *workers, int count, bool *ret_has_spoken) {
    struct pollfd watches[2 * MOST_AWAITED_WORKERS], *questions = watches + count;
    for (int i = 0; i < count; i++) {
        watches[i] = (struct pollfd){workers[i] ? workers[i]->socket : -1, POLLIN};
        questions[i] = (struct pollfd){workers[i] ? workers[i]->warden.listener : -1, POLLIN};
    }
    poll(watches, 2 * count, STOP_POLL_MS);
    for (int i = 0; i < count; i++) {
        if (workers[i] && questions[i].revents & POLLIN)
            warden_answer(&workers[i]->warden, workers[i]->pid);
        ret_has_spoken[i] = watches[i].revents != 0;
    }
}

static int await_reply(Worker *worker, Patience patience) {
    for (bool has_spoken = false; !host_wants_stop(patience.host);) {
        workers_await(&worker, 1, &has_spoken);
        if (has_spoken)
            return 0;
        if (patience.deadline_ns && clock_now_ns() > patience.deadline_ns)
            return -ETIMEDOUT;
    }
    return -ECANCELED;
}

int worker_receive(Worker *worker, Patience patience, Diag *diag, Message *reply) {
    int r = await_reply(worker, patience);
    if (r == 0)
        r = message_receive(worker->socket, patience, reply);
    if (r < 0)
        return give_up(worker, r, diag);
    r = error_from_json(reply->json, diag);
    /* These speak of the device, which is everyone's. The next worker finds out if they are true.
     */
    if (worker->has_tenants_code && (r == -ENODEV || r == -EBUSY || r == -ERESTART))
        return give_up(worker, -EBADMSG, diag);
    if (r == -ECHILD) {
        /* A GPU's driver gives only a code for a fault, and prints such things as a failed assert.
         */
        CLEANUP(text_done) Text words = {0};
        add_last_words(worker, &words);
        diag_set(diag, "%s%s", diag_message(diag), text_string(&words));
    }
    if (r == -ECHILD || r == -ETIMEDOUT)
        worker_stop(worker);
    return r;
}

int worker_call(Worker *worker, const Outgoing *request, Patience patience, Diag *diag,
                Message *reply) {
    int r = worker_send(worker, request, patience, diag);
    return r < 0 ? r : worker_receive(worker, patience, diag, reply);
}

/* What does not fit is lost, so a kernel that prints for ever fills no memory. */
static int make_errors_file(void) {
    int fd = memfd_create("tunerd-errors", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, MOST_OUTPUT_BYTES) == 0)
        fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SEAL);
    return fd;
}

/* PR_SET_PDEATHSIG ends a worker with the daemon, but not the compiler that it waits for. So the
 * daemon holds both ends of a pipe, each set to send SIGKILL to the worker's group when the other
 * closes. The kernel closes them however the daemon ends, and the worker cannot reach them. */
static int tie_lifeline(Worker *worker) {
    if (pipe2(worker->lifeline, O_CLOEXEC) < 0)
        return -errno;
    for (int i = 0; i < 2; i++) {
        int end = worker->lifeline[i];
        if (fcntl(end, F_SETOWN, -worker->pid) < 0 || fcntl(end, F_SETSIG, SIGKILL) < 0 ||
            fcntl(end, F_SETFL, O_ASYNC) < 0)
            return -errno;
    }
    return 0;
}

static int spawn(Worker *worker, Spawner *spawner, const Cell *cell) {
    CLEANUP(arena_done) Arena arena = {0};
    int pair[2];
    if ((worker->errors = make_errors_file()) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    worker->socket = pair[0];
    pid_t pid = spawner_start(spawner, pair[1], worker->errors, environment_for(&arena, cell));
    close(pair[1]);
    if (pid < 0)
        return pid;
    worker->pid = pid;
    return tie_lifeline(worker);
}

/* The greeting is the worker's report on its sandbox. */
static int start(Worker *worker, Spawner *spawner, Post post, const Host *host, Diag *diag,
                 Message *greeting) {
    *worker = (Worker){
        .socket = -1, .errors = -1, .lifeline = {-1, -1}, .warden = {-1}, .tenant = post.tenant};
    int r = scratch_make(&worker->scratch, diag);
    Cell cell = {*spawner_options(spawner), post.duty, post.tenant != 0, worker->scratch.path};
    if (r == 0 && (r = spawn(worker, spawner, &cell)) < 0)
        diag_set(diag, "cannot start %s: %s", spawner_path(spawner), strerror(-r));
    if (r < 0) {
        if (worker->pid)
            kill_and_wait(worker);
        forget(worker);
        return -EAGAIN;
    }
    json_auto_t *orders = cell_to_json(&cell);
    r = worker_call(worker, &(Outgoing){.json = orders},
                    (Patience){clock_deadline_ns(START_SECONDS), host}, diag, greeting);
    if (r < 0 && r != -ECANCELED)
        return diag_fail(diag, -EAGAIN, "starting %s %s", spawner_path(spawner),
                         diag_message(diag));
    return r;
}

int worker_start(Worker *worker, Spawner *spawner, Post post, const Host *host, Diag *diag) {
    if (worker->tenant != post.tenant)
        worker_stop(worker);
    if (worker_is_alive(worker))
        return 0;
    CLEANUP(message_done) Message greeting = NO_MESSAGE;
    int r = start(worker, spawner, post, host, diag, &greeting);
    if (r < 0)
        return r;
    worker->warden.listener = greeting.fd;
    greeting.fd = -1;
    const char *gap = json_get_string(greeting.json, "gap", NULL);
    if (!gap || !post.tenant)
        return 0;
    worker_stop(worker);
    return diag_fail(diag, -ENOSYS,
                     "this node refuses native code, as it cannot confine it: %s. An operator who "
                     "trusts all users can start tunerd with --sandbox no",
                     gap);
}

int worker_try_sandbox(Spawner *spawner, Diag *diag, json_t **ret_report) {
    CLEANUP(worker_stop) Worker worker = {0};
    CLEANUP(message_done) Message greeting = NO_MESSAGE;
    int r = start(&worker, spawner, (Post){DUTY_COMPILE}, NULL, diag, &greeting);
    if (r == 0)
        *ret_report = TAKE(greeting.json);
    return r;
}
