/* workshop.c: the folder that a compiler works in, and compilers that are programs. Every path that
 * a compiler sees is relative, so the folder's name gets into no code and no message. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "compiler/foreign/build.h"

enum { MOST_LOG_BYTES = 1 << 18, MOST_CODE_BYTES = 64 << 20, OPEN_FOLDERS = 16 };

int workshop_write(const Build *build, const char *path, const char *text) {
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int r = fd < 0 ? -errno : fd_write_all(fd, text, strlen(text));
    return r < 0 ? diag_fail(build->diag, -EAGAIN, "cannot write %s for the compiler: %s", path,
                             strerror(-r))
                 : 0;
}

/* A folder of -I must exist even if it is empty, for a path that climbs out of it. */
static int lay_out(Build *build) {
    const ForeignSource *source = build->kernel->foreign;
    int r = 0;
    vec_each (option, &source->options)
        if (r == 0 && starts_with(*option, "-I"))
            r = file_make_folders(*option + 2, 0700, build->diag);
    for (int i = 1; r == 0 && i < source->files.count; i++) {
        const ForeignFile *file = &source->files.items[i];
        const char *folder = path_folder(build->arena, file->path);
        CLEANUP(text_done) Text text = {0};
        if ((!*folder || (r = file_make_folders(folder, 0700, build->diag)) == 0) &&
            (r = shield_includes(build, file, &text)) == 0)
            r = workshop_write(build, file->path, text_string(&text));
    }
    return r;
}

int workshop_open(Workshop *workshop, Build *build) {
    const char *scratch = getenv("TMPDIR");
    CLEANUP(freep)
    char *folder = xformat("%s/tunerd-XXXXXX", scratch && *scratch == '/' ? scratch : "/tmp");
    if (!mkdtemp(folder))
        return diag_fail(build->diag, -EAGAIN, "cannot make a folder for the compiler, %s: %m",
                         folder);
    *workshop = (Workshop){TAKE(folder), getcwd(NULL, 0)};
    if (chdir(workshop->folder) < 0)
        return diag_fail(build->diag, -EAGAIN, "cannot enter %s: %m", workshop->folder);
    return lay_out(build);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void workshop_done(Workshop *workshop) {
    if (workshop->former && chdir(workshop->former) < 0)
        perror(workshop->former);
    if (workshop->folder)
        nftw(workshop->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    free(workshop->folder);
    free(workshop->former);
}

/* Programs. */

void words_add(Strings *words, Arena *arena, const char *text) {
    char *rest = arena_strdup(arena, text);
    for (const char *word; (word = strsep(&rest, " "));)
        if (*word)
            vec_push(arena, words, word);
}

const char *program_find(Arena *arena, const Strings *names) {
    vec_each (name, names) {
        if (**name == '/' && access(*name, X_OK) == 0)
            return *name;
        char *rest =
            strchr(*name, '/') ? NULL : arena_strdup(arena, getenv("PATH") ?: "/usr/bin:/bin");
        for (const char *folder; (folder = strsep(&rest, ":"));) {
            const char *path = arena_format(arena, "%s/%s", folder, *name);
            if (*folder == '/' && access(path, X_OK) == 0)
                return path;
        }
    }
    return NULL;
}

/* Messages are to be in English, and dates in code the same every time. */
static char **program_environment(Arena *arena) {
    Strings variables = {0};
    words_add(&variables, arena, "LC_ALL=C SOURCE_DATE_EPOCH=0");
    for (char **variable = environ; *variable; variable++)
        if (!starts_with(*variable, "LC_ALL=") && !starts_with(*variable, "SOURCE_DATE_EPOCH="))
            vec_push(arena, &variables, *variable);
    vec_push(arena, &variables, NULL);
    return (char **)variables.items;
}

/* The program gets none of the worker's descriptors, and stays in its process group, with which it
 * is killed. Gives an errno. */
static int spawn(Strings command, int output, pid_t *ret_pid) {
    CLEANUP(arena_done) Arena arena = {0};
    char **arguments = arena_array(&arena, char *, command.count + 1);
    memcpy((void *)arguments, (void *)command.items, command.count * sizeof *arguments);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    int error =
        posix_spawn(ret_pid, *arguments, &actions, NULL, arguments, program_environment(&arena));
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Gives its wait status, or a negative errno. What it prints goes to the log. */
static int run(Strings command, Text *log) {
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    CLEANUP(closep) int output = ends[0];
    pid_t pid;
    int error = spawn(command, ends[1], &pid);
    close(ends[1]);
    if (error)
        return -error;
    char chunk[4096];
    for (ssize_t length;
         (length = read(output, chunk, sizeof chunk)) > 0 || (length < 0 && errno == EINTR);)
        if (length > 0 && log->length < MOST_LOG_BYTES)
            text_append(log, chunk, length);
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

int build_with_program(Build *build, Strings command, const char *suffix) {
    const char *file = arena_format(build->arena, UNIT_FILE "%s", suffix);
    int r = workshop_write(build, file, text_string(&build->unit));
    if (r < 0)
        return r;
    words_add(&command, build->arena, arena_format(build->arena, "%s -o " OUTPUT_FILE, file));
    text_done(&build->log);
    int status = run(command, &build->log);
    if (status < 0)
        return diag_fail(build->diag, -EAGAIN, "cannot start %s: %s", *command.items,
                         strerror(-status));
    if (WIFSIGNALED(status))
        return diag_fail(build->diag, -EINVAL, "the compiler ended with SIG%s",
                         sigabbrev_np(WTERMSIG(status)));
    if (status != 0)
        return build_refused(build);
    return file_read(OUTPUT_FILE, MOST_CODE_BYTES, build->diag, &build->code);
}

/* A linker's build id lies near the start, and the table of sections at the end. */
void file_describe_build(const char *path, Text *out) {
    enum { SAMPLE_BYTES = 16 << 10 };
    struct {
        int64_t bytes;
        char first[SAMPLE_BYTES], last[SAMPLE_BYTES];
    } sample = {0};
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    sample.bytes = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (sample.bytes >= 0 && pread(fd, sample.first, SAMPLE_BYTES, 0) >= 0 &&
        pread(fd, sample.last, SAMPLE_BYTES, MAX(sample.bytes - SAMPLE_BYTES, 0)) >= 0)
        text_printf(out, " build %.12s", hash_bytes(&sample, sizeof sample).hex);
}

void program_describe(const char *path, const char *clue, Text *out) {
    enum { MOST_SHOWN = 120 };
    CLEANUP(text_done) Text version = {0};
    run((Strings){(const char *[]){path, "--version"}, 2}, &version);
    const char *all = text_string(&version), *line = strstr(all, clue) ?: all;
    while (line > all && line[-1] != '\n')
        line--;
    for (int i = 0; i < MOST_SHOWN && line[i] && line[i] != '\n'; i++)
        text_append(out, line[i] >= ' ' && line[i] <= '~' ? &line[i] : "?", 1);
    file_describe_build(path, out);
}
