#include "tests/bundle/child.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/bundle/report.h"

enum { POLL_US = 10000, CANNOT_RUN = 127 };

static volatile sig_atomic_t stop_was_asked;

static void note_stop(int number) {
    stop_was_asked = number;
}

static void handle_stops(sighandler_t handler) {
    signal(SIGINT, handler);
    signal(SIGTERM, handler);
    signal(SIGHUP, handler);
}

void child_catch_stops(void) {
    handle_stops(note_stop);
}

bool child_stop_was_asked(void) {
    return stop_was_asked;
}

int child_fork(Diag *diag, pid_t *ret_pid) {
    pid_t parent = getpid(), pid = fork();
    if (pid < 0)
        return diag_fail(diag, -EAGAIN, "cannot start a process: %s", strerror(errno));
    if (pid == 0) {
        handle_stops(SIG_DFL);
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
            _exit(CANNOT_RUN);
    }
    *ret_pid = pid;
    return 0;
}

int child_start(const char *const *argv, Diag *diag, pid_t *ret_pid) {
    int r = child_fork(diag, ret_pid);
    if (r < 0 || *ret_pid > 0)
        return r;
    if (dup2(report_log_fd(), STDOUT_FILENO) >= 0 && dup2(report_log_fd(), STDERR_FILENO) >= 0)
        execvp(argv[0], (char *const *)argv);
    _exit(CANNOT_RUN);
}

bool child_has_ended(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid == pid;
}

int child_wait(pid_t pid, int64_t deadline_ns, Diag *diag) {
    bool ended;
    while (!(ended = child_has_ended(pid)) && !stop_was_asked && clock_now_ns() < deadline_ns)
        usleep(POLL_US);
    /* Until the child is reaped, its id cannot be another process's or another group's. */
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
    int status = 0;
    waitpid(pid, &status, 0);
    if (!ended)
        return stop_was_asked ? diag_fail(diag, -ECANCELED, "was stopped")
                              : diag_fail(diag, -ETIMEDOUT, "ran out of time");
    if (WIFSIGNALED(status))
        return diag_fail(diag, -ECHILD, "crashed: %s", strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == CANNOT_RUN)
        return diag_fail(diag, -ENOENT, "cannot be run");
    return WEXITSTATUS(status);
}

int child_run(const char *const *argv, int64_t deadline_ns, Diag *diag) {
    pid_t pid;
    int r = child_start(argv, diag, &pid);
    if (r == 0 && (r = child_wait(pid, deadline_ns, diag)) < 0)
        diag_set(diag, "%s %s", argv[0], diag_message(diag));
    return r;
}
