#include "tuner/sandbox/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"

enum { AS_FOLDER = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC, MOST_TRIES = 8 };

static const char *parent_path(void) {
    const char *path = getenv("TMPDIR");
    return path && *path == '/' ? path : "/tmp";
}

static void close_listing(DIR **listing) {
    if (*listing)
        closedir(*listing);
}

static DIR *list_at(int parent, const char *name) {
    int fd = openat(parent, name, AS_FOLDER);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        closep(&fd);
    return listing;
}

static const char *next_name(DIR *listing) {
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            return entry->d_name;
    return NULL;
}

/* Removes anything but a folder. A folder, which may have been made with no permissions, is opened
 * up instead. */
static bool remove_file(int parent, const char *name) {
    if (unlinkat(parent, name, 0) == 0)
        return true;
    if (errno == EISDIR)
        fchmodat(parent, name, S_IRWXU, 0);
    return false;
}

/* Empties a folder of `top` by moving its own folders up beside it. So a tree of any depth needs
 * no recursion, no long path and two descriptors. */
static bool dissolve(int top, const char *name, unsigned *n_moved) {
    CLEANUP(close_listing) DIR *listing = list_at(top, name);
    int folder = listing ? dirfd(listing) : -1;
    for (const char *entry; folder >= 0 && (entry = next_name(listing));) {
        if (remove_file(folder, entry))
            continue;
        char moved[32];
        do
            snprintf(moved, sizeof moved, "%u", ++*n_moved);
        while (faccessat(top, moved, F_OK, AT_SYMLINK_NOFOLLOW) == 0);
        renameat(folder, entry, top, moved);
    }
    return unlinkat(top, name, AT_REMOVEDIR) == 0;
}

static void remove_tree(int top, const char *path) {
    unsigned n_moved = 0;
    for (bool has_shrunk = true; rmdir(path) < 0;) {
        if (!has_shrunk) {
            log_at(LOG_WARNING, "cannot remove the scratch folder %s: %m", path);
            return;
        }
        has_shrunk = false;
        CLEANUP(close_listing) DIR *listing = list_at(top, ".");
        for (const char *name; (name = next_name(listing));)
            has_shrunk |= remove_file(top, name) || dissolve(top, name, &n_moved);
    }
}

/* Gives the descriptor that holds the lock, or -1. */
static int claim(const char *path) {
    struct stat status;
    int fd = open(path, AS_FOLDER);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 &&
        status.st_uid == geteuid() && status.st_nlink > 0)
        return fd;
    closep(&fd);
    return -1;
}

int scratch_make(Scratch *scratch, Diag *diag) {
    CLEANUP(freep) char *parent = realpath(parent_path(), NULL);
    /* Another daemon's sweep may take the folder before it is locked. */
    for (int i = 0; parent && i < MOST_TRIES; i++) {
        CLEANUP(freep) char *path = xformat("%s/" SCRATCH_PREFIX "XXXXXX", parent);
        if (!mkdtemp(path))
            break;
        int fd = claim(path);
        if (fd >= 0) {
            *scratch = (Scratch){TAKE(path), fd};
            return 0;
        }
        int error = errno;
        rmdir(path);
        errno = error;
    }
    return diag_fail(diag, -EAGAIN,
                     "cannot make and lock a worker's scratch folder in %s (%m); set TMPDIR to a "
                     "local folder",
                     parent_path());
}

void scratch_done(Scratch *scratch) {
    if (!scratch->path)
        return;
    remove_tree(scratch->fd, scratch->path);
    close(scratch->fd);
    free(scratch->path);
    *scratch = (Scratch){0};
}

void scratch_sweep(void) {
    CLEANUP(close_listing) DIR *listing = opendir(parent_path());
    for (const char *name; (name = next_name(listing));) {
        if (!starts_with(name, SCRATCH_PREFIX))
            continue;
        CLEANUP(freep) char *path = xformat("%s/%s", parent_path(), name);
        CLEANUP(closep) int fd = claim(path);
        if (fd >= 0)
            remove_tree(fd, path);
    }
}
