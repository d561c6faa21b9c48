#include "base/file.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <sys/resource.h>

#include "tests/support/folder.h"

Test(file, a_write_that_is_cut_short_leaves_the_old_file_whole) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text text = {0};
    const char *path = folder_write(&folder, "export.c", "old");
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max}), 0);
    int r = file_write(path, "much longer", 11, &diag);
    setrlimit(RLIMIT_FSIZE, &usual);
    cr_expect_lt(r, 0);
    cr_assert_eq(file_read(path, 100, &diag, &text), 0);
    cr_expect_str_eq(text_string(&text), "old");
}
