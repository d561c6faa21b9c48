#include "tuner/sandbox/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* libseccomp's level for a kernel that can ask a listener, and be told to go on. */
enum { API_WITH_LISTENER = 6 };

/* These touch only the process itself, its descriptors, or paths that a wall guards. */
static const char everyones[] =
    /* memory */
    "brk mmap munmap mremap mprotect madvise mincore msync mlock mlock2 munlock munlockall "
    "membarrier memfd_create mbind get_mempolicy set_mempolicy pkey_alloc pkey_free pkey_mprotect "
    /* descriptors */
    "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close "
    "close_range dup dup2 dup3 fcntl flock ioctl fstat fstatfs fsync fdatasync ftruncate fallocate "
    "fadvise64 readahead sendfile copy_file_range getdents getdents64 pipe pipe2 eventfd eventfd2 "
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 sendmsg sendto recvmsg recvfrom shutdown getsockopt setsockopt getsockname "
    "getpeername "
    /* paths */
    "open openat creat stat lstat newfstatat statx statfs access faccessat faccessat2 readlink "
    "readlinkat getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 "
    "link linkat symlink symlinkat umask "
    /* threads, signals and time */
    "futex futex_waitv set_robust_list set_tid_address rseq arch_prctl prctl exit exit_group "
    "wait4 waitid restart_syscall rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
    "rt_sigsuspend rt_sigtimedwait sigaltstack signalfd signalfd4 pause alarm getitimer setitimer "
    "timer_create timer_delete timer_settime timer_gettime timer_getoverrun timerfd_create "
    "timerfd_settime timerfd_gettime nanosleep clock_nanosleep clock_gettime clock_getres "
    "gettimeofday time times sched_yield "
    /* questions */
    "getpid gettid getppid getpgrp getpgid getsid getuid geteuid getresuid getgid getegid "
    "getresgid getgroups capget getrlimit setrlimit getrusage getpriority getcpu getrandom uname "
    "sysinfo sched_getaffinity sched_getparam sched_getscheduler sched_getattr "
    "sched_get_priority_min sched_get_priority_max sched_rr_get_interval";

/* posix_spawn() sets the ids that it has already, and without capabilities no others can be set. */
static const char compilers[] = "fork vfork execve execveat setresuid setresgid";

/* libcuda listens on an abstract socket, cuda-uvmfd-..., from cuInit() on. It would accept only
 * for another process that asks to share its memory. */
static const char gpus[] = "bind listen";

/* Their callers fall back on older calls, whose arguments the filter can see. */
static const char too_new[] = "clone3 openat2";

/* No wall guards a file's mode, owner or times. Linkers try these on their output, and go on. */
static const char metadata[] = "chmod fchmod fchmodat chown fchown lchown fchownat utime utimes "
                               "utimensat futimesat";

static const int aimed[] = {SCMP_SYS(kill),
                            SCMP_SYS(tkill),
                            SCMP_SYS(tgkill),
                            SCMP_SYS(rt_sigqueueinfo),
                            SCMP_SYS(rt_tgsigqueueinfo),
                            SCMP_SYS(prlimit64),
                            SCMP_SYS(move_pages),
                            SCMP_SYS(pidfd_open),
                            SCMP_SYS(sched_setaffinity),
                            SCMP_SYS(sched_setattr),
                            SCMP_SYS(sched_setparam),
                            SCMP_SYS(sched_setscheduler)};

bool filter_is_aimed(int call) {
    for (size_t i = 0; i < COUNT_OF(aimed); i++)
        if (aimed[i] == call)
            return true;
    return false;
}

typedef struct Filter {
    scmp_filter_ctx rules;
    uint32_t otherwise;
    int error; /* the first */
} Filter;

typedef struct scmp_arg_cmp Test;

/* The kernel looks only at the low half of an int, so no test may look at more. */
static Test bits_are(unsigned argument, uint32_t mask, uint32_t value) {
    return (Test){argument, SCMP_CMP_MASKED_EQ, mask, value};
}

static Test is(unsigned argument, uint32_t value) {
    return bits_are(argument, UINT32_MAX, value);
}

static void note(Filter *filter, int r) {
    filter->error = filter->error < 0 ? filter->error : r;
}

static void add_rule(Filter *filter, uint32_t action, int call, size_t count, const Test *tests) {
    if (action != filter->otherwise && filter->error == 0)
        note(filter, seccomp_rule_add_array(filter->rules, action, call, count, tests));
}

#define RULE(filter, action, call, ...) \
    add_rule(filter, action, call, COUNT_OF(((Test[]){__VA_ARGS__})), (Test[]){__VA_ARGS__})

/* A name that this libseccomp does not know stays refused. */
static void add_names(Filter *filter, uint32_t action, const char *names) {
    CLEANUP(freep) char *copy = xstrdup(names);
    for (char *rest = copy, *name; (name = strsep(&rest, " "));) {
        int call = seccomp_syscall_resolve_name(name);
        if (call >= 0)
            add_rule(filter, action, call, 0, NULL);
    }
}

static Filter filter_begin(uint32_t otherwise) {
    Filter filter = {seccomp_init(otherwise), otherwise};
    if (!filter.rules)
        return (Filter){.error = -ENOSYS};
    seccomp_attr_set(filter.rules, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
    seccomp_attr_set(filter.rules, SCMP_FLTATR_API_SYSRAWRC, 1);
    /* Before Linux 5.16 a filter turns speculation off, and kernels would time unlike in use. */
    seccomp_attr_set(filter.rules, SCMP_FLTATR_CTL_SSB, 1);
    return filter;
}

/* Gives 0 or a negative errno, and sets the listener if the filter has one. */
static int filter_finish(Filter *filter, int *listener) {
    if (filter->error == 0)
        note(filter, seccomp_load(filter->rules));
    if (filter->error == 0 && filter->otherwise == SCMP_ACT_NOTIFY)
        *listener = seccomp_notify_fd(filter->rules);
    seccomp_release(filter->rules);
    return filter->error;
}

/* Exceptions to what is allowed need a filter of their own: of two, the stricter answer holds. */
static int install_exceptions(void) {
    Filter filter = filter_begin(SCMP_ACT_ALLOW);
    const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
    /* Before its third ABI, Landlock lets an open that does not write truncate. */
    for (unsigned flags = 1; flags <= 2; flags++) {
        int call = flags == 1 ? SCMP_SYS(open) : SCMP_SYS(openat);
        RULE(&filter, refuse, call, bits_are(flags, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC));
        RULE(&filter, refuse, call, bits_are(flags, O_ACCMODE, O_ACCMODE));
    }
    /* These have the kernel signal another process, or hold up its opening of a file. */
    static const int commands[] = {F_SETOWN, F_SETOWN_EX, F_SETLEASE};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        RULE(&filter, refuse, SCMP_SYS(fcntl), is(1, commands[i]));
    /* Those of file systems (ext4, XFS, Btrfs), which change a file that is open only for reading,
     * and those of sockets. NVIDIA's are 'F' or below 0x1000, KFD's 'K', DRM's 'd', WSL's 'G'. */
    static const uint32_t kinds[] = {'f', 'v', 'X', 0x94, 0x89};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        RULE(&filter, SCMP_ACT_ERRNO(ENOTTY), SCMP_SYS(ioctl), bits_are(1, 0xff00, kinds[i] << 8));
    return filter_finish(&filter, NULL);
}

/* With no listener to ask about its other threads and its children, a worker has only itself. */
static void allow_self(Filter *filter) {
    for (size_t i = 0; i < COUNT_OF(aimed); i++) {
        if (aimed[i] == SCMP_SYS(sched_setaffinity) && filter->otherwise != SCMP_ACT_NOTIFY) {
            /* pthread_create() fails if it cannot place the thread, and ROCm asks for that. */
            RULE(filter, SCMP_ACT_ALLOW, aimed[i], (Test){0, SCMP_CMP_EQ, 0});
            RULE(filter, SCMP_ACT_ERRNO(0), aimed[i], (Test){0, SCMP_CMP_NE, 0});
            continue;
        }
        RULE(filter, SCMP_ACT_ALLOW, aimed[i], is(0, 0));
        RULE(filter, SCMP_ACT_ALLOW, aimed[i], is(0, getpid()));
    }
    RULE(filter, SCMP_ACT_ALLOW, SCMP_SYS(setpriority), is(0, PRIO_PROCESS), is(1, 0));
}

/* A datagram can be sent to any address, with no connection to refuse. */
static void allow_unix(Filter *filter, int call) {
    enum { TYPE_BITS = 0xf };
    RULE(filter, SCMP_ACT_ALLOW, call, is(0, AF_UNIX), bits_are(1, TYPE_BITS, SOCK_STREAM));
    RULE(filter, SCMP_ACT_ALLOW, call, is(0, AF_UNIX), bits_are(1, TYPE_BITS, SOCK_SEQPACKET));
}

static int install_list(Duty duty, bool guards_sockets, uint32_t otherwise, int *listener) {
    const uint32_t watched = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                             CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_PARENT;
    const uint32_t needed = duty == DUTY_COMPILE ? 0 : CLONE_THREAD;
    Filter filter = filter_begin(otherwise);
    add_names(&filter, SCMP_ACT_ALLOW, everyones);
    add_names(&filter, SCMP_ACT_ERRNO(ENOSYS), too_new);
    add_names(&filter, SCMP_ACT_ERRNO(EPERM), metadata);
    RULE(&filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), bits_are(0, watched | needed, needed));
    allow_self(&filter);
    allow_unix(&filter, SCMP_SYS(socketpair));
    if (duty == DUTY_COMPILE)
        add_names(&filter, SCMP_ACT_ALLOW, compilers);
    if (duty == DUTY_GPU) {
        add_names(&filter, SCMP_ACT_ALLOW, gpus);
        allow_unix(&filter, SCMP_SYS(socket));
        /* The drivers look for MPS and for nvidia-persistenced, and go on if there is none. */
        add_names(&filter, guards_sockets ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(ENOENT), "connect");
    }
    return filter_finish(&filter, listener);
}

int filter_install(Duty duty, bool guards_sockets, Diag *diag, int *ret_listener) {
    int listener = -1, r = install_exceptions();
    /* A process can have one listener, and a container's runtime may have taken it. */
    if (r == 0 && (seccomp_api_get() < API_WITH_LISTENER ||
                   install_list(duty, guards_sockets, SCMP_ACT_NOTIFY, &listener) < 0))
        r = install_list(duty, guards_sockets, SCMP_ACT_ERRNO(EPERM), NULL);
    if (r < 0)
        return diag_fail(diag, -ENOTSUP, "seccomp filters are not available (%s)", strerror(-r));
    *ret_listener = listener;
    return 0;
}
