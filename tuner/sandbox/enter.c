/* A worker's way into its sandbox. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "tuner/sandbox/filter.h"
#include "tuner/sandbox/walls.h"

enum { MOST_DESCRIPTORS = 4096, MOST_NEW_THREADS = 4096, MOST_STATUS_BYTES = 1 << 16 };

static const rlim_t compiler_memory_bytes = (rlim_t)8 << 30, compiler_file_bytes = 1 << 30;

static void limit(int resource, rlim_t most) {
    struct rlimit now;
    if (getrlimit(resource, &now) == 0)
        setrlimit(resource, &(struct rlimit){now.rlim_cur < most ? now.rlim_cur : most,
                                             now.rlim_max < most ? now.rlim_max : most});
}

/* The number after `label` in a file of /proc, or 0. */
static rlim_t number_after(const char *path, const char *label) {
    CLEANUP(text_done) Text text = {0};
    CLEANUP(diag_done) Diag ignored = {0};
    file_read(path, MOST_STATUS_BYTES, &ignored, &text);
    const char *at = strstr(text_string(&text), label);
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

/* Time is the daemon's to limit. A tile kernel's memory is known before it runs, and a driver maps
 * far more than it uses, so only the others get a limit on that. */
static void limit_resources(const Cell *cell) {
    struct sysinfo machine = {0};
    sysinfo(&machine);
    rlim_t memory_bytes = (rlim_t)machine.totalram * machine.mem_unit;
    bool compiles_native = cell->is_native && cell->duty == DUTY_COMPILE;
    limit(RLIMIT_NOFILE, MOST_DESCRIPTORS);
    limit(RLIMIT_MSGQUEUE, 0);
    limit(RLIMIT_RTPRIO, 0);
    limit(RLIMIT_NICE, 0);
    /* This counts the user's threads everywhere, of which there are at most the machine's. */
    rlim_t threads = number_after("/proc/loadavg", "/");
    if (threads > 0)
        limit(RLIMIT_NPROC, threads + MOST_NEW_THREADS);
    limit(RLIMIT_FSIZE, compiles_native ? compiler_file_bytes : memory_bytes);
    /* A sanitizer has terabytes mapped already. */
    if (cell->is_native && cell->duty != DUTY_GPU)
        limit(RLIMIT_DATA, (number_after("/proc/self/status", "VmData:") << 10) +
                               (compiles_native ? compiler_memory_bytes : memory_bytes));
}

/* Under PR_SET_NO_NEW_PRIVS no program can give back what is dropped here, not even to root. */
static int drop_capabilities(Diag *diag) {
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0; capability++)
        continue;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capset, &header, none) < 0)
        return diag_fail(diag, -EPERM, "capabilities cannot be dropped (%m)");
    return 0;
}

/* Gives Landlock's ABI, 0 for namespaces, or an error. */
static int put_up_wall(const Cell *cell, Diag *diag) {
    CLEANUP(reach_done) Reach reach = {0};
    CLEANUP(diag_done) Diag first = {0};
    reach_plan(&reach, cell);
    int r = wall_of_landlock(&reach, &first);
    if (r < 0 && (r = wall_of_namespaces(&reach, cell->scratch, diag)) < 0)
        return diag_fail(diag, r, "%s, and %s", diag_message(&first), diag_message(diag));
    return r;
}

/* The proof of the wall: a grant follows an inode, and may hold where its path does not show it. */
static int check_secrets(const Cell *cell, Diag *diag) {
    for (const char *const *secret = cell->options.secrets; secret && *secret; secret++) {
        CLEANUP(closep) int fd = open(*secret, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        struct stat status;
        if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
            return diag_fail(diag, -EPERM, "workers can read %s", *secret);
    }
    return 0;
}

static void note_gap(Text *gap, int r, const Diag *diag) {
    if (r < 0)
        text_printf(gap, "%s%s", gap->length ? "; " : "", diag_message(diag));
}

static json_t *report(const char *files, int abi, bool has_filter, const char *gap) {
    return json_pack("{s:s?, s:o, s:b, s:o}", "files", files, "landlock_abi",
                     abi > 0 ? json_integer(abi) : json_null(), "seccomp", has_filter, "gap",
                     json_text(gap));
}

json_t *sandbox_enter(const Cell *cell, int *ret_listener) {
    *ret_listener = -1;
    if (cell->duty == DUTY_LIST)
        return report(NULL, 0, false, NULL);
    if (cell->options.is_off)
        return report(NULL, 0, false, chdir(cell->scratch) < 0 ? "it has no scratch folder" : NULL);

    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text gap = {0};
    limit_resources(cell);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    int abi = put_up_wall(cell, &diag);
    note_gap(&gap, abi < 0 ? abi : check_secrets(cell, &diag), &diag);
    if (chdir(cell->scratch) < 0)
        note_gap(&gap, diag_fail(&diag, -EPERM, "it has no scratch folder (%m)"), &diag);
    note_gap(&gap, drop_capabilities(&diag), &diag);
    int r = filter_install(cell->duty, abi == 0 || abi >= LANDLOCK_ABI_WITH_SOCKETS, &diag,
                           ret_listener);
    note_gap(&gap, r, &diag);
    const char *files = abi > 0 ? "landlock" : "namespaces";
    return report(abi < 0 ? NULL : files, abi, r == 0, gap.data);
}
