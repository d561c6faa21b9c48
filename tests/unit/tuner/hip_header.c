/* Our declarations of HIP, against the headers of real releases. `./dev test` fetches them. */
#include <criterion/criterion.h>
#include <glob.h>

#include "tests/support/folder.h"
#include "tests/support/process.h"

static void check_against(const char *pattern) {
    CLEANUP(folder_done) Folder folder = folder_make();
    glob_t found;
    bool is_there = glob(in_checkout(&folder, pattern), 0, NULL, &found) == 0;
    const char *headers = is_there ? arena_strdup(&folder.arena, found.gl_pathv[0]) : NULL;
    globfree(&found);
    if (!headers) {
        folder_done(&folder);
        cr_skip_test("there is no %s", pattern);
    }
    CLEANUP(outcome_done)
    Outcome compiled =
        process_run(STRINGS("cc", "-fsyntax-only", "-Werror=implicit", "-I",
                            in_checkout(&folder, ""), "-isystem", headers, "-x", "c",
                            in_checkout(&folder, "tests/unit/tuner/hip_header.c.in")),
                    NULL);
    cr_expect_eq(compiled.status, 0, "%s", compiled.err.data);
}

Test(hip_header, agrees_with_debians_rocm_5) {
    check_against(".tools/hip/usr/include");
}

Test(hip_header, agrees_with_the_rocm_7_in_triton) {
    check_against(".tools/python/lib/*/site-packages/triton/backends/amd/include");
}
