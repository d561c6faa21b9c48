/* file.h: whole files and folders. Messages name the path. */
#pragma once
#include <sys/types.h>

#include "base/diag.h"

/* Appends the file to `out`; -E2BIG if it is longer than `max_bytes`. */
int file_read(const char *path, size_t max_bytes, Diag *diag, Text *out);
/* Replaces the file atomically, so that an interruption leaves the old one whole.
 * A path that is not a regular file, such as /dev/stdout, is written in place. */
int file_write(const char *path, const void *bytes, size_t length, Diag *diag);
/* Creates a folder and its missing parents. */
int file_make_folders(const char *path, mode_t mode, Diag *diag);
/* The path of `relative`, taken from the folder of the running program. The caller frees it. */
char *file_beside_program(const char *relative);
/* Writes everything, through interruptions. Gives 0 or a negative errno. */
int fd_write_all(int fd, const void *bytes, size_t length);
/* Whether a negative errno says that a file cannot grow: for a full disk, a quota or a limit. */
bool file_lacks_room(int error);
