#include "tests/support/folder.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

Folder folder_make(void) {
    Folder folder = {0};
    char *path = arena_strdup(&folder.arena, "/tmp/tunerd-test-XXXXXX");
    cr_assert(mkdtemp(path), "cannot create %s: %s", path, strerror(errno));
    folder.path = path;
    return folder;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void folder_done(Folder *folder) {
    if (folder->path)
        nftw(folder->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    arena_done(&folder->arena);
    *folder = (Folder){0};
}

const char *folder_path(Folder *folder, const char *name) {
    return arena_format(&folder->arena, "%s/%s", folder->path, name);
}

const char *folder_write(Folder *folder, const char *name, const char *text) {
    CLEANUP(diag_done) Diag diag = {0};
    const char *path = folder_path(folder, name);
    cr_assert_eq(file_write(path, text, strlen(text), &diag), 0, "%s", diag_message(&diag));
    return path;
}

const char *folder_read(Folder *folder, const char *name, size_t *ret_length) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text text = {0};
    int r = file_read(folder_path(folder, name), SIZE_MAX, &diag, &text);
    cr_assert_eq(r, 0, "%s", diag_message(&diag));
    if (ret_length)
        *ret_length = text.length;
    return arena_copy(&folder->arena, text_string(&text), text.length + 1);
}

const char *in_checkout(Folder *folder, const char *path) {
    const char *root = getenv("TUNERD_TEST_SOURCE");
    cr_assert(root, "TUNERD_TEST_SOURCE is not set: run this through Meson or ./dev");
    return arena_format(&folder->arena, "%s/%s", root, path);
}
