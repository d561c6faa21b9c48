/* A process in the cell of a GPU's worker does what NVIDIA's and AMD's drivers are known to do.
 * docs/sandbox.md says how each is known. No driver takes part. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/sandbox/linux.h"
#include "tests/support/expect.h"
#include "tests/support/folder.h"
#include "tests/support/process.h"
#include "tuner/sandbox/sandbox.h"
#include "tuner/sandbox/warden.h"
#include "tuner/worker/message.h"

/* Holds "socket", on which the test listens. */
static Folder outside;

static struct sockaddr_un address_of(bool is_abstract, const char *name) {
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path + is_abstract, sizeof address.sun_path - 1, "%s/%s", outside.path,
             name);
    return address;
}

static bool listens_at(struct sockaddr_un address) {
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0 &&
           bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 128) == 0;
}

/* Gives an errno, or 0. */
static int connect_to(struct sockaddr_un address) {
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? 0 : errno;
}

static void *name_itself(void *ret_is_named) {
    CLEANUP(freep) char *path = xformat("/proc/self/task/%d/comm", gettid());
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    *(bool *)ret_is_named = write(fd, "cuda0", 5) == 5;
    return NULL;
}

/* ROCm places every thread that it starts, and CUDA names its own through /proc. */
static bool starts_a_placed_and_named_thread(void) {
    cpu_set_t processors;
    pthread_attr_t attributes;
    pthread_t thread;
    bool is_named = false;
    sched_getaffinity(0, sizeof processors, &processors);
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof processors, &processors);
    return pthread_create(&thread, &attributes, name_itself, &is_named) == 0 &&
           pthread_join(thread, NULL) == 0 && is_named;
}

/* Only the kernel says that there is no such descriptor. */
static bool passes_request(unsigned long request) {
    return ioctl(-1, request, NULL) < 0 && errno == EBADF;
}

/* With these arguments it does nothing, or fails for a reason of the kernel's. */
static bool passes_call(long call) {
    return syscall(call, 0, 0, 0, 0, 0, 0) >= 0 || errno != EPERM;
}

static const char *const paths[] = {
    "/proc/cpuinfo",
    "/proc/devices",
    "/proc/modules",
    "/proc/self/cmdline",
    "/proc/self/maps",
    "/proc/self/status",
    "/proc/stat",
    "/proc/sys/vm/mmap_min_addr",
    "/sys/bus/pci/devices",
    "/sys/dev/char",
    "/sys/devices/system/memory/block_size_bytes",
    "/sys/devices/system/node",
    "/sys/devices/virtual",
    "/sys/module",
    "/dev/random",
};

/* What the test's own process can do of it, which a container may have limited already. */
typedef struct Baseline {
    bool opens[COUNT_OF(paths)], places_memory;
} Baseline;

static Baseline take_baseline(void) {
    Baseline baseline = {.places_memory = passes_call(SYS_mbind) && passes_call(SYS_get_mempolicy)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        CLEANUP(closep) int fd = open(paths[i], O_RDONLY);
        baseline.opens[i] = fd >= 0;
    }
    return baseline;
}

static void note_unless(json_t *failures, bool holds, const char *what) {
    if (!holds)
        json_array_append_new(failures, json_string(what));
}

#define NEED(condition) note_unless(failures, condition, #condition)

static json_t *act_as_a_driver(const Baseline *before) {
    json_t *failures = json_array();
    Baseline now = take_baseline();
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        note_unless(failures, now.opens[i] == before->opens[i], paths[i]);
    NEED(now.places_memory == before->places_memory);
    NEED(starts_a_placed_and_named_thread());
    NEED(stat("/proc/self/ns/pid", &(struct stat){0}) == 0);
    NEED(listens_at(address_of(true, "cuda-uvmfd")));
    NEED(connect_to(address_of(false, "no-mps")) == ENOENT);
    NEED(ftruncate(memfd_create("driver", MFD_CLOEXEC), 1 << 21) == 0);
    NEED(eventfd(0, EFD_NONBLOCK) >= 0);
    NEED(mmap(NULL, 1ul << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    NEED(passes_request(_IOWR('F', 210, char[72]))); /* NV_ESC_CHECK_VERSION_STR */
    NEED(passes_request(0x30000001));                /* UVM_INITIALIZE */
    NEED(passes_request(25));                        /* UVM_REGISTER_GPU_VASPACE */
    NEED(passes_request(_IOR('K', 1, char[8])));     /* AMDKFD_IOC_GET_VERSION */
    NEED(passes_request(_IOWR('d', 0, char[64])));   /* DRM_IOCTL_VERSION */

    /* That it may have sockets opens no way to anyone else's, such as a database's. */
    NEED(connect_to(address_of(false, "socket")) != 0);
    NEED(connect_to(address_of(true, "socket")) != 0);
    NEED(!passes_request(_IOW('f', 2, long))); /* FS_IOC_SETFLAGS */
    return failures;
}

static _Noreturn void be_the_worker(int socket, const char *scratch) {
    alarm(60); /* so that a call which nobody answers fails the test */
    Baseline before = take_baseline();
    int listener;
    json_t *report = sandbox_enter(&(Cell){.duty = DUTY_GPU, true, scratch}, &listener);
    message_send(socket, &(Outgoing){.json = report, .fd = &listener}, (Patience){0});
    json_t *verdict = json_pack("{s:o}", "failures", act_as_a_driver(&before));
    message_send(socket, &(Outgoing){.json = verdict}, (Patience){0});
    syscall(SYS_exit_group, 0);
    __builtin_unreachable();
}

static void be_the_daemon(int socket, pid_t worker, const char *files) {
    CLEANUP(message_done) Message greeting = NO_MESSAGE;
    CLEANUP(message_done) Message verdict = NO_MESSAGE;
    cr_assert_eq(message_receive(socket, (Patience){0}, &greeting), 0);
    Warden warden = {greeting.fd};
    struct pollfd watches[] = {{socket, POLLIN}, {warden.listener, POLLIN}};
    while (poll(watches, COUNT_OF(watches), -1) > 0 && !watches[0].revents)
        warden_answer(&warden, worker);
    cr_assert_eq(message_receive(socket, (Patience){0}, &verdict), 0);
    EXPECT_JSON(greeting.json, "files", files);
    EXPECT_JSON(greeting.json, "gap", "null");
    EXPECT_JSON(verdict.json, "failures", "[]");
    cr_expect_eq(warden.n_logged, 0, "the filter refused call %d", warden.logged[0]);
}

static void expect_drivers_to_work(const char *files) {
    CLEANUP(folder_done) Folder scratch = folder_make();
    CLEANUP(freep) char *real_scratch = realpath(scratch.path, NULL);
    outside = folder_make();
    for (int is_abstract = 0; is_abstract < 2; is_abstract++)
        cr_assert(listens_at(address_of(is_abstract, "socket")) &&
                  connect_to(address_of(is_abstract, "socket")) == 0);
    int pair[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    pid_t worker = fork();
    if (worker == 0 && setpgid(0, 0) == 0)
        be_the_worker(pair[1], real_scratch);
    close(pair[1]);
    be_the_daemon(pair[0], worker, files);
    cr_expect_eq(process_wait(worker), 0);
    folder_done(&outside);
}

Test(drivers, get_what_they_need_under_landlock) {
    linux_needs_landlock();
    expect_drivers_to_work("'landlock'");
}

Test(drivers, get_what_they_need_under_the_first_landlock_with_no_listener) {
    linux_age_landlock();
    expect_drivers_to_work("'landlock'");
}

Test(drivers, get_what_they_need_under_namespaces) {
    linux_needs_namespaces(true);
    linux_lose_landlock();
    expect_drivers_to_work("'namespaces'");
}
