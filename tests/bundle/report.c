#include "tests/bundle/report.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum { REPORT, LOG, JOBS, FILE_COUNT };

static int fds[FILE_COUNT];

int report_open(const char *folder, Diag *diag) {
    static const char *const names[FILE_COUNT] = {"report.txt", "log.txt", "jobs.jsonl"};
    int r = file_make_folders(folder, 0777, diag);
    for (int i = 0; r == 0 && i < FILE_COUNT; i++) {
        CLEANUP(freep) char *path = xformat("%s/%s", folder, names[i]);
        fds[i] = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
        if (fds[i] < 0)
            r = diag_fail(diag, -EIO, "cannot write %s: %s", path, strerror(errno));
    }
    return r;
}

/* A copy that cannot be written, on a full disk or a closed pipe, must not cost the others. */
void report(const char *format, ...) {
    CLEANUP(text_done) Text line = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&line, format, args);
    va_end(args);
    text_puts(&line, "\n");
    fd_write_all(fds[REPORT], line.data, line.length);
    fd_write_all(fds[LOG], line.data, line.length);
    fd_write_all(STDOUT_FILENO, line.data, line.length);
}

void report_document(const json_t *document) {
    CLEANUP(freep) char *text = json_canonical(document);
    CLEANUP(freep) char *line = xformat("%s\n", text);
    fd_write_all(fds[JOBS], line, strlen(line));
}

int report_log_fd(void) {
    return fds[LOG];
}
