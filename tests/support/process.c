#include "tests/support/process.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

typedef VEC(char *) Environment;

static bool is_mentioned(const char *entry, const char *const *env) {
    size_t length = strcspn(entry, "=");
    for (; env && *env; env++)
        if (strcspn(*env, "=") == length && strncmp(*env, entry, length) == 0)
            return true;
    return false;
}

static char **environment_for_child(Arena *arena, const char *const *env) {
    Environment entries = {0};
    bool chooses_gpus = is_mentioned("CUDA_VISIBLE_DEVICES", env);
    if (!chooses_gpus && !is_mentioned("EMULATED_GPUS", env) && !getenv("EMULATED_GPUS")) {
        vec_push(arena, &entries, (char *)"CUDA_VISIBLE_DEVICES=");
        /* HIP takes an empty list for none given. */
        vec_push(arena, &entries, (char *)"HIP_VISIBLE_DEVICES=-1");
    }
    for (char **entry = environ; *entry; entry++) {
        bool is_setting = starts_with(*entry, "TUNERD_") && !starts_with(*entry, "TUNERD_TEST_");
        is_setting |= starts_with(*entry, "CUDA_VISIBLE_DEVICES=") ||
                      starts_with(*entry, "HIP_VISIBLE_DEVICES=") ||
                      starts_with(*entry, "ROCR_VISIBLE_DEVICES=");
        /* With its BXFI_MAP, another Criterion program would take itself for this test. */
        if (!is_setting && !starts_with(*entry, "BXFI_") && !is_mentioned(*entry, env))
            vec_push(arena, &entries, *entry);
    }
    for (; env && *env; env++)
        if (strchr(*env, '='))
            vec_push(arena, &entries, (char *)*env);
    vec_push(arena, &entries, NULL);
    return entries.items;
}

static const char *find_program(Arena *arena, const char *name) {
    const char *build = getenv("TUNERD_TEST_BUILD");
    CLEANUP(freep) char *above_tests = file_beside_program("..");
    const char *built = arena_format(arena, "%s/%s", build ? build : above_tests, name);
    return access(built, X_OK) == 0 ? built : name;
}

pid_t process_start(const char *const *argv, const char *const *env, int out_fd, int err_fd) {
    CLEANUP(arena_done) Arena arena = {0};
    const char *program = find_program(&arena, argv[0]);
    char **entries = environment_for_child(&arena, env);
    CLEANUP(closep) int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    cr_assert_geq(nothing, 0);

    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
            dup2(nothing, STDIN_FILENO) >= 0 && dup2(out_fd, STDOUT_FILENO) >= 0 &&
            dup2(err_fd, STDERR_FILENO) >= 0) {
            close_range(STDERR_FILENO + 1, ~0u, 0);
            execvpe(program, (char *const *)argv, entries);
        }
        _exit(127);
    }
    cr_assert_gt(pid, 0, "cannot start %s", argv[0]);
    return pid;
}

bool process_has_ended(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid == pid;
}

int process_wait(pid_t pid) {
    int status = 0;
    WAIT_UNTIL(process_has_ended(pid));
    cr_assert_eq(waitpid(pid, &status, 0), pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static Text read_captured(int fd) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(freep) char *path = xformat("/proc/self/fd/%d", fd);
    Text text = {0};
    cr_assert_eq(file_read(path, SIZE_MAX, &diag, &text), 0, "%s", diag_message(&diag));
    return text;
}

Outcome process_run(const char *const *argv, const char *const *env) {
    CLEANUP(closep) int out = memfd_create("out", MFD_CLOEXEC);
    CLEANUP(closep) int err = memfd_create("err", MFD_CLOEXEC);
    cr_assert(out >= 0 && err >= 0);
    int status = process_wait(process_start(argv, env, out, err));
    return (Outcome){status, read_captured(out), read_captured(err)};
}

void outcome_done(Outcome *outcome) {
    text_done(&outcome->out);
    text_done(&outcome->err);
}

void pause_or_fail(int64_t deadline_ns, const char *condition) {
    cr_assert_lt(clock_now_ns(), deadline_ns, "gave up waiting until %s", condition);
    usleep(5000);
}

int test_scale(void) {
    return (int)strtol(getenv("TUNERD_TEST_SCALE") ?: "1", NULL, 10);
}
