/* The numbers are those of linux/landlock.h, which on most systems is older than the kernel. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tuner/sandbox/walls.h"

enum {
    FS_EXECUTE = 1 << 0,
    FS_WRITE_FILE = 1 << 1,
    FS_READ_FILE = 1 << 2,
    FS_READ_DIR = 1 << 3,
    FS_MAKE_CHAR = 1 << 6,
    FS_MAKE_BLOCK = 1 << 11,
    FS_REFER = 1 << 13,
    FS_TRUNCATE = 1 << 14,
    FS_IOCTL_DEV = 1 << 15,
    FS_RESOLVE_UNIX = 1 << 16,

    FS_OF_FIRST_ABI = FS_REFER - 1,
    FS_OF_FILES =
        FS_EXECUTE | FS_WRITE_FILE | FS_READ_FILE | FS_TRUNCATE | FS_IOCTL_DEV | FS_RESOLVE_UNIX,
    FS_TO_READ = FS_EXECUTE | FS_READ_FILE | FS_READ_DIR,

    NET_BIND_AND_CONNECT_TCP = 3,
    SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 3,
    ASK_FOR_ABI = 1,
    RULE_PATH_BENEATH = 1,
};

typedef struct Ruleset {
    uint64_t files, net, scopes;
} Ruleset;

typedef struct __attribute__((packed)) PathRule {
    uint64_t rights;
    int32_t fd;
} PathRule;

static const int64_t rights_of[] = {
    [ACCESS_READ] = FS_TO_READ,
    [ACCESS_USE] = FS_TO_READ | FS_WRITE_FILE | FS_TRUNCATE | FS_IOCTL_DEV,
    [ACCESS_WRITE] = ~(FS_MAKE_CHAR | FS_MAKE_BLOCK),
};

/* All that this ABI can deny. The filter denies the rest, less selectively. */
static Ruleset ruleset_of(int abi) {
    return (Ruleset){
        .files = FS_OF_FIRST_ABI | (abi >= 2 ? FS_REFER : 0) | (abi >= 3 ? FS_TRUNCATE : 0) |
                 (abi >= 5 ? FS_IOCTL_DEV : 0) |
                 (abi >= LANDLOCK_ABI_WITH_SOCKETS ? FS_RESOLVE_UNIX : 0),
        .net = abi >= 4 ? NET_BIND_AND_CONNECT_TCP : 0,
        .scopes = abi >= 6 ? SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS : 0,
    };
}

/* What cannot be granted stays out of reach, which is safe. */
static void add_rule(int ruleset, uint64_t handled, const Grant *grant) {
    struct stat status;
    PathRule rule = {handled & rights_of[grant->access], open(grant->path, O_PATH | O_CLOEXEC)};
    if (rule.fd < 0)
        return;
    if (fstat(rule.fd, &status) < 0 || !S_ISDIR(status.st_mode))
        rule.rights &= FS_OF_FILES;
    syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0);
    /* A rule is for an inode, and /proc makes a new one whenever the old has left the cache. */
    if (!path_is_within(grant->path, "/proc"))
        close(rule.fd);
}

int wall_of_landlock(const Reach *reach, Diag *diag) {
    int abi = (int)syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_FOR_ABI);
    if (abi < 0 && errno == EOPNOTSUPP)
        return diag_fail(diag, -ENOTSUP, "Landlock is not in the kernel's lsm= list");
    if (abi < 0)
        return diag_fail(diag, -ENOTSUP, "Landlock is not available (%m)");
    Ruleset handled = ruleset_of(abi);
    CLEANUP(closep)
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0)
        return diag_fail(diag, -ENOTSUP, "Landlock refuses the rules (%m)");
    vec_each (grant, &reach->grants)
        add_rule(ruleset, handled.files, grant);
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return diag_fail(diag, -ENOTSUP, "Landlock cannot be enforced (%m)");
    return abi;
}
