#include "tests/emulator/checks/compilers.h"

#include <stdlib.h>
#include <unistd.h>

#include "tests/support/expect.h"
#include "tests/support/process.h"

void run_compiler(const char *const *argv, const char *const *env) {
    CLEANUP(outcome_done) Outcome outcome = process_run(argv, env);
    cr_assert_eq(outcome.status, 0, "%s failed: %s", argv[0], outcome.err.data);
}

static bool has_triton(const char *python) {
    if (access(python, X_OK) < 0)
        return false;
    CLEANUP(outcome_done)
    Outcome outcome = process_run(STRINGS(python, "-c", "import triton"), NULL);
    return outcome.status == 0;
}

void run_triton_script(Folder *folder, const char *script, const char *const *names) {
    const char *python = in_checkout(folder, ".tools/python/bin/python");
    if (!has_triton(python)) {
        folder_done(folder);
        cr_skip_test("Triton is not installed");
    }
    VEC(const char *) argv = {0};
    vec_push(&folder->arena, &argv, python);
    vec_push(&folder->arena, &argv, "-B");
    vec_push(&folder->arena, &argv,
             in_checkout(folder, arena_format(&folder->arena, "tests/emulator/peers/%s", script)));
    vec_push(&folder->arena, &argv, folder->path);
    do
        vec_push(&folder->arena, &argv, *names);
    while (*names++);
    run_compiler(argv.items, STRINGS(arena_format(&folder->arena, "TRITON_HOME=%s", folder->path)));
}

void run_triton(Folder *folder, const char *const *names) {
    run_triton_script(folder, "triton_ptx.py", names);
}

uint32_t dynamic_shared_bytes(const char *ptx) {
    const char *note = "// shared_bytes ";
    return starts_with(ptx, note) ? strtoul(ptx + strlen(note), NULL, 10) : 0;
}

char *find_instruction(char *ptx, const char *kernel, const char *start, int nth) {
    CLEANUP(freep) char *heading = xformat(".entry %s(", kernel);
    char *at = strstr(ptx, heading), *end = strstr(at + 1, ".entry ");
    while (nth-- >= 0 && at)
        at = strstr(at + 1, start);
    return at && (!end || at < end) ? at : NULL;
}
