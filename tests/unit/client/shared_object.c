#include "tests/unit/client/shared_object.h"

#include <criterion/criterion.h>
#include <dlfcn.h>

#include "tests/support/process.h"

void *shared_object_load(Folder *folder, const char *subfolder, const char *function) {
    static const char script[] =
        "cd \"$0\" && cc -std=c99 -pedantic -Wall -Wextra -Wconversion -Wshadow -Wcast-qual -Werror"
        " -O1 -fopenmp -fPIC -shared $(find . -name '*.[co]') -lm -o \"$1\"";
    /* The loader would take a second build at the same path for the first. */
    static int builds;
    const char *path = folder_path(folder, arena_format(&folder->arena, "%d.so", builds++));
    CLEANUP(outcome_done)
    Outcome built =
        process_run(STRINGS("sh", "-c", script, folder_path(folder, subfolder), path), NULL);
    cr_assert_eq(built.status, 0, "%s", built.err.data);
    void *library = dlopen(path, RTLD_NOW);
    cr_assert_not_null(library, "%s", dlerror());
    void *address = dlsym(library, function);
    cr_assert_not_null(address, "%s", dlerror());
    return address;
}
