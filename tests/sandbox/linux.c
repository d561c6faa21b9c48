#include "tests/sandbox/linux.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/process.h"

enum { ASK_FOR_ABI = 1 };

void linux_needs_landlock(void) {
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_FOR_ABI) < 0)
        cr_skip_test("this kernel has no Landlock");
}

void linux_needs_namespaces(bool may_be_root) {
    pid_t child = fork();
    if (child == 0)
        _exit(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET) < 0 ||
              mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0);
    if (process_wait(child) != 0)
        cr_skip_test("this machine allows no user namespaces");
    if (!may_be_root)
        prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN);
}

/* The calls whose argument at that index has these bits under the mask. Zeroed, all of them. */
typedef struct Only {
    unsigned index;
    uint32_t mask, bits;
} Only;

/* Gives the listener, if the action needs one. libseccomp would remember that, and take it for the
 * listener of a forked child's own filter. */
static int intercept(int call, Only only, uint32_t action) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 offsetof(struct seccomp_data, args) + only.index * sizeof(uint64_t)),
        BPF_STMT(BPF_ALU | BPF_AND, only.mask),
        BPF_JUMP(BPF_JMP | BPF_JEQ, only.bits, 0, 1),
        BPF_STMT(BPF_RET, action),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    long r = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                     action == SECCOMP_RET_USER_NOTIF ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0,
                     &(struct sock_fprog){COUNT_OF(steps), steps});
    cr_assert_geq(r, 0);
    return (int)r;
}

void linux_lose_landlock(void) {
    intercept(SYS_landlock_create_ruleset, (Only){0}, SECCOMP_RET_ERRNO | ENOSYS);
}

void linux_lose_namespaces(void) {
    intercept(SYS_unshare, (Only){0}, SECCOMP_RET_ERRNO | EPERM);
}

void linux_lose_seccomp(void) {
    intercept(SYS_prctl, (Only){0, UINT32_MAX, PR_SET_SECCOMP}, SECCOMP_RET_ERRNO | EINVAL);
    intercept(SYS_seccomp, (Only){0}, SECCOMP_RET_ERRNO | ENOSYS);
}

static void *answer_with_first_abi(void *listener) {
    for (;;) {
        struct seccomp_notif question = {0};
        if (ioctl(*(int *)listener, SECCOMP_IOCTL_NOTIF_RECV, &question) == 0)
            ioctl(*(int *)listener, SECCOMP_IOCTL_NOTIF_SEND,
                  &(struct seccomp_notif_resp){.id = question.id, .val = 1});
        else if (errno != EINTR && errno != ENOENT)
            return NULL;
    }
}

void linux_age_landlock(void) {
    static int listener;
    pthread_t thread;
    linux_needs_landlock();
    listener = intercept(SYS_landlock_create_ruleset, (Only){2, UINT32_MAX, ASK_FOR_ABI},
                         SECCOMP_RET_USER_NOTIF);
    cr_assert_eq(pthread_create(&thread, NULL, answer_with_first_abi, &listener), 0);
    pthread_detach(thread);
}
