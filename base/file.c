#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int fail(Diag *diag, int error, const char *action, const char *path) {
    return diag_fail(diag, error, "cannot %s %s: %s", action, path, strerror(-error));
}

int file_read(const char *path, size_t max_bytes, Diag *diag, Text *out) {
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(diag, -errno, "read", path);
    char chunk[65536];
    for (size_t total = 0;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (got < 0)
            return fail(diag, -errno, "read", path);
        total += (size_t)got;
        if (total > max_bytes)
            return diag_fail(diag, -E2BIG, "%s is larger than the limit of %zu bytes", path,
                             max_bytes);
        text_append(out, chunk, (size_t)got);
        if (got == 0)
            return 0;
    }
}

int fd_write_all(int fd, const void *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));
        if (wrote < 0)
            return -errno;
        done += (size_t)wrote;
    }
    return 0;
}

static int write_in_place(const char *path, const void *bytes, size_t length) {
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return fd < 0 ? -errno : fd_write_all(fd, bytes, length);
}

static int write_and_rename(const char *path, const void *bytes, size_t length) {
    CLEANUP(freep) char *temporary = xformat("%s.%d.tmp", path, gettid());
    CLEANUP(closep) int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return -errno;
    int r = fd_write_all(fd, bytes, length);
    if (r == 0 && (fsync(fd) < 0 || rename(temporary, path) < 0))
        r = -errno;
    if (r < 0)
        unlink(temporary);
    return r;
}

int file_write(const char *path, const void *bytes, size_t length, Diag *diag) {
    /* A link stays, and its file is replaced. But /dev/stdout stands for a file that is open. */
    bool is_descriptor = starts_with(path, "/dev/") || starts_with(path, "/proc/");
    CLEANUP(freep) char *resolved = is_descriptor ? NULL : realpath(path, NULL);
    const char *file = resolved ? resolved : path;
    struct stat status;
    bool special = lstat(file, &status) == 0 && !S_ISREG(status.st_mode);
    int r = special ? write_in_place(file, bytes, length) : write_and_rename(file, bytes, length);
    return r < 0 ? fail(diag, r, "write", path) : 0;
}

int file_make_folders(const char *path, mode_t mode, Diag *diag) {
    CLEANUP(freep) char *prefix = xformat("%s/", path);
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(prefix, mode) < 0 && errno != EEXIST)
            return fail(diag, -errno, "create the folder", prefix);
        *slash = '/';
    }
    return 0;
}

char *file_beside_program(const char *relative) {
    CLEANUP(freep) char *program = realpath("/proc/self/exe", NULL);
    return xformat("%s/%s", program ? dirname(program) : ".", relative);
}

bool file_lacks_room(int error) {
    return error == -ENOSPC || error == -EDQUOT || error == -EFBIG;
}
