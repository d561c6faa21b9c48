#include "store/file.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/migrations.h"

/* From "The Database Header" in SQLite's file format. */
enum { HEADER_BYTES = 100, WRITE_VERSION_AT = 18, USER_VERSION_AT = 60, APPLICATION_ID_AT = 68 };
enum { WRITE_VERSION_OF_WAL = 2 };
static const char header_magic[] = "SQLite format 3";

/* SQLite locks 512 bytes at 1 GiB. Ours is the byte before them, so the two never meet, and other
 * programs can still read the store. */
enum { CLAIM_BYTE = (1 << 30) - 1 };

/* Long enough for a daemon that has been told to stop to let go. */
static const double claim_patience_seconds = 1.5;

static const struct {
    uint32_t type;
    const char *name;
} network_file_systems[] = {
    {NFS_SUPER_MAGIC, "NFS"},  {SMB_SUPER_MAGIC, "SMB"},   {CIFS_SUPER_MAGIC, "SMB"},
    {SMB2_SUPER_MAGIC, "SMB"}, {CEPH_SUPER_MAGIC, "Ceph"}, {AFS_SUPER_MAGIC, "AFS"},
    {AFS_FS_MAGIC, "AFS"},     {0x0bd00bd0, "Lustre"},     {0x47504653, "GPFS"},
    {0x19830326, "BeeGFS"},
};

static void warn_if_remote(int fd, const char *path) {
    struct statfs status;
    if (fstatfs(fd, &status) < 0)
        return;
    for (size_t i = 0; i < COUNT_OF(network_file_systems); i++)
        if ((uint32_t)status.f_type == network_file_systems[i].type)
            log_at(LOG_WARNING,
                   "the store %s is on a network file system (%s), where SQLite's locking is not "
                   "safe; keep it on a local disk",
                   path, network_file_systems[i].name);
}

/* An open file description lock, unlike a POSIX one, outlives SQLite's own unlocking and closing.
 */
static int take_lock(int fd, bool writes, Diag *diag) {
    struct flock lock = {.l_type = writes ? F_WRLCK : F_RDLCK,
                         .l_whence = SEEK_SET,
                         .l_start = CLAIM_BYTE,
                         .l_len = 1};
    int64_t deadline_ns = clock_deadline_ns(claim_patience_seconds);
    while (fcntl(fd, F_OFD_SETLK, &lock) < 0) {
        int error = errno;
        if (error != EAGAIN && error != EACCES)
            return diag_fail(diag, -error, "it cannot be locked: %s", strerror(error));
        if (clock_now_ns() > deadline_ns)
            return diag_fail(diag, -EBUSY, "it is in use by another tunerd");
        usleep(10000);
    }
    return 0;
}

static uint32_t header_word(const char *header, int offset) {
    uint32_t word;
    memcpy(&word, header + offset, sizeof word);
    return be32toh(word);
}

/* A backup is not in WAL mode, so a log beside it is that of the store whose place it has taken.
 * SQLite would replay it all the same. */
static int check_log(const char *path, const char *header, Diag *diag) {
    CLEANUP(freep) char *full_path = realpath(path, NULL);
    CLEANUP(freep) char *log = xformat("%s-wal", full_path ? full_path : path);
    struct stat status;
    if (header[WRITE_VERSION_AT] == WRITE_VERSION_OF_WAL || stat(log, &status) < 0 ||
        status.st_size == 0)
        return 0;
    return diag_fail(
        diag, -EMEDIUMTYPE,
        "%s belongs to another copy of the store, and would damage this one; move it away", log);
}

/* Even to read a database, SQLite may create side files or replay a journal into it. */
static int check_header(int fd, const char *path, Diag *diag) {
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return diag_fail(diag, -EMEDIUMTYPE, "it is not a regular file");
    if (status.st_size == 0)
        return 0;
    char header[HEADER_BYTES];
    if (pread(fd, header, sizeof header, 0) != sizeof header ||
        memcmp(header, header_magic, sizeof header_magic) != 0)
        return diag_fail(diag, -EMEDIUMTYPE, "it is not a tunerd store, nor any SQLite database");
    return schema_admits(&store_schema, header_word(header, APPLICATION_ID_AT),
                         header_word(header, USER_VERSION_AT), diag)
               ?: check_log(path, header, diag);
}

int store_file_claim(const char *path, bool writes, Diag *diag) {
    int fd = open(path, (writes ? O_RDWR | O_CREAT : O_RDONLY | O_NONBLOCK) | O_CLOEXEC | O_NOCTTY,
                  0600);
    if (fd < 0) {
        int error = errno;
        return diag_fail(diag, -error, "%s", strerror(error));
    }
    int r = take_lock(fd, writes, diag);
    if (r == 0)
        r = check_header(fd, path, diag);
    if (r < 0) {
        close(fd);
        return r;
    }
    warn_if_remote(fd, path);
    return fd;
}
