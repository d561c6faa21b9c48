/* A new root, for kernels without Landlock. It is built in a tmpfs that covers the scratch folder
 * for a moment, and takes the old root's place only when it is whole. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "tuner/sandbox/walls.h"

enum { NAMESPACES = CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC };

typedef struct Root {
    Arena arena;
    const Reach *reach;
    const char *path;
    Diag *diag;
} Root;

static void root_done(Root *root) {
    arena_done(&root->arena);
}

static int write_setting(const char *path, const char *text) {
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd_write_all(fd, text, strlen(text));
}

static int enter_namespaces(Root *root) {
    const char *users = arena_format(&root->arena, "%u %u 1", geteuid(), geteuid());
    const char *groups = arena_format(&root->arena, "%u %u 1", getegid(), getegid());
    if (unshare(NAMESPACES) < 0 && (unshare(CLONE_NEWUSER | NAMESPACES) < 0 ||
                                    write_setting("/proc/self/setgroups", "deny") < 0 ||
                                    write_setting("/proc/self/uid_map", users) < 0 ||
                                    write_setting("/proc/self/gid_map", groups) < 0))
        return diag_fail(root->diag, -ENOTSUP, "user namespaces are not available (%m)");
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return diag_fail(root->diag, -ENOTSUP, "a mount namespace cannot be changed (%m)");
    return 0;
}

/* Makes the folders above it too. */
static const char *place_for(Root *root, const char *path) {
    const char *place = arena_format(&root->arena, "%s%s", root->path, path);
    file_make_folders(dirname(arena_strdup(&root->arena, place)), 0755, root->diag);
    return place;
}

static int bind_mount(Root *root, const char *source, const char *path, unsigned long flags) {
    const char *place = place_for(root, path);
    struct stat status;
    if (stat(source, &status) < 0)
        return 0;
    if (S_ISDIR(status.st_mode))
        mkdir(place, 0755);
    else
        mknod(place, S_IFREG | 0644, 0);
    if (mount(source, place, NULL, MS_BIND | flags, NULL) < 0)
        return diag_fail(root->diag, -ENOTSUP, "%s cannot be mounted in a namespace (%m)", path);
    return 0;
}

/* One that lies in a grant is there already. One that lies below another is left out, since making
 * it would follow the other's link, which leads to the old root for now. */
static void make_alias(Root *root, const Alias *alias) {
    vec_each (grant, &root->reach->grants)
        if (path_is_within(alias->path, grant->path))
            return;
    vec_each (other, &root->reach->aliases)
        if (!streq(other->path, alias->path) && path_is_within(alias->path, other->path))
            return;
    if (!strstr(alias->path, "/.."))
        (void)!symlink(alias->target, place_for(root, alias->path));
}

static bool is_writable(const Root *root, const char *path) {
    vec_each (grant, &root->reach->grants)
        if (grant->access != ACCESS_READ && path_is_within(path, grant->path))
            return true;
    return false;
}

/* A user namespace may add a flag to a mount, but must repeat those that it has. One that a later
 * mount covers is out of reach already: its path leads nowhere, or to no mount (EINVAL). */
static int remount_read_only(const char *path) {
    struct statvfs status;
    if (statvfs(path, &status) < 0)
        return 0;
    unsigned long kept = status.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    int r = mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, NULL);
    return r < 0 && errno == EINVAL ? 0 : r;
}

/* A grant may have brought other mounts with it, and each has flags of its own. */
static int protect_mounts(Root *root) {
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return diag_fail(root->diag, -ENOTSUP, "the mounts cannot be listed (%m)");
    int r = 0;
    for (const struct mntent *entry; r == 0 && (entry = getmntent(mounts));)
        if (path_is_within(entry->mnt_dir, root->path) &&
            !is_writable(root, entry->mnt_dir + strlen(root->path)) &&
            remount_read_only(entry->mnt_dir) < 0)
            r = diag_fail(root->diag, -ENOTSUP, "%s cannot be made read-only (%m)",
                          entry->mnt_dir + strlen(root->path));
    endmntent(mounts);
    return r;
}

static int furnish(Root *root, int scratch) {
    vec_each (grant, &root->reach->grants) {
        int r = streq(grant->path, root->path)
                    ? bind_mount(root, arena_format(&root->arena, "/proc/self/fd/%d", scratch),
                                 grant->path, 0)
                    : bind_mount(root, grant->path, grant->path, MS_REC);
        if (r < 0)
            return r;
    }
    vec_each (alias, &root->reach->aliases)
        make_alias(root, alias);
    int r = protect_mounts(root);
    if (r == 0 && (chdir(root->path) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
                   umount2(".", MNT_DETACH) < 0))
        return diag_fail(root->diag, -ENOTSUP, "the root cannot be changed (%m)");
    return r;
}

int wall_of_namespaces(const Reach *reach, const char *scratch, Diag *diag) {
    CLEANUP(root_done) Root root = {.reach = reach, .path = scratch, .diag = diag};
    int r = enter_namespaces(&root);
    if (r < 0)
        return r;
    CLEANUP(closep) int covered = open(scratch, O_PATH | O_CLOEXEC);
    if (covered < 0 || mount("tmpfs", scratch, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0)
        return diag_fail(diag, -ENOTSUP, "a tmpfs cannot be mounted in a namespace (%m)");
    r = furnish(&root, covered);
    if (r < 0)
        umount2(scratch, MNT_DETACH);
    return r;
}
