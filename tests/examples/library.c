/* The kernels of examples/ against their NumPy references, through its own script. Each test takes
 * the examples in turn, and a soak gives every example to every device and target. */
#include <criterion/criterion.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/target/target.h"
#include "tests/support/daemon.h"

enum { MOST_WORDS = 64 };

static bool is_soak(void) {
    return strtol(getenv("TUNERD_TEST_SCALE") ?: "1", NULL, 10) > 1;
}

/* Runs library.py on the examples whose number is `turn` modulo `turns`. */
static void library(TestDaemon *daemon, int turn, int turns, const char *const *options) {
    Folder *folder = &daemon->folder;
    const char *argv[MOST_WORDS] = {in_checkout(folder, ".tools/python/bin/python"), "-B",
                                    in_checkout(folder, "examples/library.py")};
    int count = 3, named = 0;
    for (; *options; options++)
        argv[count++] = *options;
    glob_t files;
    cr_assert_eq(glob(in_checkout(folder, "examples/*.tile"), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc && count < MOST_WORDS - 1; i++) {
        const char *name = strrchr(files.gl_pathv[i], '/') + 1;
        if (is_soak() || (int)i % turns == turn) {
            argv[count++] = arena_format(&folder->arena, "%.*s", (int)strcspn(name, "."), name);
            named++;
        }
    }
    globfree(&files);
    cr_assert_gt(named, 0);
    CLEANUP(outcome_done)
    Outcome outcome = process_run(
        argv,
        STRINGS(arena_format(&folder->arena, "TUNERD_URL=%s", daemon->url),
                arena_format(&folder->arena, "TUNECTL=%s/tunectl", getenv("TUNERD_TEST_BUILD")),
                "OPENBLAS_NUM_THREADS=1"));
    cr_expect_eq(outcome.status, 0, "%.1500s", outcome.err.data);
}

Test(examples, tune_on_the_cpu) {
    enum { TURNS = 3 };
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    for (int turn = 0; turn < TURNS; turn++)
        library(&daemon, turn, TURNS, STRINGS("tune", "--small", "--device=cpu", "--trials=1"));
}

static void check_on(const char *gpu, const char *device, const char *type, int turn) {
    CLEANUP(daemon_done) TestDaemon daemon = {0};
    daemon_start_with_gpus(&daemon, gpu, NULL);
    library(&daemon, turn, 2, STRINGS("check", device, type));
}

Test(examples, pass_on_nvidia) {
    check_on("sm_90", "--device=cuda:0", "--type=f16", 0);
    check_on("sm_80", "--device=cuda:0", "--type=f32", 1);
}

Test(examples, pass_on_amd) {
    check_on("gfx942", "--device=hip:0", "--type=bf16", 1);
    check_on("gfx1201", "--device=hip:0", "--type=f16", 0);
}

Test(examples, link_for_every_amd_target) {
    enum { TURNS = 21 };
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    for (int row = 0; target_at(row); row++)
        if (target_at(row)->family == FAMILY_AMD)
            library(&daemon, row % TURNS, TURNS,
                    STRINGS("compile", "--target", target_at(row)->name));
}
