/* The backup command: the daemon's store, into a file here. */
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/terminal.h"

static int cannot_write(Cli *cli, int status) {
    return diag_fail(&cli->diag, status, "cannot write %s: %s", cli->operand, strerror(errno));
}

/* SQLite would replay the old file's log into the new one. */
static int check_target(Cli *cli, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return diag_fail(&cli->diag, ERROR_USAGE, "%s is not a regular file; - is standard output",
                         cli->operand);
    if (access(arena_format(&cli->arena, "%s-wal", path), F_OK) == 0)
        return diag_fail(&cli->diag, ERROR_USAGE,
                         "%s is a store that is in use, or has a -wal file left beside it; "
                         "choose another name",
                         cli->operand);
    return 0;
}

static int receive(Cli *cli, int fd) {
    return cli_connect(cli) ?: cli_reply(cli, tunerd_backup(cli->client, fd), NULL);
}

/* The file has no name until it is whole, or where that cannot be had a name of its own. So neither
 * a failure nor a signal costs the last backup. */
static int save(Cli *cli, const char *path, off_t *ret_bytes) {
    const char *folder = dirname(arena_strdup(&cli->arena, path));
    const char *part = arena_format(&cli->arena, "%s.%d.part", path, getpid());
    CLEANUP(closep) int fd = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
    bool is_nameless = fd >= 0;
    if (!is_nameless && (fd = open(part, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
        return cannot_write(cli, ERROR_USAGE);
    int r = receive(cli, fd);
    const char *self = arena_format(&cli->arena, "/proc/self/fd/%d", fd);
    if (r == 0 && (fsync(fd) < 0 ||
                   (is_nameless && linkat(AT_FDCWD, self, AT_FDCWD, part, AT_SYMLINK_FOLLOW) < 0) ||
                   rename(part, path) < 0))
        r = cannot_write(cli, -EIO);
    if (r < 0)
        unlink(part);
    else
        *ret_bytes = lseek(fd, 0, SEEK_END);
    return r;
}

int command_backup(Cli *cli) {
    if (streq(cli->operand, "-"))
        return isatty(STDOUT_FILENO) ? diag_fail(&cli->diag, ERROR_USAGE,
                                                 "a backup is not for a terminal; name a file")
                                     : receive(cli, STDOUT_FILENO);
    CLEANUP(freep) char *resolved = realpath(cli->operand, NULL);
    const char *path = resolved ? resolved : cli->operand;
    off_t bytes = 0;
    int r = check_target(cli, path) ?: save(cli, path, &bytes);
    if (r < 0)
        return r;
    if (cli_has(cli, OPT_JSON))
        say_json(cli_keep(cli, json_pack("{s:o, s:I}", "file", json_text(cli->operand), "bytes",
                                         (json_int_t)bytes)));
    else
        say(stdout, STYLE_PLAIN, "Wrote %s, of %lld bytes.\n", cli->operand, (long long)bytes);
    return 0;
}
