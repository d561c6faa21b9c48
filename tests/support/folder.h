/* folder.h: temporary folders for tests. Everything in tests/support fails the running test when it
 * cannot do its job, so callers check nothing. */
#pragma once
#include "base/arena.h"
#include "base/text.h"

typedef struct Folder {
    const char *path; /* short enough to hold a Unix socket */
    Arena arena;      /* owns the strings given out below */
} Folder;

/* Creates an empty folder:  CLEANUP(folder_done) Folder folder = folder_make(); */
Folder folder_make(void);
/* Removes it with all that is in it. */
void folder_done(Folder *folder);

/* The path of an entry, which need not exist. */
const char *folder_path(Folder *folder, const char *name);
/* Writes a file and gives its path. */
const char *folder_write(Folder *folder, const char *name, const char *text);
/* A file's contents, followed by a NUL. `ret_length` may be NULL. */
const char *folder_read(Folder *folder, const char *name, size_t *ret_length);
/* The full path of a file of the source tree. */
const char *in_checkout(Folder *folder, const char *path);
